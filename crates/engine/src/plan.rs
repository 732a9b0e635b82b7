//! `--plan`: the agent looks and proposes, and nothing is changed until a person agrees.

use std::sync::Arc;

use shiftboss_config::Provider as Configured;
use shiftboss_core::{Prompt, Status, TurnKind};

use crate::prompts;
use crate::run::{Progress, Run};
use crate::turns::Halt;
use crate::verdict::Verdict;

impl Run {
    /// `None` once a plan is approved.
    pub(crate) async fn agree_on_plan(
        &self,
        configured: &Configured,
        mut prompt: Prompt,
        progress: &mut Progress,
    ) -> Result<Option<Verdict>, Halt> {
        let sandbox = Arc::new(self.engine.command_sandbox(true).await?);
        let unchanged = |reason| Verdict::new(Status::Unchanged, reason);
        loop {
            prompt.text += prompts::PLAN_FIRST;
            self.take_turn(configured, TurnKind::Plan, &prompt, Some(&sandbox), progress).await?;
            if progress.answer.trim().is_empty() {
                return Ok(Some(Verdict::new(Status::Failed, "the agent gave no plan")));
            }
            let Some(approver) = self.tools.gate.approver() else {
                let hint = "the plan is the answer: give it to `shiftboss run` as the task, or run this at a terminal";
                return Ok(Some(unchanged("a plan was made, and nobody is here to approve it").with_hint(hint)));
            };
            match approver.confirm("Carry out this plan?").await {
                _ if self.budget.stop().is_cancelled() => return Err(Halt::Stopped),
                Ok(()) => return Ok(None),
                Err(wish) if wish.is_empty() => return Ok(Some(unchanged("the plan was not approved"))),
                Err(wish) => prompt = format!("The user wants the plan changed: {wish}").into(),
            }
        }
    }
}
