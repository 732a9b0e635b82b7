//! A sandbox's first process: forks a warden for each command, and ends everything when the supervisor goes.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;

use nix::sys::signal::{Signal, kill};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, UnixAddr, connect, socket};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, dup2_stdin, fork};

use super::confinement::Confinement;
use super::procs::{self, Table};
use super::{adopt_orphans, readable, warden};
use crate::wire::{self, FromInit, ToInit};

pub fn serve() -> io::Result<()> {
    let control = match std::env::args_os().nth(2) {
        Some(path) => call(&path)?,
        None => io::stdin().as_fd().try_clone_to_owned()?,
    };
    dup2_stdin(File::open("/dev/null")?)?;
    // Commands run as the same user. This keeps them out of our memory and descriptors, and the wardens inherit it.
    nix::sys::prctl::set_dumpable(false)?;
    let Some((ToInit::Setup, descriptors)) = wire::receive(&control)? else { return Ok(()) };
    let confinement = Arc::new(Confinement::build(descriptors)?);
    let outcome = supervise(control, &confinement);
    procs::kill_descendants();
    confinement.clean_up();
    outcome
}

fn call(path: &OsStr) -> io::Result<OwnedFd> {
    let control = socket(AddressFamily::Unix, SockType::SeqPacket, SockFlag::SOCK_CLOEXEC, None)?;
    connect(control.as_raw_fd(), &UnixAddr::new(path)?)?;
    Ok(control)
}

fn supervise(control: OwnedFd, confinement: &Arc<Confinement>) -> io::Result<()> {
    let children = adopt_orphans()?;
    let mut wardens = HashSet::new();
    wire::send(&control, &FromInit::Ready, &[])?;
    loop {
        let [asked, child_ended] = readable([Some(control.as_fd()), Some(children.as_fd())])?;
        if child_ended {
            children.read_signal()?;
            reap(&mut wardens);
        }
        if !asked {
            continue;
        }
        match wire::receive(&control)? {
            None | Some((ToInit::Setup, _)) => return Ok(()),
            Some((ToInit::Listen(address), _)) => match TcpListener::bind(address) {
                Ok(listener) => wire::send(&control, &FromInit::Listening, &[listener.as_fd()])?,
                Err(error) => wire::send(&control, &FromInit::Failed(error.to_string()), &[])?,
            },
            // SAFETY: this process has one thread.
            Some((ToInit::Spawn, descriptors)) => match unsafe { fork() } {
                Ok(ForkResult::Child) => {
                    drop((control, children));
                    warden::run(descriptors, confinement);
                }
                Ok(ForkResult::Parent { child }) => drop(wardens.insert(child)),
                // Dropping the descriptors tells the supervisor that the command did not run.
                Err(_) => {}
            },
        }
    }
}

/// A command can stop or kill its warden. Neither may leave its processes unwatched.
fn reap(wardens: &mut HashSet<Pid>) {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG | WaitPidFlag::WUNTRACED)) {
            Ok(WaitStatus::Stopped(pid, _)) => drop(kill(pid, Signal::SIGCONT)),
            Ok(WaitStatus::Exited(pid, _)) => drop(wardens.remove(&pid)),
            Ok(WaitStatus::Signaled(pid, ..)) => {
                wardens.remove(&pid);
                let table = Table::read();
                let orphans = table.children(Pid::this()).filter(|child| !wardens.contains(child));
                for stray in orphans.flat_map(|orphan| table.family(orphan)) {
                    let _ = kill(stray, Signal::SIGKILL);
                }
            }
            _ => return,
        }
    }
}
