use std::time::Duration;

use super::*;

#[test]
fn a_request_reads_alike_in_every_format() {
    for path in FORMATS {
        let model = StubModel::answering(|request| Step::say(request.last_text().repeat(2))).unwrap();
        assert_has(&post(&model, path, &conversation(path)), "\"41\"");
        let request = &model.requests()[0];
        assert_eq!((request.key.as_str(), request.model(), request.tool_names()), ("k", "m", vec!["read"]));
        assert_eq!((request.path.as_str(), request.bytes), (path, conversation(path).to_string().len()));
    }
}

#[test]
fn each_format_has_its_own_words_for_how_an_answer_ends() {
    let words = [
        ("message_stop", "\"max_tokens\"", "overloaded_error", "\"cache_read_input_tokens\":600"),
        ("[DONE]", "\"length\"", "server_error", "\"cached_tokens\":600"),
        ("response.completed", "max_output_tokens", "response.failed", "\"cached_tokens\":600"),
        ("STOP", "MAX_TOKENS", "UNAVAILABLE", "\"cachedContentTokenCount\":600"),
    ];
    for (path, (done, truncated, error, cached)) in FORMATS.into_iter().zip(words) {
        let step = || Step::say("Hello there.");
        assert_has(&answer(path, step()), done);
        assert_has(&answer(path, step().cached(600)), cached);
        assert_has(&answer(path, Step::command("ls").truncated()), truncated);
        assert_has(&answer(path, Step::Stop { text: String::new(), reason: "withheld".into() }), "withheld");
        assert_has(&answer(path, step().erring()), error);
        for broken in [answer(path, step().erring()), answer(path, Step::Cut(Box::new(step())))] {
            assert!(broken.contains("Hello") && !broken.contains("there") && !broken.contains(done), "{broken}");
        }
    }
}

#[test]
fn errors_have_the_vendor_s_shape() {
    let limited = || Step::Fail { status: 429, retry_after: Some(7) };
    assert_has(&answer(RESPONSES, limited()), "retry-after: 7");
    let reply = answer(GEMINI, limited());
    assert!(reply.contains(r#""retryDelay":"7s""#) && !reply.contains("retry-after"), "{reply}");
    let reply = answer(GEMINI, Step::fail(401));
    assert!(reply.starts_with("HTTP/1.0 400") && reply.contains("API_KEY_INVALID"), "{reply}");
    for path in FORMATS {
        assert_has(&answer(path, Step::reject(404, "No such model.")), r#""message":"No such model.""#);
    }
}

#[test]
fn gemini_without_sse_sends_one_array() {
    let model = stub([Step::calls(vec![("a", json!({})), ("b", json!({}))])]);
    let reply = post_with(&model, "/v1beta/models/m:streamGenerateContent?key=k", "", &conversation(GEMINI));
    let chunks: Value = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap();
    assert_eq!(chunks[1]["candidates"][0]["content"]["parts"][0]["functionCall"]["name"], "b");
    assert_eq!(model.requests()[0].key, "k");
}

#[test]
fn a_slow_step_comes_in_small_pieces() {
    let pause = Duration::from_millis(2);
    let model = stub([Step::command(&"x".repeat(60)).slow(pause).saying("One two three")]);
    post(&model, ANTHROPIC, &conversation(ANTHROPIC));
    let sent = model.sent();
    let count = |kind: &str| sent.iter().filter(|(_, event)| event.contains(kind)).count();
    assert_eq!((count("text_delta"), count("input_json_delta")), (3, 4));
    assert!(sent.windows(2).all(|pair| pair[1].0 - pair[0].0 >= pause));
}

#[test]
fn a_request_beyond_the_window_uses_no_step() {
    let words =
        ["prompt is too long", "maximum context length is 10", "exceeds the context window", "tokens allowed (10)"];
    for (path, words) in FORMATS.into_iter().zip(words) {
        let (model, body) = (stub([Step::call("first", json!({})), Step::say("")]), conversation(path));
        model.set_window(10);
        assert_has(&post(&model, path, &body), words);
        let tokens = body.to_string().len() / 4;
        model.set_window(tokens);
        let reply = post(&model, path, &body);
        assert!(reply.contains("first") && reply.contains(&format!(":{tokens},")), "{reply}");
        assert!(model.violations().is_empty());
    }
}

#[test]
fn a_command_is_spelled_for_the_agent_s_own_shell_tool() {
    for (tool, key) in [("run_command", "command"), ("bash", "command"), ("Bash", "command"), ("exec_command", "cmd")] {
        let body = changed(conversation(RESPONSES), "/tools/0/name", tool.into());
        let call = streamed(&post(&stub([Step::command("ls")]), RESPONSES, &body), "/item");
        assert_eq!((&call["name"], &call["arguments"]), (&json!(tool), &json!(json!({key: "ls"}).to_string())));
    }
}
