use serde_json::{Value, json};

use super::Events;
use crate::answer::{Answer, OUTPUT_TOKENS};
use crate::errors;
use crate::request::Format;

pub fn events(answer: &Answer<'_>) -> Events {
    let chunk = |choices: Value, usage: Value| {
        json!({
            "id": "stub", "object": "chat.completion.chunk", "created": 0, "model": answer.request.model(),
            "choices": choices, "usage": usage,
        })
    };
    let delta = |delta: Value| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]), Value::Null);
    let mut all = vec![delta(json!({"role": "assistant", "content": ""}))];
    let thought = answer.manner.thought.into_iter().flat_map(|thought| answer.text_pieces(thought));
    all.extend(thought.map(|piece| delta(json!({"reasoning_content": piece}))));
    all.extend(answer.text_pieces(answer.text).iter().map(|piece| delta(json!({"content": piece}))));
    for (index, call) in answer.calls.iter().enumerate() {
        let function = json!({"name": call.name, "arguments": ""});
        all.push(delta(
            json!({"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": function}]}),
        ));
        for piece in answer.argument_pieces(&call.arguments) {
            all.push(delta(json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})));
        }
    }
    let reason = answer.reason("stop", "tool_calls", "length");
    let usage = json!({
        "prompt_tokens": answer.input_tokens, "prompt_tokens_details": {"cached_tokens": answer.manner.cached_tokens},
        "completion_tokens": OUTPUT_TOKENS, "total_tokens": answer.input_tokens + OUTPUT_TOKENS,
    });
    all.push(chunk(json!([{"index": 0, "delta": {}, "finish_reason": reason}]), Value::Null));
    all.push(chunk(json!([]), usage));
    let error = errors::body(Format::Chat, 500, "The server had an error while processing your request.");
    Events { all, tail: 3, error }
}
