//! What one provider sees of a run.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use shiftboss_core::{
    Action, AgentProcess, Billing, Courier, Decision, Event, Hinted, Host, Launch, Lookup, ProviderError, ProviderType,
    Secret, Status, ToolCall, ToolOutput, ToolSpec, Usage, Vault,
};
use shiftboss_sandbox::{AgentPlan, Sandbox, SandboxError, open_callback};

use crate::price::Prices;
use crate::run::Run;
use crate::tracking::Checking;
use crate::turns::Halt;
use crate::verdict::Verdict;
use crate::{blocking, lock};

pub struct ProviderHost {
    pub run: Arc<Run>,
    pub name: String,
    /// How many the user has sent.
    pub messages: usize,
    pub kind: ProviderType,
    pub billing: Billing,
    pub prices: Arc<Prices>,
    /// For an agent that works on the workspace itself.
    pub read_only: bool,
}

#[async_trait]
impl Vault for ProviderHost {
    async fn credential(&self, lookup: Lookup<'_>) -> Option<Secret> {
        self.run.credentials.credential(lookup).await
    }
}

#[async_trait]
impl Host for ProviderHost {
    fn emit(&self, mut event: Event) {
        if let Event::Usage { model, usage, cost_usd } = &mut event {
            *cost_usd = self.price(model.as_deref(), *usage, *cost_usd);
            self.run.tools.memory.ruts.model_answered();
            self.run.budget.record(*usage, *cost_usd);
            self.run.keep_spending();
        }
        self.run.emit(event);
    }

    fn foresee(&self, model: Option<&str>, usage: Usage) {
        if self.run.budget.foresee(usage, self.price(model, usage, None)) {
            self.run.tools.memory.ruts.model_answered();
            self.run.keep_spending();
        }
    }

    fn tools(&self) -> &[ToolSpec] {
        &self.run.tools.specs
    }

    async fn call_tool(&self, call: ToolCall) -> ToolOutput {
        // Its result could only be read by another model request.
        if !self.run.budget.may_go_on() {
            return ToolOutput::error("the turn is ending, so this was not run");
        }
        let ToolCall { id, name, arguments } = call.clone();
        self.run.emit(Event::ToolCall { id: id.clone(), name: name.clone(), arguments });
        let output = if shiftboss_tools::only_looks(&name) {
            Ok(self.run.tools.call(&call).await)
        } else {
            self.act(&call).await
        };
        let mut output = output.unwrap_or_else(|halt| ToolOutput::error(self.refusal(halt)));
        self.run.emit(Event::ToolResult { id, name, ok: output.ok, output: output.text.clone() });
        output.text.extend(self.mind_ruts(&call, &output).await.map(|advice| format!("\n[{advice}]")));
        output
    }

    async fn authorize(&self, action: Action) -> Result<(), String> {
        // Nothing tells when the tool is done, so it counts as at work until the next of ours, or the turn's end.
        self.make_ready(!matches!(action, Action::Read { .. }), true).await.map_err(|halt| self.refusal(halt))?;
        self.run.tools.gate.pass(action, None).await.map(drop)
    }

    async fn spawn(&self, launch: Launch) -> Result<AgentProcess, ProviderError> {
        let home = self.run.reporter.journal.scratch().join(format!("home-{}", jiff::Timestamp::now().as_nanosecond()));
        let plan = AgentPlan {
            workspace: &self.run.engine.workspace,
            dirs: &self.run.engine.dirs,
            backend: self.run.tools.sandbox.backend(),
            vendor: &self.kind.to_string(),
            home: &home,
        };
        let started = if launch.in_workspace { self.admit(launch, &home).await } else { plan.launch(launch).await };
        started.map_err(|error| match error.hint() {
            Some(fix) => ProviderError::NotInstalled { cause: error.to_string(), fix },
            None => ProviderError::Protocol(error.to_string()),
        })
    }

    fn courier(&self) -> &dyn Courier {
        self
    }
}

impl ProviderHost {
    fn price(&self, model: Option<&str>, usage: Usage, reported: Option<f64>) -> Option<f64> {
        let metered = || reported.or_else(|| self.prices.listed(model?, usage));
        self.prices.given(usage).or_else(|| (self.billing == Billing::Metered).then(metered).flatten())
    }

