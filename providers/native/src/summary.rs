//! What stands in for the part of a long conversation that no longer fits.

use std::fmt::Write;

use shiftboss_core::text::{clip_middle, headline};

use crate::transcript::{Content, Entry};

pub const INSTRUCTIONS: &str = "Summarise this record of a coding agent's work, for that agent, which will go on without the record. \
    Keep what the user asked for, what was learned about the code (paths, names, causes), what was changed, what was tried \
    and failed, and what remains. Write terse notes, under 600 words, and nothing else.";
const HEADING: &str = "Your earlier steps no longer fit. These are notes on them:\n";
const LONGEST_ITEM: usize = 1500;

/// The entries as plain text, for the model to summarise or, if it cannot, to stand for themselves.
pub fn record(entries: &[Entry]) -> String {
    let mut record = String::new();
    for entry in entries {
        let _ = match entry {
            Entry::Prompt(prompt) if is_summary(entry) => writeln!(record, "{}", &prompt.text[HEADING.len()..]),
            Entry::Prompt(prompt) => writeln!(
                record,
                "User: {}",
                clip_middle(if prompt.text.is_empty() { &prompt.excerpts } else { &prompt.text }, 4 * LONGEST_ITEM)
            ),
            Entry::Reply(parts) => parts.iter().try_for_each(|part| match &part.content {
                Content::Text(text) => writeln!(record, "Agent: {}", clip_middle(text, LONGEST_ITEM)),
                Content::Call(call) => {
                    writeln!(record, "> {} {}", call.name, headline(&call.arguments.to_string(), 300))
                }
                Content::Thought => Ok(()),
            }),
            Entry::Results(outcomes) => {
                outcomes.iter().try_for_each(|outcome| writeln!(record, "{}", clip_middle(&outcome.text, LONGEST_ITEM)))
            }
        };
    }
    record
}

fn is_summary(entry: &Entry) -> bool {
    matches!(entry, Entry::Prompt(prompt) if prompt.text.starts_with(HEADING))
}

pub fn entry(notes: &str, most_bytes: usize) -> Entry {
    Entry::Prompt(format!("{HEADING}{}", clip_middle(notes.trim(), most_bytes)).into())
}
