//! The transcript and the model together: gets the next reply, whatever has to be retried or shortened for it.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use serde_json::json;
use shiftboss_core::text::clip_middle;
use shiftboss_core::{Event, Host, Past, Prompt, ProviderError, ToolSpec};

use crate::failure::{Failure, Remedy};
use crate::model::{Model, Reply};
use crate::transcript::{self, Content, Entry};
use crate::window::Window;
use crate::{plain, summary};

const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(400)).with_max_times(4).with_jitter();
/// A window that the server does not name is found by trying.
const MOST_SHORTENINGS: usize = 8;

pub struct Conversation {
    pub entries: Vec<Entry>,
    pub has_tools: bool,
    model: Model,
    instructions: String,
    window: Window,
    host: Arc<dyn Host>,
    has_asked: bool,
}

impl Conversation {
    pub fn new(model: Model, instructions: String, window: usize, host: Arc<dyn Host>) -> Self {
        let tool_bytes = |tool: &ToolSpec| tool.name.len() + tool.description.len() + tool.parameters.to_string().len();
        let mut window = Window::new(window);
        window.fixed_bytes = instructions.len() + host.tools().iter().map(tool_bytes).sum::<usize>();
        Self { entries: Vec::new(), has_tools: true, model, instructions, window, host, has_asked: false }
    }

    pub fn drop_tools(&mut self) {
        self.instructions += &plain::instructions(self.may_edit());
        (self.has_tools, self.window.fixed_bytes) = (false, self.instructions.len());
    }

    pub fn recall(&mut self, history: Vec<Past>) {
        let only_looks = |name: &str| self.host.tools().iter().any(|tool| tool.name == name && tool.only_looks);
        self.entries = match history.is_empty() || self.has_tools {
            true => transcript::of(history, only_looks),
            false => vec![Entry::Prompt(Prompt {
                excerpts: Past::as_text(&history, self.window.digest_bytes()),
                ..Prompt::default()
            })],
        };
    }

    pub fn may_edit(&self) -> bool {
        self.host.tools().iter().any(|tool| tool.name == plain::EDITOR)
    }

    /// The reply joins the transcript only if it arrives whole.
    pub async fn next_reply(&mut self) -> Result<Reply, ProviderError> {
        let (mut delays, mut shortenings) = (RETRIES.build(), 0);
        self.fit().await;
        loop {
            let tools = if self.has_tools { self.host.tools() } else { &[] };
            let Failure { error, remedy } = match self
                .model
                .ask((&self.instructions, tools), &self.entries, &|event| self.host.emit(event))
                .await
            {
                Ok(reply) => return Ok(self.accept(reply).await),
                Err(failure) => failure,
            };
            match remedy {
                Remedy::Wait(wait) if let Some(delay) = delays.next().map(|delay| wait.unwrap_or(delay)) => {
                    self.host.emit(Event::notice(format!("{error}; trying again in {:.1} s", delay.as_secs_f32())));
                    tokio::time::sleep(delay).await;
                }
                Remedy::Shorten(named) if shortenings < MOST_SHORTENINGS => {
                    shortenings += 1;
                    self.window.overflowed(&self.entries, named);
                    if !self.fit().await {
                        return Err(error);
                    }
                }
                Remedy::DropTools if self.has_tools => {
                    self.host
                        .emit(Event::notice("the model cannot call tools, so it is asked for SEARCH/REPLACE blocks"));
                    self.drop_tools();
                }
                Remedy::DropThoughts if self.drop_thoughts() => {}
                _ => return Err(error),
            }
        }
    }

    async fn accept(&mut self, reply: Reply) -> Reply {
        self.host.emit(Event::Message { text: reply.text() });
        self.report_usage(&reply);
        self.window.calibrate(&self.entries, reply.usage.input_tokens);
        let mut parts = reply.parts.clone();
        for part in &mut parts {
            // Servers refuse a history that holds malformed arguments.
            if let Content::Call(call) = &mut part.content
                && !call.arguments.is_object()
            {
                call.arguments = json!({});
            }
        }
        // They refuse an empty message too, and a thought that led to nothing.
        let last = parts
            .iter()
            .rposition(|part| part.call().is_some() || part.text().is_some_and(|text| !text.trim().is_empty()));
        if let Some(last) = last {
            parts.truncate(if reply.truncated { last + 1 } else { parts.len() });
            self.entries.push(Entry::Reply(parts));
        }
        if !std::mem::replace(&mut self.has_asked, true) {
            self.window.limit(self.model.loaded_window().await.unwrap_or(usize::MAX));
        }
        reply
    }

    fn report_usage(&self, reply: &Reply) {
        let model = Some(self.model.options.model.clone());
        self.host.emit(Event::Usage { model, usage: reply.usage, cost_usd: reply.cost_usd });
    }

    /// Makes room if the window is full, and says whether it did.
    async fn fit(&mut self) -> bool {
        if !self.window.is_full(&self.entries) {
            return false;
        }
        let before = self.window.tokens_in(&self.entries);
        // On a copy, so that a turn which is cancelled meanwhile leaves the transcript as it was.
        let mut entries = self.entries.clone();
        self.window.drop_old_output(&mut entries);
        let mut how = "dropped old output";
        if let Some(range) = self.window.to_summarise(&mut entries) {
            let notes = self.summarise(&entries[..range.end]).await;
            // What the user asked for last stays in their own words.
            let request = entries
                .iter()
                .rposition(|entry| matches!(entry, Entry::Prompt(prompt) if prompt.is_wish))
                .filter(|place| range.contains(place));
            let replacement: Vec<Entry> =
                [notes].into_iter().chain(request.map(|place| entries[place].clone())).collect();
            entries.splice(range, replacement);
            how = "summarised the earlier steps";
        }
        self.window.clip_output(&mut entries);
        if self.window.tokens_in(&entries) >= before {
            return false;
        }
        self.entries = entries;
        if self.model.binds_thoughts() {
            self.drop_thoughts();
        }
        let after = self.window.tokens_in(&self.entries);
        self.host.emit(Event::notice(format!("the window was full: {how}, from about {before} tokens to {after}")));
        true
    }

    /// If the model does not write a summary, the record's own ends serve as one.
    async fn summarise(&self, entries: &[Entry]) -> Entry {
        let request =
            [Entry::Prompt(clip_middle(&summary::record(entries), self.window.digest_bytes()).into_owned().into())];
        let reply = self.model.ask((summary::INSTRUCTIONS, &[]), &request, &|_| {}).await.ok();
        let notes = reply
            .inspect(|reply| self.report_usage(reply))
            .map(|reply| reply.text())
            .filter(|notes| !notes.trim().is_empty());
        summary::entry(&notes.unwrap_or_else(|| summary::record(&entries[1..])), self.window.summary_bytes())
    }

    /// Says whether there were any.
    fn drop_thoughts(&mut self) -> bool {
        let mut dropped = 0;
        for entry in &mut self.entries {
            if let Entry::Reply(parts) = entry {
                dropped += parts.extract_if(.., |part| part.content == Content::Thought).count();
            }
        }
        dropped > 0
    }
}
