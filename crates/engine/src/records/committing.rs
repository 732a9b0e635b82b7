//! `--commit` and `accept`.

use std::fmt::Write;

use serde::{Deserialize, Serialize};
use shiftboss_core::text::{clip_middle, listed};
use shiftboss_core::{CheckOutcome, RunResult, Status};
use shiftboss_store::{Checkpointer, Journal, Note, StoreError, Tree};

use super::Record;
use super::importing::Imported;
use crate::assignment::Assignment;
use crate::scrutiny::MOST_NAMED;
use crate::tracking::{Anchor, Marks, names};
use crate::{Charter, EngineError};

const LONGEST_SUBJECT: usize = 72;
const LONGEST_PART: usize = 2000;

#[derive(Default, Serialize, Deserialize)]
struct Commits(Vec<String>);

impl Note for Commits {
    const NAME: &str = "commits";
}

/// Commits what the run has changed since it last did.
pub fn commit(
    journal: &Journal,
    marks: &mut Marks,
    checkpointer: &Checkpointer,
    message: &str,
) -> Result<String, StoreError> {
    if let Some(charter) = journal.note::<Assignment>()?.and_then(|assignment| assignment.task.charter) {
        let tree =
            shiftboss_store::tree_of(&journal.run.workspace, &charter.base, &marks.work(checkpointer.checkpoints())?)?;
        marks.committed = Anchor::at(&marks.last);
        return commit_to_branch(journal, &charter, &tree, message).inspect(|_| journal.keep(marks));
    }
    marks.committed.require_parted("committed")?;
    let changes = checkpointer.checkpoints().changes(&marks.committed.checkpoint.work, &marks.last.work)?;
    let commit = shiftboss_store::commit(checkpointer.checkpoints(), &journal.run.workspace, &changes, message)?;
    marks.committed = Anchor::at(&marks.last);
    journal.keep(marks);
    Ok(commit)
}

/// All of a campaign's task is one commit, however often it is continued and whatever the agent has committed.
pub(super) fn commit_to_branch(
    journal: &Journal,
    charter: &Charter,
    tree: &Tree,
    message: &str,
) -> Result<String, StoreError> {
    let (Commits(mut own), origin) = (journal.note()?.unwrap_or_default(), &journal.run.origin);
    let commit = shiftboss_store::commit_on(origin, &charter.base, tree, message)?;
    // It is noted first, so that after a kill it is known to be ours.
    own.push(commit.clone());
    journal.keep(&Commits(own.clone()));
    shiftboss_store::set_branch(origin, &charter.branch, &commit, &[own, charter.replaces.clone()].concat())?;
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
        let imported = self.store.note::<Imported>(&self.run)?.zip(self.task().charter.as_ref());
        // A campaign's task that has ended well is on its branch, and has no worktree any more.
        let is_committed = |result: &RunResult| result.status.exit_code() == 0 && result.commit.is_some();
        let is_on_branch = self.task().charter.is_some() && self.run.result.as_ref().is_some_and(is_committed);
        if imported.is_none() && !is_on_branch {
            self.require_workspace()?;
        }
        let ((journal, _), id) = (self.reopen()?, &self.run.id);
        let mut result = journal.run.result.clone().unwrap_or_default();
        if !matches!(result.status, Status::NeedsReview | Status::Verified | Status::Unverified) {
            return Err(EngineError::refused(
                format!("the run {id} ended {}, so there is nothing to accept", result.status),
                format!("`shiftboss continue {id}` goes on with it"),
            ));
        }
        result.accepted = true;
        let message = commit_message(&self.task().text, &result);
        let commit = match imported {
            _ if is_on_branch => None,
            Some((Imported(tree), charter)) => Some(commit_to_branch(&journal, charter, &tree, &message)?),
            None => self.commit_if_unchanged(&journal, (wants_commit || self.task().commit).then_some(&*message))?,
        };
        result.commit = commit.or(result.commit);
        result.branch = self.task().charter.as_ref().map(|charter| charter.branch.clone()).or(result.branch);
        journal.amend(&result);
        journal.close()?;
        Ok(result)
    }

    fn commit_if_unchanged(&self, journal: &Journal, message: Option<&str>) -> Result<Option<String>, EngineError> {
        let mut marks = self.require_marks()?;
        let (checkpointer, now) = self.look(&marks)?;
        let changed = names(&self.checkpoints().changes(&marks.last.work, &now.work)?);
        if !changed.is_empty() {
            let cause =
                format!("the verdict is void, because files have changed since: {}", listed(&changed, MOST_NAMED));
            let fix = format!("`shiftboss continue {}` checks them as they are now", self.run.id);
            return Err(EngineError::refused(cause, fix));
        }
        Ok(message.map(|message| commit(journal, &mut marks, &checkpointer, message)).transpose()?)
    }
}
