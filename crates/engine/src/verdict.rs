//! From checkpoints and checks to a status.

use shiftboss_core::text::{count, headline};
use shiftboss_core::{CheckOutcome, CheckReport, Hinted, Status};
use shiftboss_store::{Change, Tree};

use crate::run::Run;
use crate::tracker::{Tracker, names};
use crate::{EngineError, review};

const MOST_DOUBTS: usize = 10;

pub struct Verdict {
    pub status: Status,
    pub reason: String,
    pub hint: Option<String>,
}

impl Verdict {
    pub fn new(status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), hint: None }
    }

    pub fn from_error(status: Status, error: &dyn Hinted) -> Self {
        Self { status, reason: error.to_string(), hint: error.hint() }
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

/// The workspace after a turn.
pub struct Assessment {
    pub verdict: Verdict,
    pub files: Vec<String>,
    pub reports: Vec<CheckReport>,
    /// Another turn could turn the verdict.
    pub repairable: bool,
}

impl Run {
    /// Judges `tree`. `None` if the run was cancelled meanwhile.
    pub(crate) async fn assess(&self, tracker: &Tracker, mut tree: Tree) -> Result<Option<Assessment>, EngineError> {
        let base = tracker.base().await?;
        let changed = tree != *base;
        let mut doubts = Vec::new();
        let mut reports = Vec::new();
        // A check that rewrites files, such as a formatter or a lock file's update, must also pass on what it wrote.
        for last_try in [false, true].into_iter().filter(|_| !self.checks.commands().is_empty()) {
            let Some(round) = self.run_checks().await? else { return Ok(None) };
            reports = round;
            if !changed {
                break;
            }
            let checked = tree;
            tree = tracker.take_after_checks(&checked).await?;
            if tree == checked || reports.iter().any(|report| report.outcome != CheckOutcome::Passed) {
                break;
            }
            if last_try {
                let rewritten = tracker.changes(&checked, &tree).await?;
                doubts.extend(
                    rewritten
                        .iter()
                        .map(|change| format!("{} changes each time the checks run", change.path.display())),
                );
            }
        }

        let changes = tracker.changes(base, &tree).await?;
        let failure = |outcome| reports.iter().find(|report| report.outcome == outcome);
        let (verdict, repairable) = if let Some(report) = failure(CheckOutcome::CannotStart) {
            let cause = headline(report.output.trim().lines().last().unwrap_or_default(), 200);
            let verdict = Verdict::new(Status::Failed, format!("`{}` cannot start: {cause}", report.command));
            (verdict.with_hint("install what it needs, or name another check with --verify or `verify.run`; try one with `shiftboss exec -- ...`"), false)
        } else if let Some(report) = failure(CheckOutcome::Failed).or(failure(CheckOutcome::TimedOut)) {
            let how =
                if report.outcome == CheckOutcome::TimedOut { "ran out of time (`verify.timeout`)" } else { "fails" };
            let unchanged = if changed { "" } else { ", and the agent changed nothing" };
            (Verdict::new(Status::Failed, format!("`{}` {how}{unchanged}", report.command)), changed)
        } else {
            doubts.extend(self.doubts(tracker, &changes, base, &tree).await?);
            (passing(&changes, &reports, doubts), false)
        };
        Ok(Some(Assessment { verdict, files: names(&changes), reports, repairable }))
    }

    /// What a person should look at although no check fails.
    async fn doubts(
        &self,
        tracker: &Tracker,
        changes: &[Change],
        base: &Tree,
        tree: &Tree,
    ) -> Result<Vec<String>, EngineError> {
        let commands = self.checks.commands();
        let mut doubts = Vec::new();
        for change in changes {
            let path = change.path.display();
            if self.tools.gate.was_changed_unasked(&change.path) {
                doubts.push(format!("{path} is guarded or protected, and a command changed it"));
            }
            let role = review::role(&change.path, &commands).filter(|_| !commands.is_empty());
            if let Some(role) = role.filter(|role| {
                !self.task.tests_may_change || matches!(role, review::Role::Runner | review::Role::Manifest)
            }) {
                let versions = tracker.versions(change, base, tree).await?;
                let [before, after] =
                    [&versions.before, &versions.after].map(|bytes| bytes.as_deref().map(String::from_utf8_lossy));
                doubts.extend(
                    review::weakening(role, before.as_deref(), after.as_deref()).map(|how| format!("{path} {how}")),
                );
            }
            if doubts.len() >= MOST_DOUBTS {
                break;
            }
        }
        Ok(doubts)
    }
}

fn passing(changes: &[Change], reports: &[CheckReport], doubts: Vec<String>) -> Verdict {
    let files = count(changes.len(), "file");
    match (changes, reports) {
        ([], []) => Verdict::new(Status::Unchanged, "nothing changed"),
        ([], _) => Verdict::new(Status::Unchanged, "nothing changed, and the checks pass"),
        _ if !doubts.is_empty() => {
            Verdict::new(Status::NeedsReview, format!("no check fails, but {}", doubts.join("; ")))
                .with_hint("read the diff; for a task that is meant to change existing tests, pass --tests-may-change")
        }
        (_, []) => Verdict::new(Status::Unverified, format!("{files} changed, and the project has no check"))
            .with_hint("name one with --verify or `verify.run`"),
        _ => Verdict::new(Status::Verified, format!("{files} changed, and the checks pass")),
    }
}
