use serde_json::Value;

use super::{Verdict, is_name, settle};
use crate::Request;
use crate::request::{items, text};
use crate::signature::seal;

pub fn check(request: &Request) -> Verdict {
    let body = &request.body;
    for (index, tool) in request.tools().enumerate().filter(|(_, tool)| tool["type"] == "function") {
        let name =
            tool["name"].as_str().ok_or_else(|| format!("Missing required parameter: 'tools[{index}].name'."))?;
        require!(
            is_name(name, "_-", 64),
            "Invalid 'tools[{index}].name': string does not match pattern '^[a-zA-Z0-9_-]{{1,64}}$'."
        );
    }
    for key in ["messages", "max_tokens", "max_completion_tokens", "reasoning_effort"] {
        require!(body[key].is_null(), "Unsupported parameter: '{key}'.");
    }
    // The stub stores nothing.
    require!(
        body["previous_response_id"].is_null(),
        "Previous response with id {} not found.",
        body["previous_response_id"]
    );
    let input = items(&body["input"]);
    require!(!input.is_empty() || !text(&body["input"]).is_empty(), "Missing required parameter: 'input'.");

    let mut open = Vec::new();
    for (index, item) in input.iter().enumerate() {
        let id = text(&item["call_id"]);
        match text(&item["type"]) {
            "" | "message" => message(index, item)?,
            "reasoning" | "item_reference" => reasoning(body["store"] != false, item, &input[index + 1..])?,
            "function_call" => {
                require!(!id.is_empty(), "Missing required parameter: 'input[{index}].call_id'.");
                require!(
                    item["arguments"].is_string(),
                    "Invalid type for 'input[{index}].arguments': expected a string."
                );
                open.push(id);
            }
            "function_call_output" => {
                require!(!item["output"].is_null(), "Missing required parameter: 'input[{index}].output'.");
                require!(settle(&mut open, id), "No tool call found for function call output with call_id {id}.");
            }
            _ => {}
        }
    }
    require!(open.is_empty(), "No tool output found for function call {}.", open[0]);
    Ok(())
}

fn message(index: usize, item: &Value) -> Verdict {
    let role = text(&item["role"]);
    require!(
        matches!(role, "user" | "assistant" | "system" | "developer"),
        "Invalid value for 'input[{index}].role': '{role}'."
    );
    require!(!item["content"].is_null(), "Missing required parameter: 'input[{index}].content'.");
    let allowed: &[&str] =
        if role == "assistant" { &["output_text", "refusal"] } else { &["input_text", "input_image", "input_file"] };
    for kind in items(&item["content"]).iter().map(|part| text(&part["type"])) {
        require!(
            allowed.contains(&kind),
            "Invalid value in 'input[{index}]': '{kind}'. Supported values are: {allowed:?}."
        );
    }
    Ok(())
}

fn reasoning(stored: bool, item: &Value, following: &[Value]) -> Verdict {
    let (id, encrypted) = (text(&item["id"]), item["encrypted_content"].as_str());
    require!(
        stored || encrypted.is_some(),
        "Item with id '{id}' not found. Items are not persisted when `store` is set to false. Try again with `store` \
         set to true, or remove this item from your input."
    );
    if item["type"] == "item_reference" {
        return Ok(());
    }
    require!(item["summary"].is_array(), "Missing required parameter: 'summary' of the item '{id}'.");
    let issued = |content: &str| content.split_once('.').is_some_and(|(id, sealed)| sealed == seal(id));
    require!(encrypted.is_none_or(issued), "The encrypted content for item {id} could not be verified.");
    let next = following.iter().find(|next| next["type"] != "reasoning");
    require!(
        next.is_some_and(|next| next["role"] == "assistant" || text(&next["type"]).ends_with("_call")),
        "Item '{id}' of type 'reasoning' was provided without its required following item."
    );
    Ok(())
}
