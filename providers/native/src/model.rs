//! One model and the conversation so far.

use std::time::Duration;

use futures::StreamExt;
use genai::adapter::AdapterKind;
use genai::chat::{
    CacheControl, ChatMessage, ChatOptions, ChatRequest, ChatStreamEvent, ContentPart, MessageContent, StopReason,
    StreamEnd, Tool, ToolResponse,
};
use genai::resolver::{AuthData, Endpoint as Address};
use genai::{Client, ModelIden, ServiceTarget};
use serde_json::{Value, json};
use shiftboss_core::{Api, ProviderError, ToolCall, ToolSpec, Usage};

use crate::endpoint::Endpoint;
use crate::failure::Failure;

const CONNECT_PATIENCE: Duration = Duration::from_secs(15);
/// A local model can take minutes over a long prompt before its first byte.
const STREAM_PATIENCE: Duration = Duration::from_secs(10 * 60);

pub struct Model {
    pub name: String,
    endpoint: Endpoint,
    client: Client,
    options: ChatOptions,
    conversation: ChatRequest,
}

/// One whole answer of the model.
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// It ran into the output limit, so its last call may be incomplete even where it parses.
    pub truncated: bool,
    pub usage: Usage,
}

impl Model {
    pub fn new(
        endpoint: Endpoint,
        name: String,
        instructions: String,
        tools: &[ToolSpec],
    ) -> Result<Self, ProviderError> {
        // A redirect would carry the key's header to a host that nobody configured.
        let mut http =
            reqwest::Client::builder().connect_timeout(CONNECT_PATIENCE).redirect(reqwest::redirect::Policy::none());
        if endpoint.local_address().is_some() {
            http = http.no_proxy();
            if endpoint.url.scheme() == "http" {
                // Loading the system's certificates is most of the start-up time.
                http = http.tls_certs_only([]);
            }
        }
        let broken = |error: &dyn std::error::Error| ProviderError::Protocol(format!("cannot set up HTTP: {error}"));
        let http = http.build().map_err(|error| broken(&error))?;
        let client = Client::builder().with_reqwest(http).build().map_err(|error| broken(&error))?;
        let options = ChatOptions::default()
            .with_capture_usage(true)
            .with_capture_content(true)
            .with_capture_reasoning_content(true)
            .with_capture_tool_calls(true)
            .with_stream_header_timeout(STREAM_PATIENCE)
            .with_stream_read_timeout(STREAM_PATIENCE);
        let tools = tools
            .iter()
            .map(|tool| Tool::new(tool.name).with_description(tool.description).with_schema(tool.parameters.clone()));
        let conversation = ChatRequest::from_system(instructions).with_tools(tools);
        Ok(Self { name, endpoint, client, options, conversation })
    }

    pub fn add_prompt(&mut self, prompt: &str) {
        self.conversation.messages.push(ChatMessage::user(prompt));
    }

    /// Answers all the calls of the last reply, in one message as Anthropic wants it.
    pub fn add_results(&mut self, results: Vec<(ToolCall, String)>) {
        let parts =
            results.into_iter().map(|(call, text)| ToolResponse::new(call.id, text).with_fn_name(call.name).into());
        self.conversation
            .messages
            .push(ChatMessage::tool(MessageContent::from_parts(parts.collect::<Vec<ContentPart>>())));
    }

    /// Makes one request. The reply joins the conversation only if it arrives whole.
    pub async fn ask(&mut self, mut on_text: impl FnMut(String)) -> Result<Reply, Failure> {
        let mut request = self.conversation.clone();
        // The other vendors cache a repeated prefix without being asked.
        if self.endpoint.api == Api::Anthropic
            && let Some(last) = request.messages.pop()
        {
            request.messages.push(last.with_options(CacheControl::Ephemeral));
        }
        let failed = |error: genai::Error| Failure::of(&error, &self.endpoint);
        let mut stream =
            self.client.exec_chat_stream(self.target(), request, Some(&self.options)).await.map_err(failed)?.stream;
        while let Some(event) = stream.next().await {
            match event.map_err(failed)? {
                ChatStreamEvent::Chunk(chunk) => on_text(chunk.content),
                ChatStreamEvent::End(end) => return self.check(&end).map(|()| self.accept(end)),
                _ => {}
            }
        }
        Err(Failure::outage(format!("{} ended its answer early", self.endpoint.url.origin().ascii_serialization())))
    }

