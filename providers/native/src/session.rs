//! The loop: ask the model, run the tools that it calls, and go on until it calls none.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use shiftboss_core::{CancellationToken, Event, Host, ProviderError, Session, TurnEnd};

use crate::failure::Failure;
use crate::model::{Model, Reply};

const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(400)).with_max_times(4).with_jitter();

const MOST_CUTS: u32 = 2;

pub struct NativeSession {
    model: Model,
    host: Arc<dyn Host>,
}

impl NativeSession {
    pub fn new(model: Model, host: Arc<dyn Host>) -> Self {
        Self { model, host }
    }

    async fn ask_with_retries(&mut self) -> Result<Reply, ProviderError> {
        let mut delays = RETRIES.build();
        loop {
            let (error, wait) = match self.model.ask(|text| self.host.emit(Event::TextDelta { text })).await {
                Ok(reply) => return Ok(reply),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Passing { error, wait }) => (error, wait),
            };
            let Some(delay) = delays.next().map(|delay| wait.unwrap_or(delay)) else { return Err(error) };
            self.host.emit(Event::notice(format!("{error}; trying again in {:.1} s", delay.as_secs_f32())));
            tokio::time::sleep(delay).await;
        }
    }
}

#[async_trait]
impl Session for NativeSession {
    async fn turn(&mut self, prompt: &str, cancel: &CancellationToken) -> Result<TurnEnd, ProviderError> {
        self.model.add_prompt(prompt);
        let (mut has_acted, mut cuts) = (false, 0);
        while let Some(reply) = cancel.run_until_cancelled(self.ask_with_retries()).await {
            let Reply { text, calls, truncated, usage } = reply?;
            self.host.emit(Event::Message { text: text.clone() });
            self.host.emit(Event::Usage { model: Some(self.model.name.clone()), usage, cost_usd: None });
            cuts = if truncated { cuts + 1 } else { 0 };
            match calls.as_slice() {
                _ if cuts > MOST_CUTS => {
                    return Err(ProviderError::Protocol("the model keeps running into its output limit".into()));
                }
                [] if truncated => {
                    self.model.add_prompt("Your answer was cut off by the output limit. Give it again, more briefly.");
                    continue;
                }
                // After its tool calls, a model may well have nothing to add.
                [] if text.trim().is_empty() && !has_acted => {
                    return Err(ProviderError::Protocol("the model answered with nothing".into()));
                }
                [] => return Ok(TurnEnd::Done { answer: text }),
                _ => has_acted = true,
            }
            let last = calls.len() - 1;
            let mut results = Vec::new();
            for (position, mut call) in calls.into_iter().enumerate() {
                if truncated && position == last {
                    call.arguments = "cut off by the output limit".into();
                }
                let output = self.host.call_tool(call.clone()).await;
                results.push((call, output.text));
            }
            self.model.add_results(results);
        }
        Ok(TurnEnd::Cancelled)
    }

    async fn close(self: Box<Self>) {}
}
