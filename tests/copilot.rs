//! The Copilot adapter against the fake CLI: what it is given, and what happens when it breaks.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{Rig, assert_contains, fake_cli};

fn rig_with(entry: &str) -> Rig {
    let mut rig = Rig::native([]);
    rig.set("providers", &format!("{{copilot: {{binary: {:?}, {entry}}}}}", fake_cli()));
    rig.export("GITHUB_TOKEN", "gho_third_token");
    rig
}

/// The fake CLI's account of how it was started.
pub fn report(rig: &Rig, task: &str) -> Value {
    let result = rig.shiftboss(&["run", "--json", "--read-only", task]).ended("unchanged");
    serde_json::from_str(result["answer"].as_str().unwrap()).unwrap()
}

fn tokens(report: &Value) -> Vec<(String, String)> {
    let env = report["reversed_env"].as_object().unwrap().iter();
    let env = env.map(|(name, value)| (name.clone(), value.as_str().unwrap().chars().rev().collect::<String>()));
    env.filter(|(_, value)| value.starts_with("gho_") || value.starts_with("sk-")).collect()
}

#[test]
fn only_the_winning_token_is_passed() {
    let mut rig = rig_with("");
    rig.export("COPILOT_GITHUB_TOKEN", "");
    for (name, token) in [
        ("GITHUB_TOKEN", "gho_third_token"),
        ("GH_TOKEN", "gho_second_token"),
        ("COPILOT_GITHUB_TOKEN", "gho_first_token"),
    ] {
        rig.export(name, token);
        assert_eq!(tokens(&report(&rig, "hello")), [("COPILOT_GITHUB_TOKEN".into(), token.into())]);
    }
}

#[test]
fn a_missing_or_classic_token_is_refused_before_the_cli_starts() {
    let mut rig = rig_with("args: [--misbehave, crash-at-start]");
    rig.export("GITHUB_TOKEN", "ghp_classic_token");
    assert_contains(
        &rig.run(&[]).explained("unavailable"),
        "the token from GITHUB_TOKEN was refused: Copilot does not take classic",
    );
    rig.env.remove("GITHUB_TOKEN");
    assert_contains(&rig.run(&[]).explained("unavailable"), "run `copilot login`");
}

#[test]
fn no_model_is_passed_unless_one_is_configured() {
    let session = &report(&rig_with(""), "hello")["session"];
    assert_eq!((session.get("model"), &session["enableFileHooks"]), (None, &json!(false)));
    assert_eq!(report(&rig_with("model: gpt-5.5"), "hello")["session"]["model"], "gpt-5.5");
}

#[test]
fn it_is_found_under_a_bare_path_and_behind_a_wrapper() {
    let mut rig = rig_with("");
    rig.set("providers", "{copilot: {}}");
    rig.write(rig.home.join(".npmrc"), "prefix=~/npm\n");
    fs::create_dir_all(rig.home.join("npm/bin")).unwrap();
    symlink(fake_cli(), rig.home.join("npm/bin/copilot")).unwrap();
    assert_eq!(report(&rig, "hello")["arguments"][0], "--headless");

    let wrapper = rig.home.join(".local/bin/copilot");
    rig.write(&wrapper, &format!("#!/usr/bin/env sh\nexec {:?} --wrapped \"$@\"\n", fake_cli()));
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(report(&rig, "hello")["arguments"][0], "--wrapped");

    rig.set("providers", "{copilot: {binary: /no/such/copilot}}");
    assert_contains(&rig.run(&[]).explained("unavailable"), "correct `providers.copilot.binary`");
}

#[test]
fn a_crash_junk_or_another_protocol_is_a_clear_failure() {
    let cases = [
        ("crash-at-start", "stopped unexpectedly (exit code 70): fake-cli: out of cheese"),
        ("crash", "stopped unexpectedly (exit code 70): fake-cli: out of cheese"),
        ("junk", "sent `A new version is available!` where a message was due"),
        ("future-protocol", "speaks protocol 99 and shiftboss needs protocol version 3: upgrade shiftboss"),
    ];
    for (mode, reason) in cases {
        assert_contains(&rig_with(&format!("args: [--misbehave, {mode}]")).run(&[]).explained("failed"), reason);
    }
}

#[test]
fn a_hung_cli_is_ended_at_the_time_limit() {
    for mode in ["hang-at-start", "hang"] {
        let mut rig = rig_with("");
        let tag = rig.root.display().to_string();
        rig.set(
            "providers",
            &format!("{{copilot: {{binary: {:?}, args: [--misbehave, {mode}, '{tag}']}}}}", fake_cli()),
        );
        rig.set("limits", "{time: 1s}");
        rig.run(&[]).ended("limit");
        crate::support::wait_until("it is gone", || {
            !crate::support::command_lines().iter().any(|line| line.contains(&tag))
        });
    }
}
