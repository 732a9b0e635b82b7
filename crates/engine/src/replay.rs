//! Reads a run's events back into where it stands, for a new agent and for `continue`.

use shiftboss_core::text::clip_middle;
use shiftboss_core::{Action, CheckReport, Decision, Event, Level, Past, Status, ToolCall, ToolOutput, TurnKind};

use crate::prompts;
use crate::turns::Tries;

/// The latest message is sent whole in any case.
const LONGEST_MESSAGE: usize = 16_000;

#[derive(Default)]
pub struct Replay {
    pub history: Vec<Past>,
    /// The user's latest message.
    pub wish: Option<String>,
    /// Where that is in the history.
    wish_at: usize,
    pub messages: usize,
    pub turns: u32,
    pub provider: Option<(String, Level)>,
    pub answer: String,
    pub tries: Tries,
    pub position: Position,
    /// The last turn's calls of which it is not known what they did.
    pub unknown: Vec<ToolCall>,
    pub allowed: Vec<Action>,
    /// Each with the reason.
    pub refused: Vec<String>,
    /// The latest result of each.
    pub checks: Vec<CheckReport>,
}

#[derive(Default)]
pub enum Position {
    /// No agent has had the latest message.
    #[default]
    Unsent,
    /// With what the agent was told for it.
    InTurn(TurnKind, String),
    After(TurnKind),
}

impl Replay {
    /// Without what is about to be sent again, since no agent has acted on it.
    pub fn history_before_this_turn(mut self) -> Vec<Past> {
        let acted = self.history.iter().rposition(|step| !matches!(step, Past::Told(_))).map_or(0, |last| last + 1);
        self.history.truncate(acted.max(self.wish_at));
        self.history
    }

    pub fn of(events: impl IntoIterator<Item = Event>) -> Self {
        let (mut replay, mut open) = (Self::default(), Vec::<(usize, String)>::new());
        for event in events {
            let history = &mut replay.history;
            match event {
                Event::RunStarted { .. } if replay.wish.is_some() => {}
                Event::RunStarted { task: text, .. } | Event::UserMessage { text } => {
                    (replay.wish_at, replay.messages) = (history.len(), replay.messages + 1);
                    history.push(Past::Told(clip_middle(&text, LONGEST_MESSAGE).into_owned().into()));
                    (replay.wish, replay.position, replay.tries) = (Some(text), Position::Unsent, Tries::default());
                }
                Event::ProviderSelected { provider, level, .. } => {
                    if replay.provider.as_ref().is_some_and(|(earlier, _)| *earlier != provider) {
                        replay.tries = Tries::default();
                    }
                    replay.provider = Some((provider, level));
                }
                Event::CheckFinished(report) if ["test", "lint"].contains(&report.name.as_str()) => {
                    replay.checks.retain(|earlier| earlier.command != report.command);
                    replay.checks.push(report);
                }
                Event::Decision { action, decision: Decision::Deny, reason } => {
                    replay.refused.push(format!("{action}: {reason}"))
                }
                Event::TurnStarted { turn, kind, prompt } => {
                    history.extend((!prompt.is_empty()).then(|| Past::Told(prompt.clone().into())));
                    (replay.turns, replay.position) = (turn, Position::InTurn(kind, prompt));
                    open.clear();
                }
                Event::TurnEnded { answer } => {
                    if let Position::InTurn(kind, prompt) = &replay.position {
                        replay.tries.count(*kind, prompt);
                        replay.position = Position::After(*kind);
                    }
                    replay.answer = answer;
                }
                Event::Message { text } => history.push(Past::Said(text)),
                Event::ToolCall { id, name, arguments } => {
                    open.push((history.len(), id.clone()));
                    history.push(Past::Called(
                        ToolCall { id, name, arguments },
                        ToolOutput::error(prompts::UNKNOWN_OUTCOME),
                    ));
                }
                Event::ToolResult { id, ok, output, .. } => {
                    let place = open.iter().position(|(_, open)| *open == id).map(|at| open.remove(at).0);
                    if let Some(Past::Called(_, result)) = place.and_then(|place| history.get_mut(place)) {
                        *result = ToolOutput { ok, text: output };
                    }
                }
                Event::Decision { action, decision: Decision::Allow, .. } => replay.allowed.push(action),
                // Whoever continues a run whose repairs ran out wants more of them.
                Event::Result(result) if result.status == Status::Failed => replay.tries = Tries::default(),
                _ => {}
            }
        }
        let calls = open.into_iter().filter_map(|(place, _)| {
            if let Past::Called(call, _) = &replay.history[place] { Some(call.clone()) } else { None }
        });
        replay.unknown = calls.filter(|call| !shiftboss_tools::only_looks(&call.name)).collect();
        replay
    }
}
