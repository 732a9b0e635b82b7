//! Takes one run's checkpoints.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use shiftboss_core::Dirs;

use super::shelf::{Shelf, stamp};
use super::{ChangeKind, Checkpoint, Checkpoints, ignored};
use crate::git::{self, git, path_list, paths};
use crate::{Lock, StoreError};

const MEGABYTE: u64 = 1024 * 1024;
const CONFIG: &str = "[core]\nrepositoryformatversion = 0\nfilemode = true\ncompression = 1\nprotectNTFS = false\n";
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding !diff\n";
const IGNORED_ENTRIES: [&str; 6] = ["ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard"];

/// Only one exists for a workspace at a time, across processes.
pub struct Checkpointer {
    pub(super) work: Shelf,
    ignored: Shelf,
    /// Files and folders. They stay out of the work even if the agent edits .gitignore, or they would pass for new.
    ignored_at_start: HashSet<PathBuf>,
    /// Files that the checks made, by their stamps. They are no part of the work until something else changes them.
    by_products: HashMap<PathBuf, String>,
    _lock: Lock,
}

impl Checkpointer {
    pub fn claim(dirs: &Dirs, workspace: &Path) -> Result<Self, StoreError> {
        let checkpoints = Checkpoints::of(dirs, workspace);
        let lock = Lock::try_take(&checkpoints.repository.join("run.lock"))?;
        let shelf = |index, largest_file| Shelf {
            checkpoints: checkpoints.clone(),
            workspace: workspace.to_owned(),
            index,
            largest_file,
        };
        Ok(Self {
            _lock: lock.ok_or_else(|| StoreError::WorkspaceBusy(workspace.to_owned()))?,
            work: shelf("index", 50 * MEGABYTE),
            ignored: shelf("ignored-index", MEGABYTE),
            ignored_at_start: HashSet::new(),
            by_products: HashMap::new(),
        })
    }

    pub fn checkpoints(&self) -> &Checkpoints {
        &self.work.checkpoints
    }

    /// The run's first checkpoint, which also settles what counts as ignored.
    pub fn take_base(&mut self) -> Result<Checkpoint, StoreError> {
        self.prepare_repository()?;
        let stored_but_ignored = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
        let mut tracked = BTreeSet::new();
        if self.work.workspace.join(".git").exists() {
            let also_ours = format!("--exclude-from={}", self.checkpoints().repository.join("info/exclude").display());
            let listed = git::run(git(&self.work.workspace), &[&stored_but_ignored[..], &[&also_ours]].concat(), &[]);
            tracked.extend(paths(&listed.unwrap_or_default()).map(Path::to_owned));
        }
        // What an earlier run stored may have been ignored since.
        let mut outdated = self.work.list(&stored_but_ignored)?;
        outdated.retain(|path| !tracked.contains(path));
        self.work.forget(&outdated)?;

        let (checkpoint, entries) = self.take_with(tracked)?;
        // Git also lists a folder that merely holds nothing but ignored files, and a new file there is work.
        let (folders, files): (Vec<PathBuf>, _) = entries.into_iter().partition(|entry| ignored::is_folder(entry));
        self.ignored_at_start.extend(files);
        if !folders.is_empty() {
            let confirmed = git::run(self.work.git(), &["check-ignore", "-z", "--stdin"], &path_list(&folders));
            self.ignored_at_start.extend(paths(&confirmed.unwrap_or_default()).map(Path::to_owned));
        }
        Ok(checkpoint)
    }

    pub fn take(&mut self) -> Result<Checkpoint, StoreError> {
        Ok(self.take_with(BTreeSet::new())?.0)
    }

    /// A checkpoint after the checks ran on `before`, leaving out the files that they created.
    pub fn take_after_checks(&mut self, before: &Checkpoint) -> Result<Checkpoint, StoreError> {
        let after = self.take()?;
        let changes = self.checkpoints().changes(&before.work, &after.work)?.into_iter();
        let created: Vec<PathBuf> =
            changes.filter(|change| change.kind == ChangeKind::Added).map(|change| change.path).collect();
        if created.is_empty() {
            return Ok(after);
        }
        self.work.forget(&created)?;
        for path in created {
            self.by_products.extend(self.stamp_of(&path).map(|stamp| (path, stamp)));
        }
        Ok(Checkpoint { work: self.work.store(BTreeSet::new())?, ..after })
    }

    /// Also returns git's list of ignored entries.
    fn take_with(&self, mut candidates: BTreeSet<PathBuf>) -> Result<(Checkpoint, Vec<PathBuf>), StoreError> {
        let (new, touched) = both(|| self.untracked(Path::new("")), || self.work.touched());
        let is_by_product = |path: &PathBuf| {
            self.by_products.get(path).is_some_and(|stamp| self.stamp_of(path).as_ref() == Some(stamp))
        };
        let was_ignored = |path: &PathBuf| path.ancestors().any(|entry| self.ignored_at_start.contains(entry));
        let (unignored, new): (Vec<_>, Vec<_>) =
            new?.into_iter().filter(|path| !is_by_product(path)).partition(was_ignored);
        candidates.extend(new.into_iter().chain(touched?));
        let work = self.work.store(candidates)?;

        let (entries, touched) = both(|| self.work.list(&IGNORED_ENTRIES), || self.ignored.touched());
        let entries = entries?;
        let kept = ignored::worth_keeping(&self.work.workspace, &[&entries[..], &unignored].concat());
        let ignored = self.ignored.store(kept.into_iter().chain(touched?).collect())?;
        Ok((Checkpoint { work, ignored }, entries))
    }

    /// The files below `folder` that are neither stored nor ignored.
    fn untracked(&self, folder: &Path) -> Result<Vec<PathBuf>, StoreError> {
        let mut command = self.checkpoints().git(&self.work.workspace.join(folder));
        if folder != "" {
            command.env("GIT_INDEX_FILE", self.checkpoints().repository.join("no-index"));
        }
        let listed = git::run(command, &["ls-files", "-z", "--others", "--exclude-standard"], &[])?;
        let mut files = Vec::new();
        for path in paths(&listed) {
            // Git stops at a nested repository until one of its files is stored, and then goes in like anywhere else.
            if ignored::is_folder(path) {
                files.extend(self.untracked(&folder.join(path))?);
            } else {
                files.push(folder.join(path));
            }
        }
        Ok(files)
    }

    fn stamp_of(&self, path: &Path) -> Option<String> {
        self.work.workspace.join(path).symlink_metadata().ok().as_ref().map(stamp)
    }

    fn prepare_repository(&self) -> Result<(), StoreError> {
        let repository = &self.checkpoints().repository;
        for folder in ["objects", "refs", "info"] {
            Dirs::create_private(&repository.join(folder))?;
        }
        self.work.unlock();
        self.ignored.unlock();
        // What is worth keeping is decided afresh for each run.
        let _ = fs::remove_file(repository.join(self.ignored.index));

        let excludes = ignored::patterns(&self.work.workspace);
        let files = [
            ("HEAD", "ref: refs/heads/none\n"),
            ("config", CONFIG),
            ("info/attributes", ATTRIBUTES),
            ("info/exclude", &excludes),
        ];
        for (name, content) in files {
            if !fs::read(repository.join(name)).is_ok_and(|existing| existing == content.as_bytes()) {
                fs::write(repository.join(name), content)?;
            }
        }
        Ok(())
    }
}

fn both<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}
