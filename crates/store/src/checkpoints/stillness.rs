//! Tells without starting git that nothing has changed in a small workspace, as before most checkpoints.

use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Beyond this, git's threads make up for its start.
const MOST_ENTRIES: usize = 1000;
const MOST_BYTES: u64 = 1 << 20;

/// Two are equal only if no file has changed between them, an ignored one included.
#[derive(PartialEq, Eq)]
pub struct Glance {
    files: Vec<(PathBuf, Stamp)>,
    /// The contents of those that were changed last. Only they could be written again without their time changing.
    newest: Vec<Vec<u8>>,
}

#[derive(PartialEq, Eq)]
struct Stamp {
    changed: (i64, i64),
    inode: u64,
    size: u64,
    mode: u32,
}

impl Glance {
    /// `None` if the workspace is too large for it, or cannot be read.
    pub fn at(workspace: &Path) -> Option<Self> {
        let (mut files, mut folders, mut room) = (Vec::new(), vec![workspace.to_owned()], MOST_ENTRIES);
        let started = fs::symlink_metadata(workspace).ok()?;
        while let Some(folder) = folders.pop() {
            for entry in folder.read_dir().ok()? {
                let entry = entry.ok()?;
                room = room.checked_sub(1)?;
                if entry.file_name() == ".git" {
                    continue;
                }
                let found = entry.metadata().ok().filter(|found| found.dev() == started.dev())?;
                if found.is_dir() {
                    folders.push(entry.path());
                } else if found.is_file() || found.is_symlink() {
                    let changed = (found.ctime(), found.ctime_nsec());
                    files.push((
                        entry.path(),
                        Stamp { changed, inode: found.ino(), size: found.len(), mode: found.mode() },
                    ));
                }
            }
        }
        let last = files.iter().map(|(_, stamp)| stamp.changed).max();
        let newest = || files.iter().filter(|(_, stamp)| Some(stamp.changed) == last);
        if newest().map(|(_, stamp)| stamp.size).sum::<u64>() > MOST_BYTES {
            return None;
        }
        let content = |path: &PathBuf| {
            path.read_link().map(|target| target.into_os_string().into_vec()).or_else(|_| fs::read(path))
        };
        Some(Self { newest: newest().map(|(path, _)| content(path).ok()).collect::<Option<_>>()?, files })
    }
}
