use serde_json::{Value, json};

use super::Events;
use crate::Request;
use crate::answer::{Answer, OUTPUT_TOKENS, SpelledCall};
use crate::request::text;
use crate::signature::seal;

/// An output item as it is announced, the events that fill it, and the finished item.
type Item = (Value, Vec<Value>, Value);

pub fn events(answer: &Answer<'_>) -> Events {
    let id = format!("resp_{}", answer.number);
    let event = |kind: &str, fields: Value| lifecycle(answer.request, &id, kind, fields);
    let mut all = vec![event("created", json!({})), event("in_progress", json!({}))];
    let mut output = Vec::new();
    let reasoning = answer.manner.thought.map(|thought| reasoning(answer, thought));
    let message = (!answer.text.is_empty()).then(|| message(answer));
    let calls = answer.calls.iter().map(|call| function_call(answer, call));
    for (index, (added, filling, done)) in reasoning.into_iter().chain(message).chain(calls).enumerate() {
        all.push(json!({"type": "response.output_item.added", "output_index": index, "item": added}));
        let place = json!({"item_id": done["id"], "output_index": index});
        all.extend(filling.iter().map(|event| merged(event, place.clone())));
        all.push(json!({"type": "response.output_item.done", "output_index": index, "item": done}));
        output.push(done);
    }

    let usage = json!({
        "input_tokens": answer.input_tokens,
        "input_tokens_details": {"cached_tokens": answer.manner.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": OUTPUT_TOKENS, "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": answer.input_tokens + OUTPUT_TOKENS,
    });
    let (status, details) = match answer.reason("completed", "completed", "max_output_tokens") {
        "completed" => ("completed", Value::Null),
        reason => ("incomplete", json!({"reason": reason})),
    };
    all.push(event(status, json!({"status": status, "incomplete_details": details, "output": output, "usage": usage})));
    let tail = all.iter().rev().position(|event| text(&event["type"]).ends_with(".delta")).unwrap_or(0) + 1;
    let error = json!({"code": "server_error", "message": "An error occurred while processing your request."});
    Events { all, tail, error: event("failed", json!({"status": "failed", "error": error})) }
}

pub fn failure(request: &Request, error: &Value) -> Vec<Value> {
    let event = |kind: &str, fields: Value| lifecycle(request, "resp_failed", kind, fields);
    let failed = json!({"status": "failed", "error": {"code": error["code"], "message": error["message"]}});
    let error = json!({"type": "error", "error": error});
    vec![event("created", json!({})), event("in_progress", json!({})), error, event("failed", failed)]
}

fn lifecycle(request: &Request, id: &str, kind: &str, fields: Value) -> Value {
    let response = json!({
        "id": id, "object": "response", "created_at": 0, "model": request.model(), "status": "in_progress",
        "error": null, "incomplete_details": null, "output": [], "usage": null,
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    });
    json!({"type": format!("response.{kind}"), "response": merged(&response, fields)})
}

fn reasoning(answer: &Answer<'_>, thought: &str) -> Item {
    let event = |kind: &str, fields: Value| {
        merged(&json!({"type": format!("response.reasoning_summary_{kind}"), "summary_index": 0}), fields)
    };
    let part = |text: &str| json!({"type": "summary_text", "text": text});
    let mut filling = vec![event("part.added", json!({"part": part("")}))];
    filling.extend(answer.text_pieces(thought).iter().map(|piece| event("text.delta", json!({"delta": piece}))));
    filling.extend([event("text.done", json!({"text": thought})), event("part.done", json!({"part": part(thought)}))]);

    let id = format!("rs_{}", answer.number);
    let added = json!({"type": "reasoning", "id": id, "summary": []});
    let done = merged(&added, json!({"summary": [part(thought)], "encrypted_content": format!("{id}.{}", seal(&id))}));
    (added, filling, done)
}

fn message(answer: &Answer<'_>) -> Item {
    let event =
        |kind: &str, fields: Value| merged(&json!({"type": format!("response.{kind}"), "content_index": 0}), fields);
    let part = |text: &str| json!({"type": "output_text", "text": text, "annotations": []});
    let mut filling = vec![event("content_part.added", json!({"part": part("")}))];
    for piece in answer.text_pieces(answer.text) {
        filling.push(event("output_text.delta", json!({"delta": piece, "logprobs": []})));
    }
    filling.push(event("output_text.done", json!({"text": answer.text, "logprobs": []})));
    filling.push(event("content_part.done", json!({"part": part(answer.text)})));

    let id = format!("msg_{}", answer.number);
    let added = json!({"type": "message", "id": id, "role": "assistant", "status": "in_progress", "content": []});
    let done = merged(&added, json!({"status": "completed", "content": [part(answer.text)]}));
    (added, filling, done)
}

fn function_call(answer: &Answer<'_>, call: &SpelledCall<'_>) -> Item {
    // Codex's newer models have one tool, which takes JavaScript that calls the others.
    if call.name == "exec" {
        let item = json!({"type": "custom_tool_call", "id": format!("ctc_{}", call.id), "call_id": call.id, "name": call.name, "input": call.arguments});
        return (item.clone(), Vec::new(), item);
    }
    let delta = |piece| json!({"type": "response.function_call_arguments.delta", "delta": piece});
    let mut filling: Vec<Value> = answer.argument_pieces(&call.arguments).into_iter().map(delta).collect();
    filling
        .push(json!({"type": "response.function_call_arguments.done", "name": call.name, "arguments": call.arguments}));
    let added = json!({
        "type": "function_call", "id": format!("fc_{}", call.id), "call_id": call.id, "name": call.name,
        "status": "in_progress", "arguments": "",
    });
    let done = merged(&added, json!({"status": "completed", "arguments": call.arguments}));
    (added, filling, done)
}

fn merged(object: &Value, more: Value) -> Value {
    let mut merged = object.clone();
    if let (Value::Object(fields), Value::Object(more)) = (&mut merged, more) {
        fields.extend(more);
    }
    merged
}
