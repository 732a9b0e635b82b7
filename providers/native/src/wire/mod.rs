//! Each vendor's way of writing a request and of streaming the answer.

mod anthropic;
mod chat;
mod gemini;
mod responses;
#[cfg(test)]
mod tests;

use serde_json::Value;
use shiftboss_core::{Api, ToolSpec};

use crate::draft::Draft;
use crate::transcript::Entry;

pub trait Format: Sync {
    /// Below the server's versioned address.
    fn path(&self, model: &str) -> String;

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("authorization", format!("Bearer {key}"))
    }

    fn body(&self, request: &Request<'_>) -> Value;

    /// Takes in one event of the stream. Those of unknown types are passed over.
    fn read(&self, event: Value, draft: &mut Draft<'_>);
}

pub fn of(api: Api) -> &'static dyn Format {
    match api {
        Api::Anthropic => &anthropic::Messages,
        Api::OpenaiChat => &chat::Chat,
        Api::OpenaiResponses => &responses::Responses,
        Api::Gemini => &gemini::Gemini,
    }
}

pub struct Request<'a> {
    pub options: &'a Options,
    pub instructions: &'a str,
    pub tools: &'a [ToolSpec],
    pub entries: &'a [Entry],
}

/// What stays the same for a session.
#[derive(Default)]
pub struct Options {
    pub model: String,
    /// The server's name. Some fields go only to one that is known to take them.
    pub host: String,
    pub effort: Option<String>,
    pub max_output_tokens: Option<u32>,
    /// Sends a session's requests to the machine that has its prefix cached.
    pub cache_key: String,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Sets a field, and the objects above it, unless there is nothing to set it to.
fn set(body: &mut Value, path: &[&str], value: impl Into<Value>) {
    let value = value.into();
    if !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()) {
        *path.iter().fold(body, |object, name| &mut object[name]) = value;
    }
}
