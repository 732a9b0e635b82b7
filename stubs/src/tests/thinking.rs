use super::*;

const ACCEPTED: &str = "200 OK";

fn thinker() -> StubModel {
    stub([Step::call("read", json!({})).thinking("Hm.")])
}

/// The conversation with a thinking block that was issued for it.
fn with_thought(model: &StubModel, body: Value, message: usize) -> Value {
    let mut earlier = body.clone();
    earlier["messages"].as_array_mut().unwrap().truncate(message);
    let signature = streamed(&post(model, ANTHROPIC, &earlier), "/delta/signature");
    let block = json!({"type": "thinking", "thinking": "Hm.", "signature": signature});
    changed(body, &format!("/messages/{message}/content/0"), block)
}

#[test]
fn anthropic_binds_a_thought_to_all_before_it() {
    let model = thinker();
    let body = with_thought(&model, conversation(ANTHROPIC), 1);
    let bound = "bound to a different conversation";
    let cases = [
        ("/messages/0/content", json!([{"type": "text", "text": "Go.", "cache_control": {}}]), ACCEPTED),
        ("/messages/2/content/0/content", json!("42"), ACCEPTED),
        ("/messages/1/content/0/thinking", json!("Ha."), "Invalid `signature`"),
        ("/messages/0/content", json!("Stop."), bound),
        ("/system", json!("Be brief."), bound),
        ("/tools/0/description", json!("Reads."), bound),
    ];
    for (pointer, value, outcome) in cases {
        assert_has(&post(&model, ANTHROPIC, &changed(body.clone(), pointer, value)), outcome);
    }
    let dropping = json!({"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}});
    let edited = changed(changed(body, "/system", json!("Be brief.")), "/thinking", dropping);
    let headers = "anthropic-version: 2023-06-01\r\nanthropic-beta: thinking-binding-controls-2026-08-01\r\n";
    assert_has(&post_with(&model, ANTHROPIC, headers, &edited), ACCEPTED);
}

#[test]
fn anthropic_lets_the_oldest_or_newest_thought_go_but_none_between() {
    let (model, mut body) = (thinker(), conversation(ANTHROPIC));
    let messages = body["messages"].as_array_mut().unwrap();
    messages.extend_from_within(1..3);
    messages.extend_from_within(1..3);
    let body = [1, 3, 5].into_iter().fold(body, |body, message| with_thought(&model, body, message));
    for (message, outcome) in [(1, ACCEPTED), (3, "different conversation"), (5, ACCEPTED)] {
        let without = changed(body.clone(), &format!("/messages/{message}/content/0"), Value::Null);
        assert_has(&post(&model, ANTHROPIC, &without), outcome);
    }
}

#[test]
fn a_reasoning_item_needs_its_following_item() {
    let model = thinker();
    let item = streamed(&post(&model, RESPONSES, &conversation(RESPONSES)), "/response/output/0");
    for (place, outcome) in [("/input/1", ACCEPTED), ("/input/0", "following item"), ("/input/3", "following item")] {
        assert_has(&post(&model, RESPONSES, &changed(conversation(RESPONSES), place, item.clone())), outcome);
    }
}

#[test]
fn gemini_wants_its_signature_back_on_the_same_part_in_the_current_turn() {
    let (model, body) = (thinker(), conversation(GEMINI));
    let signature = streamed(&post(&model, GEMINI, &body), "/candidates/0/content/parts/0/thoughtSignature");
    assert_has(&post(&model, GEMINI, &body), "missing a thought_signature");
    let cases = [
        ("/contents/1/parts/0/thoughtSignature", signature.clone(), ACCEPTED),
        ("/contents/1/parts/0/thoughtSignature", json!("skip_thought_signature_validator"), ACCEPTED),
        ("/contents/1/parts/0", json!({"text": "Hm.", "thoughtSignature": signature}), "Corrupted"),
        ("/contents/3", json!({"role": "user", "parts": [{"text": "Again."}]}), ACCEPTED),
    ];
    for (pointer, value, outcome) in cases {
        assert_has(&post(&model, GEMINI, &changed(body.clone(), pointer, value)), outcome);
    }
}

#[test]
fn chat_has_a_field_for_reasoning() {
    assert_has(&answer(CHAT, Step::say("Yes.").thinking("Hm.")), "reasoning_content");
}
