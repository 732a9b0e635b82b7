//! A command that the user has named and no agent asked for: a set-up, a condition or a script.

use shiftboss_core::text::clip_middle;
use shiftboss_core::{CancellationToken, CheckOutcome, CheckReport, Event, Status};
use shiftboss_sandbox::{Ending, Hosts, Invocation, Sandbox};
use shiftboss_tools::Emit;

use crate::Engine;
use crate::charter::SCRIPT;
use crate::verdict::Verdict;

const LONGEST_OUTPUT: usize = 4000;

pub struct Chore<'a> {
    pub engine: &'a Engine,
    pub sandbox: &'a Sandbox,
    pub emit: &'a Emit,
    pub cancel: &'a CancellationToken,
}

impl Chore<'_> {
    /// It may reach these registries.
    pub async fn quiet(&self, name: &str, line: &str, registries: &[String]) -> Result<CheckReport, Box<Verdict>> {
        let mut invocation = Invocation::job(line);
        // A script may use `git mv` and its kin.
        (invocation.hosts, invocation.writes_git) = (Hosts::named(registries, &[]), name == SCRIPT);
        let captured = self.sandbox.capture(invocation, self.engine.config.verify.timeout, self.cancel).await;
        let captured = captured.map_err(|error| Verdict::from_error(Status::Failed, &error))?;
        let outcome = match (captured.ending, captured.code) {
            (Ending::Cancelled, _) => return Err(Verdict::new(Status::Interrupted, "it was cancelled").into()),
            (Ending::TimedOut, _) => CheckOutcome::TimedOut,
            (_, 0) => CheckOutcome::Passed,
            _ => CheckOutcome::Failed,
        };
        let mut output = clip_middle(&self.engine.scrubber.scrub(&captured.output), LONGEST_OUTPUT).into_owned();
        output.extend(captured.hint.map(|hint| format!("\n[{hint}]\n")));
        Ok(CheckReport {
            name: name.into(),
            command: line.into(),
            outcome,
            exit_code: captured.code,
            duration_ms: captured.duration.as_millis() as u64,
            output,
            tests: Default::default(),
        })
    }

    /// The caller tells of its end.
    pub async fn announced(&self, name: &str, line: &str, registries: &[String]) -> Result<CheckReport, Box<Verdict>> {
        (self.emit)(Event::CheckStarted { name: name.into(), command: line.into() });
        self.quiet(name, line, registries).await
    }

    pub async fn shown(&self, name: &str, line: &str, registries: &[String]) -> Result<CheckReport, Box<Verdict>> {
        let report = self.announced(name, line, registries).await;
        report.inspect(|report| (self.emit)(Event::CheckFinished(report.clone())))
    }
}
