//! The conversation in our own terms. It takes a vendor's shape only when a request is written.

use serde_json::{Map, Value};
use shiftboss_core::{Past, Prompt, ToolCall};

/// What a message costs beyond its text, in ids, roles and punctuation.
const WRAPPING_BYTES: usize = 100;

#[derive(Debug, Clone, PartialEq)]
pub enum Entry {
    Prompt(Prompt),
    Reply(Vec<Part>),
    /// One for each call of the reply before, in the same order.
    Results(Vec<Outcome>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Part {
    pub content: Content,
    /// The vendor's own fields, such as a signature. They go back exactly as they came.
    pub extra: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Content {
    Text(String),
    Call(ToolCall),
    /// All of it is in `extra`.
    Thought,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    pub id: String,
    pub name: String,
    pub ok: bool,
    pub text: String,
    /// It shows a part of the project, rather than what became of an action.
    pub is_code: bool,
}

/// An earlier agent's steps, which may have been another vendor's, in a form that every vendor takes.
pub fn of(history: Vec<Past>, only_looks: impl Fn(&str) -> bool) -> Vec<Entry> {
    let part = |content| Part { content, extra: Map::new() };
    // Vendors want their own signatures on the calls of a turn that is still open, so each is closed with words.
    let close = |entries: &mut Vec<Entry>| {
        if matches!(entries.last(), Some(Entry::Results(_))) {
            entries.push(Entry::Reply(vec![part(Content::Text("(I stopped here.)".into()))]));
        }
    };
    let mut entries = Vec::new();
    for (number, step) in history.into_iter().enumerate() {
        let (content, outcome) = match step {
            Past::Told(prompt) => {
                close(&mut entries);
                entries.push(Entry::Prompt(prompt));
                continue;
            }
            Past::Said(text) => (Content::Text(text), None),
            Past::Called(ToolCall { name, arguments, .. }, output) => {
                // Some servers take only nine letters or digits.
                let id = format!("p{number:08}");
                let name: String = name
                    .chars()
                    .map(|letter| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' })
                    .take(64)
                    .collect();
                let arguments = if arguments.is_object() { arguments } else { Map::new().into() };
                let outcome = Outcome {
                    id: id.clone(),
                    is_code: only_looks(&name),
                    name: name.clone(),
                    ok: output.ok,
                    text: output.text,
                };
                (Content::Call(ToolCall { id, name, arguments }), Some(outcome))
            }
        };
        match entries.last_mut() {
            Some(Entry::Reply(parts)) => parts.push(part(content)),
            _ => entries.push(Entry::Reply(vec![part(content)])),
        }
        entries.extend(outcome.map(|outcome| Entry::Results(vec![outcome])));
    }
    close(&mut entries);
    entries
}

impl Entry {
    /// About what it adds to a request.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Prompt(prompt) => WRAPPING_BYTES + prompt.excerpts.len() + prompt.text.len(),
            Self::Reply(parts) => parts.iter().map(Part::bytes).sum(),
            Self::Results(outcomes) => outcomes.iter().map(|outcome| WRAPPING_BYTES + outcome.text.len()).sum(),
        }
    }
}

impl Part {
    pub fn text(&self) -> Option<&str> {
        if let Content::Text(text) = &self.content { Some(text) } else { None }
    }

    pub fn call(&self) -> Option<&ToolCall> {
        if let Content::Call(call) = &self.content { Some(call) } else { None }
    }

    /// An object of the vendor's, with the extra fields put back.
    pub fn with_extra(&self, mut object: Value) -> Value {
        for (name, value) in &self.extra {
            object[name] = value.clone();
        }
        object
    }

    fn bytes(&self) -> usize {
        let content = match &self.content {
            Content::Text(text) => text.len(),
            Content::Call(call) => size_of(&call.arguments),
            Content::Thought => 0,
        };
        WRAPPING_BYTES + content + self.extra.values().map(size_of).sum::<usize>()
    }
}

fn size_of(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => items.iter().map(size_of).sum(),
        Value::Object(fields) => fields.iter().map(|(name, value)| name.len() + 4 + size_of(value)).sum(),
        _ => 4,
    }
}
