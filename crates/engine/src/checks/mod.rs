//! The project's checks: settled before the agent starts, and run by the engine in the command sandbox.

mod detect;
mod linters;
mod scripts;

use std::time::Duration;

use shiftboss_core::{BackgroundSettings, CheckOutcome, CheckReport, Event};
use shiftboss_sandbox::{Captured, Ending, Invocation, SandboxError};
use shiftboss_tools::{Files, Linter, Target};

use crate::Engine;
use crate::run::Run;

/// 128 plus SIGPIPE.
const CLOSED_PIPE: i32 = 141;

#[derive(Debug, Clone, Default)]
pub struct Checks {
    pub tests: Vec<String>,
    pub lints: Vec<String>,
    /// The workspace's files that they start.
    pub scripts: Vec<std::path::PathBuf>,
}

impl Checks {
    pub fn of(engine: &Engine, files: &Files) -> Self {
        let settings = &engine.config.verify;
        let tests = if settings.run.is_empty() {
            detect::test_commands(files, &engine.directory)
        } else {
            settings.run.clone()
        };
        let scripts = scripts::started_by(&[&tests[..], &settings.lint].concat(), files);
        Self { tests, lints: settings.lint.clone(), scripts }
    }

    /// Those to run around each edit. A detected one is no check, since the project may well not pass it.
    pub fn linters(&self, files: &Files) -> Vec<Linter> {
        let configured = |command: &String| Linter { command: command.clone(), endings: &[], target: Target::Nothing };
        if self.lints.is_empty() { linters::detect(files) } else { self.lints.iter().map(configured).collect() }
    }

    pub fn commands(&self) -> Vec<String> {
        [&self.tests[..], &self.lints].concat()
    }
}

impl Run {
    /// Runs every check, unless the run is cancelled meanwhile.
    pub(crate) async fn run_checks(&self) -> Result<Option<Vec<CheckReport>>, SandboxError> {
        let named = self
            .checks
            .tests
            .iter()
            .map(|line| ("test", line))
            .chain(self.checks.lints.iter().map(|line| ("lint", line)));
        let (tools, config, cancel) = (&self.tools, &self.engine.config, self.budget.cancel());
        let mut reports = Vec::new();
        for (name, command) in named {
            self.emit(Event::CheckStarted { name: name.into(), command: command.clone() });
            let mut captured = tools.capture(Invocation::check(command), config.verify.timeout, &cancel).await?;
            if captured.code == CLOSED_PIPE {
                // As in `build | grep -q done`, where the reader's leaving early is no failure.
                captured = tools.capture(Invocation::shell(command), config.verify.timeout, &cancel).await?;
            }
            // What a check leaves running is no work of the agent's, so it is not waited for.
            let at_once = BackgroundSettings { grace: Duration::ZERO, wait: Duration::ZERO, ..config.background };
            tools.sandbox.settle(at_once, &cancel, |_, _| {}).await;
            if captured.ending == Ending::Cancelled {
                return Ok(None);
            }
            let mut output = tools.digest(command, &captured, true).await.text;
            output.extend(captured.hint.as_ref().map(|hint| format!("\n[{hint}]\n")));
            let report = CheckReport {
                name: name.into(),
                command: command.clone(),
                outcome: outcome(&captured),
                exit_code: captured.code,
                duration_ms: captured.duration.as_millis() as u64,
                output,
            };
            self.emit(Event::CheckFinished(report.clone()));
            reports.push(report);
        }
        Ok(Some(reports))
    }
}

fn outcome(captured: &Captured) -> CheckOutcome {
    let output = captured.output.trim();
    // How `python -m` says that the runner is missing. A failed import inside the code quotes the module's name.
    let no_runner = output.lines().count() == 1 && output.contains(": No module named ") && !output.ends_with('\'');
    match captured.code {
        _ if captured.ending == Ending::TimedOut => CheckOutcome::TimedOut,
        // Before Python 3.12, unittest passes when it finds nothing.
        0 if output.lines().any(|line| line.starts_with("Ran 0 tests in ")) => CheckOutcome::Failed,
        0 => CheckOutcome::Passed,
        // After much output, the check did start.
        126 | 127 if output.lines().count() <= 8 => CheckOutcome::CannotStart,
        _ if no_runner => CheckOutcome::CannotStart,
        _ => CheckOutcome::Failed,
    }
}
