//! Runs checks, and never the same one twice on the same files.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};
use shiftboss_core::{CancellationToken, CheckOutcome, CheckReport, Event, TestChanges, ToolOutput};
use shiftboss_sandbox::{Ending, Invocation, Sandbox};
use shiftboss_store::{Change, Tree};
use shiftboss_testlog::Report;
use shiftboss_tools::{Digest, placed_findings, presentable};

use super::compare::ran_a_test;
use super::{Line, Obstacle, obstacle};
use crate::lock;
use crate::run::Run;
use crate::tracking::{Checking, Tracker};
use crate::turns::Halt;

/// 128 plus SIGPIPE.
const CLOSED_PIPE: i32 = 141;
/// It makes pytest name the tests that pass too.
const PYTEST_OPTIONS: &str = "-rfEp";

/// One run of one check.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checked {
    pub report: CheckReport,
    pub log: Option<Report>,
    /// Those of a linter that failed.
    pub findings: Vec<(String, String)>,
    pub obstacle: Option<Obstacle>,
}

/// A copy of the workspace, and its sandbox.
pub type Place<'a> = Option<(&'a Path, &'a Sandbox)>;

/// Results that hold for as long as nothing is written.
#[derive(Default)]
pub struct Recent {
    state: Option<(u64, Tree)>,
    results: HashMap<String, Checked>,
    /// They are the baseline's, and so news to the agent.
    pub unseen: bool,
}

impl Run {
    /// `line` is `command`, or made from it.
    pub(crate) async fn check(
        &self,
        command: &str,
        line: &Line,
        place: Place<'_>,
        cancel: &CancellationToken,
    ) -> Result<Checked, Halt> {
        let (tools, limit) = (&self.tools, self.engine.config.verify.timeout);
        let capture = async |mut invocation: Invocation| {
            let is_passed_on = self.engine.config.sandbox.env.iter().any(|name| name == "PYTEST_ADDOPTS");
            let own = std::env::var("PYTEST_ADDOPTS").ok().filter(|_| is_passed_on).unwrap_or_default();
            invocation
                .env
                .push(("PYTEST_ADDOPTS".into(), format!("{own} {PYTEST_OPTIONS} {}", line.pytest_options).into()));
            match place {
                Some((_, sandbox)) => sandbox.capture(invocation, limit, cancel).await,
                None => tools.capture(invocation, limit, cancel).await,
            }
        };
        let mut captured = capture(Invocation::check(&line.text)).await?;
        if captured.code == CLOSED_PIPE {
            // As in `build | grep -q done`, where the reader's leaving early is no failure.
            captured = capture(Invocation::job(&line.text)).await?;
        }
        tools.memory.forget_findings();
        if captured.ending == Ending::Cancelled {
            return Err(Halt::Stopped);
        }
        let folder = place.map_or(tools.files.root(), |(folder, _)| folder);
        let Digest { text: mut output, report: log } = tools.digest(command, &captured, folder, true).await;
        output.extend(captured.hint.as_ref().map(|hint| format!("\n[{hint}]\n")));
        let (is_lint, whole) =
            (!self.checks.tests.iter().any(|test| test == command), tools.scrubber.scrub(&captured.output));
        let has_failed = captured.code != 0 && captured.ending == Ending::Exited;
        let obstacle = (has_failed && !log.as_ref().is_some_and(ran_a_test))
            .then(|| obstacle::find(captured.code, &whole, &tools.files, &self.task.text))
            .flatten();
        let outcome = match captured.code {
            _ if captured.ending == Ending::TimedOut => CheckOutcome::TimedOut,
            _ if obstacle.is_some() => CheckOutcome::CannotStart,
            // Before Python 3.12, unittest passes when it finds nothing.
            0 if !whole.lines().any(|line| line.starts_with("Ran 0 tests in ")) => CheckOutcome::Passed,
            _ => CheckOutcome::Failed,
        };
        let report = CheckReport {
            name: if is_lint { "lint" } else { "test" }.into(),
            command: command.to_owned(),
            outcome,
            exit_code: captured.code,
            duration_ms: captured.duration.as_millis() as u64,
            output,
            tests: TestChanges::default(),
        };
        let findings = if is_lint && has_failed { placed_findings(&whole) } else { Vec::new() };
        Ok(Checked { report, log, findings, obstacle })
    }

    /// The same, as a step that the user is shown under `name`.
    pub(crate) async fn check_again(
        &self,
        name: &str,
        command: &str,
        line: &Line,
        place: Place<'_>,
    ) -> Result<Checked, Halt> {
        let shown = if line.pytest_options.is_empty() {
            line.text.clone()
        } else {
            format!("{} {}", line.text, line.pytest_options)
        };
        self.emit(Event::CheckStarted { name: name.into(), command: shown.clone() });
        let checked = self.check(command, line, place, &self.budget.cancel()).await?;
        self.emit(Event::CheckFinished(CheckReport { name: name.into(), command: shown, ..checked.report.clone() }));
        Ok(checked)
    }

