//! `run_command`, and the jobs that run in the background.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use shiftboss_core::{Action, CancellationToken, ToolOutput};
use shiftboss_sandbox::{Captured, Ending, Hosts, Invocation, Running, SandboxError};

use crate::digest::Digest;
use crate::specs::Arguments;
use crate::{ToolResult, Toolbox};

const USUAL_TIMEOUT: usize = 600;
const LONGEST_TIMEOUT: usize = 24 * 3600;
const MOST_JOBS: usize = 16;

/// The commands that were started in the background, by number, until their end has been reported.
#[derive(Default)]
pub struct Jobs(tokio::sync::Mutex<(usize, BTreeMap<usize, Running>)>);

impl Toolbox {
    pub(crate) async fn run_command(&self, arguments: Arguments<'_>) -> ToolResult<ToolOutput> {
        let line = arguments.text("command")?;
        let judgement = self.gate.pass(Action::Command { command: line.to_owned() }, None).await?;
        let mut invocation = Invocation::shell(line);
        invocation.hosts = Hosts::named(&judgement.registries, &judgement.hosts);
        invocation.writes_git = judgement.writes_git;
        if arguments.flag("background") {
            return self.start_job(invocation).await;
        }
        let seconds = arguments.number("timeout").unwrap_or(USUAL_TIMEOUT).min(LONGEST_TIMEOUT);
        let limit = Duration::from_secs(seconds as u64);
        let captured = self.capture(invocation, limit, &self.cancel()).await.map_err(|error| error.to_string())?;
        self.memory.lint.forget_findings();
        let Digest { text, report } = self.digest(line, &captured, self.files.root(), false).await;
        if report.is_some() {
            self.memory.ruts.tested((captured.code != 0).then_some(&text));
        }
        Ok(ToolOutput { ok: captured.code == 0, text: with_notes(&text, &notes_on(&captured, limit)) })
    }

    /// Runs a program in the sandbox. What it does to the files is not taken for the user's doing.
    pub async fn capture(
        &self,
        invocation: Invocation,
        limit: Duration,
        cancel: &CancellationToken,
    ) -> Result<Captured, SandboxError> {
        let started = SystemTime::now();
        let captured = self.sandbox().capture(invocation, limit, cancel).await;
        self.memory.sightings.command_ran(started);
        captured
    }

    async fn start_job(&self, invocation: Invocation) -> ToolResult<ToolOutput> {
        let (last_number, jobs) = &mut *self.memory.jobs.0.lock().await;
        if jobs.len() >= MOST_JOBS {
            jobs.retain(|_, job| !job.is_gone());
        }
        if jobs.len() >= MOST_JOBS {
            return Err(format!("{MOST_JOBS} jobs are running already; stop one first"));
        }
        *last_number += 1;
        jobs.insert(*last_number, self.sandbox().begin(invocation).await.map_err(|error| error.to_string())?);
        Ok(ToolOutput::ok(format!("Started as job {last_number}. It is ended after your turn, before the checks.")))
    }

    pub(crate) async fn poll_command(&self, arguments: Arguments<'_>) -> ToolResult<ToolOutput> {
        let patience = Duration::from_secs(arguments.number("wait").unwrap_or_default().min(USUAL_TIMEOUT) as u64);
        self.report_job(arguments, async |job| _ = job.wait(patience, &self.cancel()).await).await
    }

    pub(crate) async fn stop_command(&self, arguments: Arguments<'_>) -> ToolResult<ToolOutput> {
        self.report_job(arguments, async |job| job.stop().await).await.map(|output| ToolOutput { ok: true, ..output })
    }

    async fn report_job(
        &self,
        arguments: Arguments<'_>,
        first: impl AsyncFnOnce(&mut Running),
    ) -> ToolResult<ToolOutput> {
        let (_, jobs) = &mut *self.memory.jobs.0.lock().await;
        let (number, known) = (arguments.number("job").unwrap_or_default(), format!("{:?}", jobs.keys()));
        let job = jobs.get_mut(&number).ok_or_else(|| format!("there is no such job; the jobs are {known}"))?;
        first(job).await;
        let (code, gone) = (job.code(), job.is_gone());
        let output = job.new_output();
        let mut notes = vec![code.map_or("still running".into(), |code| format!("exit code {code}"))];
        notes.extend((code.is_some() && !gone).then(|| "it left processes running".into()));
        notes.extend(self.sandbox().hint(code.unwrap_or_default(), &output, &[]));
        if gone {
            jobs.remove(&number);
        }
        Ok(ToolOutput { ok: code.is_none_or(|code| code == 0), text: with_notes(&output, &notes) })
    }
}

fn notes_on(captured: &Captured, limit: Duration) -> Vec<String> {
    let mut notes = vec![match captured.ending {
        Ending::Exited => format!("exit code {}", captured.code),
        Ending::TimedOut => format!("exit code {}: stopped after {} s", captured.code, limit.as_secs()),
        Ending::Cancelled => "stopped, because the turn was cancelled".into(),
    }];
    notes.extend(captured.left_running.then(|| "it left processes running; their output is not kept".into()));
    notes.extend(captured.hint.clone());
    notes
}

fn with_notes(output: &str, notes: &[String]) -> String {
    format!("{}\n[{}]", output.trim_end(), notes.join("; ")).trim_start_matches('\n').to_owned()
}
