//! OpenAI's Chat Completions, and the servers that imitate it, each a little differently.

use serde_json::{Value, json};

use super::{Format, Request, items, number, set, text};
use crate::draft::{Draft, Ending};
use crate::transcript::{Content, Entry, Part};

const THOUGHT: u64 = u64::MAX;
const TEXT: u64 = u64::MAX - 1;
const DETAILS: &str = "reasoning_details";

pub struct Chat;

impl Format for Chat {
    fn path(&self, _model: &str) -> String {
        "chat/completions".into()
    }

    fn body(&self, &Request { options, instructions, tools, entries }: &Request<'_>) -> Value {
        let mut messages = vec![json!({"role": "system", "content": instructions})];
        for entry in entries {
            // Mistral's models take no prompt straight after a result.
            if matches!(entry, Entry::Prompt(_)) && messages.last().is_some_and(|last| last["role"] == "tool") {
                messages.push(json!({"role": "assistant", "content": "I was interrupted here."}));
            }
            match entry {
                Entry::Prompt(prompt) => match messages.last_mut().filter(|last| last["role"] == "user") {
                    // Many local models' templates insist that the roles alternate.
                    Some(last) => last["content"] = format!("{}\n\n{prompt}", text(&last["content"])).into(),
                    None => messages.push(json!({"role": "user", "content": prompt.to_string()})),
                },
                Entry::Reply(parts) => messages.push(reply(parts)),
                Entry::Results(outcomes) => messages.extend(
                    outcomes
                        .iter()
                        .map(|result| json!({"role": "tool", "tool_call_id": result.id, "content": result.text})),
                ),
            }
        }
        let tools = tools.iter().map(|tool| {
            json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters}})
        });
        let is_openai = options.host == "api.openai.com" || options.host.ends_with(".azure.com");
        // Through OpenRouter, Anthropic's models cache nothing unless asked.
        let must_ask = options.host == "openrouter.ai" && options.model.contains("anthropic/");
        let mut body = json!({"model": options.model, "stream": true, "stream_options": {"include_usage": true}});
        set(&mut body, &["tools"], Value::from_iter(tools));
        set(&mut body, &["messages"], messages);
        set(&mut body, &[if is_openai { "max_completion_tokens" } else { "max_tokens" }], options.max_output_tokens);
        set(&mut body, &["reasoning_effort"], options.effort.as_deref());
        set(&mut body, &["prompt_cache_key"], (options.host == "api.openai.com").then_some(&*options.cache_key));
        set(&mut body, &["cache_control", "type"], must_ask.then_some("ephemeral"));
        body
    }

    fn read(&self, event: Value, draft: &mut Draft<'_>) {
        if !event["error"].is_null() || event["object"] == "error" {
            draft.ending = Ending::Error(event);
            return;
        }
        let (choice, usage) = (&event["choices"][0], &event["usage"]);
        let delta = &choice["delta"];
        for name in ["reasoning_content", "reasoning"] {
            draft.extend(THOUGHT, name, text(&delta[name]));
        }
        items(&delta[DETAILS]).iter().for_each(|detail| add_detail(detail, draft));
        draft.text(TEXT, text(&delta["content"]));
        // Mistral's reasoning models send a list.
        items(&delta["content"]).iter().for_each(|piece| draft.text(TEXT, text(&piece["text"])));
        draft.text(TEXT, text(&delta["refusal"]));

        for call in items(&delta["tool_calls"]) {
            let (slot, function) = (number(&call["index"]), &call["function"]);
            draft.call(slot, text(&call["id"]), text(&function["name"]));
            match &function["arguments"] {
                Value::Object(_) => draft.arguments(slot, &function["arguments"].to_string()),
                piece => draft.arguments(slot, text(piece)),
            }
            // Gemini's signature.
            if call["extra_content"].is_object() {
                draft.extra(slot).insert("extra_content".into(), call["extra_content"].clone());
            }
        }
        if usage.is_object() {
            draft.count(usage, ["prompt_tokens", "completion_tokens", "prompt_tokens_details"]);
        }
        draft.ending = match text(&choice["finish_reason"]) {
            "" => return,
            "length" | "model_length" => Ending::Truncated,
            why @ "content_filter" => Ending::Withheld(why.into()),
            why @ ("error" | "abort" | "insufficient_system_resource" | "network_error") => {
                Ending::Error(json!({"message": format!("the answer ended with {why}")}))
            }
            _ => Ending::Complete,
        };
    }
}

fn reply(parts: &[Part]) -> Value {
    let calls = parts.iter().filter_map(|part| {
        let call = part.call()?;
        let function = json!({"name": call.name, "arguments": call.arguments.to_string()});
        Some(part.with_extra(json!({"id": call.id, "type": "function", "function": function})))
    });
    let mut message = json!({"role": "assistant", "content": parts.iter().filter_map(Part::text).collect::<String>()});
    set(&mut message, &["tool_calls"], Value::from_iter(calls));
    parts.iter().filter(|part| part.content == Content::Thought).fold(message, |message, part| part.with_extra(message))
}

/// OpenRouter streams a thought's text in pieces, and wants each thought back whole, with its signature.
fn add_detail(detail: &Value, draft: &mut Draft<'_>) {
    let Value::Array(details) = draft.extra(THOUGHT).entry(DETAILS).or_insert(json!([])) else { return };
    let continued = details.last_mut().filter(|last| {
        last["type"] == detail["type"] && last["index"] == detail["index"] && detail["type"] != "reasoning.encrypted"
    });
    let Some((Value::Object(last), piece)) = continued.zip(detail.as_object()) else {
        return details.push(detail.clone());
    };
    for (name, value) in piece.iter().filter(|(_, value)| !value.is_null() && *value != "") {
        match last.get_mut(name) {
            Some(Value::String(known)) if name == "text" || name == "summary" => *known += text(value),
            _ => drop(last.insert(name.clone(), value.clone())),
        }
    }
}
