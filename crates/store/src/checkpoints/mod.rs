//! Pictures of a workspace, kept in a git repository of our own.
//!
//! The user's repository, if there is one, is only asked what it tracks and ignores. Files are stored byte for byte,
//! without filters or line-ending conversion, and nested repositories as plain folders.

mod checkpointer;
mod ignored;
mod restore;
pub(crate) mod shelf;
mod stillness;
mod survey;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) use checkpointer::ATTRIBUTES;
pub use checkpointer::{Checkpointer, Memory};
use serde::{Deserialize, Serialize};
use shiftboss_core::Dirs;

use crate::StoreError;
use crate::git::{self, git, paths};
use crate::merge::Version;

/// A file that was too large, or could not be read, has a submodule's mode and a hash of its size and time.
pub(crate) const NOT_STORED: &str = "160000";
pub(crate) const ABSENT: &str = "000000";

/// Shared by all who take checkpoints.
const USE_LOCK: &str = "use.lock";

/// The hash of a set of files. Equal hashes mean equal files.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tree(pub String);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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
    /// Git's, before and after.
    pub(crate) modes: [String; 2],
    pub(crate) hashes: [String; 2],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// Reads the checkpoints of one checkout and of its runs' worktrees.
#[derive(Debug, Clone)]
pub struct Checkpoints {
    repository: PathBuf,
    /// Trees never change, and a verdict asks about the same two again and again.
    last_compared: Arc<Mutex<Option<Comparison>>>,
}

type Comparison = ([Tree; 2], Vec<Change>);

impl Change {
    /// The change to the same file, in a list from [`Checkpoints::changes`].
    pub fn among<'a>(&self, others: &'a [Self]) -> Option<&'a Self> {
        others.binary_search_by(|other| other.path.as_os_str().cmp(self.path.as_os_str())).ok().map(|at| &others[at])
    }

    pub fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    /// 0 is before, and 1 after.
    fn version(&self, side: usize) -> Version {
        Version { mode: self.modes[side].clone(), hash: self.hashes[side].clone() }
    }

    /// The change that takes it back.
    pub fn reversed(mut self) -> Self {
        self.modes.reverse();
        self.hashes.reverse();
        self.kind = match self.kind {
            ChangeKind::Added => ChangeKind::Deleted,
            ChangeKind::Deleted => ChangeKind::Added,
            ChangeKind::Modified => ChangeKind::Modified,
        };
        self
    }
}

impl Checkpoints {
    pub fn of(dirs: &Dirs, origin: &Path) -> Self {
        Self { repository: dirs.state.join("checkpoints").join(Dirs::key_for(origin)), last_compared: Arc::default() }
    }

    pub fn folder(&self) -> &Path {
        &self.repository
    }

    /// For one that is gone. Its checkpoints stay.
    pub fn forget_workspace(&self, workspace: &Path) {
        for kind in ["index", "ignored-index", "spare-index", "modes", "lock"] {
            let _ = std::fs::remove_file(self.file_for(workspace, kind));
        }
    }

    fn file_for(&self, workspace: &Path, kind: &str) -> PathBuf {
        self.repository.join(format!("{}.{kind}", Dirs::key_for(workspace)))
    }

    /// Removes the files that none of `kept` holds, unless a run is at work here.
    pub fn prune(&self, kept: impl FnOnce() -> Result<BTreeSet<Tree>, StoreError>) -> Result<(), StoreError> {
        if !self.repository.join("objects").exists() {
            return Ok(());
        }
        let Some(_alone) = crate::Lock::try_take(&self.repository.join(USE_LOCK))? else { return Ok(()) };
        let kept = kept()?;
        // An index would go on naming what is removed.
        let entries = self.repository.read_dir()?.flatten().map(|entry| entry.path());
        entries
            .filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().contains("index")))
            .try_for_each(std::fs::remove_file)?;
        if kept.is_empty() {
            return Ok(std::fs::remove_dir_all(self.repository.join("objects"))?);
        }
        // They may be too many for a command line.
        let list = self.repository.join("packed-refs");
        std::fs::write(
            &list,
            kept.iter()
                .filter(|Tree(hash)| hash != shelf::EMPTY_TREE)
                .map(|Tree(hash)| format!("{hash} refs/kept/{hash}\n"))
                .collect::<String>(),
        )?;
        let pruned = self.ask(&["prune"]);
        std::fs::remove_file(list)?;
        pruned.map(drop)
    }

    pub fn changes(&self, from: &Tree, to: &Tree) -> Result<Vec<Change>, StoreError> {
        if from == to {
            return Ok(Vec::new());
        }
        let (mut last, trees) =
            (self.last_compared.lock().unwrap_or_else(PoisonError::into_inner), [from.clone(), to.clone()]);
        let changes = last
            .take()
            .filter(|(known, _)| *known == trees)
            .map_or_else(|| self.compare(from, to), |(_, changes)| Ok(changes))?;
        Ok(last.insert((trees, changes)).1.clone())
    }

    fn compare(&self, from: &Tree, to: &Tree) -> Result<Vec<Change>, StoreError> {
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
            changes.push(Change {
                path: path.to_owned(),
                kind,
                stored: old_mode != NOT_STORED && new_mode != NOT_STORED,
                modes: [old_mode, new_mode].map(String::from),
                hashes: [old, new].map(String::from),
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
        let [before, after] = [0, 1].map(|side| {
            let is_stored = ![ABSENT, NOT_STORED].contains(&change.modes[side].as_str());
            is_stored.then(|| self.ask(&["cat-file", "blob", &change.hashes[side]])).transpose()
        });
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
