//! The client's side of the protocol.

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    CancelNotification, ContentBlock, Implementation, InitializeRequest, InitializeResponse, McpServer, McpServerStdio,
    NewSessionRequest, NewSessionResponse, PromptRequest, PromptResponse, SessionConfigOptionCategory, SessionId,
    SessionNotification, SessionUpdate, StopReason, UsageUpdate,
};
use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use shiftboss_core::{Event, ProviderError, SessionSpec, Usage};
use shiftboss_kit::{Dialect, Flow, Incoming, Link, RpcError, SERVER_NAME, START_PATIENCE};

use crate::calls::Calls;

pub const AUTH_REQUIRED: i64 = -32000;

/// What one agent does in its own way.
pub trait Preset: Send + 'static {
    fn name(&self) -> &'static str;

    fn failure(&mut self, error: &RpcError) -> ProviderError;

    fn did_not_start(&self, error: ProviderError) -> ProviderError {
        error
    }

    /// Whether its settings name the MCP server with our tools.
    fn knows_our_server(&self) -> bool {
        false
    }

    /// For a notification that is not the protocol's.
    fn notified(&mut self, _link: &mut Link, _params: &Value) -> Result<(), ProviderError> {
        Ok(())
    }

    /// Whether it reports usage itself, in [`Preset::notified`].
    fn counts_usage(&self) -> bool {
        false
    }
}

pub struct Unknown;

impl Preset for Unknown {
    fn name(&self) -> &'static str {
        "the ACP agent"
    }

    fn failure(&mut self, error: &RpcError) -> ProviderError {
        let cause = format!("{} failed: {}", self.name(), error.message);
        match error.code {
            AUTH_REQUIRED => ProviderError::Auth {
                cause,
                fix: "give it its key with `api_key_env`, or its sign-in with `read`".into(),
            },
            _ => ProviderError::Protocol(cause),
        }
    }
}

pub struct Client {
    preset: Box<dyn Preset>,
    calls: Calls,
    session: SessionId,
    /// For an agent whose system prompt we cannot add to.
    instructions: String,
    prompt_id: u64,
    meter: Meter,
}

/// The protocol gives a turn's usage at its end, if at all. Until then it is reckoned from the size of the context.
#[derive(Default)]
struct Meter {
    model: Option<String>,
    usage: Usage,
    /// Of the whole session: as last told, and as passed on.
    dollars: (f64, f64),
}

impl Client {
    pub fn new(preset: Box<dyn Preset>, keeps_its_tools: bool) -> Self {
        let (instructions, prompt_id, meter) = Default::default();
        Self { preset, calls: Calls::new(keeps_its_tools), session: SessionId::new(""), instructions, prompt_id, meter }
    }

    async fn ask<T: DeserializeOwned>(
        &mut self,
        link: &mut Link,
        method: &str,
        request: impl Serialize,
    ) -> Result<T, ProviderError> {
        let answer = link.peer.call(method, json!(request), START_PATIENCE).await;
        self.read(answer.map_err(|error| self.preset.did_not_start(error))?)
    }

    fn read<T: DeserializeOwned>(&mut self, answer: Result<Value, RpcError>) -> Result<T, ProviderError> {
        let answer = answer.map_err(|error| self.preset.failure(&error))?;
        serde_json::from_value(answer)
            .map_err(|error| self.broke(&format!("gave an answer that is not the protocol's ({error})")))
    }

    fn broke(&self, what: &str) -> ProviderError {
        ProviderError::Protocol(format!("{} {what}", self.preset.name()))
    }

    fn updated(&mut self, link: &mut Link, update: SessionUpdate) -> Result<(), ProviderError> {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                if chunk.meta.is_some_and(|meta| meta.get("reset") == Some(&json!(true))) {
                    link.forget_text();
                }
                if let ContentBlock::Text(content) = chunk.content {
                    link.stream(&content.text);
                }
            }
            SessionUpdate::ToolCall(call) => self.calls.updated(link, call.into())?,
            SessionUpdate::ToolCallUpdate(update) => self.calls.updated(link, update)?,
            SessionUpdate::UsageUpdate(update) if !self.preset.counts_usage() => self.meter.estimate(link, update),
            _ => {}
        }
        // An agent that tells nothing is still held to the limit of turns.
        if self.calls.finished_own > self.meter.usage.requests {
            self.meter.usage.requests = self.calls.finished_own;
            link.host.foresee(self.meter.model.as_deref(), self.meter.usage);
        }
        Ok(())
    }

    fn ended(&mut self, response: &PromptResponse) -> Result<Flow, ProviderError> {
        if let Some(told) = &response.usage {
            let (cache_read_tokens, cache_write_tokens) =
                (told.cached_read_tokens.unwrap_or(0), told.cached_write_tokens.unwrap_or(0));
            let output_tokens = told.output_tokens.saturating_add(told.thought_tokens.unwrap_or(0));
            // Some agents count cached tokens as input, and others beside it.
            let input_tokens = told.input_tokens.max(told.total_tokens.saturating_sub(output_tokens));
            self.meter.usage =
                Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, ..self.meter.usage };
        }
        self.meter.usage.requests = self.meter.usage.requests.max(1);
        match response.stop_reason {
            StopReason::MaxTokens => Err(self.broke("ran out of tokens")),
            StopReason::MaxTurnRequests => Err(self.broke("gave up after too many requests")),
            StopReason::Refusal => Err(self.broke("refused the task")),
            _ => Ok(Flow::Ended),
        }
    }
}

