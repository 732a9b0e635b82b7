//! Its messages become our events. Our tools are an MCP server inside the same stream.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::{Value, json};
use shiftboss_core::{Event, ProviderError, SessionSpec, Usage};
use shiftboss_kit::{Credential, Dialect, Flow, Incoming, Link, SERVER_NAME, START_PATIENCE, instructions};

use crate::NAME;

const MOST_RETRIES: u64 = 4;

pub struct Stream {
    credential: Credential,
    /// The answer that is arriving: its model, and what it has used.
    answer: Option<(String, Usage)>,
    /// The id and the name of the call that is being written.
    call: (String, String),
    /// Its word for what went wrong with the last request.
    trouble: String,
    resets_at: Option<Timestamp>,
    is_interrupted: bool,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn control(link: &Link, request: Value) {
    link.peer.write(&json!({"type": "control_request", "request_id": request["subtype"], "request": request}));
}

impl Stream {
    pub fn new(credential: Credential) -> Self {
        let (answer, call, trouble, resets_at, is_interrupted) = Default::default();
        Self { credential, answer, call, trouble, resets_at, is_interrupted }
    }

    async fn serve(&self, link: &mut Link, message: &Value) {
        let request = &message["request"];
        let mut response = match text(&request["subtype"]) {
            "mcp_message" => {
                json!({"subtype": "success", "response": {"mcp_response": link.serve_mcp(&request["message"]).await}})
            }
            // Our tools need no permission, and it has no others.
            _ => json!({"subtype": "error", "error": "Use the tools that you were given."}),
        };
        response["request_id"] = message["request_id"].clone();
        link.peer.write(&json!({"type": "control_response", "response": response}));
    }

    fn follow_answer(&mut self, link: &mut Link, event: &Value) {
        match text(&event["type"]) {
            "message_start" => {
                self.conclude(link);
                self.answer =
                    Some((text(&event["message"]["model"]).into(), Usage { requests: 1, ..Usage::default() }));
                self.count(link, &event["message"]["usage"]);
            }
            "content_block_start" => {
                self.call = (text(&event["content_block"]["id"]).into(), text(&event["content_block"]["name"]).into())
            }
            "content_block_delta" => match (event["delta"]["text"].as_str(), event["delta"]["partial_json"].as_str()) {
                (Some(words), _) => link.stream(words),
                (_, Some(part)) => link.host.emit(Event::ToolDelta {
                    id: self.call.0.clone(),
                    name: self.call.1.clone(),
                    text: part.into(),
                }),
                _ => {}
            },
            "message_delta" => {
                self.count(link, &event["usage"]);
                self.conclude(link);
            }
            _ => {}
        }
    }

    /// Each report has the totals so far, of the kinds that it names.
    fn count(&mut self, link: &Link, reported: &Value) {
        let Some((model, usage)) = &mut self.answer else { return };
        let tokens = |kind: &str| reported[kind].as_u64().unwrap_or_default();
        usage.cache_read_tokens = usage.cache_read_tokens.max(tokens("cache_read_input_tokens"));
        usage.cache_write_tokens = usage.cache_write_tokens.max(tokens("cache_creation_input_tokens"));
        usage.input_tokens =
            usage.input_tokens.max(tokens("input_tokens") + usage.cache_read_tokens + usage.cache_write_tokens);
        usage.output_tokens = usage.output_tokens.max(tokens("output_tokens"));
        // It asks for a tool before the answer has ended.
        link.host.foresee(Some(model), *usage);
    }

    fn retrying(&mut self, link: &mut Link, retry: &Value) -> Result<(), ProviderError> {
        let cause = format!("{} ({})", text(&retry["error"]), retry["error_status"]);
        // The first try may have had a token that has been refreshed since.
        if retry["error"] == "authentication_failed" && retry["attempt"] != 1 {
            return Err(self.credential.refused(&cause));
        }
        if retry["attempt"].as_u64() > Some(MOST_RETRIES) {
            return Err(self.credential.failure(NAME, retry["error_status"].as_u64(), &cause, self.resets_at));
        }
        let until_reset = time(&retry["usage_limit"]["resets_at"])
            .and_then(|time| time.duration_since(Timestamp::now()).try_into().ok());
        link.retrying(
            &cause,
            until_reset.unwrap_or(Duration::from_millis(retry["retry_delay_ms"].as_f64().unwrap_or_default() as u64)),
        )
    }

