use super::*;

/// Each case is one change to a sound request, and words of the refusal. In a list, null removes and the rest inserts.
fn refuses(path: &str, cases: &[(&str, Value, &str)]) {
    let model = stub([Step::call("first", json!({})), Step::say("")]);
    for (pointer, value, reason) in cases {
        let reply = post(&model, path, &changed(conversation(path), pointer, value.clone()));
        assert!(reply.starts_with("HTTP/1.0 400"), "{pointer}: {reply}");
        assert_has(model.violations().last().unwrap(), reason);
    }
    assert_has(&post(&model, path, &conversation(path)), "first");
    assert_eq!(model.violations().len(), cases.len());
}

#[test]
fn anthropic() {
    let marked = json!({"type": "text", "text": "Hi.", "cache_control": {"type": "ephemeral"}});
    refuses(
        ANTHROPIC,
        &[
            ("/max_tokens", json!(null), "max_tokens"),
            ("/thinking", json!({"type": "enabled", "budget_tokens": 1024}), "must be greater"),
            ("/thinking", json!({"type": "adaptive", "block_binding": {}}), "anthropic-beta"),
            ("/system", json!(vec![marked.clone(); 5]), "Found 5"),
            ("/tools/0/name", json!("a.b"), "pattern"),
            ("/messages/0/content", json!(" "), "non-empty"),
            ("/messages/0/content", json!([]), "non-empty"),
            ("/messages/1/content/0", json!({"type": "text", "text": ""}), "non-empty"),
            ("/messages/1/content/0/input", json!("{}"), "dictionary"),
            ("/messages/1/content/0/id", json!("a:1"), "pattern"),
            ("/messages/1", json!(null), "unexpected `tool_use_id`"),
            ("/messages/2", json!(null), "without `tool_result`"),
            ("/messages/2/content/0", marked, "without `tool_result`"),
        ],
    );
    assert_has(&post_with(&stub([]), ANTHROPIC, "", &conversation(ANTHROPIC)), "anthropic-version");
}

#[test]
fn chat() {
    refuses(
        CHAT,
        &[
            ("/model", json!(null), "model"),
            ("/tools/0/function/name", json!("x".repeat(65)), "pattern"),
            ("/messages/0/content", json!(null), "got null"),
            ("/messages/1/tool_calls", json!([]), "empty array"),
            ("/messages/1", json!(null), "must be a response"),
            ("/messages/2", json!(null), "did not have response messages: a"),
            ("/messages/2", json!({"role": "user", "content": "Wait."}), "did not have response messages: a"),
        ],
    );
}

#[test]
fn responses() {
    refuses(
        RESPONSES,
        &[
            ("/max_tokens", json!(9), "Unsupported"),
            ("/tools/0/name", json!("a b"), "pattern"),
            ("/input/0/role", json!("assistant"), "output_text"),
            ("/input/1", json!({"type": "reasoning", "id": "rs_0", "summary": []}), "not persisted"),
            ("/input/1", json!({"type": "reasoning", "summary": [], "encrypted_content": "x"}), "not be verified"),
            ("/input/1", json!(null), "No tool call found"),
            ("/input/2", json!(null), "No tool output found"),
        ],
    );
}

#[test]
fn gemini() {
    let schema = |rest: &str| format!("/tools/0/functionDeclarations/0/parameters{rest}");
    refuses(
        GEMINI,
        &[
            ("/tools/0/functionDeclarations/0/name", json!("1st"), "Invalid function name"),
            (&schema("/additionalProperties"), json!(false), "Unknown name"),
            (&schema("/properties/path/const"), json!("a"), "Unknown name"),
            (&schema("/properties/path/type"), json!(["string", "null"]), ".type"),
            (&schema("JsonSchema"), json!({}), "must not be set"),
            ("/contents/0/parts/0/text", json!(""), "text parameter"),
            ("/contents/1/parts", json!([]), "must not be empty"),
            ("/contents/1/role", json!("assistant"), "valid role"),
            ("/contents/1/parts/1", json!({"functionCall": {"name": "read"}}), "number of function response parts"),
            ("/contents/1", json!(null), "after a function call turn"),
            ("/contents/2/parts/0/functionResponse/name", json!("other"), "matches no function call"),
            ("/contents/2/parts/0/functionResponse/response", json!("41"), "not an object"),
        ],
    );
    let free = json!([{"name": "read", "parametersJsonSchema": {"additionalProperties": false}}]);
    let body = changed(conversation(GEMINI), "/tools/0/functionDeclarations", free);
    assert_has(&post(&stub([Step::say("")]), GEMINI, &body), "STOP");
}