impl Meter {
    fn estimate(&mut self, link: &Link, update: UsageUpdate) {
        self.usage += Usage { requests: 1, input_tokens: update.used, ..Usage::default() };
        self.dollars.0 = update.cost.filter(|cost| cost.currency == "USD").map_or(self.dollars.0, |cost| cost.amount);
        link.host.foresee(self.model.as_deref(), self.usage);
    }
}

#[async_trait]
impl Dialect for Client {
    async fn greet(&mut self, link: &mut Link, spec: &SessionSpec) -> Result<(), ProviderError> {
        let hello = InitializeRequest::new(ProtocolVersion::V1)
            .client_info(Implementation::new("shiftboss", env!("CARGO_PKG_VERSION")));
        let greeting: InitializeResponse = self.ask(link, "initialize", hello).await?;
        if greeting.protocol_version != ProtocolVersion::V1 {
            return Err(self.broke(&format!(
                "speaks version {} of the protocol, and shiftboss version 1",
                greeting.protocol_version
            )));
        }
        let servers = link
            .tool_server
            .split_first()
            .map(|(program, args)| McpServer::Stdio(McpServerStdio::new(SERVER_NAME, program).args(args.to_vec())));
        let request = NewSessionRequest::new(&link.folder)
            .mcp_servers(servers.into_iter().filter(|_| !self.preset.knows_our_server()).collect());
        let session: NewSessionResponse = self.ask(link, "session/new", request).await?;
        (self.session, self.meter.model) = (session.session_id, spec.model.clone());
        if self.calls.are_its_own {
            self.instructions = format!("{}\n\n", spec.instructions);
            let mut options = session.config_options.into_iter().flatten();
            if let Some((model, option)) = spec
                .model
                .as_ref()
                .zip(options.find(|option| option.category == Some(SessionConfigOptionCategory::Model)))
            {
                self.ask::<Value>(
                    link,
                    "session/set_config_option",
                    json!({"sessionId": self.session, "configId": option.id, "value": model}),
                )
                .await?;
            }
        }
        Ok(())
    }

    async fn begin(&mut self, link: &mut Link, prompt: String) -> Result<(), ProviderError> {
        let prompt = std::mem::take(&mut self.instructions) + &prompt;
        self.prompt_id =
            link.peer.send("session/prompt", json!(PromptRequest::new(self.session.clone(), vec![prompt.into()])));
        Ok(())
    }

    async fn react(&mut self, link: &mut Link, incoming: Incoming) -> Result<Flow, ProviderError> {
        match incoming {
            // A kind of update that is newer than we are is passed over.
            Incoming::Notification { method, params } if method == "session/update" => {
                serde_json::from_value(params)
                    .map_or(Ok(()), |news: SessionNotification| self.updated(link, news.update))?
            }
            Incoming::Notification { params, .. } => self.preset.notified(link, &params)?,
            Incoming::Request { id, method, params } => match serde_json::from_value(params) {
                Ok(request) if method == "session/request_permission" => {
                    let response = self.calls.permit(link, request).await;
                    link.peer.answer(&id, json!(response));
                }
                _ => link.peer.decline(&id, &method),
            },
            Incoming::Answer { id, result } if id == self.prompt_id => {
                let response = self.read(result)?;
                return self.ended(&response);
            }
            Incoming::Answer { .. } | Incoming::Other(_) => {}
        }
        Ok(Flow::Going)
    }

    fn interrupt(&mut self, link: &mut Link) {
        link.peer.notify("session/cancel", json!(CancelNotification::new(self.session.clone())));
    }

    fn conclude(&mut self, link: &mut Link) {
        let Meter { model, usage, dollars: (told, passed_on) } = &mut self.meter;
        let (usage, cost) = (std::mem::take(usage), *told - std::mem::replace(passed_on, *told));
        if usage.requests > 0 && !self.preset.counts_usage() {
            link.host.emit(Event::Usage { model: model.clone(), usage, cost_usd: (cost > 0.0).then_some(cost) });
        }
    }
}
