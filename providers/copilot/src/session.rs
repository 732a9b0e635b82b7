//! One conversation with the CLI: its events become ours, and its tool calls go to the host.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use shiftboss_core::{
    CancellationToken, Event, Host, Past, Prompt, ProviderError, Session, SessionSpec, ToolCall, ToolOutput, TurnEnd,
    Usage,
};
use shiftboss_kit::{Incoming, Peer};

use crate::{Backing, NAME};

const PROTOCOL_VERSION: u64 = 3;
/// Its first start unpacks 235 MB.
const START_PATIENCE: Duration = Duration::from_secs(60);
/// A model may think this long without a word.
const TURN_PATIENCE: Duration = Duration::from_secs(15 * 60);
const ABORT_PATIENCE: Duration = Duration::from_secs(1);
/// Our tool, and the name that Copilot's models expect for it.
const SHELL: (&str, &str) = ("run_command", "bash");

pub struct CopilotSession {
    peer: Peer,
    id: String,
    backing: Backing,
    host: Arc<dyn Host>,
    /// It goes before the first prompt.
    history: String,
}

impl CopilotSession {
    pub async fn create(
        mut peer: Peer,
        spec: SessionSpec,
        backing: Backing,
        host: Arc<dyn Host>,
    ) -> Result<Self, ProviderError> {
        match handshake(&mut peer, &spec, &backing, &*host).await {
            // A quarter of the window, at four bytes a token.
            Ok(id) => Ok(Self { peer, id, backing, host, history: Past::as_text(&spec.history, spec.window) }),
            Err(error) => {
                peer.close().await;
                Err(error)
            }
        }
    }

    /// The next event of this session, or the CLI's complaint about something we sent.
    async fn next_event(&mut self, patience: Duration) -> Result<(String, Value), ProviderError> {
        loop {
            match self.peer.next(patience).await? {
                Incoming::Notification { method, mut params }
                    if method == "session.event" && params["event"].is_object() =>
                {
                    let kind = params["event"]["type"].as_str().unwrap_or_default().to_owned();
                    return Ok((kind, params["event"]["data"].take()));
                }
                Incoming::Answer { result: Err(message), .. } => return Err(self.backing.request_error(&message)),
                _ => {}
            }
        }
    }

    async fn run_tool(&mut self, request: &Value) {
        let name = request["toolName"].as_str().unwrap_or_default();
        let call = ToolCall {
            id: request["toolCallId"].as_str().unwrap_or_default().to_owned(),
            name: if name == SHELL.1 { SHELL.0 } else { name }.to_owned(),
            arguments: request["arguments"].clone(),
        };
        let output = self.host.call_tool(call).await;
        let result =
            json!({"textResultForLlm": output.text, "resultType": if output.ok { "success" } else { "failure" }});
        self.answer("session.tools.handlePendingToolCall", request, result);
    }

    fn answer(&mut self, method: &str, request: &Value, result: Value) {
        self.peer.send(method, json!({"sessionId": self.id, "requestId": request["requestId"], "result": result}));
    }

    /// Stops the turn, and waits for the CLI to be idle so that the next turn does not take this one's end for its own.
    async fn abort(&mut self) {
        self.peer.send("session.abort", json!({"sessionId": self.id}));
        let idle =
            async { while self.next_event(TURN_PATIENCE).await.is_ok_and(|(kind, _)| kind != "session.idle") {} };
        let _ = tokio::time::timeout(ABORT_PATIENCE, idle).await;
    }
}

#[async_trait]
impl Session for CopilotSession {
    async fn turn(&mut self, prompt: &Prompt, cancel: &CancellationToken) -> Result<TurnEnd, ProviderError> {
        self.peer.send(
            "session.send",
            json!({"sessionId": self.id, "prompt": std::mem::take(&mut self.history) + &prompt.to_string()}),
        );
        let (mut answer, mut failure) = (String::new(), None);
        loop {
            let Some(event) = cancel.run_until_cancelled(self.next_event(TURN_PATIENCE)).await else {
                self.abort().await;
                return Ok(TurnEnd::Cancelled);
            };
            let (kind, data) = event.map_err(|error| failure.take().unwrap_or(error))?;
            let text = |field: &str| data[field].as_str().unwrap_or_default().to_owned();
            match kind.as_str() {
                "assistant.message_delta" => self.host.emit(Event::TextDelta { text: text("deltaContent") }),
                "assistant.tool_call_delta" => self.host.emit(Event::ToolDelta {
                    id: text("toolCallId"),
                    name: text("toolName"),
                    text: text("inputDelta"),
                }),
                "assistant.message" => {
                    answer = text("content");
                    self.host.emit(Event::Message { text: answer.clone() });
                }
                "assistant.usage" => self.host.emit(usage(&data)),
                "assistant.turn_retry" => self.host.emit(Event::notice(format!("{NAME} is retrying a model request"))),
                "session.warning" => self.host.emit(Event::notice(text("message"))),
                "external_tool.requested" => self.run_tool(&data).await,
                // Only a built-in tool asks, and none should be there.
                "permission.requested" => {
                    let refusal = json!({"kind": "reject", "feedback": "Use the tools that you were given."});
                    self.answer("session.permissions.handlePendingPermissionRequest", &data, refusal);
                }
                "session.error" => failure = Some(self.backing.session_error(&data)),
                "session.idle" => return failure.map_or(Ok(TurnEnd::Done { answer }), Err),
                _ => {}
            }
        }
    }

