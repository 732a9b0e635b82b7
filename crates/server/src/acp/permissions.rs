//! The policy's questions, put to the person at the editor.

use std::sync::{Arc, Mutex};

use agent_client_protocol::Client;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest, SessionId,
    ToolCallContent, ToolCallUpdate, ToolCallUpdateFields,
};
use async_trait::async_trait;
use shiftboss_core::text::fenced;
use shiftboss_core::{Action, Scrubber};
use shiftboss_tools::{Answer, Approver, Question, lock};

use super::updates::Updates;

pub struct Editor {
    pub connection: ConnectionTo<Client>,
    pub session: SessionId,
    pub updates: Arc<Mutex<Updates>>,
    pub scrubber: Scrubber,
}

impl Editor {
    /// Whatever is not one of the offered answers is a no.
    async fn put(&self, title: &str, content: Vec<ToolCallContent>, always: Option<String>) -> Answer {
        let offered = [
            Some(("Yes".to_owned(), PermissionOptionKind::AllowOnce, Answer::Once)),
            always.map(|rules| {
                (
                    format!("Always here: {}", self.scrubber.scrub(&rules)),
                    PermissionOptionKind::AllowAlways,
                    Answer::Always,
                )
            }),
            Some(("No".to_owned(), PermissionOptionKind::RejectOnce, Answer::No(String::new()))),
        ];
        let offered: Vec<_> = offered.into_iter().flatten().collect();
        let options = offered.iter().map(|(name, kind, _)| PermissionOption::new(name.clone(), name, *kind)).collect();
        let fields = ToolCallUpdateFields::new().title(self.scrubber.scrub(title).into_owned()).content(content);
        let call = ToolCallUpdate::new(lock(&self.updates).current_call(), fields);
        let response = self
            .connection
            .send_request(RequestPermissionRequest::new(self.session.clone(), call, options))
            .block_task()
            .await;
        let Ok(RequestPermissionOutcome::Selected(chosen)) = response.map(|response| response.outcome) else {
            return Answer::No(String::new());
        };
        offered
            .into_iter()
            .find(|(name, ..)| **name == *chosen.option_id.0)
            .map_or(Answer::No(String::new()), |(.., answer)| answer)
    }
}

#[async_trait]
impl Approver for Editor {
    async fn ask(&self, Question { action, reason, diff, rules }: Question<'_>) -> Answer {
        let content = match (action, diff) {
            (Action::Edit { path }, Some(diff)) => {
                lock(&self.updates).hunks(&path.to_string_lossy(), &self.scrubber.scrub(diff))
            }
            _ => vec![fenced(&self.scrubber.scrub(&action.to_string())).into()],
        };
        self.put(reason, content, (!rules.is_empty()).then(|| rules.join(", "))).await
    }

    async fn confirm(&self, question: &str) -> Result<(), String> {
        if self.put(question, Vec::new(), None).await == Answer::Once { Ok(()) } else { Err(String::new()) }
    }
}
