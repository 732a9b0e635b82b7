//! An answer while it streams in. Each wire format fills it, and it knows none of them.

use serde_json::{Map, Value};
use shiftboss_core::{Event, ToolCall, Usage};

use crate::transcript::{Content, Part};

const OUR_ID: &str = "call_sb";

pub struct Draft<'a> {
    /// In the order of their first events.
    pieces: Vec<Piece>,
    names: Vec<String>,
    emit: &'a (dyn Fn(Event) + Sync),
    pub usage: Usage,
    /// What the server says that it charged.
    pub cost_usd: Option<f64>,
    pub ending: Ending,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    /// The server has not said that the answer is over.
    Open,
    Complete,
    /// It ran into the output limit.
    Truncated,
    Withheld(String),
    /// An error inside a stream that began well.
    Error(Value),
}

#[derive(Default)]
struct Piece {
    /// The format's number for it.
    slot: u64,
    /// An id and a name.
    call: Option<(String, String)>,
    /// Its text or, for a call, its arguments.
    text: String,
    extra: Map<String, Value>,
}

/// Whether the call came without an id.
pub fn is_our_id(id: &str) -> bool {
    id.starts_with(OUR_ID)
}

pub fn new_id() -> String {
    format!("{OUR_ID}{:012x}", fastrand::u64(..1 << 48))
}

impl<'a> Draft<'a> {
    pub fn new(emit: &'a (dyn Fn(Event) + Sync)) -> Self {
        let usage = Usage { requests: 1, ..Usage::default() };
        Self { pieces: Vec::new(), names: Vec::new(), emit, usage, cost_usd: None, ending: Ending::Open }
    }

    pub fn text(&mut self, slot: u64, text: &str) {
        if !text.is_empty() {
            self.at(slot).text += text;
            (self.emit)(Event::TextDelta { text: text.to_owned() });
        }
    }

    /// Starts a call, or says more about the one in `slot`.
    pub fn call(&mut self, slot: u64, id: &str, name: &str) {
        // Some servers give every call the same number, or none.
        let is_done = id.is_empty() && !name.is_empty() && serde_json::from_str::<Value>(&self.at(slot).text).is_ok();
        let is_another = |(known_id, known_name): &(String, String)| {
            !name.is_empty()
                && !known_name.is_empty()
                && (name != known_name || !id.is_empty() && id != known_id || is_done)
        };
        if self.at(slot).call.as_ref().is_some_and(is_another) {
            self.pieces.push(Piece { slot, ..Piece::default() });
        }
        let first_id = || (if id.is_empty() { new_id() } else { id.to_owned() }, String::new());
        let (_, known_name) = self.at(slot).call.get_or_insert_with(first_id);
        if known_name.is_empty() {
            *known_name = name.to_owned();
        }
    }

    pub fn arguments(&mut self, slot: u64, text: &str) {
        let piece = self.at(slot);
        if let Some((id, name)) = piece.call.clone().filter(|_| !text.is_empty()) {
            piece.text += text;
            (self.emit)(Event::ToolDelta { id, name, text: text.to_owned() });
        }
    }

    pub fn settle_arguments(&mut self, slot: u64, whole: &str) {
        if !whole.is_empty() {
            self.at(slot).text = whole.to_owned();
        }
    }

    pub fn extra(&mut self, slot: u64) -> &mut Map<String, Value> {
        &mut self.at(slot).extra
    }

    /// Adds to one of the extra fields.
    pub fn extend(&mut self, slot: u64, field: &str, text: &str) {
        if !text.is_empty() {
            match self.extra(slot).entry(field).or_insert(Value::Null) {
                Value::String(known) => *known += text,
                other => *other = text.into(),
            }
        }
    }

    /// Takes the usage of both of OpenAI's formats, given their names for input, output and the input's details.
    pub fn count(&mut self, usage: &Value, [input, output, details]: [&str; 3]) {
        let tokens = |count: &Value| count.as_u64().unwrap_or_default();
        (self.usage.input_tokens, self.usage.output_tokens) = (tokens(&usage[input]), tokens(&usage[output]));
        self.usage.cache_read_tokens = tokens(&usage[details]["cached_tokens"]);
        self.usage.cache_write_tokens = tokens(&usage[details]["cache_write_tokens"]);
        self.cost_usd = usage["cost"].as_f64().filter(|cost| *cost > 0.0);
    }

    pub fn is_empty_at(&mut self, slot: u64) -> bool {
        self.at(slot).text.is_empty()
    }

    /// For formats that number nothing.
    pub fn next_slot(&self) -> u64 {
        self.pieces.len() as u64
    }

    /// The last piece, if it is plain text.
    pub fn open_text(&self) -> Option<u64> {
        self.pieces.last().filter(|last| last.call.is_none() && last.extra.is_empty()).map(|last| last.slot)
    }

    pub fn slot_named(&mut self, name: &str) -> u64 {
        let known = self.names.iter().rposition(|known| known == name);
        known.unwrap_or_else(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        }) as u64
    }

    pub fn size(&self) -> usize {
        self.pieces.len().max(self.names.len())
    }

    /// Arguments that are malformed or may be cut short become a string, which no tool accepts.
    pub fn into_parts(self) -> Vec<Part> {
        let cut =
            self.pieces.iter().rposition(|piece| piece.call.is_some()).filter(|_| self.ending == Ending::Truncated);
        let mut ids = Vec::new();
        let part = |(place, Piece { call, text, extra, .. })| {
            let content = match call {
                Some((id, name)) => {
                    let arguments = match text.trim() {
                        _ if cut == Some(place) => Value::from("cut off"),
                        "" => Value::Object(Map::new()),
                        json => serde_json::from_str(json).ok().filter(Value::is_object).unwrap_or("malformed".into()),
                    };
                    let id = if ids.contains(&id) { new_id() } else { id };
                    ids.push(id.clone());
                    Content::Call(ToolCall {
                        id,
                        name: if name.is_empty() { "unnamed".into() } else { name },
                        arguments,
                    })
                }
                None if !text.is_empty() => Content::Text(text),
                None if extra.is_empty() => return None,
                None => Content::Thought,
            };
            Some(Part { content, extra })
        };
        self.pieces.into_iter().enumerate().filter_map(part).collect()
    }

    fn at(&mut self, slot: u64) -> &mut Piece {
        let place = self.pieces.iter().rposition(|piece| piece.slot == slot).unwrap_or_else(|| {
            self.pieces.push(Piece { slot, ..Piece::default() });
            self.pieces.len() - 1
        });
        &mut self.pieces[place]
    }
}