    async fn close(self: Box<Self>) {
        self.peer.close().await;
    }
}

/// Returns the new session's id.
async fn handshake(
    peer: &mut Peer,
    spec: &SessionSpec,
    backing: &Backing,
    host: &dyn Host,
) -> Result<String, ProviderError> {
    let greeting = peer.call("connect", json!({}), START_PATIENCE).await?.unwrap_or_default();
    if greeting["protocolVersion"] != PROTOCOL_VERSION {
        let spoken = greeting["protocolVersion"].as_u64();
        let (protocol, fix) = match spoken {
            Some(version) if version > PROTOCOL_VERSION => (format!("protocol {version}"), "upgrade shiftboss"),
            Some(version) => (format!("protocol {version}"), "run `copilot update`"),
            None => ("an older protocol".into(), "run `copilot update`"),
        };
        return Err(ProviderError::Protocol(format!(
            "{NAME} speaks {protocol} and shiftboss needs protocol version {PROTOCOL_VERSION}: {fix}, or install @github/copilot@1.0.102"
        )));
    }
    let created = peer.call("session.create", session_settings(spec, backing, host), START_PATIENCE).await?;
    let created = created.map_err(|message| backing.request_error(&message))?;
    created["sessionId"]
        .as_str()
        .map(str::to_owned)
        .ok_or_else(|| ProviderError::Protocol(format!("{NAME} gave no session id")))
}

fn session_settings(spec: &SessionSpec, backing: &Backing, host: &dyn Host) -> Value {
    let tools = host.tools().iter().map(|tool| {
        json!({
            "name": if tool.name == SHELL.0 { SHELL.1 } else { &tool.name },
            "description": tool.description,
            "parameters": tool.parameters,
            "overridesBuiltInTool": true,
            "skipPermission": true,
            "defer": "never",
        })
    });
    // It sees an empty workspace, so its description of one would mislead; so would advice on tools that are gone.
    let removed = json!({"action": "remove"});
    let sections = json!({"environment_context": removed, "tool_instructions": removed});
    let mut settings = json!({
        "clientName": "shiftboss",
        "workingDirectory": spec.workspace.to_string_lossy(),
        "streaming": true,
        "systemMessage": {"mode": "customize", "sections": sections, "content": spec.instructions},
        "tools": tools.collect::<Vec<_>>(),
        "availableTools": ["custom:*"],
        "requestPermission": true,
        // Above 20 kB it would move a result to a file that our tools cannot read.
        "largeOutput": {"maxSizeBytes": 4 * ToolOutput::LIMIT},
        // Server mode runs a repository's hooks without asking for trust.
        "enableFileHooks": false,
        "enableConfigDiscovery": false,
        "enableOnDemandInstructionDiscovery": false,
        "enableHostGitOperations": false,
        "enableSkills": false,
        "enableSessionStore": false,
        "skipEmbeddingRetrieval": true,
    });
    if let Some(model) = &spec.model {
        settings["model"] = model.as_str().into();
    }
    if let Backing::OwnModel(own) = backing {
        settings["provider"] = own.description.clone();
    }
    settings
}

fn usage(data: &Value) -> Event {
    let tokens = |field: &str| data[field].as_u64().unwrap_or_default();
    let usage = Usage {
        requests: 1,
        input_tokens: tokens("inputTokens"),
        output_tokens: tokens("outputTokens"),
        cache_read_tokens: tokens("cacheReadTokens"),
        cache_write_tokens: tokens("cacheWriteTokens"),
    };
    Event::Usage { model: data["model"].as_str().map(str::to_owned), usage, cost_usd: None }
}
