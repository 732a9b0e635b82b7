//! Takes one run's checkpoints.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use shiftboss_core::Dirs;

use super::shelf::{Shelf, stamp};
use super::stillness::Glance;
use super::survey::inside;
use super::{Checkpoint, Checkpoints, Tree, USE_LOCK, ignored};
use crate::git::{self, git, paths};
use crate::{Lock, Note, StoreError};

const MEGABYTE: u64 = 1024 * 1024;
const CONFIG: &str = "[core]\nrepositoryformatversion = 0\nfilemode = true\ncompression = 1\nprotectNTFS = false\n\
                      fsync = objects\nfsyncMethod = batch\n[index]\nversion = 4\nskipHash = true\n";
pub(crate) const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding !diff\n";
/// With fewer new files, storing them anew costs nothing worth saving.
const MANY_FILES: usize = 2000;

/// Only one exists for a workspace at a time, across processes.
pub struct Checkpointer {
    pub(super) work: Shelf,
    ignored: Shelf,
    origin: PathBuf,
    pub memory: Memory,
    /// The entries that were ignored at the last checkpoint.
    pub(super) ignored_now: Vec<PathBuf>,
    known_ignored: HashSet<PathBuf>,
    /// The stamps of the ignored files that are kept, and of the others that are too large to keep.
    kept: HashMap<PathBuf, String>,
    large: HashMap<PathBuf, String>,
    /// The workspace just before the last checkpoint, and that checkpoint.
    still: Option<(Glance, Checkpoint)>,
    locks: Vec<Lock>,
}

/// What a run has to know of its workspace beyond the checkpoints. Paths are text, since this is kept as JSON.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// Files and folders. They stay out of the work even if the agent edits .gitignore, or they would pass for new.
    ignored_at_start: BTreeSet<String>,
    /// Files that the checks made, by their stamps. They are no part of the work until something else changes them.
    by_products: BTreeMap<String, String>,
    /// Of the files that were private or read-only at the start. Git knows only whether a file can be run.
    pub(super) modes: BTreeMap<String, u32>,
}

impl Note for Memory {
    const NAME: &str = "memory";
}

pub(super) fn text(path: &Path) -> String {
    path.components().as_path().to_string_lossy().into_owned()
}

impl Checkpointer {
    pub fn claim(dirs: &Dirs, origin: &Path, workspace: &Path) -> Result<Self, StoreError> {
        let checkpoints = Checkpoints::of(dirs, origin);
        let file = |kind: &str| checkpoints.file_for(workspace, kind);
        let lock = Lock::take_soon(&file("lock"))?.ok_or_else(|| StoreError::WorkspaceBusy(workspace.to_owned()))?;
        let shelf = |kind, largest_file| Shelf {
            checkpoints: checkpoints.clone(),
            workspace: workspace.to_owned(),
            index: file(kind),
            largest_file,
            tree: None,
        };
        Ok(Self {
            locks: vec![lock, Lock::share(&checkpoints.repository.join(USE_LOCK))?],
            work: shelf("index", 50 * MEGABYTE),
            ignored: shelf("ignored-index", MEGABYTE),
            origin: origin.to_owned(),
            memory: Memory::default(),
            ignored_now: Vec::new(),
            known_ignored: HashSet::new(),
            kept: HashMap::new(),
            large: HashMap::new(),
            still: None,
        })
    }

    /// It must take no checkpoint afterwards.
    pub fn release(&mut self) {
        self.locks.clear();
    }

    pub fn checkpoints(&self) -> &Checkpoints {
        &self.work.checkpoints
    }

    /// The run's first checkpoint, which also settles what counts as ignored.
    pub fn take_base(&mut self) -> Result<Checkpoint, StoreError> {
        let checkpoint = self.take_first(None)?;
        self.memory.ignored_at_start = self.ignored_now.iter().map(|entry| text(entry)).collect();
        Ok(checkpoint)
    }

    /// The first checkpoint for a run that has been at work before, and whose `last` one that was.
    pub fn take_again(&mut self, memory: Memory, last: &Checkpoint) -> Result<Checkpoint, StoreError> {
        self.memory = memory.clone();
        let checkpoint = self.take_first(Some(last));
        self.memory = memory;
        checkpoint
    }

