//! `shiftboss acp`, driven by the protocol's official Python client.

use serde_json::{Value, json};
use shiftboss_stubs::Step;

use crate::support::{KEY, Marker, Outcome, Rig, assert_contains, done, fix, installed, write};

fn editor(rig: &Rig, steps: &[&str]) -> Outcome {
    let mut command = rig.program(installed("python/bin/python"));
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/editor.py")).arg(&rig.binary).args(steps);
    let outcome = Outcome::of(command.spawn().unwrap());
    assert_eq!((outcome.code, outcome.stderr.as_str()), (0, ""), "{}", outcome.stdout);
    outcome
}

fn said(outcome: &Outcome, kind: &str) -> String {
    outcome.events(kind).iter().map(|chunk| chunk["content"]["text"].as_str().unwrap()).collect()
}

fn each(outcome: &Outcome, kind: &str, field: &str) -> Value {
    outcome.events(kind).iter().map(|event| event[field].clone()).collect()
}

#[test]
fn an_editor_gets_text_diffs_checks_and_the_verdict_and_can_come_back() {
    let rig = Rig::native([Step::say("It says 41."), fix(), done(), Step::say("Welcome.")]);
    let first = editor(&rig, &["new", "attach:answer.txt", "say:What is in", "say:Fix it."]);
    assert_contains(&rig.told(0), "<file path=\"answer.txt\">\n1\tthe answer is 41");
    assert_contains(&said(&first, "agent_message_chunk"), "It says 41.\n\nDone.\n\n**verified**");
    assert_eq!(each(&first, "tool_call", "title"), json!(["edit_file answer.txt", "check: sh check.sh"]));
    let diff = json!({"type": "diff", "path": rig.workspace.join("answer.txt"), "oldText": "the answer is 41\n", "newText": "the answer is 42\n"});
    assert_eq!(first.events("tool_call_update")[0]["content"][0], diff);

    let id = first.events("session")[0]["id"].as_str().unwrap().to_owned();
    let second = editor(&rig, &[&format!("load:{id}"), "say:Thanks."]);
    assert_contains(&said(&second, "user_message_chunk"), "Fix it.");
    assert_contains(&rig.requests()[3].body.to_string(), "It says 41.");
    assert_eq!(second.events("tool_call").len(), 2, "a mere message runs no check");
    let shown = rig.shiftboss(&["show", "--json", &id]).objects().remove(0);
    assert_eq!(
        (&shown["status"], &shown["files"], &shown["usage"]["requests"]),
        (&json!("verified"), &json!(["answer.txt"]), &json!(4))
    );
}

#[test]
fn questions_go_to_the_editor_without_secrets() {
    let guarded = || write(".envrc", &format!("use {KEY}\n"));
    let rig = Rig::native([guarded(), done(), guarded(), fix(), done()]);
    let outcome = editor(&rig, &["new", "say:Try.", "answer:allow_once", "say:Again."]);
    assert_contains(&rig.told(1), "the user said no");
    assert_eq!(
        (&outcome.events("question")[1]["content"][0]["newText"], rig.has(".envrc")),
        (&json!("use [redacted]\n"), true)
    );
    assert!(!outcome.stdout.contains(KEY));
}

#[test]
fn a_prompt_can_be_cancelled_and_sessions_share_a_checkout() {
    let marker = Marker::new();
    let rig = Rig::native([Step::command(marker.command()), Step::say("Here.")]);
    let outcome = editor(&rig, &["new", "cancel:Sleep.", "say:Well?", "new", "say:And you?"]);
    assert_eq!(
        (each(&outcome, "end", "stopReason"), marker.running()),
        (json!(["cancelled", "end_turn", "end_turn"]), 0)
    );
}

#[test]
fn trouble_is_an_error_that_names_the_fix() {
    let mut rig = Rig::native([]);
    let outcome = editor(&rig, &["load:nope", "say:x", "new", "say: "]);
    let errors = json!([
        "no run matches `nope`; `shiftboss list` shows the runs",
        "there is no session nope",
        "the prompt is empty"
    ]);
    assert_eq!(each(&outcome, "error", "message"), errors);
    rig.set("provider", "openai");
    assert_contains(&said(&editor(&rig, &["new", "say:x"]), "agent_message_chunk"), "export OPENAI_API_KEY");
    rig.set("limits", "{turn: 1}");
    assert_contains(&editor(&rig, &["new"]).stdout, "did you mean `turns`");
}
