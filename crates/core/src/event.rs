use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Action, CheckOutcome, CheckReport, Decision, Level, RunResult, Status, Usage};

/// What happened in a run. The terminal, `--json` and the journal all carry these.
///
/// Journals hold them as JSON, so a field may be added (with a default) but never renamed or removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    RunStarted {
        run: String,
        #[schema(value_type = String)]
        workspace: PathBuf,
        task: String,
        sandbox: String,
    },
    /// A provider on the route could not serve, or did not get the checks to pass.
    ProviderSkipped {
        provider: String,
        reason: String,
    },
    ProviderSelected {
        provider: String,
        model: Option<String>,
        level: Level,
        reason: String,
    },
    /// The files whose best parts went into the first prompt.
    Context {
        files: Vec<String>,
    },
    /// What the user said after the first message, which is the run's task.
    UserMessage {
        text: String,
    },
    TurnStarted {
        turn: u32,
        kind: TurnKind,
        /// What shiftboss tells the agent, beyond the user's words and the context.
        #[serde(default)]
        prompt: String,
    },
    /// The agent has finished by itself, and what it left running has settled.
    TurnEnded {
        answer: String,
    },
    /// Part of the model's text as it arrives. Not journalled: a `Message` follows with all of it.
    TextDelta {
        text: String,
    },
    Message {
        text: String,
    },
    /// Part of a call's arguments, as JSON text. Providers send it, and the engine turns it into `EditDelta`.
    ToolDelta {
        id: String,
        name: String,
        text: String,
    },
    /// One line of an edit that the model is still writing, marked as in a diff. Not journalled: if the edit is made,
    /// a `Diff` follows.
    EditDelta {
        id: String,
        line: String,
    },
    ToolCall {
        id: String,
        name: String,
        arguments: Value,
    },
    Decision {
        action: Action,
        decision: Decision,
        reason: String,
    },
    /// A question has been put in the inbox, and the run is about to end `waiting`.
    Parked {
        id: String,
        action: Action,
        reason: String,
        diff: Option<String>,
    },
    ToolResult {
        id: String,
        name: String,
        ok: bool,
        output: String,
    },
    /// One file's change, as a unified diff.
    Diff {
        path: String,
        patch: String,
    },
    /// One answered model request, or all of a turn's if the agent tells no sooner.
    Usage {
        model: Option<String>,
        usage: Usage,
        cost_usd: Option<f64>,
    },
    /// Processes that commands left running at the end of a turn.
    Background {
        state: BackgroundState,
        processes: Vec<String>,
    },
    /// What a check gave before the agent changed anything.
    Baseline {
        command: String,
        outcome: CheckOutcome,
        failing: Vec<String>,
        /// It is known from an earlier run on the same files.
        cached: bool,
    },
    CheckStarted {
        name: String,
        command: String,
    },
    CheckFinished(CheckReport),
    /// How things stand after one message of a chat.
    Answered {
        status: Status,
        reason: String,
        hint: Option<String>,
        answer: String,
    },
    Notice {
        text: String,
    },
    /// How each of the runs of `--race` ended. Not journalled.
    Race {
        entrants: Vec<RunResult>,
    },
    /// Always last.
    Result(Box<RunResult>),
}

impl Event {
    pub fn notice(text: impl Into<String>) -> Self {
        Self::Notice { text: text.into() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TurnKind {
    Plan,
    Task,
    Repair,
    /// The agent is asked to take back what weakens the checks.
    Review,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum BackgroundState {
    Waiting,
    Finished,
    Terminated,
}
