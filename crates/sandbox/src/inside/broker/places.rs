//! Which paths the broker writes for a command, and how it reaches them without following a link.

use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};

use super::git::Repository;
use crate::grants::Access;
use crate::wire::Fence;

pub struct Places<'a> {
    /// `None` where mounts say what may be written.
    pub fence: Option<&'a Fence>,
    /// `None` unless this command may write to it.
    pub repository: Option<&'a Repository>,
}

pub enum Zone<'a> {
    /// The kernel's own rules are right for it.
    Unmanaged,
    /// Writable. `direct` when Landlock lets the command do that itself.
    Open {
        direct: bool,
    },
    Git(&'a Repository),
}

impl<'a> Places<'a> {
    /// The machine's /dev/shm holds other programs' memory, so commands get a folder in its place.
    pub fn redirect(&self, path: PathBuf) -> (PathBuf, bool) {
        match self.fence.zip(path.strip_prefix("/dev/shm").ok()) {
            Some((fence, name)) => (fence.shared_memory.join(name), true),
            None => (path, false),
        }
    }

    pub fn zone(&self, path: &Path) -> Zone<'a> {
        if let Some(repository) = self.repository.filter(|repository| repository.holds(path)) {
            return Zone::Git(repository);
        }
        let Some(grants) = self.fence.map(|fence| &fence.grants) else { return Zone::Unmanaged };
        let Some((root, Access::Write)) = grants.governing(path) else { return Zone::Unmanaged };
        // On a file system that ignores case, `.GIT` is `.git`.
        let in_any_case = |grant: &Path| {
            grant.iter().count() <= path.iter().count()
                && grant.iter().zip(path).all(|(a, b)| a.eq_ignore_ascii_case(b))
        };
        if grants.below(root).any(|(grant, access)| access != Access::Write && in_any_case(grant)) {
            return Zone::Unmanaged;
        }
        Zone::Open { direct: !grants.has_exceptions(root) }
    }

    /// Whether `path` must stay where it is, because it or something in it has a grant of its own.
    pub fn is_pinned(&self, path: &Path) -> bool {
        let leads_to = |grant: &Path| {
            grant.iter().count() >= path.iter().count()
                && grant.iter().zip(path).all(|(a, b)| a.eq_ignore_ascii_case(b))
        };
        self.fence.is_some_and(|fence| fence.grants.iter().any(|(grant, _)| leads_to(grant)))
    }

    /// Opens a resolved path. A link that was swapped in since makes it fail.
    pub fn open(&self, path: &Path, how: OpenHow) -> nix::Result<OwnedFd> {
        let (root, relative): (BorrowedFd<'_>, &Path) = match self.zone(path) {
            Zone::Git(repository) => (repository.root.as_fd(), repository.relative(path)),
            _ => (AT_FDCWD, path),
        };
        openat2(root, &Path::new(".").join(relative), how.resolve(ResolveFlag::RESOLVE_NO_SYMLINKS))
    }

    pub fn parent<'p>(&self, path: &'p Path) -> nix::Result<(OwnedFd, &'p OsStr)> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::EBUSY)?;
        Ok((self.open(folder, OpenHow::new().flags(OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC))?, name))
    }
}
