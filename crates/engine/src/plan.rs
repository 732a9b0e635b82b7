//! `--plan`: the agent looks and proposes, and nothing is changed until a person agrees.

use shiftboss_core::{Status, TurnKind};

use crate::prompts;
use crate::run::{Progress, Run};
use crate::turns::{Halt, Step};
use crate::verdict::Verdict;

impl Run {
    /// For the plan that is the last answer.
    pub(crate) async fn seek_approval(&self, progress: &mut Progress) -> Result<Step, Halt> {
        let end = |verdict| Err(Halt::With(Box::new(verdict)));
        if progress.answer.trim().is_empty() {
            return end(Verdict::new(Status::Failed, "the agent gave no plan"));
        }
        let Some(approver) = self.tools.gate.approver() else {
            let hint = format!("`shiftboss continue {}` carries it out; with a message, it is made anew", self.id());
            return end(
                Verdict::new(Status::Waiting, "a plan was made, and nobody is here to approve it").with_hint(hint)
            );
        };
        match approver.confirm("Carry out this plan?").await {
            _ if self.budget.stop().is_cancelled() => Err(Halt::Stopped),
            Ok(()) => Ok(Step::turn(TurnKind::Task, prompts::plan_approved(&progress.answer))),
            Err(wish) if wish.is_empty() => {
                progress.news += prompts::PLAN_REFUSED;
                end(Verdict::new(Status::Unchanged, "the plan was not approved"))
            }
            Err(wish) => Ok(Step::turn(TurnKind::Plan, prompts::plan_again(&wish))),
        }
    }
}
