use serde_json::{Value, json};

use super::Events;
use crate::answer::{Answer, OUTPUT_TOKENS};
use crate::errors;
use crate::request::Format;
use crate::signature::Prefix;

pub fn events(answer: &Answer<'_>) -> Events {
    let deltas = |kind: &str, key: &str, pieces: Vec<&str>| -> Vec<Value> {
        pieces.into_iter().map(|piece| json!({"type": kind, key: piece})).collect()
    };
    let mut blocks = Vec::new();
    if let Some(thought) = answer.manner.thought {
        let mut deltas = deltas("thinking_delta", "thinking", answer.text_pieces(thought));
        let signature = Prefix::after_messages(&answer.request.body).sign(thought);
        deltas.push(json!({"type": "signature_delta", "signature": signature}));
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), deltas));
    }
    if !answer.text.is_empty() {
        blocks
            .push((json!({"type": "text", "text": ""}), deltas("text_delta", "text", answer.text_pieces(answer.text))));
    }
    for call in &answer.calls {
        let deltas = deltas("input_json_delta", "partial_json", answer.argument_pieces(&call.arguments));
        blocks.push((json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}), deltas));
    }

    // Only this vendor counts the cached tokens apart from the input.
    let cached = answer.manner.cached_tokens;
    let usage = json!({
        "input_tokens": answer.input_tokens - cached, "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": cached, "output_tokens": 0,
    });
    let message = json!({
        "id": format!("msg_{}", answer.number), "type": "message", "role": "assistant", "model": answer.request.model(),
        "content": [], "stop_reason": null, "stop_sequence": null, "usage": usage,
    });
    let mut all = vec![json!({"type": "message_start", "message": message})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        all.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        all.extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        all.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": answer.reason("end_turn", "tool_use", "max_tokens"), "stop_sequence": null});
    all.push(json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": OUTPUT_TOKENS}}));
    all.push(json!({"type": "message_stop"}));
    Events { all, tail: 4, error: errors::body(Format::Anthropic, 529, "Overloaded") }
}