    pub fn take(&mut self) -> Result<Checkpoint, StoreError> {
        // One that was too large for a glance stays so.
        let before = self.still.take();
        let glance = before.as_ref().and_then(|_| Glance::at(&self.work.workspace));
        let checkpoint = match before.filter(|(before, _)| Some(before) == glance.as_ref()) {
            Some((_, same)) => same,
            None => self.take_with(BTreeSet::new(), &mut |_, _| {})?,
        };
        self.still = glance.map(|glance| (glance, checkpoint.clone()));
        Ok(checkpoint)
    }

    /// Takes these new files, which checks made, out of the latest checkpoint, and returns what is left of its work.
    pub fn leave_out(&mut self, by_products: &[PathBuf]) -> Result<Tree, StoreError> {
        self.work.forget(by_products)?;
        for path in by_products {
            self.memory.by_products.extend(self.stamp_of(path).map(|stamp| (text(path), stamp)));
        }
        let work = self.work.whole()?;
        self.still.iter_mut().for_each(|(_, checkpoint)| checkpoint.work = work.clone());
        Ok(work)
    }

    /// The files that a checkpoint would hold, and the ignored entries, without storing any.
    pub(crate) fn survey_all(
        checkpoints: &Checkpoints,
        origin: &Path,
    ) -> Result<(BTreeSet<PathBuf>, Vec<PathBuf>), StoreError> {
        prepare(checkpoints, origin)?;
        let survey = checkpoints.survey(origin, inside(origin, Path::new("")), &mut HashSet::new())?;
        Ok((survey.files.into_iter().chain(tracked_but_ignored(checkpoints, origin)).collect(), survey.ignored))
    }

    fn take_first(&mut self, last: Option<&Checkpoint>) -> Result<Checkpoint, StoreError> {
        self.still = None;
        prepare(self.checkpoints(), &self.origin)?;
        self.work.unlock();
        // A loss of power can leave the index damaged, and it is only a cache.
        self.try_first(last).or_else(|_| {
            self.work.empty();
            self.try_first(last)
        })
    }

