use axum::http::HeaderMap;
use serde_json::Value;

use super::{Verdict, is_name, settle};
use crate::Request;
use crate::request::{items, text};
use crate::signature::{Prefix, blocks, seal};

const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

pub fn check(request: &Request, headers: &HeaderMap) -> Verdict {
    let body = &request.body;
    require!(headers.contains_key("anthropic-version"), "anthropic-version: header is required");
    let limit = body["max_tokens"].as_u64().ok_or("max_tokens: Field required")?;
    if let Some(budget) = body["thinking"]["budget_tokens"].as_u64() {
        require!(budget >= 1024, "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024");
        require!(budget < limit, "`max_tokens` must be greater than `thinking.budget_tokens`");
    }
    let mut betas = headers.get_all("anthropic-beta").iter().filter_map(|value| value.to_str().ok());
    require!(
        body["thinking"]["block_binding"].is_null() || betas.any(|betas| betas.contains(BINDING_BETA)),
        "thinking.block_binding: Extra inputs are not permitted without `{BINDING_BETA}` in `anthropic-beta`"
    );
    let messages = items(&body["messages"]);
    require!(!messages.is_empty(), "messages: at least one message is required");
    require!(!items(&body["system"]).iter().any(is_blank), "system: text content blocks must be non-empty");
    tools(request)?;
    cache_marks(body)?;
    content(messages)?;
    pairing(messages)?;
    thinking(body)
}

fn tools(request: &Request) -> Verdict {
    let names = request.tool_names();
    for (index, tool) in request.tools().enumerate().filter(|(_, tool)| matches!(text(&tool["type"]), "" | "custom")) {
        let (at, name) = (format!("tools.{index}.custom"), text(&tool["name"]));
        require!(is_name(name, "_-", 128), "{at}.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'");
        require!(tool["input_schema"]["type"] == "object", "{at}.input_schema.type: Input should be 'object'");
        require!(names.iter().filter(|other| **other == name).count() == 1, "tools: Tool names must be unique.");
    }
    Ok(())
}

fn cache_marks(body: &Value) -> Verdict {
    let content = items(&body["messages"]).iter().flat_map(|message| items(&message["content"]));
    let content = content.flat_map(|block| items(&block["content"]).iter().chain([block]));
    let markable = content.chain(items(&body["system"])).chain(items(&body["tools"])).chain([body]);
    let marks = markable.filter(|block| block["cache_control"].is_object()).count();
    require!(marks <= 4, "A maximum of 4 blocks with cache_control may be provided. Found {marks}.");
    Ok(())
}

fn is_blank(block: &Value) -> bool {
    block.as_str().or(block["text"].as_str()).is_some_and(|text| text.trim().is_empty())
}

fn content(messages: &[Value]) -> Verdict {
    for (index, message) in messages.iter().enumerate() {
        let (role, content) = (text(&message["role"]), blocks(&message["content"]));
        require!(matches!(role, "user" | "assistant" | "system"), "messages.{index}: Unexpected role \"{role}\"");
        require!(
            !content.is_empty() || role == "system" || (role == "assistant" && index + 1 == messages.len()),
            "messages.{index}: all messages must have non-empty content except for the optional final assistant message"
        );
        for (place, block) in content.iter().enumerate() {
            let at = format_args!("messages.{index}.content.{place}");
            require!(
                !is_blank(block) && !items(&block["content"]).iter().any(is_blank),
                "{at}: text content blocks must be non-empty and contain non-whitespace text"
            );
            match text(&block["type"]) {
                "tool_use" => {
                    require!(block["input"].is_object(), "{at}.tool_use.input: Input should be a valid dictionary");
                    let id = text(&block["id"]);
                    require!(
                        is_name(id, "_-", usize::MAX),
                        "{at}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
                    );
                }
                "tool_result" if block["is_error"] == true => {
                    let empty = block["content"] == "" || blocks(&block["content"]).is_empty();
                    require!(!empty, "{at}.tool_result: content cannot be empty if `is_error` is true");
                }
                "thinking" => {
                    require!(
                        block["cache_control"].is_null(),
                        "{at}.thinking.cache_control: Extra inputs are not permitted"
                    );
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// Messages of one role in a row count as one, and results must come first in theirs.
fn pairing(messages: &[Value]) -> Verdict {
    let unanswered = |index: usize, open: &[&str]| {
        let ids = open.join(", ");
        format!("messages.{index}: `tool_use` ids were found without `tool_result` blocks immediately after: {ids}.")
    };
    let (mut open, mut answering) = (Vec::new(), false);
    for (index, message) in messages.iter().enumerate() {
        for block in blocks(&message["content"]) {
            if block["type"] == "tool_result" {
                let id = text(&block["tool_use_id"]);
                require!(
                    message["role"] == "user" && settle(&mut open, id),
                    "messages.{index}: unexpected `tool_use_id` found in `tool_result` blocks: {id}. Each \
                     `tool_result` block must have a corresponding `tool_use` block in the previous message."
                );
                answering = !open.is_empty();
                continue;
            }
            require!(open.is_empty() || (message["role"] == "assistant" && !answering), "{}", unanswered(index, &open));
            if block["type"] == "tool_use" {
                require!(!open.contains(&text(&block["id"])), "messages.{index}: `tool_use` ids must be unique");
                open.push(text(&block["id"]));
            }
        }
    }
    require!(open.is_empty(), "{}", unanswered(messages.len() - 1, &open));
    Ok(())
}

fn thinking(body: &Value) -> Verdict {
    let messages = items(&body["messages"]);
    if !messages.iter().flat_map(|message| items(&message["content"])).any(|block| block["type"] == "thinking") {
        return Ok(());
    }
    let dropping = body["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block";
    let mut prefix = Prefix::before_messages(body);
    for (index, message) in messages.iter().enumerate() {
        for (place, block) in blocks(&message["content"]).iter().enumerate() {
            if block["type"] == "thinking" {
                let (thought, signature) = (text(&block["thinking"]), text(&block["signature"]));
                let invalid = format_args!("messages.{index}.content.{place}: Invalid `signature` in `thinking` block");
                require!(signature.starts_with(&seal(thought)), "{invalid}");
                require!(
                    dropping || prefix.binds(thought, signature),
                    "{invalid}. The block is bound to a different conversation. Remove the block, or set \
                     `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\"."
                );
            }
            prefix.add(text(&message["role"]), block);
        }
    }
    Ok(())
}
