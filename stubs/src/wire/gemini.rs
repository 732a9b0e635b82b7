use serde_json::{Value, json};

use super::Events;
use crate::answer::{Answer, OUTPUT_TOKENS};
use crate::errors;
use crate::request::Format;
use crate::signature::{seal, seal_call};

/// Of the output tokens, when there is thinking. This vendor counts them apart.
const THOUGHT_TOKENS: usize = 20;

pub fn events(answer: &Answer<'_>) -> Events {
    let pieces = |text| answer.text_pieces(text).into_iter().filter(|piece| !piece.is_empty());
    let thought = answer.manner.thought;
    let mut parts: Vec<Value> =
        thought.into_iter().flat_map(pieces).map(|piece| json!({"text": piece, "thought": true})).collect();
    parts.extend(pieces(answer.text).map(|piece| json!({"text": piece})));

    // A call comes whole or not at all.
    let arguments = answer.calls.iter().map(|call| serde_json::from_str(&call.arguments).ok().filter(Value::is_object));
    let arguments: Option<Vec<Value>> = arguments.collect();
    for (index, (call, arguments)) in answer.calls.iter().zip(arguments.iter().flatten()).enumerate() {
        let mut part = json!({"functionCall": {"name": call.name, "args": arguments}});
        // Only the models that sign their calls give them ids.
        if thought.is_some() {
            part["functionCall"]["id"] = call.id.as_str().into();
            if index == 0 {
                part["thoughtSignature"] = seal_call(call.name, arguments).into();
            }
        }
        parts.push(part);
    }
    if thought.is_some() && answer.calls.is_empty() {
        parts.push(json!({"text": "", "thoughtSignature": seal("text")}));
    } else if answer.text.is_empty() || !answer.calls.is_empty() {
        parts.push(json!({"text": ""}));
    }

    let chunk = |part: Value| {
        json!({
            "candidates": [{"content": {"parts": [part], "role": "model"}, "index": 0}],
            "usageMetadata": {"promptTokenCount": answer.input_tokens, "totalTokenCount": answer.input_tokens},
            "modelVersion": answer.request.model(), "responseId": format!("stub{}", answer.number),
        })
    };
    let mut all: Vec<Value> = parts.into_iter().map(chunk).collect();
    if let Some(last) = all.last_mut() {
        let calling = if arguments.is_some() { "STOP" } else { "MALFORMED_FUNCTION_CALL" };
        last["candidates"][0]["finishReason"] = answer.reason("STOP", calling, "MAX_TOKENS").into();
        let thinking = thought.map_or(0, |_| THOUGHT_TOKENS);
        let counts = [
            ("candidatesTokenCount", OUTPUT_TOKENS - thinking),
            ("thoughtsTokenCount", thinking),
            ("cachedContentTokenCount", answer.manner.cached_tokens),
            ("totalTokenCount", answer.input_tokens + OUTPUT_TOKENS),
        ];
        for (name, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
            last["usageMetadata"][name] = count.into();
        }
    }
    let error = errors::body(Format::Gemini, 503, "The model is overloaded. Please try again later.");
    Events { all, tail: 1, error }
}
