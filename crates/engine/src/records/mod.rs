//! What can be done with a run that is not at work.

mod committing;
mod importing;
mod litter;
mod stats;
mod undoing;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

pub use committing::{commit, commit_message};
pub use importing::Import;
pub use litter::{Litter, collect_litter};
use shiftboss_core::{Action, Dirs, Event, RunResult, Status};
use shiftboss_store::{Checkpoint, Checkpointer, Checkpoints, Cursor, Dock, Journal, Run, Store, StoreError};
pub use stats::{Stats, stats};
pub use undoing::Undone;

use self::importing::Imported;
use self::undoing::Applied;
use crate::assignment::Assignment;
use crate::budget::Spending;
use crate::replay::Replay;
use crate::tracking::{History, Ledger, Marks, names};
use crate::{EngineError, Task};

pub struct Record {
    pub run: Run,
    pub(crate) assignment: Assignment,
    store: Store,
    dirs: Dirs,
}

impl Record {
    /// `name` is as the user typed it, in the checkout `here`.
    pub fn open(dirs: &Dirs, name: &str, here: &Path) -> Result<Self, StoreError> {
        let store = Store::open(dirs)?;
        let run = store.find(name, here)?;
        Ok(Self { assignment: store.note(&run)?.unwrap_or_default(), run, store, dirs: dirs.clone() })
    }

    pub fn task(&self) -> &Task {
        &self.assignment.task
    }

    pub fn events(&self) -> Result<Vec<Event>, StoreError> {
        Ok(self.store.events(&self.run)?.into_iter().map(|(_, event)| event).collect())
    }

    /// From the one with this number on.
    pub fn events_from(&self, number: i64) -> Result<Vec<Event>, StoreError> {
        let pieces = self.store.read_on(&self.run, &mut Cursor { number: number - 1, offset: 0 }, usize::MAX)?;
        pieces.iter().map(|piece| Ok(serde_json::from_slice(&piece.bytes)?)).collect()
    }

    pub fn is_undone(&self) -> Result<bool, StoreError> {
        Ok(self.marks()?.is_some_and(|marks| marks.undone))
    }

    /// Whether a worktree's work, as the run left it, has been brought into the checkout.
    pub fn is_applied(&self) -> Result<bool, StoreError> {
        Ok(self
            .store
            .note::<Applied>(&self.run)?
            .zip(self.marks()?)
            .is_some_and(|(applied, marks)| !applied.undone && applied.left == marks.last.work))
    }

    /// Closes the account of a run that was killed: its last changes, and a result.
    pub fn settled(self) -> Result<Self, StoreError> {
        if self.run.result.is_some() || self.run.running || self.run.title.is_empty() {
            return Ok(self);
        }
        let (journal, heartbeat) = self.reopen()?;
        let journal = Arc::new(journal);
        if journal.run.result.is_none() {
            let (replay, spending) = (Replay::of(self.events()?), journal.note::<Spending>()?.unwrap_or_default());
            let (provider, level) = replay.provider.unzip();
            let mut result = RunResult {
                run: self.run.id.clone(),
                status: Status::Interrupted,
                reason: "it was killed".into(),
                provider,
                level,
                answer: replay.answer,
                worktree: self.task().worktree.then(|| self.run.workspace.to_string_lossy().into_owned()),
                branch: self.assignment.branch.clone(),
                usage: spending.usage,
                cost_usd: spending.cost(),
                duration_ms: spending.elapsed.as_millis() as u64,
                ..RunResult::default()
            };
            if self.marks()?.is_some() && self.run.workspace.is_dir() {
                let marks = Ledger::open(self.claim(&self.run.workspace)?, journal.clone(), heartbeat)?.marks;
                (result.files, result.tree) = (names(&marks.work(&self.checkpoints())?), Some(marks.last.work.0));
                let used_git = replay
                    .allowed
                    .iter()
                    .any(|action| matches!(action, Action::Command { command } if command.contains("git")));
                result.doubts =
                    journal.note::<History>()?.map(|history| history.close(&journal, used_git)).unwrap_or_default();
            }
            // To those who follow a server's turn, a result would say that it is over.
            if self.run.has_queue { journal.amend(&result) } else { journal.append(&Event::Result(result.into())) }
        }
        journal.close()?;
        Self::open(&self.dirs, &self.run.id, &self.run.origin)
    }

