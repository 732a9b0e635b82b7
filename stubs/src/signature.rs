//! Signatures for thinking. They are digests of what they vouch for, so one stub accepts those of another.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::request::{items, text};

/// Its length and letters make it valid base64, which Gemini's clients insist on.
pub fn seal(what: impl Hash) -> String {
    format!("{:016x}", digest(what))
}

pub fn seal_call(name: &str, arguments: &Value) -> String {
    seal((name, content_digest(arguments)))
}

fn digest(what: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    what.hash(&mut hasher);
    hasher.finish()
}

/// Blind to the order of keys and to cache marks.
fn content_digest(value: &Value) -> u64 {
    match value {
        Value::Object(fields) => {
            let content = fields.iter().filter(|(key, _)| *key != "cache_control");
            content.map(|(key, value)| digest((key, content_digest(value)))).fold(0, u64::wrapping_add)
        }
        Value::Array(values) => values.iter().fold(1, |sum, value| digest((sum, content_digest(value)))),
        Value::String(text) => digest(text),
        // Google's clients may turn 1 into 1.0.
        other => digest((other.as_f64().map(f64::to_bits), other.as_bool())),
    }
}

/// What Anthropic binds a thinking block to: the system prompt, the tools, all before it, and the previous such block.
pub struct Prefix<'a> {
    content: u64,
    previous: &'a str,
}

impl<'a> Prefix<'a> {
    pub fn before_messages(body: &'a Value) -> Self {
        let loaded = items(&body["tools"]).iter().filter(|tool| tool["defer_loading"] != true);
        let mut prefix = Self { content: loaded.map(content_digest).fold(0, u64::wrapping_add), previous: "" };
        blocks(&body["system"]).iter().for_each(|block| prefix.add("system", block));
        prefix
    }

    pub fn after_messages(body: &'a Value) -> Self {
        let mut prefix = Self::before_messages(body);
        for message in items(&body["messages"]) {
            blocks(&message["content"]).iter().for_each(|block| prefix.add(text(&message["role"]), block));
        }
        prefix
    }

    pub fn add(&mut self, role: &str, block: &'a Value) {
        match text(&block["type"]) {
            "thinking" => self.previous = text(&block["signature"]),
            "text" => self.content = digest((self.content, role, content_digest(&block["text"]))),
            _ => self.content = digest((self.content, role, content_digest(block))),
        }
    }

    pub fn sign(&self, thought: &str) -> String {
        [seal(thought), seal(self.content), seal(self.previous)].concat()
    }

    /// The oldest blocks may be left out, so the first one that is sent may have had any before it.
    pub fn binds(&self, thought: &str, signature: &str) -> bool {
        let unbroken = self.previous.is_empty() || signature.ends_with(&seal(self.previous));
        unbroken && signature.starts_with(&(seal(thought) + &seal(self.content)))
    }
}

/// Anthropic's content is a list of blocks, or a string that stands for one.
pub fn blocks(content: &Value) -> &[Value] {
    if content.is_string() { std::slice::from_ref(content) } else { items(content) }
}
