//! Commands in a Docker or Podman image, without network.
//!
//! The init is this very program, mounted with the machine's own loader and libraries, so any Linux image will do.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use nix::sys::socket::{AddressFamily, Backlog, SockFlag, SockType, UnixAddr, bind, listen, socket};
use nix::unistd::{getegid, geteuid};
use shiftboss_core::SandboxSettings;
use tokio::process::Command;

use super::{INIT_PATH, Launcher, find_program, scratch_folder};
use crate::SandboxError;
use crate::grants::Access;
use crate::inside::INIT_ARGUMENT;
use crate::layout::Layout;
use crate::wire::Walls;

const CONTROL_PATH: &str = "/.shiftboss/control";
/// Not the user's, which for root would cover what the image keeps in /root.
const HOME: &str = "/.shiftboss/home";

pub fn launcher(settings: &SandboxSettings, layout: &mut Layout) -> Result<Launcher, SandboxError> {
    let image = settings.image.as_deref().ok_or_else(|| {
        SandboxError::unavailable(
            "the container sandbox has no image",
            "set `sandbox.image` to one with your project's tools",
        )
    })?;
    let names = settings.engine.as_deref().map_or(vec!["podman", "docker"], |name| vec![name]);
    let engine = names.iter().find_map(|name| find_program(name, &layout.directory)).ok_or_else(|| {
        SandboxError::unavailable(
            format!("{} is not installed", names.join(" or ")),
            "install it, or set `sandbox.engine`",
        )
    })?;
    let is_podman = engine.file_name().is_some_and(|name| name.to_string_lossy().contains("podman"));
    let scratch = scratch_folder()?;
    let control = scratch.path().join("control");

    let mut command = Command::new(&engine);
    command.args([
        "run",
        "--rm",
        "--pull=never",
        "--network=none",
        "--read-only",
        "--cap-drop=ALL",
        "--log-driver=none",
    ]);
    command.args(["--security-opt=no-new-privileges", "--security-opt=label=disable", "--workdir=/"]);
    if geteuid().is_root() {
        command.args(["--cap-add=DAC_OVERRIDE", "--cap-add=FOWNER"]);
    }
    // Podman maps the user to the container's root. Docker's daemon runs it under any id.
    command.arg(if is_podman { "--user=0:0".into() } else { format!("--user={}:{}", geteuid(), getegid()) });
    for folder in ["/tmp", "/var/tmp", HOME] {
        command.arg(format!("--tmpfs={folder}:exec,mode=1777"));
    }
    for (path, access) in layout.grants.iter() {
        match access {
            Access::Read | Access::Write => command.arg(mount(path, path, access)?),
            Access::Hidden if !path.is_dir() => command.arg(mount(Path::new("/dev/null"), path, Access::Read)?),
            _ if path.parent().is_some_and(|parent| layout.grants.is_visible(parent)) => {
                let empty = tempfile::tempdir_in(scratch.path())?.keep();
                // What is granted inside it needs a place to be mounted on.
                for inner in layout.grants.below(path).filter_map(|(inner, _)| inner.strip_prefix(path).ok()) {
                    std::fs::create_dir_all(empty.join(inner))?;
                }
                command.arg(mount(&empty, path, Access::Read)?)
            }
            Access::Hidden | Access::Empty => &mut command,
        };
    }
    command.arg(mount(&std::env::current_exe()?, Path::new(INIT_PATH), Access::Read)?);
    command.arg(mount(&control, Path::new(CONTROL_PATH), Access::Write)?);
    let mut start = loader(&mut command)?;
    start.extend([INIT_PATH, INIT_ARGUMENT, CONTROL_PATH].map(String::from));
    command
        .args(&settings.engine_args)
        .arg(format!("--entrypoint={}", start[0]))
        .arg("--")
        .arg(image)
        .args(&start[1..]);

    layout.set_env("HOME", HOME);
    let fix = format!(
        "check that `{} run {image}` works, pulling the image if need be; `sandbox.engine_args` adds options",
        engine.display()
    );
    Ok(Launcher { command, walls: Walls::Container, listener: Some(listen_at(&control)?), scratch: Some(scratch), fix })
}

fn mount(source: &Path, target: &Path, access: Access) -> Result<OsString, SandboxError> {
    if let Some(path) = [source, target].into_iter().find(|path| path.as_os_str().as_encoded_bytes().contains(&b':')) {
        let cause = format!("{} cannot be mounted in a container, because of its colon", path.display());
        return Err(SandboxError::unavailable(cause, "rename it, or use another back end"));
    }
    let mode = if access == Access::Write { ":rw" } else { ":ro" };
    Ok(OsString::from_iter(["--volume=".as_ref(), source.as_os_str(), ":".as_ref(), target.as_os_str(), mode.as_ref()]))
}

/// Mounts the folders of the libraries that we have loaded, and returns the words that start a program with them.
fn loader(command: &mut Command) -> Result<Vec<String>, SandboxError> {
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let files = maps.lines().filter_map(|line| line.find('/').map(|at| Path::new(&line[at..])));
    let libraries: BTreeSet<&Path> =
        files.filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().contains(".so"))).collect();
    let folders: BTreeSet<&Path> = libraries.iter().filter_map(|path| path.parent()).collect();
    let (mut loader, mut search_path) = (None, Vec::new());
    for (number, folder) in folders.into_iter().enumerate() {
        let inside = PathBuf::from(format!("/.shiftboss/lib{number}"));
        command.arg(mount(folder, &inside, Access::Read)?);
        let mut names = libraries.iter().filter_map(|path| path.strip_prefix(folder).ok()?.to_str());
        loader = loader.or_else(|| names.find(|name| name.starts_with("ld-")).map(|name| inside.join(name)));
        search_path.push(inside.display().to_string());
    }
    // A static build has none, and needs none.
    Ok(loader
        .map(|loader| vec![loader.display().to_string(), "--library-path".into(), search_path.join(":")])
        .unwrap_or_default())
}

fn listen_at(path: &Path) -> std::io::Result<OwnedFd> {
    let listener =
        socket(AddressFamily::Unix, SockType::SeqPacket, SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK, None)?;
    bind(listener.as_raw_fd(), &UnixAddr::new(path)?)?;
    listen(&listener, Backlog::new(1)?)?;
    Ok(listener)
}
