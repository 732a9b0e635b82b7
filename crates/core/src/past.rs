//! What a new agent is told of the work before it.

use std::fmt::Write;

use crate::text::clip_middle;
use crate::{Prompt, ToolCall, ToolOutput};

const LONGEST_PART: usize = 2000;

/// One step of a run, as its journal has it.
#[derive(Debug, Clone, PartialEq)]
pub enum Past {
    Told(Prompt),
    Said(String),
    Called(ToolCall, ToolOutput),
}

impl Past {
    /// As text of about `limit` bytes, for an agent that cannot be given a conversation. The oldest steps go first.
    pub fn as_text(steps: &[Self], limit: usize) -> String {
        let (mut parts, mut room) = (Vec::new(), limit);
        for step in steps.iter().rev() {
            let part = match step {
                Self::Told(prompt) => format!("User: {}", clip_middle(&prompt.text, 2 * LONGEST_PART)),
                Self::Said(text) => format!("Agent: {}", clip_middle(text, LONGEST_PART)),
                Self::Called(call, output) => format!(
                    "Agent called {} {}\nResult: {}",
                    call.name,
                    clip_middle(&call.arguments.to_string(), LONGEST_PART),
                    clip_middle(&output.text, LONGEST_PART)
                ),
            };
            let Some(left) = room.checked_sub(part.len()) else { break };
            room = left;
            parts.push(part);
        }
        if steps.is_empty() {
            return String::new();
        }
        let mut text = String::from("<earlier_work>\n");
        if let left_out @ 1.. = steps.len() - parts.len() {
            let _ = writeln!(text, "({left_out} older steps are left out.)");
        }
        parts.iter().rev().for_each(|part| text.extend([part, "\n\n"]));
        text + "</earlier_work>\n\n"
    }
}
