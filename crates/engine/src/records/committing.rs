//! `--commit` and `accept`.

use std::fmt::Write;

use shiftboss_core::text::{clip_middle, listed};
use shiftboss_core::{CheckOutcome, RunResult, Status};
use shiftboss_store::{Checkpointer, Journal, StoreError};

use super::Record;
use crate::EngineError;
use crate::scrutiny::MOST_NAMED;
use crate::tracking::{Anchor, Marks, names};

const LONGEST_SUBJECT: usize = 72;
const LONGEST_PART: usize = 2000;

/// Commits what the run has changed since it last did.
pub fn commit(
    journal: &Journal,
    marks: &mut Marks,
    checkpointer: &Checkpointer,
    message: &str,
) -> Result<String, StoreError> {
    marks.committed.require_parted("committed")?;
    let changes = checkpointer.checkpoints().changes(&marks.committed.checkpoint.work, &marks.last.work)?;
    let commit = shiftboss_store::commit(checkpointer.checkpoints(), &journal.run.workspace, &changes, message)?;
    marks.committed = Anchor::at(&marks.last);
    journal.keep(marks);
    Ok(commit)
}

/// The task, the agent's account, and the evidence.
pub fn commit_message(task: &str, result: &RunResult) -> String {
    let first = task.trim().lines().next().unwrap_or_default().trim_start_matches(['#', ' ']);
    let cut = first.floor_char_boundary(LONGEST_SUBJECT);
    let subject = if cut == first.len() {
        first
    } else {
        first[..cut].rsplit_once(' ').map_or(&first[..cut], |(words, _)| words)
    };
    let mut message = format!("{}\n\n", subject.trim_end_matches('.'));
    let whole_task = Some(task.trim()).filter(|task| !task.ends_with(subject));
    for part in whole_task.into_iter().chain([result.answer.trim()]).filter(|part| !part.is_empty()) {
        let _ = writeln!(message, "{}\n", clip_middle(part, LONGEST_PART));
    }
    for check in &result.checks {
        let _ = writeln!(
            message,
            "`{}` {} in the working tree.",
            check.command,
            if check.outcome == CheckOutcome::Passed { "passes" } else { "fails" }
        );
        check.tests.lists().for_each(|(what, tests)| message += &format!("  {what}: {}\n", listed(tests, MOST_NAMED)));
    }
    message.extend(result.doubts.iter().map(|doubt| format!("Accepted although {doubt}.\n")));
    let message = format!("{}\n\nShiftboss-Run: {}\n", message.trim_end(), result.run);
    message.replace(|letter: char| letter.is_control() && !"\n\t".contains(letter), "")
}

impl Record {
    /// Marks a reviewed run as good, and commits it if that was or is asked for.
    pub fn accept(&self, wants_commit: bool) -> Result<RunResult, EngineError> {
        self.require_workspace()?;
        let ((journal, _), id) = (self.reopen()?, &self.run.id);
        let mut result = journal.run.result.clone().unwrap_or_default();
        if !matches!(result.status, Status::NeedsReview | Status::Verified | Status::Unverified) {
            return Err(EngineError::refused(
                format!("the run {id} ended {}, so there is nothing to accept", result.status),
                format!("`shiftboss continue {id}` goes on with it"),
            ));
        }
        let mut marks = self.require_marks()?;
        let (checkpointer, now) = self.look(&marks)?;
        let changed = names(&self.checkpoints().changes(&marks.last.work, &now.work)?);
        if !changed.is_empty() {
            let cause =
                format!("the verdict is void, because files have changed since: {}", listed(&changed, MOST_NAMED));
            return Err(EngineError::refused(cause, format!("`shiftboss continue {id}` checks them as they are now")));
        }
        result.accepted = true;
        if wants_commit || self.task().commit {
            result.commit =
                Some(commit(&journal, &mut marks, &checkpointer, &commit_message(&self.task().text, &result))?);
        }
        journal.amend(&result);
        journal.close()?;
        Ok(result)
    }
}
