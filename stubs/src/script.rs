use std::time::Duration;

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
    /// An HTTP error with these words.
    Reject { status: u16, message: String },
    /// The first part of that step's stream, and then the connection ends.
    Cut(Box<Step>),
    /// Text that ends for another reason than being complete, in the format's own word: `length`, `max_tokens`...
    Stop { text: String, reason: String },
    /// No answer at all.
    Stall,
    /// That step, sent in another way. Twists can be stacked in any order.
    With(Box<Step>, Twist),
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Twist {
    Thinking(String),
    Slow(Duration),
    Cached(usize),
    Truncated,
    Erring,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Call {
    /// `run_command` is sent as the agent's own shell tool, if it offers one.
    pub name: String,
    /// A string is sent as it is, to script malformed arguments.
    pub arguments: Value,
}

impl Step {
    pub fn say(text: impl Into<String>) -> Self {
        Self::Say(text.into())
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls(vec![(name, arguments)])
    }

    pub fn calls(calls: Vec<(&str, Value)>) -> Self {
        let calls = calls.into_iter().map(|(name, arguments)| Call { name: name.into(), arguments }).collect();
        Self::Call { text: String::new(), calls }
    }

    pub fn command(line: &str) -> Self {
        Self::call("run_command", serde_json::json!({"command": line}))
    }

    pub fn fail(status: u16) -> Self {
        Self::Fail { status, retry_after: None }
    }

    pub fn reject(status: u16, message: impl Into<String>) -> Self {
        Self::Reject { status, message: message.into() }
    }

    /// The same call, with some words before it.
    #[must_use]
    pub fn saying(self, words: &str) -> Self {
        match self {
            Self::Call { calls, .. } => Self::Call { text: words.into(), calls },
            Self::With(step, twist) => step.saying(words).with(twist),
            other => other,
        }
    }

    /// Signed thinking comes first.
    #[must_use]
    pub fn thinking(self, thought: &str) -> Self {
        self.with(Twist::Thinking(thought.into()))
    }

    /// Sent in small pieces, with this pause between events.
    #[must_use]
    pub fn slow(self, pause: Duration) -> Self {
        self.with(Twist::Slow(pause))
    }

    /// So many of the input tokens are reported as read from the cache.
    #[must_use]
    pub fn cached(self, tokens: usize) -> Self {
        self.with(Twist::Cached(tokens))
    }

    /// Ends by the output limit, though its calls look complete.
    #[must_use]
    pub fn truncated(self) -> Self {
        self.with(Twist::Truncated)
    }

    /// Breaks off with an error event, where [`Step::Cut`] would end in silence.
    #[must_use]
    pub fn erring(self) -> Self {
        self.with(Twist::Erring)
    }

    fn with(self, twist: Twist) -> Self {
        Self::With(Box::new(self), twist)
    }
}
