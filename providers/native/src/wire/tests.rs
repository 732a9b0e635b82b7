//! Streams as vendors and their imitators send them, and what goes back. The integration tests cover whole runs.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::draft::Ending;
use crate::transcript::Part;

fn read(api: Api, events: Vec<Value>) -> (Ending, Vec<Part>) {
    let mut draft = Draft::new(&|_| {});
    events.into_iter().for_each(|event| of(api).read(event, &mut draft));
    (draft.ending.clone(), draft.into_parts())
}

fn replayed(api: Api, events: Vec<Value>) -> Value {
    let entries = [Entry::Reply(read(api, events).1)];
    of(api).body(&Request { options: &Options::default(), instructions: "", tools: &[], entries: &entries })
}

fn chat(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

#[test]
fn anthropic_s_blocks_go_back_in_their_order() {
    let start =
        |index: u8, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index: u8, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let events = vec![
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        delta(0, json!({"type": "signature_delta", "signature": "signed"})),
        start(1, json!({"type": "text", "text": ""})),
        delta(1, json!({"type": "text_delta", "text": "Hm."})),
        start(2, json!({"type": "redacted_thinking", "data": "opaque"})),
        start(3, json!({"type": "tool_use", "id": "t", "name": "run_tests", "input": {}})),
    ];
    let expected = json!([
        {"type": "thinking", "thinking": "", "signature": "signed"},
        {"type": "text", "text": "Hm."},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "tool_use", "id": "t", "name": "run_tests", "input": {}},
    ]);
    assert_eq!(replayed(Api::Anthropic, events)["messages"][0]["content"], expected);
}

#[test]
fn calls_stay_apart_however_a_compatible_server_numbers_them() {
    let call = |index: Value, id: &str, arguments: Value| {
        chat(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": "f", "arguments": arguments}}]}))
    };
    for [first, second] in [[json!(0), json!(0)], [json!(1), json!(2)], [Value::Null, Value::Null]] {
        let (_, parts) =
            read(Api::OpenaiChat, vec![call(first, "a", json!(r#"{"n":1}"#)), call(second, "b", json!({"n": 2}))]);
        let calls: Vec<_> =
            parts.iter().filter_map(Part::call).map(|call| (&*call.id, call.arguments.clone())).collect();
        assert_eq!(calls, [("a", json!({"n": 1})), ("b", json!({"n": 2}))]);
    }
}

#[test]
fn openrouter_s_reasoning_is_put_together_again() {
    let detail = |detail: Value| chat(json!({"reasoning_details": [detail]}));
    let events = vec![
        detail(json!({"type": "reasoning.text", "index": 0, "text": "One, ", "signature": null})),
        detail(json!({"type": "reasoning.text", "index": 0, "text": "two."})),
        detail(json!({"type": "reasoning.text", "index": 0, "signature": "signed"})),
        detail(json!({"type": "reasoning.encrypted", "index": 0, "data": "opaque"})),
        chat(json!({"content": "Done."})),
    ];
    let details = json!([
        {"type": "reasoning.text", "index": 0, "text": "One, two.", "signature": "signed"},
        {"type": "reasoning.encrypted", "index": 0, "data": "opaque"},
    ]);
    let expected = json!({"role": "assistant", "content": "Done.", "reasoning_details": details});
    assert_eq!(replayed(Api::OpenaiChat, events)["messages"][1], expected);
}

#[test]
fn a_response_that_was_not_streamed_in_pieces_keeps_its_phase_and_reasoning() {
    let done =
        |index: u8, item: Value| json!({"type": "response.output_item.done", "output_index": index, "item": item});
    let content = json!([{"type": "output_text", "text": "Looking."}]);
    let events = vec![
        done(0, json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"})),
        done(1, json!({"type": "message", "id": "msg_1", "phase": "commentary", "content": content})),
    ];
    let expected = json!([
        {"type": "reasoning", "summary": [], "encrypted_content": "opaque"},
        {"type": "message", "role": "assistant", "phase": "commentary", "content": content},
    ]);
    assert_eq!(replayed(Api::OpenaiResponses, events)["input"], expected);
}

#[test]
fn gemini_s_signatures_stay_on_their_parts() {
    let part = |part: Value| json!({"candidates": [{"content": {"parts": [part]}}]});
    let signed = json!({"functionCall": {"name": "f", "args": {}}, "thoughtSignature": "signed"});
    let other = json!({"functionCall": {"name": "f", "args": {"n": 2}, "id": "theirs"}});
    let thought = json!({"text": "Hm", "thought": true});
    let events = [thought, json!({"text": "a"}), json!({"text": "b"}), signed.clone(), other.clone()].map(part);
    assert_eq!(replayed(Api::Gemini, events.into())["contents"][0]["parts"], json!([{"text": "ab"}, signed, other]));
}

fn any_event() -> impl Strategy<Value = Value> {
    let words = "type index content_block delta choices tool_calls function arguments name id item output_index response usage \
        candidates content parts functionCall text reasoning_details content_block_start content_block_delta tool_use thinking \
        response.output_item.done function_call message reasoning message_delta input_tokens finish_reason length {} {";
    let word = prop::sample::select(words.split_whitespace().collect::<Vec<_>>());
    let leaf = prop_oneof![
        word.clone().prop_map(Value::from),
        prop::sample::select(vec![0, 1, u64::MAX]).prop_map(Value::from)
    ];
    leaf.prop_recursive(6, 64, 8, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            4 => prop::collection::vec((word.clone(), inner), 0..16).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn no_stream_panics_and_every_reply_can_be_sent_back(events in prop::collection::vec(any_event(), 0..8)) {
        for api in [Api::Anthropic, Api::OpenaiChat, Api::OpenaiResponses, Api::Gemini] {
            prop_assert!(replayed(api, events.clone()).is_object());
        }
    }
}
