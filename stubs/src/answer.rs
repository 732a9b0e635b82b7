//! What a step says to one request, before it is put in a format.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{Call, Request, Step, Twist};

pub const OUTPUT_TOKENS: usize = 50;
const ARGUMENT_PIECE_BYTES: usize = 24;
/// The shell tools of Copilot, Claude Code, Codex and Gemini, and what each calls the command line.
const SHELL_TOOLS: [(&str, &str); 5] = [
    ("bash", "command"),
    ("Bash", "command"),
    ("shell", "command"),
    ("exec_command", "cmd"),
    ("run_shell_command", "command"),
];

#[derive(Default)]
pub struct Manner<'a> {
    pub thought: Option<&'a str>,
    pub pause: Option<Duration>,
    pub cached_tokens: usize,
    pub truncated: bool,
    pub erring: bool,
    pub cut: bool,
}

pub struct Answer<'a> {
    pub request: &'a Request,
    /// Of the request, to make ids from.
    pub number: usize,
    pub manner: Manner<'a>,
    pub text: &'a str,
    /// Instead of the usual one.
    pub reason: Option<&'a str>,
    pub calls: Vec<SpelledCall<'a>>,
    /// The cached ones included.
    pub input_tokens: usize,
}

pub struct SpelledCall<'a> {
    pub id: String,
    pub name: &'a str,
    pub arguments: String,
}

impl<'a> Manner<'a> {
    /// Also gives the step inside all the twists.
    pub fn of(mut step: &'a Step) -> (Self, &'a Step) {
        let mut manner = Self::default();
        while let Step::Cut(inner) | Step::With(inner, _) = step {
            match step {
                Step::With(_, Twist::Thinking(thought)) => manner.thought = Some(thought),
                Step::With(_, Twist::Slow(pause)) => manner.pause = Some(*pause),
                Step::With(_, Twist::Cached(tokens)) => manner.cached_tokens = *tokens,
                Step::With(_, Twist::Truncated) => manner.truncated = true,
                Step::With(_, Twist::Erring) => manner.erring = true,
                _ => manner.cut = true,
            }
            step = inner;
        }
        (manner, step)
    }
}

impl Answer<'_> {
    /// Picks among a format's words for why an answer ended.
    pub fn reason<'a>(&'a self, done: &'a str, calling: &'a str, at_limit: &'a str) -> &'a str {
        let usual = if self.calls.is_empty() { done } else { calling };
        if self.manner.truncated { at_limit } else { self.reason.unwrap_or(usual) }
    }

    pub fn text_pieces<'a>(&self, text: &'a str) -> Vec<&'a str> {
        if self.manner.pause.is_some() { text.split_inclusive(char::is_whitespace).collect() } else { halves(text) }
    }

    pub fn argument_pieces<'a>(&self, mut rest: &'a str) -> Vec<&'a str> {
        if self.manner.pause.is_none() {
            return halves(rest);
        }
        let mut pieces = Vec::new();
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(ARGUMENT_PIECE_BYTES));
            pieces.push(piece);
        }
        pieces
    }
}

fn halves(text: &str) -> Vec<&str> {
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    vec![first, second]
}

impl<'a> SpelledCall<'a> {
    pub fn new(call: &'a Call, id: String, request: &'a Request) -> Self {
        let offered = request.tool_names();
        let shell = SHELL_TOOLS.into_iter().find(|(name, _)| call.name == "run_command" && offered.contains(name));
        // An agent puts its MCP server's name before a tool's.
        let is_ours = |name: &&str| {
            name.ends_with(&format!("shiftboss_{}", call.name))
                || (call.name.as_str(), *name) == ("apply_patch", "patch_files")
        };
        let ours = offered.into_iter().find(is_ours).unwrap_or(&call.name);
        let arguments = match (&call.arguments, shell) {
            (Value::String(malformed), _) => malformed.clone(),
            (arguments, Some((_, key))) if key != "command" => json!({key: arguments["command"]}).to_string(),
            (arguments, _) => arguments.to_string(),
        };
        Self { id, name: shell.map_or(ours, |(name, _)| name), arguments }
    }
}
