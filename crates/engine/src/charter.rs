//! What a campaign adds to a run: a commit to start from, a condition, a script to try first, and a branch to end on.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};
use shiftboss_config::FILES_VARIABLE;
use shiftboss_core::text::headline;
use shiftboss_core::{
    Action, CancellationToken, CheckOutcome, CheckReport, Decision, Event, RunResult, Status, TurnKind,
};
use shiftboss_tools::Emit;

use crate::run::{Progress, Request, Run};
use crate::tracking::Tracker;
use crate::turns::{Halt, Step, Turn};
use crate::verdict::{Remedy, Verdict};
use crate::worktree::Chore;
use crate::{Engine, Task, blocking, prompts};

const CONDITION: &str = "if";
pub(crate) const SCRIPT: &str = "script";
/// The shell's codes for a program that cannot be started.
const NOT_STARTED: [i32; 2] = [126, 127];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Charter {
    /// The worktree has this commit, and none of the checkout's uncommitted work.
    pub base: String,
    /// The work becomes one commit on it.
    pub branch: String,
    /// The commits that earlier attempts have left there.
    pub replaces: Vec<String>,
    /// The run is skipped if one of these fails.
    pub conditions: Vec<String>,
    pub script: Option<String>,
    /// No model is called, even if the script is not enough.
    pub is_script_only: bool,
    /// For all commands.
    pub variables: BTreeMap<String, String>,
    /// A folder that they may read.
    pub files: Option<PathBuf>,
}

pub fn is_skipped(result: &RunResult) -> bool {
    result.status == Status::Unchanged && result.checks.first().is_some_and(|check| check.name == CONDITION)
}

impl Task {
    pub(crate) fn script(&self) -> Option<&str> {
        self.charter.as_ref()?.script.as_deref()
    }
}

impl Engine {
    #[must_use]
    pub(crate) fn under(mut self, task: &Task) -> Self {
        if let Some(Charter { variables, files, .. }) = task.charter.clone() {
            let sandbox = &mut self.config.sandbox;
            sandbox.values.extend(variables);
            sandbox.values.extend(files.iter().map(|folder| (FILES_VARIABLE.into(), folder.to_string_lossy().into())));
            sandbox.read.extend(files);
        }
        self
    }

    /// They only look, so that nothing which they write can be checked without being committed.
    pub(crate) async fn try_conditions(
        &self,
        task: &Task,
        emit: &Emit,
        cancel: &CancellationToken,
    ) -> Result<(), Box<Verdict>> {
        let Some(charter) = task.charter.as_ref().filter(|charter| !charter.conditions.is_empty()) else {
            return Ok(());
        };
        let sandbox = self.command_sandbox(true).await.map_err(|error| Verdict::from_error(Status::Failed, &error))?;
        for line in &charter.conditions {
            let report = Chore { engine: self, sandbox: &sandbox, emit, cancel }.shown(CONDITION, line, &[]).await?;
            let verdict = match report.outcome {
                CheckOutcome::Passed => continue,
                CheckOutcome::Failed if !NOT_STARTED.contains(&report.exit_code) => {
                    Verdict::new(Status::Unchanged, format!("skipped, since `{line}` fails{}", last_words(&report)))
                }
                _ => Verdict::new(Status::Failed, format!("`{line}` gives no answer{}", last_words(&report))),
            };
            return Err(Verdict { checks: vec![report], ..verdict }.into());
        }
        Ok(())
    }
}

impl Run {
    /// Ends with a verdict if the script is enough, or is all there is.
    pub(crate) async fn try_script(
        self: &Arc<Self>,
        request: &Request<'_>,
        progress: &mut Progress,
    ) -> Result<Step, Halt> {
        let (Some(line), Some(tracker)) = (self.task.script(), self.tracker.as_deref()) else {
            return Err(Halt::Stopped);
        };
        let finished = self.reporter.journal.events()?.into_iter().find_map(|(_, event)| match event {
            Event::CheckFinished(report) if report.name == SCRIPT => Some(report),
            _ => None,
        });
        let report = match finished {
            Some(report) => self.list_files(tracker, progress).await.map(|_| report)?,
            None => self.run_script(line, tracker, progress).await?,
        };
        let (has_passed, is_all) = (
            report.outcome == CheckOutcome::Passed,
            self.task.charter.as_ref().is_some_and(|charter| charter.is_script_only),
        );
        let failures = if has_passed && (is_all || !progress.files.is_empty()) {
            let (verdict, remedy) = self.judge(request, progress).await?;
            if is_all || matches!(remedy, Remedy::None | Remedy::Review) {
                return Err(Halt::With(verdict.into()));
            }
            verdict.checks
        } else if is_all {
            let verdict = Verdict::new(
                Status::Failed,
                format!("the script exits with {}{}", report.exit_code, last_words(&report)),
            );
            return Err(Halt::With(Verdict { checks: vec![report], ..verdict }.into()));
        } else {
            Vec::new()
        };
        let text = prompts::after_script(&report, &progress.files, &failures);
        Ok(Step::Turn(Turn { kind: TurnKind::Task, with_wish: true, text }))
    }

    async fn run_script(
        self: &Arc<Self>,
        line: &str,
        tracker: &Tracker,
        progress: &mut Progress,
    ) -> Result<CheckReport, Halt> {
        // Few scripts can be run twice, so what a killed one left is taken back.
        let marks = tracker.marks().await?;
        if marks.base.checkpoint != marks.last {
            tracker.revert((marks.base, marks.last)).await?;
        }
        self.wait_for_baseline().await?;
        tracker.begin(true).await?;
        let journal = self.reporter.journal.clone();
        blocking(move || journal.secure()).await?;
        self.writes.fetch_add(1, Ordering::Relaxed);
        let cancel = self.budget.cancel();
        let chore =
            Chore { engine: &self.engine, sandbox: &self.tools.sandbox, emit: &self.tools.emit, cancel: &cancel };
        let report = chore.announced(SCRIPT, line, &self.engine.registries_for(line, &self.tools.files)).await;
        self.rest();
        let report = report.map_err(Halt::With)?;
        self.checkpoint(tracker, progress).await?;

        // Whoever wrote the script has agreed to its edits, to a CI workflow too.
        for action in progress.files.iter().map(|path| Action::Edit { path: path.into() }) {
            if self.tools.gate.judge(&action).decision == Decision::Ask {
                self.tools.gate.remember(action.clone());
                self.emit(Event::Decision {
                    action,
                    decision: Decision::Allow,
                    reason: "the campaign's script made it".into(),
                });
            }
        }
        self.note_approved_edits(&progress.files);
        self.emit(Event::CheckFinished(report.clone()));
        Ok(report)
    }
}

fn last_words(report: &CheckReport) -> String {
    let last = report.output.lines().rfind(|line| !line.trim().is_empty() && !line.starts_with('['));
    last.map(|line| format!(": {}", headline(line, 200))).unwrap_or_default()
}
