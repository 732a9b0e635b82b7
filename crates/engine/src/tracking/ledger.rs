//! A run's account of its workspace: the latest checkpoint, and what the workspace would be without the run.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use shiftboss_policy::is_guarded;
use shiftboss_store::{
    Change, ChangeKind, Checkpoint, Checkpointer, Checkpoints, Journal, Memory, Note, StoreError, Tree,
};

use super::activity::{Activity, Author, Checking};
use crate::scrutiny::{Role, role};

/// An earlier checkpoint, with the user's later changes made in it too. From it to the latest is the run's work alone.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Anchor {
    pub checkpoint: Checkpoint,
    /// Files in which the user's changes could not be parted from the run's.
    pub contested: BTreeSet<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Marks {
    pub base: Anchor,
    /// When the user's latest message was sent.
    pub start: Anchor,
    /// When the work was last committed, or else the base.
    pub committed: Anchor,
    pub last: Checkpoint,
    pub undone: bool,
    /// The files when the run began, without what the user has changed since.
    pub first: Tree,
    /// Files that the checks write whatever the agent does.
    volatile: BTreeSet<String>,
}

pub struct Ledger {
    pub checkpointer: Checkpointer,
    pub marks: Marks,
    journal: Arc<Journal>,
    kept_memory: Memory,
}

impl Note for Marks {
    const NAME: &str = "marks";
}

impl Anchor {
    pub fn at(checkpoint: &Checkpoint) -> Self {
        Self { checkpoint: checkpoint.clone(), contested: BTreeSet::new() }
    }

    /// Refuses to treat a file as the run's if the user has had a hand in it.
    pub fn require_parted(&self, done: &'static str) -> Result<(), StoreError> {
        self.contested
            .first()
            .map_or(Ok(()), |path| Err(StoreError::conflict(done, path, "has changes of yours among the run's")))
    }
}

impl Marks {
    pub fn work(&self, checkpoints: &Checkpoints) -> Result<Vec<Change>, StoreError> {
        checkpoints.changes(&self.base.checkpoint.work, &self.last.work)
    }

    pub fn has_work(&self) -> bool {
        self.base.checkpoint.work != self.last.work
    }

    pub fn trees(self) -> impl Iterator<Item = Tree> {
        [self.base.checkpoint, self.start.checkpoint, self.committed.checkpoint, self.last]
            .into_iter()
            .flat_map(|checkpoint| [checkpoint.work, checkpoint.ignored])
            .chain([self.first])
    }
}

impl Ledger {
    /// Takes the run's first checkpoint, or catches up with all since its last. `heartbeat` is a killed run's last.
    pub fn open(
        mut checkpointer: Checkpointer,
        journal: Arc<Journal>,
        heartbeat: Option<SystemTime>,
    ) -> Result<Self, StoreError> {
        let Some(marks) = journal.note::<Marks>()? else {
            let last = checkpointer.take_base()?;
            let [base, start, committed] = [(); 3].map(|()| Anchor::at(&last));
            let marks = Marks {
                base,
                start,
                committed,
                first: last.work.clone(),
                last,
                undone: false,
                volatile: BTreeSet::new(),
            };
            let mut ledger = Self { checkpointer, marks, journal, kept_memory: Memory::default() };
            ledger.save();
            return Ok(ledger);
        };
        let (kept_memory, mut activity): (Memory, Activity) =
            (journal.note()?.unwrap_or_default(), journal.note()?.unwrap_or_default());
        activity.cut_off(heartbeat);
        let now = checkpointer.take_again(kept_memory.clone(), &marks.last)?;
        let mut ledger = Self { checkpointer, marks: Marks { undone: false, ..marks }, journal, kept_memory };
        ledger.enter(now, &activity)?;
        ledger.save();
        ledger.journal.keep(&Activity::default());
        Ok(ledger)
    }

    /// Takes a checkpoint, and returns those of the changes since the last that are the run's.
    pub fn record(&mut self, activity: &Activity) -> Result<Vec<Change>, StoreError> {
        let now = self.checkpointer.take()?;
        if now == self.marks.last {
            return Ok(Vec::new());
        }
        let own = self.enter(now, activity)?;
        self.save();
        Ok(own)
    }

    pub fn save(&mut self) {
        if self.checkpointer.memory != self.kept_memory {
            self.kept_memory = self.checkpointer.memory.clone();
            self.journal.keep(&self.kept_memory);
        }
        self.journal.keep(&self.marks);
    }

    fn enter(&mut self, mut now: Checkpoint, activity: &Activity) -> Result<Vec<Change>, StoreError> {
        let (checkpoints, run, mut marks) =
            (self.checkpointer.checkpoints().clone(), &self.journal.run, self.marks.clone());
        let mut work = checkpoints.changes(&marks.last.work, &now.work)?;
        let mut changed_before = Vec::new();
        let is_by_product = |change: &Change| {
            activity.checking == Some(Checking::Work)
                && change.kind == ChangeKind::Added
                && !is_guarded(&change.path)
                && role(&change.path, &[]) != Some(Role::Runner)
        };
        if activity.checking == Some(Checking::Work) && !work.is_empty() {
            now.work = self.checkpointer.leave_out(
                &work.extract_if(.., |change| is_by_product(change)).map(|change| change.path).collect::<Vec<_>>(),
            )?;
            changed_before = marks.work(&checkpoints)?;
        }
        let by_time = activity.authors(&run.workspace);
        let author = |change: &Change| match activity.checking {
            Some(Checking::Baseline) if is_guarded(&change.path) => Author::Run,
            Some(Checking::Baseline) => Author::User,
            Some(Checking::Work)
                if self.marks.volatile.contains(&change.name()) && change.among(&changed_before).is_none() =>
            {
                Author::User
            }
            // All that is done in a worktree has to come back with it.
            _ if run.workspace != run.origin => Author::Run,
            _ => by_time(change),
        };
        let contested: Vec<String> =
            work.iter().filter(|change| author(change) == Author::Both).map(Change::name).collect();
        let (theirs, own): (Vec<_>, Vec<_>) = work.into_iter().partition(|change| author(change) == Author::User);
        let mut ignored = checkpoints.changes(&marks.last.ignored, &now.ignored)?;
        ignored.retain(|change| author(change) != Author::Run || is_by_product(change));

        let mut carried: Option<(Checkpoint, Checkpoint, Vec<String>)> = None;
        for anchor in [&mut marks.base, &mut marks.committed, &mut marks.start] {
            let (_, moved, conflicts) = match carried.take().filter(|(from, ..)| *from == anchor.checkpoint) {
                Some(same) => carried.insert(same),
                None => {
                    let (work, conflicts) =
                        self.checkpointer.carry(&anchor.checkpoint.work, &marks.last.work, &theirs)?;
                    let ignored = self.checkpointer.graft(&anchor.checkpoint.ignored, &ignored)?;
                    let conflicts = conflicts.iter().map(|path| path.to_string_lossy().into_owned()).collect();
                    carried.insert((anchor.checkpoint.clone(), Checkpoint { work, ignored }, conflicts))
                }
            };
            anchor.checkpoint = moved.clone();
            anchor.contested.extend(conflicts.iter().chain(&contested).cloned());
        }
        if activity.checking.is_some() {
            marks.first = self.checkpointer.graft(&marks.first, &theirs)?;
        }
        if activity.checking == Some(Checking::Baseline) {
            marks.volatile.extend(theirs.iter().map(Change::name));
        }
        self.marks = Marks { last: now, ..marks };
        Ok(own)
    }
}
