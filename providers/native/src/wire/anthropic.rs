//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Format, Request, number, set, text};
use crate::draft::{Draft, Ending};
use crate::transcript::{Content, Entry, Part};

/// The field is required, and every current model takes this many.
const USUAL_OUTPUT_TOKENS: u32 = 32_000;

pub struct Messages;

impl Format for Messages {
    fn path(&self, _model: &str) -> String {
        "messages".into()
    }

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("x-api-key", key.to_owned())
    }

    fn body(&self, &Request { options, instructions, tools, entries }: &Request<'_>) -> Value {
        let cached = json!({"type": "ephemeral"});
        let mut messages: Vec<Value> = entries.iter().map(message).collect();
        // A mark finds only what was cached within 20 blocks of it, so the last request's end is marked again.
        for message in messages.iter_mut().rev().filter(|message| message["role"] == "user").take(2) {
            if let Some(last) = message["content"].as_array_mut().and_then(|blocks| blocks.last_mut()) {
                last["cache_control"] = cached.clone();
            }
        }
        let tools = tools.iter().map(|tool| {
            let mut described =
                json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters});
            // Otherwise an edit's text is held back until it is complete.
            let streams = !tool.only_looks && options.host == "api.anthropic.com";
            set(&mut described, &["eager_input_streaming"], streams.then_some(true));
            described
        });
        let mut body = json!({
            "model": options.model,
            "stream": true,
            "max_tokens": options.max_output_tokens.unwrap_or(USUAL_OUTPUT_TOKENS),
            "system": [{"type": "text", "text": instructions, "cache_control": cached}],
        });
        set(&mut body, &["tools"], Value::from_iter(tools));
        set(&mut body, &["messages"], messages);
        set(&mut body, &["thinking", "type"], options.effort.as_ref().map(|_| "adaptive"));
        set(&mut body, &["output_config", "effort"], options.effort.as_deref());
        body
    }

    fn read(&self, event: Value, draft: &mut Draft<'_>) {
        let (slot, block, delta) = (number(&event["index"]), &event["content_block"], &event["delta"]);
        match text(&event["type"]) {
            "message_start" => count(&event["message"]["usage"], draft),
            "content_block_start" => match text(&block["type"]) {
                "text" => draft.text(slot, text(&block["text"])),
                "tool_use" => draft.call(slot, text(&block["id"]), text(&block["name"])),
                "thinking" | "redacted_thinking" => *draft.extra(slot) = block.as_object().cloned().unwrap_or_default(),
                _ => {}
            },
            "content_block_delta" => match text(&delta["type"]) {
                "text_delta" => draft.text(slot, text(&delta["text"])),
                "input_json_delta" => draft.arguments(slot, text(&delta["partial_json"])),
                "thinking_delta" => draft.extend(slot, "thinking", text(&delta["thinking"])),
                "signature_delta" => draft.extend(slot, "signature", text(&delta["signature"])),
                _ => {}
            },
            "message_delta" => {
                count(&event["usage"], draft);
                draft.ending = match delta["stop_reason"].as_str() {
                    None => return,
                    Some("max_tokens" | "model_context_window_exceeded") => Ending::Truncated,
                    Some(why @ "refusal") => Ending::Withheld(why.into()),
                    Some(_) => Ending::Complete,
                };
            }
            "error" => draft.ending = Ending::Error(event),
            _ => {}
        }
    }
}

fn message(entry: &Entry) -> Value {
    let (role, content): (_, Value) = match entry {
        Entry::Prompt(prompt) => ("user", json!([{"type": "text", "text": prompt.to_string()}])),
        Entry::Reply(parts) => ("assistant", parts.iter().filter_map(block).collect()),
        Entry::Results(outcomes) => {
            let blocks = outcomes.iter().map(|outcome| {
                json!({"type": "tool_result", "tool_use_id": outcome.id, "content": outcome.text, "is_error": !outcome.ok})
            });
            ("user", blocks.collect())
        }
    };
    Value::from_iter([("role", role.into()), ("content", content)])
}

fn block(part: &Part) -> Option<Value> {
    match &part.content {
        Content::Text(text) => (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text})),
        Content::Call(call) => {
            Some(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}))
        }
        Content::Thought => part.extra.contains_key("type").then(|| part.extra.clone().into()),
    }
}

/// The counts are running totals, and `input_tokens` leaves out those that the cache had a part in.
fn count(reported: &Value, draft: &mut Draft<'_>) {
    let usage = &mut draft.usage;
    let mut fresh = usage.input_tokens.saturating_sub(usage.cache_read_tokens.saturating_add(usage.cache_write_tokens));
    for (field, total) in [
        ("input_tokens", &mut fresh),
        ("output_tokens", &mut usage.output_tokens),
        ("cache_read_input_tokens", &mut usage.cache_read_tokens),
        ("cache_creation_input_tokens", &mut usage.cache_write_tokens),
    ] {
        *total = number(&reported[field]).max(*total);
    }
    usage.input_tokens = fresh.saturating_add(usage.cache_read_tokens).saturating_add(usage.cache_write_tokens);
}
