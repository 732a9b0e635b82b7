//! The part of shiftboss that runs inside a sandbox. The init has one thread, so it may fork.

mod broker;
mod confinement;
mod filters;
mod init;
mod procs;
mod ruleset;
mod warden;

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use crate::callback::{RELAY_ARGUMENT, relay};

pub(crate) const INIT_ARGUMENT: &str = "__sandbox-init";

/// Never returns when this process was started as a part of a sandbox. Call it first in `main`, before any thread starts.
pub fn run_if_inside() {
    let mut arguments = std::env::args_os().skip(1);
    let outcome = match arguments.next() {
        Some(role) if role == INIT_ARGUMENT => init::serve(),
        Some(role) if role == RELAY_ARGUMENT => relay(arguments.next().unwrap_or_default().as_ref()),
        _ => return,
    };
    if let Err(error) = &outcome {
        // The supervisor reads this stream for the cause.
        eprintln!("{error}");
    }
    std::process::exit(outcome.is_err().into());
}

/// Makes this process the parent of every orphan below it, and returns what becomes readable when a child ends.
fn adopt_orphans() -> io::Result<SignalFd> {
    nix::sys::prctl::set_child_subreaper(true)?;
    // With every signal blocked, a command's stray `kill` does not end its own supervision.
    SigSet::all().thread_block()?;
    Ok(SignalFd::with_flags(&SigSet::from(Signal::SIGCHLD), SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?)
}

/// Waits until something is readable or closed, and says which.
fn readable<const N: usize>(sources: [Option<BorrowedFd<'_>>; N]) -> io::Result<[bool; N]> {
    let mut polled: Vec<_> = sources.iter().flatten().map(|fd| PollFd::new(fd.as_fd(), PollFlags::POLLIN)).collect();
    match poll(&mut polled, PollTimeout::NONE) {
        Ok(_) | Err(nix::Error::EINTR) => {}
        Err(error) => return Err(error.into()),
    }
    let mut answers = polled.iter().map(|fd| fd.any().unwrap_or(true));
    Ok(sources.map(|source| source.is_some() && answers.next() == Some(true)))
}
