//! One thread of the app server: its notifications become our events, and its dynamic tools are ours.

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::{Value, json};
use shiftboss_core::{Event, ProviderError, SessionSpec, ToolCall, Usage};
use shiftboss_kit::{Credential, Dialect, Flow, Incoming, Link, START_PATIENCE, instructions};

use crate::NAME;

/// Our tools, and their names here. It keeps `apply_patch` for itself, and its models know `shell`.
const RENAMED: [(&str, &str); 2] = [("run_command", "shell"), ("apply_patch", "patch_files")];
/// Its model's catalogue decides that it is offered, but without an environment it only fails.
const DEAD_TOOL: &str = " `apply_patch` does not work here: give the same patch to `patch_files`.";
const OWN_TOOLS: [&str; 7] = [
    "commandExecution",
    "fileChange",
    "mcpToolCall",
    "collabAgentToolCall",
    "webSearch",
    "imageView",
    "imageGeneration",
];
/// It refuses a longer message, in characters.
const LONGEST_INPUT: usize = 1 << 20;

pub struct Thread {
    credential: Credential,
    id: Value,
    model: Option<String>,
    turn: Value,
    /// It repeats a report of usage when only its rate limits are new.
    tokens_so_far: Value,
    resets_at: Option<Timestamp>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

async fn ask(link: &mut Link, method: &str, params: Value) -> Result<Value, ProviderError> {
    let answer = link.peer.call(method, params, START_PATIENCE).await?;
    answer.map_err(|error| ProviderError::Protocol(format!("{NAME} refused `{method}`: {}", error.message)))
}

impl Thread {
    pub fn new(credential: Credential) -> Self {
        let (id, model, turn, tokens_so_far, resets_at) = Default::default();
        Self { credential, id, model, turn, tokens_so_far, resets_at }
    }

    async fn run_tool(&self, link: &mut Link, request: &Value) -> Value {
        let name = text(&request["tool"]);
        let name = RENAMED.iter().find(|(_, here)| *here == name).map_or(name, |(ours, _)| ours).to_owned();
        // It tells what a request used only after the calls that came of it.
        link.host.foresee(None, Usage { requests: 1, ..Usage::default() });
        let output = link
            .call_tool(ToolCall { id: text(&request["callId"]).into(), name, arguments: request["arguments"].clone() })
            .await;
        json!({"success": output.ok, "contentItems": [{"type": "inputText", "text": output.text}]})
    }

    fn count(&mut self, link: &Link, reported: &Value) {
        if std::mem::replace(&mut self.tokens_so_far, reported["total"].clone()) == reported["total"] {
            return;
        }
        let tokens = |kind: &str| reported["last"][kind].as_u64().unwrap_or_default();
        let usage = Usage {
            requests: 1,
            input_tokens: tokens("inputTokens"),
            output_tokens: tokens("outputTokens"),
            cache_read_tokens: tokens("cachedInputTokens"),
            cache_write_tokens: tokens("cacheWriteInputTokens"),
        };
        link.host.emit(Event::Usage { model: self.model.clone(), usage, cost_usd: None });
    }

    fn failure(&self, error: &Value) -> ProviderError {
        let kind = &error["codexErrorInfo"];
        let status = match kind.as_object().and_then(|kinds| kinds.values().next()?.get("httpStatusCode")) {
            Some(status) => status.as_u64(),
            None if kind == "unauthorized" => Some(401),
            None if text(kind).ends_with("LimitExceeded") => Some(429),
            None if ["serverOverloaded", "internalServerError", "flexUnavailable"].contains(&text(kind)) => None,
            None => Some(400),
        };
        let detail = error["additionalDetails"].as_str().unwrap_or(text(&error["message"]));
        self.credential.failure(NAME, status, detail, self.resets_at)
    }

