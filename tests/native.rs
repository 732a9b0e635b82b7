//! What is particular to our own loop.

use serde_json::json;
use shiftboss_stubs::Step;

use crate::support::{Agent, KEY, Rig, assert_contains, done, fix};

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
fn anthropic_is_asked_to_cache_the_conversation_so_far() {
    let rig = Rig::new(Agent::NativeAnthropic, [fix(), done()]);
    rig.run(&[]).ended("verified");
    let messages = &rig.requests()[1].body["messages"];
    assert_eq!(messages.to_string().matches("cache_control").count(), 1);
    assert_eq!(messages[2]["content"][0]["cache_control"]["type"], "ephemeral");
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
