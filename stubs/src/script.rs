use serde::Deserialize;
use serde_json::Value;

/// The answer to one request. Steps are used in order, and the last is repeated for ever.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Step {
    /// Text alone, which ends the turn.
    Say(String),
    Call {
        #[serde(default)]
        text: String,
        calls: Vec<Call>,
    },
    /// An HTTP error. Its message repeats the request's key, as real servers' messages do.
    Fail { status: u16, retry_after: Option<u32> },
    /// The first part of that step's stream, and then the connection ends.
    Cut(Box<Step>),
    /// Text that ends for another reason than being complete, in the format's own word: `length`, `max_tokens`...
    Stop { text: String, reason: String },
    /// No answer at all.
    Stall,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Call {
    /// `run_command` is sent as `bash` to an agent that offers it under that name.
    pub name: String,
    /// A string is sent as it is, to script malformed arguments.
    pub arguments: Value,
}

impl Step {
    pub fn say(text: impl Into<String>) -> Self {
        Self::Say(text.into())
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::Call { text: String::new(), calls: vec![Call { name: name.into(), arguments }] }
    }

    pub fn command(line: &str) -> Self {
        Self::call("run_command", serde_json::json!({"command": line}))
    }

    pub fn fail(status: u16) -> Self {
        Self::Fail { status, retry_after: None }
    }

    /// The same call, with some words before it.
    #[must_use]
    pub fn saying(self, words: &str) -> Self {
        match self {
            Self::Call { calls, .. } => Self::Call { text: words.into(), calls },
            other => other,
        }
    }
}
