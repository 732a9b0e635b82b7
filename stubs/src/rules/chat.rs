use serde_json::Value;

use super::{Verdict, is_name, settle};
use crate::Request;
use crate::request::{items, text};

pub fn check(request: &Request) -> Verdict {
    for (index, tool) in request.tools().enumerate().filter(|(_, tool)| tool["type"] != "custom") {
        require!(tool["type"] == "function", "Missing required parameter: 'tools[{index}].type'.");
        require!(
            is_name(text(&tool["function"]["name"]), "_-", 64),
            "Invalid 'tools[{index}].function.name': string does not match pattern '^[a-zA-Z0-9_-]{{1,64}}$'."
        );
    }
    let messages = items(&request.body["messages"]);
    require!(!messages.is_empty(), "Invalid 'messages': empty array. Expected an array with minimum length 1.");
    messages.iter().enumerate().try_for_each(|(index, message)| content(index, message))?;
    pairing(messages)
}

/// Unlike the other vendors, this one takes an empty string.
fn content(index: usize, message: &Value) -> Verdict {
    for key in ["content", "tool_calls"] {
        let empty = message[key].as_array().is_some_and(Vec::is_empty);
        require!(!empty, "Invalid 'messages[{index}].{key}': empty array. Expected an array with minimum length 1.");
    }
    require!(
        !message["content"].is_null() || message["tool_calls"].is_array(),
        "Invalid value for 'messages[{index}].content': expected a string, got null."
    );
    for call in items(&message["tool_calls"]).iter().filter(|call| call["type"] != "custom") {
        let at = format_args!("messages[{index}].tool_calls");
        require!(call["type"] == "function", "Missing required parameter: 'type' in '{at}'.");
        require!(
            call["function"]["arguments"].is_string(),
            "Invalid type for 'arguments' in '{at}': expected a string."
        );
    }
    Ok(())
}

fn pairing(messages: &[Value]) -> Verdict {
    let mut open = Vec::new();
    for message in messages.iter().chain([&Value::Null]) {
        if message["role"] == "tool" {
            require!(
                settle(&mut open, text(&message["tool_call_id"])),
                "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with \
                 'tool_calls'."
            );
            continue;
        }
        require!(
            open.is_empty(),
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each \
             'tool_call_id'. The following tool_call_ids did not have response messages: {}",
            open.join(", ")
        );
        open.extend(items(&message["tool_calls"]).iter().map(|call| text(&call["id"])));
    }
    Ok(())
}
