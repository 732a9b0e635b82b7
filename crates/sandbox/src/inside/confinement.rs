//! What the init adds to its back end's walls, and what each command gets on top before it starts.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use landlock::RulesetCreated;
use nix::unistd::Pid;

use super::broker::{self, Duties, Listeners, Repository};
use super::{filters, ruleset};
use crate::wire::{self, Fence, Setup, Walls};

pub struct Confinement {
    walls: Walls,
    ruleset: Option<RulesetCreated>,
    pub repository: Option<Repository>,
    pub listeners: Listeners,
    pub init: Pid,
}

impl Confinement {
    /// From the descriptors of the supervisor's first message.
    pub fn build(descriptors: Vec<OwnedFd>) -> io::Result<Self> {
        let mut descriptors = descriptors.into_iter();
        let Setup { walls, files, git } = wire::unwrap_parcel(descriptors.next().ok_or(io::ErrorKind::InvalidData)?)?;
        let repository = git.zip(descriptors.next()).map(|(folders, root)| Repository { folders, root });
        let mut ruleset = None;
        if let Walls::Landlock(fence) = &walls {
            ruleset = Some(ruleset::build(&fence.grants)?);
            drop_capabilities()?;
        }
        if !matches!(walls, Walls::None) {
            filters::refuse_for_good(ruleset.is_some())?;
        }
        for (path, content) in files {
            fs::create_dir_all(Path::new(&path).parent().unwrap_or(Path::new("/")))?;
            File::create_new(path)?.write_all(content.as_bytes())?;
        }
        Ok(Self { walls, ruleset, repository, listeners: Listeners::new()?, init: Pid::this() })
    }

    /// `None` where namespaces do the work.
    pub fn fence(&self) -> Option<&Fence> {
        match &self.walls {
            Walls::Landlock(fence) => Some(fence),
            _ => None,
        }
    }

    /// What a container's image sets. Its engine adds the user's proxy, which leads nowhere from here and may hold a password.
    pub fn image_variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let inherited = matches!(self.walls, Walls::Container).then(std::env::vars_os).into_iter().flatten();
        inherited.filter(|(name, _)| !name.to_string_lossy().to_lowercase().ends_with("_proxy"))
    }

    /// Lets commands connect to one of a warden's own listeners.
    pub fn adopt_listener(&self, listener: &TcpListener) -> io::Result<()> {
        self.listeners.add(nix::sys::stat::fstat(listener)?.st_ino)
    }

    /// Starts a command, and a broker for it if it needs one. The caller must have one thread.
    pub fn spawn(self: &Arc<Self>, mut command: Command, writes_git: bool) -> io::Result<Pid> {
        let (fenced, walled) = (self.fence().is_some(), !matches!(self.walls, Walls::None));
        let writes_git = walled && writes_git && self.repository.is_some();
        let duties = Duties {
            files: fenced || writes_git,
            // Root owns the device nodes and /proc entries that a namespace shares with the machine.
            attributes: fenced
                || writes_git
                || matches!(self.walls, Walls::Namespaces) && nix::unistd::geteuid().is_root(),
            neighbours: fenced,
            writes_git,
        };
        if !duties.attributes {
            return Ok(Pid::from_raw(command.spawn()?.id().cast_signed()));
        }

        let filter = filters::stopping(&broker::calls(duties))?;
        let mut ruleset = self.ruleset.as_ref().map(RulesetCreated::try_clone).transpose()?;
        let (ours, theirs) = wire::pair()?;
        let confine = move || {
            ruleset.take().map(ruleset::enforce).transpose()?;
            wire::send(&theirs, &(), &[filters::install_for_broker(&filter)?.as_fd()])
        };
        // SAFETY: the parent has one thread, so the child may allocate.
        unsafe { command.pre_exec(confine) };
        let child = command.spawn()?;
        drop(command);
        let stopped_calls = wire::receive::<()>(&ours)?.and_then(|((), mut descriptors)| descriptors.pop());
        broker::start(stopped_calls.ok_or(io::ErrorKind::UnexpectedEof)?, self.clone(), duties)?;
        Ok(Pid::from_raw(child.id().cast_signed()))
    }

    pub fn clean_up(&self) {
        if let Some(fence) = self.fence() {
            let _ = fs::remove_dir_all(&fence.scratch);
        }
    }
}

/// Root keeps only its access to other users' files, which Landlock bounds. A container's checkout is often another's.
fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    const DAC_OVERRIDE_AND_FOWNER: u32 = 1 << 1 | 1 << 3;
    let mut header = [VERSION_3, 0];
    // Effective, permitted and inheritable: the low 32 capabilities, then the high ones.
    let mut sets = [0_u32; 6];
    // SAFETY: both arrays have the layout that version 3 of these calls reads and writes.
    nix::Error::result(unsafe { libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr()) })?;
    let kept = sets[1] & DAC_OVERRIDE_AND_FOWNER;
    sets = [kept, kept, 0, 0, 0, 0];
    // SAFETY: as above.
    nix::Error::result(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()) })?;
    Ok(())
}
