//! A socket in a private folder, for an agent that takes tools only from an MCP server that it starts itself.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use shiftboss_core::{Callback, Dirs, Launch};

pub const RELAY_ARGUMENT: &str = "__sandbox-relay";
const SOCKET: &str = "shiftboss.sock";

/// If `launch` asks for one. The sandbox must be let write to `folder`.
pub fn open_callback(launch: &mut Launch, folder: &Path) -> io::Result<Option<Callback>> {
    Dirs::create_private(folder)?;
    if !launch.calls_back {
        return Ok(None);
    }
    // A socket's path may have only 107 bytes.
    let (ourselves, opened) = (std::env::current_exe()?, File::open(folder)?);
    let listener = tokio::net::UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", opened.as_raw_fd()))?;
    let command: Vec<String> =
        [&ourselves, Path::new(RELAY_ARGUMENT), folder].map(|word| word.to_string_lossy().into_owned()).into();
    let line = shlex::try_join(command.iter().map(String::as_str)).map_err(io::Error::other)?;
    launch.env.push((Callback::VARIABLE.into(), line.into()));
    launch.read.push(ourselves);
    Ok(Some(Callback { command, listener }))
}

pub fn relay(folder: &Path) -> io::Result<()> {
    std::env::set_current_dir(folder)?;
    let socket = UnixStream::connect(SOCKET)?;
    let outwards = socket.try_clone()?;
    std::thread::spawn(move || (pump(io::stdin(), &outwards), outwards.shutdown(Shutdown::Write)));
    pump(socket, io::stdout())
}

/// `io::copy` would splice, and hold the lock of a pipe that the agent is reading while it waits.
fn pump(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = [0; 1 << 16];
    while let length @ 1.. = from.read(&mut buffer)? {
        to.write_all(&buffer[..length]).and_then(|()| to.flush())?;
    }
    Ok(())
}