    fn notified(&mut self, link: &mut Link, method: &str, params: &Value) -> Result<Flow, ProviderError> {
        let item = &params["item"];
        match method {
            "item/started" => link.is_answered(),
            "item/agentMessage/delta" => link.stream(text(&params["delta"])),
            "item/completed" if item["type"] == "agentMessage" => link.say(text(&item["text"])),
            "item/completed" if OWN_TOOLS.contains(&text(&item["type"])) && item["status"] != "declined" => {
                return Err(link.bypassed(text(&item["type"])));
            }
            "thread/tokenUsage/updated" => self.count(link, &params["tokenUsage"]),
            "account/rateLimits/updated" => {
                let windows = ["primary", "secondary"].map(|window| &params["rateLimits"][window]);
                let used_up = windows.into_iter().filter(|window| window["usedPercent"].as_f64() >= Some(100.0));
                self.resets_at =
                    used_up.filter_map(|window| Timestamp::from_second(window["resetsAt"].as_i64()?).ok()).max();
            }
            "error" if params["willRetry"] == true => link.retrying_after(self.failure(&params["error"]))?,
            "turn/completed" if params["turn"]["status"] == "failed" => {
                return Err(self.failure(&params["turn"]["error"]));
            }
            "turn/completed" => return Ok(Flow::Ended),
            _ => {}
        }
        Ok(Flow::Going)
    }
}

#[async_trait]
impl Dialect for Thread {
    async fn greet(&mut self, link: &mut Link, spec: &SessionSpec) -> Result<(), ProviderError> {
        let client = json!({"name": "shiftboss", "version": env!("CARGO_PKG_VERSION")});
        ask(link, "initialize", json!({"clientInfo": client, "capabilities": {"experimentalApi": true}})).await?;
        link.peer.notify("initialized", json!({}));
        let tools = link.host.tools().iter().map(|tool| {
            let name = RENAMED.iter().find(|(ours, _)| *ours == tool.name).map_or(tool.name.as_str(), |(_, here)| here);
            json!({"type": "function", "name": name, "description": tool.description, "inputSchema": tool.parameters})
        });
        let thread = json!({
            "model": spec.model,
            "developerInstructions": instructions(spec) + DEAD_TOOL,
            "dynamicTools": tools.collect::<Vec<_>>(),
            "ephemeral": true,
            "environments": [],
            // Should a version keep a tool all the same, it has to ask, and is refused.
            "approvalPolicy": "untrusted",
            "sandbox": "read-only",
        });
        let started = ask(link, "thread/start", thread).await?;
        (self.id, self.model) = (started["thread"]["id"].clone(), started["model"].as_str().map(str::to_owned));
        Ok(())
    }

    async fn begin(&mut self, link: &mut Link, mut prompt: String) -> Result<(), ProviderError> {
        if prompt.len() > LONGEST_INPUT {
            let content = std::mem::replace(&mut prompt, "Do what the message above asks.".into());
            let message =
                json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": content}]});
            ask(link, "thread/inject_items", json!({"threadId": self.id, "items": [message]})).await?;
        }
        let started =
            ask(link, "turn/start", json!({"threadId": self.id, "input": [{"type": "text", "text": prompt}]})).await?;
        self.turn = started["turn"]["id"].clone();
        Ok(())
    }

    async fn react(&mut self, link: &mut Link, incoming: Incoming) -> Result<Flow, ProviderError> {
        match incoming {
            Incoming::Notification { method, params } => return self.notified(link, &method, &params),
            Incoming::Request { id, method, params } if method == "item/tool/call" => {
                let result = self.run_tool(link, &params).await;
                link.peer.answer(&id, result);
            }
            Incoming::Request { id, method, .. } if method.ends_with("/requestApproval") => {
                link.peer.answer(&id, json!({"decision": "decline"}))
            }
            Incoming::Request { id, method, .. } => link.peer.decline(&id, &method),
            Incoming::Answer { .. } | Incoming::Other(_) => {}
        }
        Ok(Flow::Going)
    }

    fn interrupt(&mut self, link: &mut Link) {
        link.peer.send("turn/interrupt", json!({"threadId": self.id, "turnId": self.turn}));
    }
}
