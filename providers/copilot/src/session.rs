//! One conversation with the CLI: its events become ours, and its tool calls go to the host.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use shiftboss_core::{Event, Host, ProviderError, SessionSpec, ToolCall, ToolOutput, Usage};
use shiftboss_kit::{Dialect, Flow, Incoming, Link, Peer, START_PATIENCE};

use crate::{Backing, NAME};

const PROTOCOL_VERSION: u64 = 3;
/// Our tool, and the name that Copilot's models expect for it.
const SHELL: (&str, &str) = ("run_command", "bash");

pub struct ServerMode {
    id: String,
    backing: Backing,
}

impl ServerMode {
    pub fn new(backing: Backing) -> Self {
        Self { id: String::new(), backing }
    }

    async fn run_tool(&self, link: &mut Link, request: &Value) {
        let name = request["toolName"].as_str().unwrap_or_default();
        let call = ToolCall {
            id: request["toolCallId"].as_str().unwrap_or_default().to_owned(),
            name: if name == SHELL.1 { SHELL.0 } else { name }.to_owned(),
            arguments: request["arguments"].clone(),
        };
        let result = json!({"textResultForLlm": link.call_tool(call).await.text, "resultType": "success"});
        self.answer(link, "session.tools.handlePendingToolCall", request, result);
    }

    fn answer(&self, link: &mut Link, method: &str, request: &Value, result: Value) {
        link.peer.send(method, json!({"sessionId": self.id, "requestId": request["requestId"], "result": result}));
    }
}

#[async_trait]
impl Dialect for ServerMode {
    async fn greet(&mut self, link: &mut Link, spec: &SessionSpec) -> Result<(), ProviderError> {
        self.id = handshake(&mut link.peer, spec, &self.backing, &*link.host).await?;
        Ok(())
    }

    async fn begin(&mut self, link: &mut Link, prompt: String) -> Result<(), ProviderError> {
        link.peer.send("session.send", json!({"sessionId": self.id, "prompt": prompt}));
        Ok(())
    }

    async fn react(&mut self, link: &mut Link, incoming: Incoming) -> Result<Flow, ProviderError> {
        let event = match incoming {
            Incoming::Notification { method, params } if method == "session.event" => params,
            Incoming::Answer { result: Err(error), .. } => return Err(self.backing.request_error(&error.message)),
            Incoming::Request { id, method, .. } => {
                link.peer.decline(&id, &method);
                return Ok(Flow::Going);
            }
            _ => return Ok(Flow::Going),
        };
        let data = &event["event"]["data"];
        let text = |field: &str| data[field].as_str().unwrap_or_default();
        match event["event"]["type"].as_str().unwrap_or_default() {
            "assistant.message_delta" => link.stream(text("deltaContent")),
            "assistant.tool_call_delta" => link.host.emit(Event::ToolDelta {
                id: text("toolCallId").into(),
                name: text("toolName").into(),
                text: text("inputDelta").into(),
            }),
            "assistant.message" => link.say(text("content")),
            "assistant.usage" => link.host.emit(usage(data)),
            "assistant.turn_retry" => link.retrying(text("reason"), Duration::ZERO)?,
            "model.call_failure" if data["statusCode"] == 429 => link.retrying_after(ProviderError::Quota {
                cause: format!("{NAME} failed: {}", text("errorMessage")),
                resets_at: None,
            })?,
            "assistant.reasoning_delta" | "assistant.streaming_delta" => link.is_answered(),
            "session.warning" => link.host.emit(Event::notice(text("message"))),
            "external_tool.requested" => self.run_tool(link, data).await,
            "tool.execution_complete" if data["success"] == true => link.tool_was_used(text("toolCallId"))?,
            // Only a built-in tool asks, and none should be there.
            "permission.requested" => {
                let refusal = json!({"kind": "reject", "feedback": "Use the tools that you were given."});
                self.answer(link, "session.permissions.handlePendingPermissionRequest", data, refusal);
            }
            "session.error" => return Err(self.backing.session_error(data)),
            "session.idle" => return Ok(Flow::Ended),
            _ => {}
        }
        Ok(Flow::Going)
    }

    fn interrupt(&mut self, link: &mut Link) {
        link.peer.send("session.abort", json!({"sessionId": self.id}));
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
    let created = created.map_err(|error| backing.request_error(&error.message))?;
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
