//! The loop: ask the model, run the tools that it calls, and go on until it calls none.

use std::fmt::Write;
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use shiftboss_core::{CancellationToken, Host, Prompt, ProviderError, Session, ToolCall, TurnEnd};

use crate::conversation::Conversation;
use crate::plain;
use crate::transcript::{Entry, Outcome, Part};

const MOST_CUTS: u32 = 2;
const MOST_AT_ONCE: usize = 8;

pub struct NativeSession {
    conversation: Conversation,
    host: Arc<dyn Host>,
    /// After that, SEARCH/REPLACE blocks in an answer only tell of an edit.
    has_called: bool,
}

impl NativeSession {
    pub fn new(conversation: Conversation, host: Arc<dyn Host>) -> Self {
        Self { conversation, host, has_called: false }
    }

    /// Calls that only look run side by side. Any other runs alone, in its place.
    async fn carry_out(&self, calls: &[ToolCall]) -> Vec<Outcome> {
        let host = &self.host;
        let only_looks = |call: &ToolCall| host.tools().iter().any(|tool| tool.name == call.name && tool.only_looks);
        let run = async |call: ToolCall| {
            let (id, name, is_code) = (call.id.clone(), call.name.clone(), only_looks(&call));
            let output = host.call_tool(call).await;
            Outcome { id, name, ok: output.ok, text: output.text, is_code }
        };
        let groups: Vec<Vec<ToolCall>> = calls.chunk_by(|a, b| only_looks(a) && only_looks(b)).map(Vec::from).collect();
        let mut outcomes = Vec::new();
        for group in groups {
            outcomes.extend(stream::iter(group).map(&run).buffered(MOST_AT_ONCE).collect::<Vec<_>>().await);
        }
        outcomes
    }

    /// Carries out what an answer without calls asks for in its text, and says whether the model has results to read.
    async fn follow_text(&mut self, answer: &str, may_edit: bool) -> bool {
        let edit = plain::edit_in(answer).filter(|_| may_edit && !self.has_called && self.conversation.may_edit());
        let calls = match edit {
            Some(edit) => vec![edit],
            None if self.conversation.has_tools => return false,
            None => plain::requests_in(answer),
        };
        let outcomes = self.carry_out(&calls).await;
        // After an edit that went well, it is the checks' turn.
        if outcomes.iter().all(|outcome| outcome.ok && outcome.name == plain::EDITOR) {
            return false;
        }
        let mut excerpts = String::new();
        for (call, outcome) in calls.iter().zip(outcomes) {
            let subject = if call.name == plain::EDITOR {
                "Your edit".into()
            } else {
                format!("{} {}", call.name, call.arguments)
            };
            let _ = writeln!(excerpts, "{subject}:\n{}\n", outcome.text);
        }
        self.conversation.entries.push(Entry::Prompt(Prompt { excerpts, ..Prompt::default() }));
        true
    }
}

#[async_trait]
impl Session for NativeSession {
    async fn turn(&mut self, prompt: &Prompt, cancel: &CancellationToken) -> Result<TurnEnd, ProviderError> {
        self.conversation.entries.push(Entry::Prompt(prompt.clone()));
        let (mut has_acted, mut cuts) = (false, 0);
        while let Some(reply) = cancel.run_until_cancelled(self.conversation.next_reply()).await {
            let reply = reply?;
            let (answer, calls) =
                (reply.text(), reply.parts.iter().filter_map(Part::call).cloned().collect::<Vec<_>>());
            cuts = if reply.truncated { cuts + 1 } else { 0 };
            if !calls.is_empty() {
                let outcomes = self.carry_out(&calls).await;
                self.conversation.entries.push(Entry::Results(outcomes));
                (has_acted, self.has_called) = (true, true);
            } else if reply.truncated {
                let again = "Your answer was cut off by the output limit. Give it again, more briefly.";
                self.conversation.entries.push(Entry::Prompt(again.to_owned().into()));
            } else if answer.trim().is_empty() && !has_acted {
                // After its tool calls, a model may well have nothing to add.
                return Err(ProviderError::Protocol("the model answered with nothing".into()));
            } else if !self.follow_text(&answer, !prompt.is_for_show).await {
                return Ok(TurnEnd::Done { answer });
            }
            if cuts > MOST_CUTS {
                return Err(ProviderError::Protocol(
                    "the model keeps running into its output limit (the provider's `max_output_tokens` can raise it)"
                        .into(),
                ));
            }
        }
        Ok(TurnEnd::Cancelled)
    }

    async fn close(self: Box<Self>) {}
}
