//! What one provider sees of a run.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use shiftboss_core::{
    Action, AgentProcess, Billing, Event, Hinted, Host, Launch, Lookup, ProviderError, ProviderType, Secret, Status,
    ToolCall, ToolOutput, ToolSpec, Vault,
};
use shiftboss_sandbox::AgentPlan;

use crate::price::Prices;
use crate::run::Run;
use crate::verdict::Verdict;

pub struct ProviderHost {
    pub run: Arc<Run>,
    pub kind: ProviderType,
    pub billing: Billing,
    pub prices: Arc<Prices>,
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
            let listed = || self.prices.listed(model.as_deref().filter(|_| self.billing == Billing::Metered)?, *usage);
            *cost_usd = self.prices.given(*usage).or(*cost_usd).or_else(listed);
            self.run.tools.memory.ruts.model_answered();
            self.run.budget.record(*usage, *cost_usd);
        }
        self.run.emit(event);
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
        let ready = if shiftboss_tools::only_looks(&name) { Ok(()) } else { self.checkpointed().await };
        let mut output = match ready {
            Ok(()) => self.carry_out(&call).await,
            Err(reason) => ToolOutput::error(reason),
        };
        self.run.emit(Event::ToolResult { id, name, ok: output.ok, output: output.text.clone() });
        output.text.extend(self.mind_ruts(&call, &output).await.map(|advice| format!("\n[{advice}]")));
        output
    }

    async fn authorize(&self, action: Action) -> Result<(), String> {
        self.checkpointed().await?;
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
        plan.launch(launch).await.map_err(|error| match error.hint() {
            Some(fix) => ProviderError::NotInstalled { cause: error.to_string(), fix },
            None => ProviderError::Protocol(error.to_string()),
        })
    }
}

impl ProviderHost {
    /// What the checks leave behind is no part of the work, whoever runs them.
    async fn carry_out(&self, call: &ToolCall) -> ToolOutput {
        let is_check = |line: &str| self.run.checks.commands().iter().any(|check| check == line.trim());
        let runs_checks = call.name == "run_tests"
            || call.name == "run_command" && call.arguments["command"].as_str().is_some_and(is_check);
        // A failure to take these shows again at the end of the turn.
        let tracker = self.run.tracker.as_ref().filter(|_| runs_checks && !self.run.tools.sandbox.has_leftovers());
        let before = match tracker {
            Some(tracker) => tracker.take().await.ok(),
            None => None,
        };
        let output = self.run.tools.call(call).await;
        if let Some((tracker, before)) = tracker.zip(before) {
            let _ = tracker.take_after_checks(&before).await;
        }
        output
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

    /// Nothing is written before the first checkpoint is safe.
    async fn checkpointed(&self) -> Result<(), String> {
        let Some(tracker) = &self.run.tracker else { return Ok(()) };
        let base = self.run.budget.unless_stopped(tracker.base()).await.ok_or("the turn is ending")?;
        self.run.may_have_written.store(true, Ordering::Relaxed);
        base.map(drop).map_err(|error| error.to_string())
    }
}