    /// Every check on the latest checkpoint, compared with the baseline, and the files that they rewrote.
    pub(crate) async fn check_all(
        &self,
        tracker: &Tracker,
        baseline: &[Checked],
    ) -> Result<(Vec<Checked>, Vec<Change>), Halt> {
        let (marks, commands) = (tracker.marks().await?, self.checks.commands());
        let mut known = self.recent_results(&marks.last.work);
        let is_known = commands.iter().all(|command| known.contains_key(command));
        let round = async {
            let mut round = Vec::new();
            for command in &commands {
                let name = if self.checks.tests.contains(command) { "test" } else { "lint" };
                self.emit(Event::CheckStarted { name: name.into(), command: command.clone() });
                let mut checked = match known.remove(command) {
                    Some(checked) => checked,
                    None => self.check(command, &command.as_str().into(), None, &self.budget.cancel()).await?,
                };
                baseline
                    .iter()
                    .filter(|before| before.report.command == *command)
                    .for_each(|before| checked.compare_with(before));
                self.emit(Event::CheckFinished(checked.report.clone()));
                round.push(checked);
            }
            Ok::<_, Halt>(round)
        };
        let (round, rewritten) =
            if is_known { (round.await, Vec::new()) } else { tracker.checking(Checking::Work, round).await? };
        let round = round?;
        if rewritten.is_empty() {
            self.remember(tracker, &round).await?;
        }
        Ok((round, rewritten))
    }

    /// The tool `run_tests`.
    pub(crate) async fn test_for_agent(&self) -> Result<ToolOutput, Halt> {
        if self.checks.tests.is_empty() {
            return Ok(ToolOutput::error("no test command is configured or detected; use run_command"));
        }
        let fresh = async {
            let mut round = Vec::new();
            for command in &self.checks.tests {
                round.push(self.check(command, &command.as_str().into(), None, &self.budget.stop()).await?);
            }
            Ok::<_, Halt>(round)
        };
        // What the agent left running could change files, or answer the tests, and be gone by the verdict.
        let round = match self.tracker.as_deref().filter(|_| !self.tools.is_planning() && !self.may_be_writing()) {
            None => fresh.await?,
            Some(tracker) => {
                tracker.rest([], false);
                tracker.take().await?;
                let mut known = self.recent_results(&tracker.marks().await?.last.work);
                let is_news = std::mem::take(&mut lock(&self.recent).unseen);
                match self
                    .checks
                    .tests
                    .iter()
                    .map(|command| known.remove(command))
                    .collect::<Option<Vec<_>>>()
                    .filter(|_| is_news)
                {
                    Some(round) => round,
                    None => match tracker.checking(Checking::Work, fresh).await? {
                        (Ok(round), rewritten) if rewritten.is_empty() => {
                            self.remember(tracker, &round).await.map(|()| round)?
                        }
                        (round, _) => round?,
                    },
                }
            }
        };
        let output = ToolOutput {
            ok: round.iter().all(Checked::passed),
            text: round.iter().map(|checked| crate::prompts::transcript(&checked.report)).collect(),
        };
        self.tools.memory.ruts.tested((!output.ok).then_some(&output.text));
        Ok(presentable(output, &self.tools.scrubber))
    }

    /// Keeps results that were got on the latest checkpoint: for this run's verdict, and as a later run's baseline.
    pub(crate) async fn remember(&self, tracker: &Tracker, round: &[Checked]) -> Result<(), Halt> {
        let tree = tracker.marks().await?.last.work;
        let mut results = self.recent_results(&tree);
        for checked in round {
            self.keep_for_later_runs(&tree, checked);
            results.insert(checked.report.command.clone(), checked.clone());
        }
        *lock(&self.recent) =
            Recent { state: Some((self.writes.load(Ordering::Relaxed), tree)), results, unseen: false };
        Ok(())
    }

    pub(super) fn keep_for_later_runs(&self, tree: &Tree, checked: &Checked) {
        let command = &checked.report.command;
        if matches!(checked.report.outcome, CheckOutcome::Passed | CheckOutcome::Failed)
            && !self.holds_a_secret(command)
        {
            let report = CheckReport { tests: TestChanges::default(), ..checked.report.clone() };
            self.reporter.journal.keep_check_result(tree, command, &Checked { report, ..checked.clone() });
        }
    }

    pub(crate) fn holds_a_secret(&self, text: &str) -> bool {
        self.engine.scrubber.scrub(text) != text
    }

    fn recent_results(&self, tree: &Tree) -> HashMap<String, Checked> {
        let recent = lock(&self.recent);
        let holds = recent.state == Some((self.writes.load(Ordering::Relaxed), tree.clone()));
        if holds { recent.results.clone() } else { HashMap::new() }
    }
}
