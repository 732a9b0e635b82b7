//! `undo` and `apply`. Each changes all of its files or none, and can be run again if it was cut short.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use shiftboss_store::{Checkpoint, Journal, Memory, Note, Tree};

use super::Record;
use crate::EngineError;

/// The last time that a worktree's work was brought into the checkout.
#[derive(Serialize, Deserialize)]
pub struct Applied {
    /// The worktree, from and to.
    from: Tree,
    pub to: Tree,
    /// The worktree as the run had left it. The user may have changed it before applying it.
    pub left: Tree,
    /// The checkout.
    before: Checkpoint,
    after: Checkpoint,
    memory: Memory,
    pub undone: bool,
}

pub struct Undone {
    pub files: Vec<PathBuf>,
    /// An earlier `undo` was taken back.
    pub redone: bool,
    pub folder: PathBuf,
}

impl Note for Applied {
    const NAME: &str = "applied";
}

impl Applied {
    pub fn trees(self) -> [Tree; 7] {
        [self.from, self.to, self.left, self.before.work, self.before.ignored, self.after.work, self.after.ignored]
    }
}

impl Record {
    /// Takes back the run's changes, or its last `apply`. If they are taken back already, it makes them again.
    pub fn undo(&self) -> Result<Undone, EngineError> {
        let (journal, _) = self.reopen()?;
        let undone = match journal.note::<Applied>()? {
            Some(applied) => self.undo_apply(&journal, applied),
            None => self.undo_work(&journal),
        };
        journal.close()?;
        undone
    }

    /// Merges a worktree's changes into the checkout, and returns the files.
    pub fn apply(&self) -> Result<Vec<PathBuf>, EngineError> {
        if !self.task().worktree {
            return Err(EngineError::refused(
                format!("the run {} worked in your checkout, so there is nothing to apply", self.run.id),
                "`apply` is for a run with --worktree",
            ));
        }
        let (journal, _) = self.reopen()?;
        let mut marks = self.require_marks()?;
        let to = if self.run.workspace.is_dir() { self.look(&marks)?.1.work } else { marks.last.work.clone() };
        let earlier = journal.note::<Applied>()?;
        // The user may have thrown it away since.
        let is_again = earlier.as_ref().is_some_and(|earlier| !earlier.undone && earlier.to == to);
        let from = match earlier {
            None if to == marks.base.checkpoint.work => return Err(self.changed_nothing()),
            None => marks.base.checkpoint.work.clone(),
            Some(earlier) if earlier.undone || is_again => earlier.from,
            Some(earlier) => earlier.to,
        };
        let mut checkout = self.claim(&self.run.origin)?;
        let before = checkout.take_base()?;
        let files = checkout.merge([&from, &to, &before.work], &self.run.workspace)?;
        if files.is_empty() && is_again {
            return Ok(files);
        }
        marks.undone &= self.run.workspace.is_dir();
        journal.keep(&marks);
        let after = checkout.take()?;
        journal.keep(&Applied {
            from,
            to,
            left: marks.last.work,
            before,
            after,
            memory: checkout.memory.clone(),
            undone: false,
        });
        journal.close()?;
        Ok(files)
    }

    fn undo_work(&self, journal: &Journal) -> Result<Undone, EngineError> {
        let mut marks = self.require_marks()?;
        if !self.run.workspace.is_dir() {
            self.require_workspace()?;
        }
        marks.base.require_parted("undone")?;
        let (checkpointer, now) = self.look(&marks)?;
        let (before, after) =
            if marks.undone { (&marks.last, &marks.base.checkpoint) } else { (&marks.base.checkpoint, &marks.last) };
        let files = checkpointer.revert([before, after, &now], self.run.start_time())?;
        let redone = marks.undone;
        marks.undone = !redone;
        journal.keep(&marks);
        Ok(Undone { files, redone, folder: self.run.workspace.clone() })
    }

    fn undo_apply(&self, journal: &Journal, applied: Applied) -> Result<Undone, EngineError> {
        let (before, after) =
            if applied.undone { (&applied.after, &applied.before) } else { (&applied.before, &applied.after) };
        let mut checkout = self.claim(&self.run.origin)?;
        let now = checkout.take_again(applied.memory.clone(), after)?;
        let (files, redone) = (checkout.revert([before, after, &now], SystemTime::now())?, applied.undone);
        journal.keep(&Applied { undone: !redone, ..applied });
        Ok(Undone { files, redone, folder: self.run.origin.clone() })
    }
}