    /// Starts an agent that keeps its own tools, in a command sandbox of its own. `folder` is for its callback.
    async fn admit(&self, mut launch: Launch, folder: &Path) -> Result<AgentProcess, SandboxError> {
        let (callback, mut settings) = (open_callback(&mut launch, folder)?, self.run.engine.config.sandbox.clone());
        settings.backend = Sandbox::backend_for_agents(settings.backend);
        settings.read.extend(launch.read.iter().cloned());
        settings.network.extend(launch.hosts.iter().cloned());
        settings.write.push(folder.to_owned());
        let sandbox = Arc::new(self.run.engine.sandbox_with(&settings, self.read_only, None).await?);
        sandbox.use_caches_of(&self.run.tools.sandbox);
        *lock(&self.run.agent_sandbox) = Some(sandbox.clone());
        Ok(AgentProcess { callback, ..sandbox.admit(launch).await? })
    }

    /// A call that may change the workspace.
    async fn act(&self, call: &ToolCall) -> Result<ToolOutput, Halt> {
        let (run, tools) = (&self.run, &self.run.tools);
        let line = call.arguments["command"].as_str().filter(|_| call.name == "run_command");
        // One that will be refused need not wait for the baseline either.
        let judged = line.map(|line| tools.gate.judge(&Action::Command { command: line.to_owned() }));
        let only_reads = judged.is_some_and(|judged| judged.only_reads || judged.decision == Decision::Deny);
        let is_check = line.is_some_and(|line| run.checks.commands().iter().any(|check| check == line.trim()));
        let runs_commands = !shiftboss_tools::EDITORS.contains(&call.name.as_str()) || !tools.linters.is_empty();
        self.make_ready(!only_reads, runs_commands).await?;
        if !only_reads && call.name != "run_tests" {
            run.writes.fetch_add(1, Ordering::Relaxed);
        }
        let output = match run.tracker.as_deref().filter(|_| is_check && !tools.is_planning() && !run.may_be_writing())
        {
            _ if call.name == "run_tests" => run.test_for_agent().await,
            // What the checks leave behind is no part of the work, whoever runs them.
            Some(tracker) => async {
                tracker
                    .take()
                    .await
                    .and(tracker.checking(Checking::Work, tools.call(call)).await)
                    .map(|(output, _)| output)
            }
            .await
            .map_err(Halt::from),
            None => Ok(tools.call(call).await),
        };
        run.rest();
        output
    }

    /// Nothing is written before the first checkpoint and the baseline are there, and the journal has the call for good.
    pub async fn make_ready(&self, writes: bool, runs_commands: bool) -> Result<(), Halt> {
        let run = &self.run;
        let Some(tracker) = run.tracker.as_ref().filter(|_| !run.tools.is_planning()) else { return Ok(()) };
        if writes {
            run.wait_for_baseline().await?;
        }
        run.budget.unless_stopped(tracker.marks()).await.ok_or(Halt::Stopped)??;
        tracker.begin(runs_commands).await?;
        if writes {
            let journal = run.reporter.journal.clone();
            blocking(move || journal.secure()).await?;
        }
        Ok(())
    }

    /// Without its record the work could be lost, so a failure of the store stops the agent.
    fn refusal(&self, halt: Halt) -> String {
        let Halt::Engine(error) = halt else { return "the turn is ending, so this was not carried out".into() };
        if matches!(error, crate::EngineError::Store(_)) {
            self.run.budget.halt(Verdict::from_error(Status::Interrupted, &error));
        }
        error.to_string()
    }

    /// Warns an agent that gets nowhere, and then stops it, unless a person says otherwise. Returns what to tell it.
    async fn mind_ruts(&self, call: &ToolCall, output: &ToolOutput) -> Option<String> {
        let (tools, budget) = (&self.run.tools, &self.run.budget);
        let rut = tools.memory.ruts.after(call, output)?;
        if !rut.is_final() {
            return Some(format!(
                "{}. Once more, and you are stopped: try another way, or say what is in the way",
                rut.description
            ));
        }
        let stuck = format!("the agent is stuck: {}", rut.description);
        let answer = match tools.gate.approver() {
            Some(approver) => approver.confirm(&format!("{stuck}. Let it go on?")).await,
            None => Err(String::new()),
        };
        tools.memory.ruts.forget();
        let advice = answer.err()?;
        if advice.is_empty() {
            budget.halt(Verdict::new(Status::Failed, stuck).with_hint("say more in the task, or try another model"));
            return None;
        }
        Some(format!("The user says: {advice}"))
    }
}
