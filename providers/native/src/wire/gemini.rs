//! Gemini's generateContent.

use serde_json::{Value, json};

use super::{Format, Request, items, number, set, text};
use crate::draft::{Draft, Ending, is_our_id};
use crate::transcript::{Content, Entry, Outcome, Part};

const SIGNATURE: &str = "thoughtSignature";

pub struct Gemini;

impl Format for Gemini {
    fn path(&self, model: &str) -> String {
        format!("models/{}:streamGenerateContent?alt=sse", model.trim_start_matches("models/"))
    }

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("x-goog-api-key", key.to_owned())
    }

    fn body(&self, &Request { options, instructions, tools, entries }: &Request<'_>) -> Value {
        let contents = entries.iter().map(|entry| {
            let (role, parts): (_, Value) = match entry {
                Entry::Prompt(prompt) => ("user", json!([{"text": prompt.to_string()}])),
                Entry::Reply(parts) => ("model", parts.iter().filter_map(part).collect()),
                Entry::Results(outcomes) => ("user", outcomes.iter().map(response).collect()),
            };
            Value::from_iter([("role", role.into()), ("parts", parts)])
        });
        let functions = tools.iter().map(
            |tool| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}),
        );
        let mut body = json!({"systemInstruction": {"parts": [{"text": instructions}]}});
        set(
            &mut body,
            &["tools"],
            (!tools.is_empty()).then(|| json!([{"functionDeclarations": Value::from_iter(functions)}])),
        );
        set(&mut body, &["contents"], Value::from_iter(contents));
        set(&mut body, &["generationConfig", "maxOutputTokens"], options.max_output_tokens);
        let level = options.effort.as_deref().map(str::to_uppercase);
        set(&mut body, &["generationConfig", "thinkingConfig", "thinkingLevel"], level);
        body
    }

    fn read(&self, event: Value, draft: &mut Draft<'_>) {
        if !event["error"].is_null() {
            draft.ending = Ending::Error(event);
            return;
        }
        let (candidate, usage) = (&event["candidates"][0], &event["usageMetadata"]);
        // A summary of the thinking is not sent back: the signatures stand for it.
        for part in items(&candidate["content"]["parts"]).iter().filter(|part| part["thought"] != true) {
            let (call, signature) = (&part["functionCall"], &part[SIGNATURE]);
            // A signed part is never merged with another.
            let slot = draft.open_text().filter(|_| call.is_null() && signature.is_null()).unwrap_or(draft.next_slot());
            if call.is_object() {
                draft.call(slot, text(&call["id"]), text(&call["name"]));
                draft.settle_arguments(slot, &call.get("args").map(Value::to_string).unwrap_or_default());
            } else {
                draft.text(slot, text(&part["text"]));
            }
            draft.extend(slot, SIGNATURE, text(signature));
        }
        if usage["promptTokenCount"].is_number() {
            draft.usage.input_tokens = number(&usage["promptTokenCount"]);
            draft.usage.cache_read_tokens = number(&usage["cachedContentTokenCount"]);
            draft.usage.output_tokens =
                number(&usage["candidatesTokenCount"]).saturating_add(number(&usage["thoughtsTokenCount"]));
        }
        draft.ending = match text(candidate.get("finishReason").unwrap_or(&event["promptFeedback"]["blockReason"])) {
            "" => return,
            "STOP" => Ending::Complete,
            "MAX_TOKENS" => Ending::Truncated,
            // Another try often does better.
            why @ ("MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" | "MALFORMED_RESPONSE" | "OTHER") => {
                Ending::Error(json!({"message": format!("the answer ended with {why}")}))
            }
            why => Ending::Withheld(why.into()),
        };
    }
}

fn part(part: &Part) -> Option<Value> {
    Some(part.with_extra(match &part.content {
        Content::Text(text) => json!({"text": text}),
        Content::Call(call) => {
            json!({"functionCall": with_id(&call.id, json!({"name": call.name, "args": call.arguments}))})
        }
        // The last signature of an answer comes in a part without text.
        Content::Thought if part.extra.contains_key(SIGNATURE) => json!({"text": ""}),
        Content::Thought => return None,
    }))
}

fn response(Outcome { id, name, ok, text, .. }: &Outcome) -> Value {
    let key = if *ok { "output" } else { "error" };
    json!({"functionResponse": with_id(id, json!({"name": name, "response": {key: text}}))})
}

fn with_id(id: &str, mut object: Value) -> Value {
    set(&mut object, &["id"], (!is_our_id(id)).then_some(id));
    object
}
