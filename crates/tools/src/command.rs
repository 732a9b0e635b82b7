//! `run_command` and `run_tests`.

use std::time::Duration;

use shiftboss_core::{Action, ToolOutput};
use shiftboss_sandbox::{Captured, Ending, Invocation};

use crate::specs::Arguments;
use crate::{ToolResult, Toolbox};

const USUAL_TIMEOUT: usize = 600;
const LONGEST_TIMEOUT: usize = 24 * 3600;

impl Toolbox {
    pub(crate) async fn run_command(&self, arguments: Arguments<'_>) -> ToolResult<ToolOutput> {
        let line = arguments.text("command")?;
        let judgement = self.gate.pass(Action::Command { command: line.to_owned() }, None).await?;
        let mut invocation = Invocation::shell(line);
        invocation.hosts.public = judgement.hosts.iter().filter_map(|host| host.parse().ok()).collect();
        let seconds = arguments.number("timeout").unwrap_or(USUAL_TIMEOUT).min(LONGEST_TIMEOUT);
        self.run(invocation, Duration::from_secs(seconds as u64)).await
    }

    pub(crate) async fn run_tests(&self) -> ToolResult<ToolOutput> {
        let (lines, timeout) = &self.tests;
        if lines.is_empty() {
            return Err("no test command is configured or detected; use run_command".into());
        }
        let mut all = ToolOutput::ok("");
        for line in lines {
            let output = self.run(Invocation::shell(line), *timeout).await?;
            all = ToolOutput { ok: all.ok && output.ok, text: format!("{}$ {line}\n{}\n", all.text, output.text) };
        }
        Ok(all)
    }

    async fn run(&self, invocation: Invocation, limit: Duration) -> ToolResult<ToolOutput> {
        let captured =
            self.sandbox.capture(invocation, limit, &self.cancel).await.map_err(|error| error.to_string())?;
        Ok(ToolOutput { ok: captured.code == 0, text: describe(&captured, limit) })
    }
}

fn describe(captured: &Captured, limit: Duration) -> String {
    let mut notes = vec![match captured.ending {
        Ending::Exited => format!("exit code {}", captured.code),
        Ending::TimedOut => format!("exit code {}: stopped after {} s", captured.code, limit.as_secs()),
        Ending::Cancelled => "stopped, because the run is ending".into(),
    }];
    notes.extend(captured.left_running.then(|| "it left processes running; their output is not kept".into()));
    notes.extend(captured.sandbox_hint());
    format!("{}\n[{}]", captured.output.trim_end(), notes.join("; ")).trim_start_matches('\n').to_owned()
}
