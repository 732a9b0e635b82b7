mod rules;
mod steps;
mod thinking;

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::{Step, StubModel};

const ANTHROPIC: &str = "/v1/messages";
const CHAT: &str = "/v1/chat/completions";
const RESPONSES: &str = "/v1/responses";
const GEMINI: &str = "/v1beta/models/m:streamGenerateContent?alt=sse";
const FORMATS: [&str; 4] = [ANTHROPIC, CHAT, RESPONSES, GEMINI];

fn stub(script: impl Into<Vec<Step>>) -> StubModel {
    StubModel::start(script.into(), 0).unwrap()
}

/// The whole reply, with its head.
fn post_with(model: &StubModel, path: &str, headers: &str, body: &Value) -> String {
    let (mut stream, body) = (TcpStream::connect(model.address()).unwrap(), body.to_string());
    write!(stream, "POST {path} HTTP/1.0\r\n{headers}content-length: {}\r\n\r\n{body}", body.len()).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

fn post(model: &StubModel, path: &str, body: &Value) -> String {
    let headers = match path {
        ANTHROPIC => "x-api-key: k\r\nanthropic-version: 2023-06-01\r\n",
        GEMINI => "x-goog-api-key: k\r\n",
        _ => "authorization: Bearer k\r\n",
    };
    post_with(model, path, headers, body)
}

/// The last value at that pointer in any event.
fn streamed(reply: &str, pointer: &str) -> Value {
    let events =
        reply.lines().rev().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    events.filter_map(|event| event.pointer(pointer).cloned()).next().unwrap_or_default()
}

/// A prompt, a call and its result.
fn conversation(path: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
    match path {
        ANTHROPIC => {
            json!({"model": "m", "max_tokens": 9, "tools": [{"name": "read", "input_schema": schema}], "messages": [
                {"role": "user", "content": "Go."},
                {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "read", "input": {}}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "41"}]},
            ]})
        }
        CHAT => json!({"model": "m", "tools": [{"type": "function", "function": {"name": "read"}}], "messages": [
            {"role": "user", "content": "Go."},
            {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": {"arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "a", "content": "41"},
        ]}),
        RESPONSES => json!({"model": "m", "store": false, "tools": [{"type": "function", "name": "read"}], "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Go."}]},
            {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "a", "output": "41"},
        ]}),
        _ => json!({"tools": [{"functionDeclarations": [{"name": "read", "parameters": schema}]}], "contents": [
            {"role": "user", "parts": [{"text": "Go."}]},
            {"role": "model", "parts": [{"functionCall": {"name": "read", "args": {}}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "read", "response": {"output": "41"}}}]},
        ]}),
    }
}

fn answer(path: &str, step: Step) -> String {
    post(&stub([step]), path, &conversation(path))
}

fn changed(mut body: Value, pointer: &str, value: Value) -> Value {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    match body.pointer_mut(parent).unwrap() {
        Value::Array(list) if value.is_null() => drop(list.remove(key.parse().unwrap())),
        Value::Array(list) => list.insert(key.parse().unwrap(), value),
        object => object[key] = value,
    }
    body
}

#[track_caller]
fn assert_has(reply: &str, part: &str) {
    assert!(reply.contains(part), "no {part} in {reply}");
}
