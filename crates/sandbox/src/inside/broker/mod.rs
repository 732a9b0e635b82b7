//! Makes the system calls that a command may not make itself, when they are allowed.
//!
//! A command can change a call's arguments in memory after we have read them. So a call is either made here, with our
//! own copy of them, or let through only where the kernel will judge it again or where its registers say it all.

mod attributes;
mod call;
mod files;
mod git;
mod network;
mod places;
mod signals;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

pub use git::Repository;
pub use network::Listeners;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::stat::{Mode, umask};

use self::call::{Call, Reply};
use self::network::Network;
use self::places::Places;
use super::confinement::Confinement;
use super::filters::Rule;

#[derive(Clone, Copy)]
pub struct Duties {
    /// Creating, writing, renaming and removing.
    pub files: bool,
    /// Modes, owners and times, which Landlock does not cover.
    pub attributes: bool,
    /// Connections and signals, where the machine's network and processes are in sight.
    pub neighbours: bool,
    pub writes_git: bool,
}

pub fn calls(duties: Duties) -> Vec<Rule> {
    let groups = [
        (duties.files, files::calls()),
        (duties.attributes, attributes::calls()),
        (duties.files, attributes::time_calls()),
        (duties.neighbours, network::calls()),
        (duties.neighbours, signals::calls()),
    ];
    groups.into_iter().filter(|(wanted, _)| *wanted).flat_map(|(_, rules)| rules).collect()
}

/// Answers on a thread of its own until the warden exits. If it dies, the calls fail.
pub fn start(stopped_calls: OwnedFd, confinement: Arc<Confinement>, duties: Duties) -> io::Result<()> {
    // New files get the command's mask instead, and its sockets are held here until they connect.
    umask(Mode::empty());
    let (_, most_descriptors) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_descriptors, most_descriptors)?;
    let source = Arc::new(stopped_calls);
    call::prefer_quick_turns(&source);

    let serve = move || {
        let places = Places {
            fence: confinement.fence(),
            repository: confinement.repository.as_ref().filter(|_| duties.writes_git),
        };
        let mut network = confinement.fence().map(|fence| Network::new(fence, &confinement.listeners));
        while let Some(call) = Call::receive(&source) {
            let reply = files::answer(&call, &places)
                .or_else(|| attributes::answer(&call, &places))
                .or_else(|| network.as_mut()?.answer(&call))
                .or_else(|| signals::answer(&call, confinement.init));
            call.answer(reply.unwrap_or(Err(nix::Error::ENOSYS)).unwrap_or_else(Reply::Fail));
        }
    };
    std::thread::Builder::new().spawn(serve).map(drop)
}