    /// What the run changed, and the changed files that were too large to keep.
    pub fn patch(&self) -> Result<(Vec<u8>, Vec<PathBuf>), StoreError> {
        if let Some((Imported(tree), charter)) = self.store.note(&self.run)?.zip(self.task().charter.as_ref()) {
            return Ok((shiftboss_store::patch_between(&self.run.origin, &charter.base, &tree)?, Vec::new()));
        }
        self.marks()?.map_or(Ok(Default::default()), |marks| {
            self.checkpoints().patch(&marks.base.checkpoint.work, &marks.last.work)
        })
    }

    /// Writes the files as the run has left them to a git bundle that builds on those it started with.
    pub fn bundle(&self, file: &Path) -> Result<(), StoreError> {
        let changes = self.marks()?.map(|marks| marks.work(&self.checkpoints())).transpose()?;
        Dock::of_checkpoints(&self.checkpoints())?.pack_changes(&changes.unwrap_or_default(), &self.run.origin, file)
    }

    /// Its checkpoints stay, for `diff` and `apply`.
    pub fn discard_worktree(dirs: &Dirs, id: &str) -> Result<(), StoreError> {
        crate::worktree::remove(dirs, id)
    }

    /// Ends a turn that no agent is at work on, and keeps what is known of the run.
    pub fn end_unserved(
        &self,
        RunResult { run, turn, status, reason, hint, .. }: RunResult,
    ) -> Result<RunResult, StoreError> {
        let (journal, _) = self.reopen()?;
        let earlier = journal.run.result.clone().unwrap_or_default();
        let result =
            RunResult { run, turn, status, reason, hint, answer: String::new(), checks: Vec::new(), ..earlier };
        journal.append(&Event::Result(result.clone().into()));
        journal.close().map(|()| result)
    }

    /// The files that are no longer as the verdict found them. `None` if that cannot be told now.
    pub fn changed_since(&self) -> Option<Vec<String>> {
        let marks = self.marks().ok()?.filter(|_| self.run.result.is_some() && self.run.workspace.is_dir())?;
        let (_, now) = self.look(&marks).ok()?;
        Some(names(&self.checkpoints().changes(&marks.last.work, &now.work).ok()?))
    }

    pub(crate) fn reopen(&self) -> Result<(Journal, Option<SystemTime>), StoreError> {
        let heartbeat = self.store.last_heartbeat(&self.run);
        Ok((Store::open(&self.dirs)?.reopen(&self.run)?, heartbeat))
    }

    pub(crate) fn require_workspace(&self) -> Result<(), EngineError> {
        let (id, workspace) = (&self.run.id, &self.run.workspace);
        match self.run.running {
            true => Err(StoreError::StillRunning(id.clone()).into()),
            false if workspace.is_dir() => Ok(()),
            false => Err(EngineError::refused(
                format!("{}, where the run worked, is gone", workspace.display()),
                format!("`shiftboss diff {id}` still has its changes"),
            )),
        }
    }

    /// For a command that needs changes to work on.
    fn require_marks(&self) -> Result<Marks, EngineError> {
        let has_changes = |marks: &Marks| marks.base.checkpoint != marks.last || self.task().worktree;
        self.marks()?.filter(has_changes).ok_or_else(|| self.changed_nothing())
    }

    fn changed_nothing(&self) -> EngineError {
        EngineError::refused(
            format!("the run {} changed nothing", self.run.id),
            "`shiftboss list` shows the other runs",
        )
    }

    fn marks(&self) -> Result<Option<Marks>, StoreError> {
        self.store.note(&self.run)
    }

    fn checkpoints(&self) -> Checkpoints {
        Checkpoints::of(&self.dirs, &self.run.origin)
    }

    fn claim(&self, workspace: &Path) -> Result<Checkpointer, StoreError> {
        Checkpointer::claim(&self.dirs, &self.run.origin, workspace)
    }

    /// The run's workspace as it is now, which no other run can have for as long as the checkpointer is kept.
    fn look(&self, marks: &Marks) -> Result<(Checkpointer, Checkpoint), StoreError> {
        let mut checkpointer = self.claim(&self.run.workspace)?;
        let now = checkpointer.take_again(self.store.note(&self.run)?.unwrap_or_default(), &marks.last)?;
        Ok((checkpointer, now))
    }
}
