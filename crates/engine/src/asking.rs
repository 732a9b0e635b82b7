//! What surrounds a question to a person: the clock stops, and an "always" is saved.

use std::sync::Arc;

use async_trait::async_trait;
use shiftboss_core::Event;
use shiftboss_tools::{Answer, Approver, Emit, Question};

use crate::Engine;
use crate::budget::Budget;

pub struct Asking {
    pub approver: Arc<dyn Approver>,
    pub engine: Arc<Engine>,
    pub budget: Arc<Budget>,
    pub emit: Emit,
}

#[async_trait]
impl Approver for Asking {
    async fn ask(&self, question: Question<'_>) -> Answer {
        let rules = question.rules;
        let answer = self.budget.untimed(self.approver.ask(question)).await.unwrap_or(Answer::No(String::new()));
        if answer == Answer::Always {
            (self.emit)(Event::notice(
                match shiftboss_config::save_rules(&self.engine.dirs, &self.engine.origin, rules) {
                    Ok(file) => format!("saved in {}", file.display()),
                    Err(error) => format!("allowed for this run only: {error}"),
                },
            ));
        }
        answer
    }

    async fn confirm(&self, question: &str) -> Result<(), String> {
        self.budget.untimed(self.approver.confirm(question)).await.unwrap_or(Err(String::new()))
    }
}
