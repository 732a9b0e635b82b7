//! The index on disk.
//!
//! A *segment* is an immutable, memory-mapped inverted index of some files, each known by a hash of its path and text.
//! A *view* lists one checkout's files and says where each one's terms are. The worktrees of a repository share its
//! segments, so a new one indexes only what differs, and a killed build keeps the segments that it finished.
//!
//! It is a cache, so nothing is mended: a file that is missing or damaged is left out, and its content is read again.

mod builder;
mod chunks;
mod segment;
mod snapshot;
mod update;
mod view;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub(crate) use segment::Segment;
use shiftboss_core::Dirs;
pub(crate) use snapshot::{Place, Snapshot};
pub(crate) use update::{Progress, key_of};

use crate::IndexError;
use crate::workspace::shared_git_folder;

/// Raise this with any change to the formats, the terms, the chunks, the roles or the line scans.
const FORMAT: &str = "v3";

pub(crate) struct Store {
    pub folder: PathBuf,
    root: PathBuf,
}

/// Keeps other threads and processes from changing the store.
pub(crate) struct Lock(File);

impl Store {
    pub fn new(cache: &Path, root: &Path) -> Self {
        let git = shared_git_folder(root);
        let repository = git.parent().filter(|_| git.ends_with(".git")).unwrap_or(&git);
        Self { folder: cache.join("index").join(Dirs::key_for(repository)).join(FORMAT), root: root.into() }
    }

    pub fn lock(&self, name: &str) -> io::Result<Lock> {
        if !self.folder.exists() {
            Dirs::create_private(&self.folder)?;
            // Keeps the index out of backups, and out of itself when the cache lies inside the workspace.
            fs::write(self.folder.join("CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n")?;
        }
        let lock = File::options().create(true).append(true).open(self.folder.join(name).with_extension("lock"))?;
        lock.lock()?;
        Ok(Lock(lock))
    }

    pub fn failure(&self, cause: &io::Error) -> IndexError {
        IndexError::Cache { folder: self.folder.clone(), cause: cause.to_string() }
    }

    fn files_ending(&self, extension: &str) -> impl Iterator<Item = PathBuf> {
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(move |path| path.extension().is_some_and(|found| found == extension))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread has just forked shares the open file.
        let _ = self.0.unlock();
    }
}

/// Readers see the old file or the new one, never a part.
pub(crate) fn replace_file(path: &Path, parts: &[&[u8]], durably: bool) -> io::Result<()> {
    let temporary = path.with_extension("tmp");
    let mut file = File::create(&temporary)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    if durably {
        file.sync_data()?;
    }
    fs::rename(temporary, path)
}
