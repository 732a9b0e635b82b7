//! The one way out for a run's events: scrubbed, then journalled, then shown.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use shiftboss_core::{Event, Hinted, RunResult, ScrubbedStream, Scrubber, Status};
use shiftboss_store::Journal;
use shiftboss_tools::Previews;

use crate::lock;

pub struct Reporter {
    pub journal: Arc<Journal>,
    scrubber: Scrubber,
    observer: Box<dyn Fn(&Event) + Send + Sync>,
    /// Its lock also keeps the journal and the observer in the same order.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    stream: ScrubbedStream,
    previews: Previews,
    shown_diffs: BTreeSet<String>,
    edited: Vec<String>,
}

impl Reporter {
    pub fn new(journal: Arc<Journal>, scrubber: Scrubber, observer: Box<dyn Fn(&Event) + Send + Sync>) -> Self {
        Self { journal, scrubber, observer, state: Mutex::default() }
    }

    pub fn emit(&self, event: Event) {
        let mut state = lock(&self.state);
        let show_text = |text: String| {
            if !text.is_empty() {
                (self.observer)(&Event::TextDelta { text });
            }
        };
        match &event {
            Event::TextDelta { text } => return show_text(state.stream.push(&self.scrubber, text)),
            Event::ToolDelta { id, name, text } => {
                return state
                    .previews
                    .push(id, name, text)
                    .into_iter()
                    .for_each(|line| (self.observer)(&self.scrubbed(line)));
            }
            Event::Message { text } if text.trim().is_empty() => return,
            Event::Message { .. } => show_text(state.stream.finish()),
            // What a cut stream left behind could be the start of a secret.
            Event::Notice { .. } | Event::TurnStarted { .. } => (state.stream, state.previews) = Default::default(),
            Event::Diff { path, .. } => {
                state.shown_diffs.insert(path.clone());
                state.edited.push(path.clone());
            }
            _ => {}
        }
        let event = self.scrubbed(event);
        self.journal.append(&event);
        (self.observer)(&event);
    }

    /// Journals the result and closes the journal before showing it, so that whoever acts on it finds it stored.
    pub fn finish(&self, mut result: RunResult) -> Status {
        self.journal.append(&self.scrubbed(Event::Result(result.clone().into())));
        if let Err(error) = self.journal.close() {
            (result.status, result.reason, result.hint) = (Status::Interrupted, error.to_string(), error.hint());
        }
        let status = result.status;
        (self.observer)(&self.scrubbed(Event::Result(result.into())));
        status
    }

    /// The files whose diffs were shown since the last call.
    pub fn take_shown_diffs(&self) -> BTreeSet<String> {
        std::mem::take(&mut lock(&self.state).shown_diffs)
    }

    /// The same, for another caller.
    pub fn take_edited(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.state).edited)
    }

    fn scrubbed(&self, event: Event) -> Event {
        let mut json = serde_json::to_value(&event).unwrap_or_default();
        if !self.scrubber.scrub_json(&mut json) {
            return event;
        }
        serde_json::from_value(json)
            .unwrap_or_else(|_| Event::notice("an event was left out, because it held a secret"))
    }
}
