//! An answer as server-sent events, in each vendor's format. Text and arguments come in pieces, as they really do.

use serde_json::{Value, json};

const INPUT_TOKENS: u32 = 1000;
const OUTPUT_TOKENS: u32 = 50;

pub struct Answer<'a> {
    pub model: &'a str,
    pub text: &'a str,
    /// Instead of the usual one.
    pub reason: Option<&'a str>,
    /// An id, a name and the arguments' JSON.
    pub calls: Vec<(String, String, String)>,
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

pub fn openai_chat(answer: &Answer<'_>) -> Vec<String> {
    let chunk = |choices: Value, usage: Value| {
        let chunk = json!({"id": "stub", "object": "chat.completion.chunk", "created": 0, "model": answer.model, "choices": choices, "usage": usage});
        format!("data: {chunk}\n\n")
    };
    let delta = |delta: Value| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]), Value::Null);
    let mut events = vec![delta(json!({"role": "assistant", "content": ""}))];
    events.extend(halves(answer.text).map(|piece| delta(json!({"content": piece}))));
    for (index, (id, name, arguments)) in answer.calls.iter().enumerate() {
        events.push(delta(json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": ""}}]})));
        events.extend(
            halves(arguments)
                .map(|piece| delta(json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}))),
        );
    }
    let reason = answer.reason.unwrap_or(if answer.calls.is_empty() { "stop" } else { "tool_calls" });
    let usage = json!({"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS});
    events.push(chunk(json!([{"index": 0, "delta": {}, "finish_reason": reason}]), Value::Null));
    events.extend([chunk(json!([]), usage), "data: [DONE]\n\n".into()]);
    events
}

pub fn anthropic(answer: &Answer<'_>) -> Vec<String> {
    let usage = json!({"input_tokens": INPUT_TOKENS, "output_tokens": 0});
    let message = json!({"id": "stub", "type": "message", "role": "assistant", "model": answer.model, "content": [], "usage": usage});
    let mut events = vec![json!({"type": "message_start", "message": message})];

    let text = (!answer.text.is_empty()).then(|| {
        (
            json!({"type": "text", "text": ""}),
            halves(answer.text).map(|piece| json!({"type": "text_delta", "text": piece})),
        )
    });
    let calls = answer.calls.iter().map(|(id, name, arguments)| {
        let deltas = halves(arguments).map(|piece| json!({"type": "input_json_delta", "partial_json": piece}));
        (json!({"type": "tool_use", "id": id, "name": name, "input": {}}), deltas)
    });
    for (index, (block, deltas)) in text.into_iter().chain(calls).enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(deltas.map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = answer.reason.unwrap_or(if answer.calls.is_empty() { "end_turn" } else { "tool_use" });
    events.push(
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
    );
    events.push(json!({"type": "message_stop"}));
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default()))
        .collect()
}