    fn failure(&self, result: &Value) -> ProviderError {
        let detail = result["result"].as_str().or(result["errors"][0].as_str()).unwrap_or(text(&result["subtype"]));
        let status = match self.trouble.as_str() {
            "authentication_failed"
            | "oauth_org_not_allowed"
            | "account_on_hold"
            | "verification_required"
            | "cloud_credential_error" => Some(401),
            "billing_error" | "rate_limit" => Some(429),
            "overloaded" | "server_error" => None,
            _ => result["api_error_status"].as_u64().or(Some(400)),
        };
        self.credential.failure(NAME, status, detail, self.resets_at)
    }
}

fn time(seconds: &Value) -> Option<Timestamp> {
    Timestamp::from_second(seconds.as_i64()?).ok()
}

#[async_trait]
impl Dialect for Stream {
    async fn greet(&mut self, link: &mut Link, spec: &SessionSpec) -> Result<(), ProviderError> {
        control(
            link,
            json!({"subtype": "initialize", "sdkMcpServers": [SERVER_NAME], "appendSystemPrompt": instructions(spec)}),
        );
        loop {
            let Incoming::Other(message) = link.peer.next(START_PATIENCE).await? else { continue };
            match (text(&message["type"]), message["response"]["error"].as_str()) {
                ("control_request", _) => self.serve(link, &message).await,
                ("control_response", None) => return Ok(()),
                ("control_response", Some(error)) => {
                    return Err(ProviderError::Protocol(format!("{NAME} did not start: {error}")));
                }
                ("result", _) => return Err(self.failure(&message)),
                _ => {}
            }
        }
    }

    async fn begin(&mut self, link: &mut Link, prompt: String) -> Result<(), ProviderError> {
        (self.trouble, self.is_interrupted) = Default::default();
        link.peer.write(&json!({"type": "user", "message": {"role": "user", "content": prompt}}));
        Ok(())
    }

    async fn react(&mut self, link: &mut Link, incoming: Incoming) -> Result<Flow, ProviderError> {
        let Incoming::Other(message) = incoming else { return Ok(Flow::Going) };
        let items = |list: &'_ Value| list.as_array().cloned().unwrap_or_default();
        match (text(&message["type"]), text(&message["subtype"])) {
            ("control_request", _) => self.serve(link, &message).await,
            ("stream_event", _) => self.follow_answer(link, &message["event"]),
            ("assistant", _) if message["error"].is_string() => self.trouble = text(&message["error"]).into(),
            ("assistant", _) => items(&message["message"]["content"])
                .iter()
                .filter_map(|block| block["text"].as_str())
                .for_each(|words| link.say(words)),
            ("user", _) => {
                let results = items(&message["message"]["content"]);
                let mut results =
                    results.iter().filter(|block| block["type"] == "tool_result" && block["is_error"] != true);
                results.try_for_each(|result| link.tool_was_used(text(&result["tool_use_id"])))?;
            }
            ("system", "init") => {
                let is_ours = |name: &&Value| link.host.tools().iter().any(|tool| text(name).ends_with(&tool.name));
                if let Some(own) = items(&message["tools"]).iter().find(|name| !is_ours(name)) {
                    return Err(link.bypassed(text(own)));
                }
            }
            ("system", "api_retry") => self.retrying(link, &message)?,
            ("rate_limit_event", _) => {
                let limit = &message["rate_limit_info"];
                self.resets_at = time(&limit["resetsAt"]).filter(|_| limit["status"] == "rejected");
            }
            ("result", _) if message["is_error"] == true && !self.is_interrupted => return Err(self.failure(&message)),
            ("result", _) => return Ok(Flow::Ended),
            _ => {}
        }
        Ok(Flow::Going)
    }

    fn interrupt(&mut self, link: &mut Link) {
        self.is_interrupted = true;
        control(link, json!({"subtype": "interrupt"}));
    }

    fn conclude(&mut self, link: &mut Link) {
        if let Some((model, usage)) = self.answer.take() {
            link.host.emit(Event::Usage { model: Some(model), usage, cost_usd: None });
        }
    }
}