    fn target(&self) -> ServiceTarget {
        let adapter = match self.endpoint.api {
            Api::Anthropic => AdapterKind::Anthropic,
            Api::OpenaiChat => AdapterKind::OpenAI,
            Api::OpenaiResponses => AdapterKind::OpenAIResp,
            Api::Gemini => AdapterKind::Gemini,
        };
        ServiceTarget {
            endpoint: Address::from_owned(self.endpoint.versioned_url()),
            // genai always sends the header, and servers without keys ignore it.
            auth: AuthData::from_single(self.endpoint.key.as_ref().map_or("none", |(_, key)| key.expose())),
            model: ModelIden::new(adapter, self.name.clone()),
        }
    }

    /// A stream can end in order and still hold no answer.
    fn check(&self, end: &StreamEnd) -> Result<(), Failure> {
        let server = self.endpoint.url.origin().ascii_serialization();
        let withheld =
            |why| Failure::Final(ProviderError::Protocol(format!("{server} withheld the model's answer ({why})")));
        match &end.captured_stop_reason {
            Some(StopReason::ContentFilter(why)) => Err(withheld(why)),
            Some(StopReason::Other(why)) if why == "refusal" => Err(withheld(why)),
            Some(StopReason::Other(why)) if why == "error" => {
                Err(Failure::outage(format!("{server} failed in mid-answer")))
            }
            None if end.captured_content.as_ref().is_none_or(MessageContent::is_empty) => {
                Err(Failure::outage(format!("{server} sent an empty answer")))
            }
            _ => Ok(()),
        }
    }

    fn accept(&mut self, end: StreamEnd) -> Reply {
        let mut parts = end.captured_content.map(MessageContent::into_parts).unwrap_or_default();
        let (mut text, mut calls) = (String::new(), Vec::new());
        for part in &mut parts {
            match part {
                ContentPart::Text(piece) => text += piece,
                ContentPart::ToolCall(call) => {
                    let arguments = match &call.fn_arguments {
                        Value::String(nothing) if nothing.trim().is_empty() => json!({}),
                        other => other.clone(),
                    };
                    // Servers refuse a history that holds malformed arguments.
                    if !call.fn_arguments.is_object() {
                        call.fn_arguments = json!({});
                    }
                    calls.push(ToolCall { id: call.call_id.clone(), name: call.fn_name.clone(), arguments });
                }
                _ => {}
            }
        }
        // They refuse an empty message too.
        if !text.trim().is_empty() || !calls.is_empty() {
            let content = MessageContent::from_parts(parts);
            let thinking = end.captured_reasoning_content.filter(|_| !content.contains_reasoning_content());
            self.conversation.messages.push(ChatMessage::assistant(content).with_reasoning_content(thinking));
        }

        let reported = end.captured_usage.unwrap_or_default();
        let cached = reported.prompt_tokens_details.unwrap_or_default();
        let tokens = |count: Option<i32>| count.and_then(|count| count.try_into().ok()).unwrap_or_default();
        let usage = Usage {
            requests: 1,
            input_tokens: tokens(reported.prompt_tokens),
            output_tokens: tokens(reported.completion_tokens),
            cache_read_tokens: tokens(cached.cached_tokens),
            cache_write_tokens: tokens(cached.cache_creation_tokens),
        };
        Reply { text, calls, truncated: matches!(end.captured_stop_reason, Some(StopReason::MaxTokens(_))), usage }
    }
}
