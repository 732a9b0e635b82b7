//! What is particular to our own loop.

use serde_json::json;
use shiftboss_stubs::Step;

use crate::support::{Agent, FORMATS, KEY, Rig, assert_contains, done, fix, read};

#[test]
fn a_refused_key_and_a_long_wait_are_not_retried() {
    for (step, hint) in
        [(Step::fail(401), "valid key"), (Step::Fail { status: 429, retry_after: Some(3600) }, "try again after 20")]
    {
        let rig = Rig::native([step]);
        assert_contains(&rig.run(&[]).explained("unavailable"), hint);
        assert_eq!(rig.requests().len(), 1);
    }
}

#[test]
fn a_request_that_the_server_rejects_fails_with_its_words() {
    let rig = Rig::native([Step::fail(404)]);
    assert_contains(&rig.run(&[]).explained("failed"), "answered 404: scripted invalid_request_error");
}

#[test]
fn malformed_arguments_are_never_run_nor_sent_back() {
    let rig = Rig::native([Step::call("run_command", json!(r#"{"command": "touch ran"#)), fix(), done()]);
    rig.run(&[]).ended("verified");
    assert_contains(&rig.told(1), "nothing was run");
    assert!(!rig.has("ran") && !rig.requests()[1].body.to_string().contains("touch ran"));
}

#[test]
fn anthropic_is_asked_to_cache_the_instructions_and_the_conversation_so_far() {
    let rig = Rig::new(Agent::NativeAnthropic, [read("answer.txt"), fix(), done()]);
    rig.run(&[]).ended("verified");
    let body = &rig.requests()[2].body;
    let marked = [&body["system"][0], &body["messages"][2]["content"][0], &body["messages"][4]["content"][0]];
    assert!(marked.iter().all(|block| block["cache_control"]["type"] == "ephemeral"));
    assert_eq!(body.to_string().matches("cache_control").count(), 3);
}

#[test]
fn in_every_format_thinking_goes_back_on_an_unchanged_prefix_and_cached_tokens_cost_less() {
    for format in FORMATS {
        let looks =
            Step::calls(vec![("read_file", json!({"path": "answer.txt"})), ("grep", json!({"pattern": "expected"}))]);
        let rig = Rig::new(
            format,
            [looks.thinking("first").saying("Looking."), fix().thinking("second").cached(600), done()],
        );
        let result = rig.run(&[]).ended("verified");
        assert_eq!(
            (&result["usage"]["input_tokens"], &result["usage"]["cache_read_tokens"]),
            (&json!(3000), &json!(600)),
            "{format:?}"
        );
        assert!((result["cost_usd"].as_f64().unwrap() - 0.0063).abs() < 1e-9, "{format:?}: {result}");

        let requests = rig.requests();
        assert!(requests[0].bytes < 8000, "{format:?}: the first request has {} bytes", requests[0].bytes);
        let [second, third] =
            [1, 2].map(|at| requests[at].body.to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, ""));
        assert!(third.starts_with(second.trim_end_matches([']', '}'])), "{format:?}:\n{second}\n{third}");
        let signed = ["reasoning_content", "signature\":", "encrypted_content\":", "thoughtSignature"][format as usize];
        assert_eq!(third.matches(signed).count(), 2, "{format:?}: {third}");
        assert!(second.find("1\\tthe answer is 41").unwrap() < second.find("check.sh:1:").unwrap());
    }
}

#[test]
fn in_every_format_a_call_at_the_output_limit_or_before_an_error_never_runs() {
    for format in FORMATS {
        let rig = Rig::new(
            format,
            [Step::command("touch cut").truncated(), Step::command("touch erred").erring(), fix(), done()],
        );
        assert_eq!(rig.run(&[]).ended("verified")["files"], json!(["answer.txt"]), "{format:?}");
        assert_contains(&rig.told(1), "nothing was run");
    }
}

#[test]
fn in_every_format_a_named_wait_is_kept_and_a_long_one_is_a_quota() {
    for format in FORMATS {
        let wait = |seconds| Step::Fail { status: 429, retry_after: Some(seconds) };
        let rig = Rig::new(format, [wait(2), wait(61)]);
        assert_contains(&rig.run(&[]).explained("unavailable"), "try again after");
        let [first, second] = &rig.requests()[..] else { panic!("{format:?} was not asked twice") };
        assert!((second.at - first.at).as_secs() >= 2, "{format:?}");
    }
}

#[test]
fn effort_the_output_limit_and_a_price_can_be_set() {
    let places = [
        ["/reasoning_effort", "/max_tokens"],
        ["/output_config/effort", "/max_tokens"],
        ["/reasoning/effort", "/max_output_tokens"],
        ["/generationConfig/thinkingConfig/thinkingLevel", "/generationConfig/maxOutputTokens"],
    ];
    for (format, places) in FORMATS.into_iter().zip(places) {
        let mut rig = Rig::new(format, [done()]);
        rig.set_provider(format, "effort: High, max_output_tokens: 900, price: {input: 1000, output: $20000}");
        assert_eq!(rig.run(&["--read-only", "--model", "qwen3-max"]).ended("unchanged")["cost_usd"], json!(2.0));
        let request = &rig.requests()[0];
        assert_eq!(
            places.map(|place| request.body.pointer(place).unwrap().to_string().to_lowercase()),
            ["\"high\"", "900"]
        );
        assert_eq!(request.model(), "qwen3-max");
    }
}

#[test]
fn a_model_without_tools_asks_and_edits_in_plain_text() {
    let block = |old| {
        Step::say(format!(
            "Like so:\n\nanswer.txt\n```\n<<<<<<< SEARCH\nthe answer is {old}\n=======\nthe answer is 42\n>>>>>>> REPLACE\n```"
        ))
    };
    let rig = Rig::native([
        Step::reject(400, "gemma does not support tools"),
        Step::say("READ answer.txt"),
        block(40),
        block(41),
    ]);
    rig.run(&[]).ended("verified");
    assert!(rig.requests()[1].tool_names().is_empty());
    assert_contains(&rig.told(2), "1\tthe answer is 41");
    assert_contains(&rig.told(3), "was not found");

    // Blocks from a model that ignores its tools are edits. From one that uses them, they only tell of one.
    Rig::native([block(41)]).run(&[]).ended("verified");
    Rig::native([read("answer.txt"), block(41)]).run(&[]).ended("failed");
}

#[test]
fn an_unknown_price_is_null_and_the_model_flag_wins() {
    let rig = Rig::native([fix(), done()]);
    assert_eq!(rig.run(&["--model", "home-made"]).ended("verified")["cost_usd"], json!(null));
    assert_eq!(rig.requests()[0].body["model"], "home-made");
}

#[test]
fn a_vendor_s_key_goes_to_another_server_only_when_named() {
    let mut rig = Rig::native([done()]);
    rig.export("OPENAI_API_KEY", KEY);
    rig.set("providers", &format!("{{local: {{type: native, model: m, base_url: '{}/v1'}}}}", rig.model.url()));
    rig.run(&[]);
    assert_ne!(rig.requests()[0].key, KEY);
}

#[test]
fn an_answer_that_is_empty_cut_or_withheld_is_not_taken_for_one() {
    let stop = |text: &str, reason: &str| Step::Stop { text: text.into(), reason: reason.into() };
    let cases = [
        (Step::say(""), "with nothing"),
        (stop("I will", "length"), "output limit"),
        (stop("", "content_filter"), "withheld"),
    ];
    for (step, reason) in cases {
        assert_contains(&Rig::native([step]).run(&["--read-only"]).explained("failed"), reason);
    }
    let rig = Rig::native([stop("It is", "length"), Step::say("It is 41.")]);
    assert_eq!(rig.run(&["--read-only"]).ended("unchanged")["answer"], "It is 41.");
}
