//! A request as it arrived, and how to read one in any format.

use std::time::Instant;

use axum::http::{HeaderMap, Uri};
use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Request {
    pub at: Instant,
    pub key: String,
    /// With the query, if there is one.
    pub path: String,
    /// The size of the body.
    pub bytes: usize,
    pub body: Value,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Anthropic,
    Chat,
    Responses,
    Gemini,
}

impl Format {
    pub fn served_at(path: &str) -> Option<Self> {
        match path {
            "/v1/messages" => Some(Self::Anthropic),
            "/v1/chat/completions" | "/chat/completions" => Some(Self::Chat),
            "/v1/responses" | "/responses" => Some(Self::Responses),
            _ => gemini_model(path).map(|_| Self::Gemini),
        }
    }
}

impl Request {
    pub(crate) fn read(uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Self {
        let names = ["x-api-key", "x-goog-api-key", "authorization"];
        let key = names.into_iter().find_map(|name| headers.get(name)?.to_str().ok());
        let key = key.or_else(|| uri.query()?.split('&').find_map(|pair| pair.strip_prefix("key=")));
        Self {
            at: Instant::now(),
            key: key.unwrap_or_default().trim_start_matches("Bearer ").to_owned(),
            path: uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
            bytes: body.len(),
            body: serde_json::from_slice(body).unwrap_or_default(),
        }
    }

    pub fn model(&self) -> &str {
        gemini_model(&self.path).unwrap_or(text(&self.body["model"]))
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.tools().filter_map(|tool| tool["name"].as_str().or(tool["function"]["name"].as_str())).collect()
    }

    /// The text of the newest message: a prompt, or tool results.
    pub fn last_text(&self) -> String {
        let input = &self.body["input"];
        // Responses has no message around the results of one reply.
        let results = items(input).iter().rev().take_while(|item| item["type"] == "function_call_output").count();
        if results > 0 {
            return items(input)[items(input).len() - results..].iter().map(words).collect();
        }
        let all = [&self.body["messages"], &self.body["contents"], input].into_iter().flat_map(items);
        // Claude Code puts notes of its own after it.
        words(all.rev().find(|message| message["role"] != "system").unwrap_or(input))
    }

    pub(crate) fn tools(&self) -> impl Iterator<Item = &Value> {
        items(&self.body["tools"]).iter().flat_map(|tool| match field(tool, "functionDeclarations") {
            Value::Array(declarations) => declarations,
            _ => std::slice::from_ref(tool),
        })
    }

    pub(crate) fn has_query(&self, wanted: &str) -> bool {
        self.path.split(['?', '&']).any(|pair| pair == wanted)
    }
}

fn gemini_model(path: &str) -> Option<&str> {
    let (version, rest) = path.split('?').next()?.split_once("/models/")?;
    rest.strip_suffix(":streamGenerateContent").filter(|_| matches!(version, "/v1" | "/v1beta"))
}

fn words(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(words).collect(),
        Value::Object(part) => match field(content, "functionResponse")["response"].as_object() {
            Some(response) => response.values().map(words).collect(),
            None => ["text", "content", "output", "parts"]
                .iter()
                .find_map(|key| part.get(*key))
                .map(words)
                .unwrap_or_default(),
        },
        _ => String::new(),
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Gemini takes each field in snake case too.
pub fn field<'a>(object: &'a Value, camel_case: &str) -> &'a Value {
    let found = object.as_object().and_then(|fields| fields.iter().find(|(key, _)| spells(key, camel_case)));
    found.map_or(&Value::Null, |(_, value)| value)
}

pub fn spells(key: &str, camel_case: &str) -> bool {
    let lower = |letter: u8| letter.to_ascii_lowercase();
    key.bytes().filter(|&letter| letter != b'_').map(lower).eq(camel_case.bytes().map(lower))
}