    fn try_first(&mut self, last: Option<&Checkpoint>) -> Result<Checkpoint, StoreError> {
        self.ignored.empty();
        (self.kept, self.large) = Default::default();
        let mut tracked = BTreeSet::new();
        if let Some(last) = last {
            // Other runs may have used the index since, with other ideas of what is ignored.
            git::run(self.work.git(), &["read-tree", "--reset", &last.work.0], &[])?;
        } else {
            let stored_but_ignored = || match self.work.index.exists() {
                true => self.work.list(&["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]),
                false => Ok(Vec::new()),
            };
            let (outdated, listed) =
                both(stored_but_ignored, || tracked_but_ignored(self.checkpoints(), &self.work.workspace));
            tracked = listed;
            // What an earlier run stored may have been ignored since.
            self.work.forget(&outdated?.into_iter().filter(|path| !tracked.contains(path)).collect::<Vec<_>>())?;
        }

        let file = self.work.index.with_extension("modes");
        let known: BTreeMap<String, u32> =
            fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        let (mut modes, glance) = (known.clone(), Glance::at(&self.work.workspace));
        let checkpoint = self.take_with(tracked, &mut |path, mode| match mode & 0o204 {
            0o204 => drop(modes.remove(&text(path))),
            _ => drop(modes.insert(text(path), mode & 0o777)),
        })?;
        if modes != known {
            fs::write(file, serde_json::to_vec(&modes)?)?;
        }
        (self.memory.modes, self.still) = (modes, glance.map(|glance| (glance, checkpoint.clone())));
        Ok(checkpoint)
    }

    fn take_with(
        &mut self,
        mut candidates: BTreeSet<PathBuf>,
        note_mode: &mut dyn FnMut(&Path, u32),
    ) -> Result<Checkpoint, StoreError> {
        let (others, touched) = match self.work.index.exists() {
            true => both(
                || self.work.list(&["ls-files", "-z", "--others", "--directory"]),
                || self.work.list(&["diff-files", "-z", "--name-only"]),
            ),
            false => (Ok(inside(&self.work.workspace, Path::new(""))), Ok(Vec::new())),
        };
        let (mut others, mut touched, workspace) = (others?, touched?, self.work.workspace.clone());
        if touched.iter().chain(&others).any(|path| path.ends_with(".gitignore")) {
            self.known_ignored.clear();
        }
        // Git does not list a folder that has taken a stored file's place.
        let is_folder = |path: &&PathBuf| workspace.join(path).symlink_metadata().is_ok_and(|found| found.is_dir());
        others.extend(touched.iter().filter(is_folder).map(|path| path.join("")));
        // It always lists a file that was too large to store.
        touched.retain(|path| self.large.get(path).is_none_or(|stamp| self.stamp_of(path).as_ref() != Some(stamp)));
        let mut survey = self.work.checkpoints.survey(&workspace, others, &mut self.known_ignored)?;
        // A file that the project tracks is part of the work, whatever its ignore rules say.
        survey.ignored.retain(|path| !candidates.contains(path));

        for path in survey.files {
            if path.ancestors().any(|entry| self.memory.ignored_at_start.contains(&text(entry))) {
                survey.ignored.push(path);
            } else if self
                .memory
                .by_products
                .get(&text(&path))
                .is_none_or(|stamp| self.stamp_of(&path).as_ref() != Some(stamp))
            {
                candidates.insert(path);
            }
        }
        if candidates.len() > MANY_FILES {
            self.borrow_packs();
        }
        let is_large = |path: &PathBuf| {
            Some((
                path.clone(),
                stamp(
                    &workspace
                        .join(path)
                        .symlink_metadata()
                        .ok()
                        .filter(|found| found.len() > self.work.largest_file)?,
                ),
            ))
        };
        self.large.extend(touched.iter().filter_map(is_large));
        candidates.extend(touched);
        let work = self.work.store(candidates, |path, found| note_mode(path, found.mode()))?;

        let kept: Vec<PathBuf> = self.kept.keys().cloned().collect();
        let mut changed = BTreeSet::new();
        for path in ignored::worth_keeping(&workspace, &survey.ignored).into_iter().chain(kept) {
            let stamp = self.stamp_of(&path).unwrap_or_default();
            if self.kept.insert(path.clone(), stamp.clone()) != Some(stamp) {
                changed.insert(path);
            }
        }
        self.ignored_now = survey.ignored;
        Ok(Checkpoint { work, ignored: self.ignored.store(changed, |path, found| note_mode(path, found.mode()))? })
    }

    /// Most of a large checkout is in its repository's packs already. They never change, so a second name for each
    /// costs no room, spares compressing the files again, and outlives whatever becomes of that repository.
    fn borrow_packs(&self) {
        let asked = |question| {
            git::line(git(&self.origin), &["rev-parse", question], &[])
                .ok()
                .filter(|_| self.origin.join(".git").exists())
        };
        let (Some(shared), Some("sha1")) = (asked("--git-common-dir"), asked("--show-object-format").as_deref()) else {
            return;
        };
        let ours = self.checkpoints().repository.join("objects/pack");
        let indexes = self.origin.join(shared).join("objects/pack").read_dir().into_iter().flatten().flatten();
        for index in
            indexes.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|ending| ending == "idx"))
        {
            let link = |path: &Path| fs::hard_link(path, ours.join(path.file_name().unwrap_or_default()));
            let _ = link(&index.with_extension("pack")).and_then(|()| link(&index));
        }
    }

    fn stamp_of(&self, path: &Path) -> Option<String> {
        self.work.workspace.join(path).symlink_metadata().ok().as_ref().map(stamp)
    }
}

fn tracked_but_ignored(checkpoints: &Checkpoints, workspace: &Path) -> BTreeSet<PathBuf> {
    let also_ours = format!("--exclude-from={}", checkpoints.repository.join("info/exclude").display());
    let question = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard", &also_ours];
    let listed = workspace.join(".git").exists().then(|| git::run(git(workspace), &question, &[]).ok()).flatten();
    paths(&listed.unwrap_or_default()).map(Path::to_owned).collect()
}

fn prepare(checkpoints: &Checkpoints, origin: &Path) -> Result<(), StoreError> {
    let repository = &checkpoints.repository;
    for folder in ["objects/pack", "refs", "info"] {
        Dirs::create_private(&repository.join(folder))?;
    }
    let excludes = ignored::patterns(origin);
    for (name, content) in [
        ("HEAD", "ref: refs/heads/none\n"),
        ("config", CONFIG),
        ("info/attributes", ATTRIBUTES),
        ("info/exclude", &excludes),
    ] {
        if !fs::read(repository.join(name)).is_ok_and(|existing| existing == content.as_bytes()) {
            // A run in another worktree may be reading it.
            let draft = repository.join(format!("draft-{:x}", fastrand::u64(..)));
            fs::write(&draft, content).and_then(|()| fs::rename(draft, repository.join(name)))?;
        }
    }
    Ok(())
}

fn both<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}
