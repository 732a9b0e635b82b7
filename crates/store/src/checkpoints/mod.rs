//! Pictures of a workspace, kept in a git repository of our own.
//!
//! The user's repository, if there is one, is only asked what it tracks and ignores. Files are stored byte for byte,
//! without filters or line-ending conversion, and nested repositories as plain folders.

mod checkpointer;
mod ignored;
mod restore;
mod shelf;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use checkpointer::Checkpointer;
use shiftboss_core::Dirs;

use crate::StoreError;
use crate::git::{self, git, paths};

/// A file that was too large, or could not be read, has a submodule's mode and a hash of its size and time.
const NOT_STORED: &str = "160000";

/// The hash of a set of files. Equal hashes mean equal files.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Tree(pub(crate) String);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkpoint {
    pub work: Tree,
    /// Small ignored files, such as `.env`. They are kept and watched, but never shown in a patch.
    pub ignored: Tree,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub kind: ChangeKind,
    /// Whether its content is known, on both sides.
    pub stored: bool,
    blobs: [Option<String>; 2],
    /// Git's mode and hash for it afterwards.
    entry: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// Reads one workspace's checkpoints.
#[derive(Debug, Clone)]
pub struct Checkpoints {
    repository: PathBuf,
}

impl Checkpoints {
    pub fn of(dirs: &Dirs, workspace: &Path) -> Self {
        Self { repository: dirs.state.join("checkpoints").join(Dirs::key_for(workspace)) }
    }

    pub fn changes(&self, from: &Tree, to: &Tree) -> Result<Vec<Change>, StoreError> {
        if from == to {
            return Ok(Vec::new());
        }
        let listed = self.ask(&["diff-tree", "-r", "-z", "--raw", &from.0, &to.0])?;
        let mut fields = paths(&listed);
        let mut changes = Vec::new();
        while let (Some(summary), Some(path)) = (fields.next(), fields.next()) {
            let summary = summary.to_string_lossy();
            let [old_mode, new_mode, old, new, status] = summary[1..].split(' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            let kind = match status {
                "A" => ChangeKind::Added,
                "D" => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            let blobs = [(old_mode, old), (new_mode, new)]
                .map(|(mode, blob)| (mode != "000000" && mode != NOT_STORED).then(|| blob.to_owned()));
            changes.push(Change {
                path: path.to_owned(),
                kind,
                stored: old_mode != NOT_STORED && new_mode != NOT_STORED,
                blobs,
                entry: format!("{new_mode} {new}"),
            });
        }
        Ok(changes)
    }

    /// A patch that `git apply` takes, and the changed files that it leaves out because they were not stored.
    pub fn patch(&self, from: &Tree, to: &Tree) -> Result<(Vec<u8>, Vec<PathBuf>), StoreError> {
        let left_out: Vec<PathBuf> =
            self.changes(from, to)?.into_iter().filter(|change| !change.stored).map(|change| change.path).collect();
        let excluded: Vec<String> =
            left_out.iter().map(|path| format!(":(exclude,literal){}", path.display())).collect();
        let mut arguments = vec!["diff-tree", "-p", "--binary", &from.0, &to.0, "--"];
        arguments.extend(excluded.iter().map(String::as_str));
        Ok((self.ask(&arguments)?, left_out))
    }

    /// A changed file as it was and as it is. `None` where it does not exist or was not stored.
    pub fn versions(&self, change: &Change) -> Result<[Option<Vec<u8>>; 2], StoreError> {
        let [before, after] = change
            .blobs
            .each_ref()
            .map(|blob| blob.as_ref().map(|blob| self.ask(&["cat-file", "blob", blob])).transpose());
        Ok([before?, after?])
    }

    fn ask(&self, arguments: &[&str]) -> Result<Vec<u8>, StoreError> {
        git::run(self.git(&self.repository), arguments, &[])
    }

    fn git(&self, directory: &Path) -> Command {
        let mut command = git(directory);
        command.env("GIT_DIR", &self.repository).env("GIT_WORK_TREE", directory);
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }
}

#[cfg(test)]
mod tests;
