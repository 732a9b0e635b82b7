use serde_json::Value;

#[derive(Debug, Clone, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema for the arguments.
    pub parameters: Value,
    /// It only looks at the project, so calls to it may run side by side, and their results are code.
    pub only_looks: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model sent them. Anything but an object is refused, never run.
    pub arguments: Value,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolOutput {
    pub ok: bool,
    /// At most [`ToolOutput::LIMIT`] bytes, give or take a note. A failure says so in words, since not every wire
    /// format has a flag for it.
    pub text: String,
}

impl ToolOutput {
    pub const LIMIT: usize = 30_000;

    pub fn ok(text: impl Into<String>) -> Self {
        Self { ok: true, text: text.into() }
    }

    pub fn error(text: impl std::fmt::Display) -> Self {
        Self { ok: false, text: format!("Error: {text}") }
    }
}

/// The argument that says most about a call.
pub fn subject_of(arguments: &Value) -> &str {
    let names = ["command", "query", "pattern", "name", "path", "glob"];
    names.into_iter().find_map(|name| arguments[name].as_str()).unwrap_or_default()
}
