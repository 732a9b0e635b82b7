//! From checkpoints and checks to a status.

use shiftboss_core::text::{count, headline};
use shiftboss_core::{CheckOutcome, CheckReport, Event, Hinted, Status, is_secret_file};
use shiftboss_store::{Change, ChangeKind, Checkpoint};

use crate::review::{self, Role};
use crate::run::Run;
use crate::tracker::{Tracker, names};
use crate::{EngineError, blocking};

const MOST_DOUBTS: usize = 10;
const MOST_FILES_SEARCHED: usize = 50;
const BUILD_FOLDERS: &[&str] = &["build", "dist", "out", "target"];

#[derive(Clone)]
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
    /// Judges the workspace as the agent `left` it. `None` if the run was cancelled meanwhile.
    pub(crate) async fn assess(&self, tracker: &Tracker, left: Checkpoint) -> Result<Option<Assessment>, EngineError> {
        let base = tracker.base().await?;
        let changed = left.work != base.work;
        let (mut now, mut reports, mut doubts) = (left.clone(), Vec::new(), Vec::new());
        // A check that rewrites files, such as a formatter or a lock file's update, must also pass on what it wrote.
        for last_try in [false, true].into_iter().filter(|_| !self.checks.commands().is_empty()) {
            let Some(round) = self.run_checks().await? else { return Ok(None) };
            reports = round;
            let checked = now;
            now = tracker.take_after_checks(&checked).await?;
            if !changed
                || now.work == checked.work
                || reports.iter().any(|report| report.outcome != CheckOutcome::Passed)
            {
                break;
            }
            if last_try {
                let rewritten = names(&tracker.changes(&checked.work, &now.work).await?);
                doubts.extend(rewritten.iter().map(|path| format!("{path} changes each time the checks run")));
            }
        }

        let changes = tracker.changes(&base.work, &now.work).await?;
        let files = names(&changes);
        let failure = reports
            .iter()
            .filter(|report| report.outcome != CheckOutcome::Passed)
            .max_by_key(|report| report.outcome == CheckOutcome::CannotStart);
        let (verdict, repairable) = match failure {
            Some(report)
                if report.outcome == CheckOutcome::CannotStart
                    && !self.agent_named_what_is_missing(tracker, &changes, report).await? =>
            {
                let cause = headline(report.output.trim().lines().last().unwrap_or_default(), 200);
                let hint = "install what it needs, or name another check with --verify or `verify.run`; try one with `shiftboss exec`";
                (
                    Verdict::new(Status::Failed, format!("`{}` cannot start: {cause}", report.command)).with_hint(hint),
                    false,
                )
            }
            Some(report) => {
                let how = if report.outcome == CheckOutcome::TimedOut {
                    "ran out of time (`verify.timeout`)"
                } else {
                    "fails"
                };
                let unchanged = if changed { "" } else { ", and the agent changed nothing" };
                (Verdict::new(Status::Failed, format!("`{}` {how}{unchanged}", report.command)), changed)
            }
            None => {
                let ignored = tracker.changes(&base.ignored, &left.ignored).await?;
                doubts.extend(self.doubts(tracker, if changed { &changes } else { &[] }, &ignored).await?);
                (passing(changed, &files, &reports, &doubts), false)
            }
        };
        Ok(Some(Assessment { verdict, files, reports, repairable }))
    }

    /// Adds what the run did to the repository, however it ended. Every such doubt is journalled, hashes included.
    pub(crate) async fn mind_the_repository(&self, verdict: Verdict) -> Verdict {
        let Some(tracker) = self.tracker.as_ref().filter(|tracker| tracker.has_base()) else { return verdict };
        let (Ok(history), was_written) = (tracker.history().await, self.tools.gate.let_git_write()) else {
            return verdict;
        };
        let doubts = blocking(move || history.doubts(was_written)).await;
        doubts.iter().for_each(|doubt| self.emit(Event::notice(doubt)));
        match doubts.first() {
            Some(first) if verdict.status.exit_code() == 0 => {
                Verdict::new(Status::NeedsReview, format!("no check fails, but {first}"))
                    .with_hint("`shiftboss show last --events` lists all such changes")
            }
            _ => verdict,
        }
    }

    /// Whether the program that a check could not find is a word that the agent wrote, and so its own to repair.
    async fn agent_named_what_is_missing(
        &self,
        tracker: &Tracker,
        changes: &[Change],
        report: &CheckReport,
    ) -> Result<bool, EngineError> {
        let Some(missing) =
            report.output.lines().filter(|line| line.ends_with("not found")).find_map(|line| line.rsplit(": ").nth(1))
        else {
            return Ok(false);
        };
        for change in changes.iter().take(MOST_FILES_SEARCHED).filter(|_| !report.command.contains(missing)) {
            let [before, after] =
                tracker.versions(change).await?.map(|text| text.is_some_and(|text| text.contains(missing)));
            if after && !before {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What a person should look at although no check fails.
    async fn doubts(
        &self,
        tracker: &Tracker,
        changes: &[Change],
        ignored: &[Change],
    ) -> Result<Vec<String>, EngineError> {
        let mut doubts = Vec::new();
        for (change, is_ignored) in
            changes.iter().map(|change| (change, false)).chain(ignored.iter().map(|change| (change, true)))
        {
            if doubts.len() >= MOST_DOUBTS {
                break;
            }
            let path = change.path.display();
            // Test runs make ignored keys and certificates of their own.
            let is_fixture = is_ignored && change.kind == ChangeKind::Added && is_secret_file(&change.path);
            if !is_fixture && self.tools.gate.was_changed_unasked(&change.path) {
                doubts.push(format!("{path} is guarded, secret or protected, and a command changed it"));
            }
            let matters = |role: &Role| match role {
                _ if self.checks.commands().is_empty() => false,
                Role::Test | Role::InlineTests => !is_ignored && !self.tests_may_change,
                // A build copies such files into its own ignored folder.
                Role::Runner | Role::Manifest => {
                    !is_ignored || !change.path.iter().any(|part| BUILD_FOLDERS.iter().any(|name| part == *name))
                }
            };
            if let Some(role) = review::role(&change.path, &self.checks.scripts).filter(matters) {
                let [before, after] = tracker.versions(change).await?;
                doubts.extend(
                    review::weakening(role, before.as_deref(), after.as_deref()).map(|how| format!("{path} {how}")),
                );
            }
        }
        Ok(doubts)
    }
}

fn passing(changed: bool, files: &[String], reports: &[CheckReport], doubts: &[String]) -> Verdict {
    let number = count(files.len(), "file");
    match (changed, reports) {
        _ if !doubts.is_empty() => {
            Verdict::new(Status::NeedsReview, format!("no check fails, but {}", doubts.join("; "))).with_hint(
                "look at those files; for a task that is meant to change existing tests, pass --tests-may-change",
            )
        }
        (false, []) => Verdict::new(Status::Unchanged, "nothing changed"),
        (false, _) if files.is_empty() => Verdict::new(Status::Unchanged, "nothing changed, and the checks pass"),
        (false, _) => {
            Verdict::new(Status::Unchanged, format!("the agent changed nothing; the checks pass, and rewrote {number}"))
        }
        (true, []) => Verdict::new(Status::Unverified, format!("{number} changed, and the project has no check"))
            .with_hint("name one with --verify or `verify.run`"),
        (true, _) => Verdict::new(Status::Verified, format!("{number} changed, and the checks pass")),
    }
}
