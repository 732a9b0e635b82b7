//! An answer as a stream, in each vendor's format. Text and arguments come in pieces, as they really do.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use serde_json::Value;

use crate::Request;
use crate::answer::Answer;
use crate::request::{Format, text};

pub struct Stream {
    pub content_type: &'static str,
    pub events: Vec<String>,
}

/// An answer's events before they are framed.
struct Events {
    all: Vec<Value>,
    /// How many of them a broken stream loses: the last piece of content, and all that follows it.
    tail: usize,
    /// What the vendor sends when it fails half-way.
    error: Value,
}

pub fn stream(format: Format, answer: &Answer<'_>) -> Stream {
    let Events { mut all, tail, error } = match format {
        Format::Anthropic => anthropic::events(answer),
        Format::Chat => chat::events(answer),
        Format::Responses => responses::events(answer),
        Format::Gemini => gemini::events(answer),
    };
    let (cut, erring) = (answer.manner.cut, answer.manner.erring);
    if cut || erring {
        all.truncate(all.len().saturating_sub(tail));
    }
    all.extend(erring.then_some(error));
    let mut stream = frame(format, answer.request, all);
    match format {
        Format::Chat if !cut && !erring => stream.events.push("data: [DONE]\n\n".into()),
        Format::Gemini if !cut && !answer.request.has_query("alt=sse") => stream.events.push("]".into()),
        _ => {}
    }
    stream
}

/// Responses opens the stream before it finds that the input is too long.
pub fn failed_response(request: &Request, error: &Value) -> Stream {
    frame(Format::Responses, request, responses::failure(request, error))
}

fn frame(format: Format, request: &Request, events: Vec<Value>) -> Stream {
    let array = format == Format::Gemini && !request.has_query("alt=sse");
    let events = events.into_iter().enumerate().map(|(index, mut event)| {
        if format == Format::Responses {
            event["sequence_number"] = index.into();
        }
        match format {
            Format::Anthropic | Format::Responses => format!("event: {}\ndata: {event}\n\n", text(&event["type"])),
            Format::Chat => format!("data: {event}\n\n"),
            Format::Gemini if array => format!("{}{event:#}\n", if index == 0 { "[" } else { ",\r\n" }),
            Format::Gemini => format!("data: {event}\r\n\r\n"),
        }
    });
    Stream { content_type: if array { "application/json" } else { "text/event-stream" }, events: events.collect() }
}
