//! OpenAI's Responses API, without state on the server: reasoning comes back encrypted and is sent again.

use serde_json::{Value, json};

use super::{Format, Request, items, set, text};
use crate::draft::{Draft, Ending};
use crate::transcript::{Content, Entry, Part};

pub struct Responses;

impl Format for Responses {
    fn path(&self, _model: &str) -> String {
        "responses".into()
    }

    fn body(&self, &Request { options, instructions, tools, entries }: &Request<'_>) -> Value {
        let mut input = Vec::new();
        for entry in entries {
            match entry {
                Entry::Prompt(prompt) => input.push(
                    json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": prompt.to_string()}]}),
                ),
                Entry::Reply(parts) => input.extend(parts.iter().filter_map(item)),
                Entry::Results(outcomes) => input.extend(
                    outcomes.iter().map(|result| json!({"type": "function_call_output", "call_id": result.id, "output": result.text})),
                ),
            }
        }
        // Left strict, every optional argument would become a required one.
        let tools = tools.iter().map(|tool| {
            json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false})
        });
        let mut body = json!({
            "model": options.model,
            "stream": true,
            "store": false,
            "prompt_cache_key": options.cache_key,
            "instructions": instructions,
        });
        // The models from before reasoning refuse to be asked for it.
        let reasons = !["gpt-4", "gpt-3"].iter().any(|family| options.model.starts_with(family));
        set(&mut body, &["include"], reasons.then(|| json!(["reasoning.encrypted_content"])));
        set(&mut body, &["tools"], Value::from_iter(tools));
        set(&mut body, &["input"], input);
        set(&mut body, &["max_output_tokens"], options.max_output_tokens);
        set(&mut body, &["reasoning", "effort"], options.effort.as_deref());
        body
    }

    fn read(&self, event: Value, draft: &mut Draft<'_>) {
        let (item, response) = (&event["item"], &event["response"]);
        // llama.cpp names an item but does not number it.
        let slot = event["output_index"]
            .as_u64()
            .unwrap_or_else(|| draft.slot_named(text(event.get("item_id").unwrap_or(&item["id"]))));
        match text(&event["type"]) {
            "response.output_item.added" if item["type"] == "function_call" => {
                draft.call(slot, text(&item["call_id"]), text(&item["name"]));
            }
            "response.output_text.delta" | "response.refusal.delta" => draft.text(slot, text(&event["delta"])),
            "response.function_call_arguments.delta" => draft.arguments(slot, text(&event["delta"])),
            "response.output_item.done" => complete(slot, item, draft),
            kind @ ("response.completed" | "response.incomplete") => {
                draft.count(&response["usage"], ["input_tokens", "output_tokens", "input_tokens_details"]);
                draft.ending = match text(&response["incomplete_details"]["reason"]) {
                    why @ "content_filter" => Ending::Withheld(why.into()),
                    _ if kind == "response.incomplete" => Ending::Truncated,
                    _ => Ending::Complete,
                };
            }
            "response.failed" => draft.ending = Ending::Error(response["error"].clone()),
            "error" => draft.ending = Ending::Error(event),
            _ => {}
        }
    }
}

/// A finished item is the last word on what was streamed of it, which may have been nothing.
fn complete(slot: u64, item: &Value, draft: &mut Draft<'_>) {
    let kept: &[&str] = match text(&item["type"]) {
        "function_call" => {
            draft.call(slot, text(&item["call_id"]), text(&item["name"]));
            draft.settle_arguments(slot, text(&item["arguments"]));
            &[]
        }
        "message" => {
            if draft.is_empty_at(slot) {
                items(&item["content"]).iter().for_each(|piece| draft.text(slot, text(&piece["text"])));
            }
            &["phase"]
        }
        // Without its id, which would name something that the server did not keep.
        "reasoning" if !text(&item["encrypted_content"]).is_empty() => &["type", "summary", "encrypted_content"],
        "reasoning" if !items(&item["content"]).is_empty() => &["type", "summary", "content"],
        _ => &[],
    };
    for name in kept.iter().filter(|name| !item[**name].is_null()) {
        draft.extra(slot).insert(name.to_string(), item[*name].clone());
    }
}

fn item(part: &Part) -> Option<Value> {
    Some(part.with_extra(match &part.content {
        Content::Text(text) if text.is_empty() => return None,
        Content::Text(text) => json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}),
        Content::Call(call) => {
            json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments.to_string()})
        }
        Content::Thought if part.extra.contains_key("type") => json!({"summary": []}),
        Content::Thought => return None,
    }))
}
