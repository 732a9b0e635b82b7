//! The only way in which this crate touches the workspace.
//!
//! An agent may swap any file or folder for a link or a pipe at any moment, so nothing is checked by path and opened
//! later: the kernel refuses links while it opens, and the open file is what gets checked.

mod ignores;
mod listing;
mod walk;
mod watcher;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::IndexError;
pub(crate) use listing::{Entry, Listing, Stored};
pub(crate) use watcher::Watcher;

const LARGEST_FILE: u64 = 1 << 20;
const READ: OFlags =
    OFlags::RDONLY.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::NOFOLLOW);

pub(crate) struct Workspace {
    root: PathBuf,
    folder: OwnedFd,
    may_show: Option<Filter>,
}

/// Says yes or no to a path that is relative to the workspace.
pub type Filter = Arc<dyn Fn(&str) -> bool + Send + Sync>;

impl Workspace {
    /// `root` must be canonical: it too is refused if it is a link.
    pub fn open(root: &Path) -> Result<Self, IndexError> {
        match rustix::fs::open(root, READ | OFlags::DIRECTORY, Mode::empty()) {
            Ok(folder) => Ok(Self { root: root.into(), folder, may_show: None }),
            Err(errno) => Err(IndexError::Workspace { root: root.into(), cause: errno.into() }),
        }
    }

    /// Makes [`Self::text`] pass over more files.
    pub fn showing(self, may_show: Option<Filter>) -> Self {
        Self { may_show, ..self }
    }

    /// The text of a regular file, or `None` if it is binary or too large.
    pub fn read(&self, path: &str) -> io::Result<Option<String>> {
        let file = File::from(self.open_beneath(path, READ)?);
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let mut bytes = Vec::with_capacity(metadata.len().min(LARGEST_FILE) as usize + 1);
        file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
        let is_text = bytes.len() as u64 <= LARGEST_FILE && memchr::memchr(0, &bytes).is_none();
        Ok(is_text.then(|| decode(bytes)))
    }

    /// [`Self::read`] for callers that pass over a file whatever is wrong with it.
    pub fn text(&self, path: &str) -> Option<String> {
        self.read(path).ok().flatten().filter(|_| self.may_show(path))
    }

    pub fn may_show(&self, path: &str) -> bool {
        self.may_show.as_ref().is_none_or(|may_show| may_show(path))
    }

    /// The device and inode of its folder.
    pub fn identity(&self) -> Option<(u64, u64)> {
        rustix::fs::fstat(&self.folder).ok().map(|stat| (stat.st_dev, stat.st_ino))
    }

    pub fn exists(&self, path: &str) -> bool {
        self.open_beneath(path, READ).err() != Some(Errno::NOENT)
    }

    fn open_beneath(&self, path: &str, flags: OFlags) -> Result<OwnedFd, Errno> {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{ResolveFlags, openat2};
            match openat2(&self.folder, path, flags, Mode::empty(), ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS) {
                // Kernels before 5.6 and some container filters have no openat2.
                Err(Errno::NOSYS | Errno::PERM) => {}
                opened => return opened,
            }
        }
        self.open_stepwise(path, flags)
    }

    fn open_stepwise(&self, path: &str, flags: OFlags) -> Result<OwnedFd, Errno> {
        let mut opened = None;
        let mut parts = path.split('/').peekable();
        while let Some(part) = parts.next() {
            if part == ".." {
                return Err(Errno::XDEV);
            }
            let flags = if parts.peek().is_some() { READ | OFlags::DIRECTORY } else { flags };
            opened = Some(rustix::fs::openat(opened.as_ref().unwrap_or(&self.folder), part, flags, Mode::empty())?);
        }
        opened.ok_or(Errno::NOENT)
    }
}

/// Bytes as text, without a byte order mark.
pub(crate) fn decode(mut bytes: Vec<u8>) -> String {
    if bytes.starts_with("\u{feff}".as_bytes()) {
        bytes.drain(..3);
    }
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// The git folder that all worktrees of `checkout`'s repository share. It need not exist.
pub(crate) fn shared_git_folder(checkout: &Path) -> PathBuf {
    let pointer = Workspace::open(checkout).ok().and_then(|workspace| workspace.text(".git"));
    let own = pointer.and_then(|text| checkout.join(text.strip_prefix("gitdir:")?.trim()).canonicalize().ok());
    let shared =
        own.as_deref().and_then(Path::parent).filter(|folder| folder.ends_with("worktrees")).and_then(Path::parent);
    shared.map_or_else(|| checkout.join(".git"), Path::to_owned)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::testing::Project;

    #[test]
    fn both_ways_of_opening_refuse_links_and_escapes() {
        let project = Project::new(&[("real/a.txt", "a"), ("../outside.txt", "b")]);
        symlink("real", project.root.join("folder")).unwrap();
        symlink("a.txt", project.root.join("real/link")).unwrap();
        let workspace = Workspace::open(&project.root).unwrap();
        let absolute = project.root.join("real/a.txt");
        for open in [Workspace::open_beneath, Workspace::open_stepwise] {
            assert!(open(&workspace, "real/a.txt", READ).is_ok());
            for path in ["folder/a.txt", "real/link", "../outside.txt", absolute.to_str().unwrap()] {
                assert!(open(&workspace, path, READ).is_err(), "{path}");
            }
        }
    }
}
