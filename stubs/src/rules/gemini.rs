use std::collections::HashMap;

use serde_json::Value;

use super::{Verdict, gemini_schema, is_name};
use crate::Request;
use crate::answer::Answer;
use crate::request::{field, items, text};
use crate::signature::{seal, seal_call};

/// Documented for calls that another model made.
const PLACEHOLDERS: [&str; 2] = ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"];

/// The first call of each answer so far, and whether it always came with a signature.
#[derive(Default)]
pub struct IssuedCalls(HashMap<String, bool>);

impl IssuedCalls {
    pub fn note(&mut self, answer: &Answer<'_>) {
        if let Some(call) = answer.calls.first() {
            let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
            *self.0.entry(seal_call(call.name, &arguments)).or_insert(true) &= answer.manner.thought.is_some();
        }
    }
}

pub fn check(request: &Request, issued: &IssuedCalls) -> Verdict {
    for (index, tool) in request.tools().enumerate().filter(|(_, tool)| !tool["name"].is_null()) {
        declaration(&format!("tools[0].function_declarations[{index}]"), tool)?;
    }
    let contents = items(&request.body["contents"]);
    require!(!contents.is_empty(), "GenerateContentRequest.contents: contents is not specified");
    contents.iter().enumerate().try_for_each(|(index, content)| parts(index, content))?;
    pairing(contents)?;
    signatures(contents, issued)
}

fn declaration(at: &str, tool: &Value) -> Verdict {
    let name = text(&tool["name"]);
    require!(
        is_name(name, "_.:-", 128) && name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_'),
        "{at}.name: Invalid function name. Must start with a letter or an underscore. Must be alphameric (a-z, A-Z, \
         0-9), underscores (_), dots (.), colons (:), or dashes (-), with a maximum length of 128."
    );
    if tool["parameters"].is_null() {
        return Ok(());
    }
    require!(
        field(tool, "parametersJsonSchema").is_null(),
        "{at}: parameters_json_schema must not be set when parameters is set."
    );
    gemini_schema::check(&format!("{at}.parameters"), &tool["parameters"])
}

fn parts(index: usize, content: &Value) -> Verdict {
    require!(matches!(text(&content["role"]), "" | "user" | "model"), "Please use a valid role: user, model.");
    require!(!items(&content["parts"]).is_empty(), "contents[{index}].parts: contents.parts must not be empty.");
    for (place, part) in items(&content["parts"]).iter().enumerate() {
        let at = format_args!("contents[{index}].parts[{place}]");
        // The model's own empty parts may come back.
        let empty = part["text"] == "" && content["role"] != "model";
        require!(!empty, "{at}: Unable to submit request because it must have a text parameter.");
        let (call, result) = (field(part, "functionCall"), field(part, "functionResponse"));
        require!(
            call["args"].is_null() || call["args"].is_object(),
            "Invalid value at '{at}.function_call.args': not an object"
        );
        require!(
            result.is_null() || result["response"].is_object(),
            "Invalid value at '{at}.function_response.response': not an object"
        );
    }
    Ok(())
}

fn each<'a>(content: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    items(&content["parts"]).iter().map(move |part| field(part, kind)).filter(|found| !found.is_null())
}

fn pairing(contents: &[Value]) -> Verdict {
    let mut open: Vec<&Value> = Vec::new();
    for (index, content) in contents.iter().chain([&Value::Null]).enumerate() {
        let results: Vec<&Value> = each(content, "functionResponse").collect();
        // Google's own clients keep each chunk of a reply as a content of its own.
        if content["role"] == "model" && results.is_empty() {
            open.extend(each(content, "functionCall"));
            require!(
                index > 0 || open.is_empty(),
                "Please ensure that function call turn comes immediately after a user turn or after a function \
                 response turn."
            );
            continue;
        }
        require!(
            results.is_empty() || !open.is_empty(),
            "Please ensure that function response turn comes immediately after a function call turn."
        );
        require!(
            results.len() == open.len(),
            "Please ensure that the number of function response parts is equal to the number of function call parts \
             of the function call turn."
        );
        for result in results {
            let answers = |call: &&Value| {
                call["name"] == result["name"] && (result["id"].is_null() || call["id"] == result["id"])
            };
            let call = open.iter().position(answers);
            open.remove(call.ok_or_else(|| {
                format!("contents[{index}]: the function response {} matches no function call.", result["name"])
            })?);
        }
    }
    Ok(())
}

fn signatures(contents: &[Value], issued: &IssuedCalls) -> Verdict {
    let is_prompt = |content: &Value| content["role"] != "model" && each(content, "functionResponse").next().is_none();
    let current_turn = contents.iter().rposition(is_prompt).unwrap_or(0);
    let mut first_call = true;
    for (index, content) in contents.iter().enumerate() {
        first_call |= content["role"] != "model";
        for part in items(&content["parts"]) {
            let call = field(part, "functionCall");
            let required = !call.is_null() && std::mem::take(&mut first_call) && index > current_turn;
            let expected = || if call.is_null() { seal("text") } else { seal_call(text(&call["name"]), &call["args"]) };
            if let Some(signature) = field(part, "thoughtSignature").as_str() {
                require!(
                    signature == expected() || PLACEHOLDERS.contains(&signature),
                    "contents[{index}]: Corrupted thought signature."
                );
            } else if required {
                require!(
                    issued.0.get(&expected()) != Some(&true),
                    "Function call is missing a thought_signature in functionCall parts. Additional data, function \
                     call {}, position {index}.",
                    call["name"]
                );
            }
        }
    }
    Ok(())
}
