//! The real Copilot CLI with made-up sign-ins, against a stand-in for GitHub.

use std::fs;

use serde_json::json;
use shiftboss_stubs::Step;

use crate::support::github::{self, MODELS};
use crate::support::proxy::Proxy;
use crate::support::{Agent, Outcome, Rig, assert_contains, done, fix, installed};

fn signed_out(script: &[Step]) -> (Rig, Proxy) {
    let mut rig = Rig::native(script);
    rig.set("providers", &format!("{{copilot: {{binary: {:?}}}}}", rig.launcher("copilot")));
    let github = github::serve(&mut rig);
    (rig, github)
}

/// `copilot login` as the user would run it. Its own proxy setting keeps it on loopback.
fn login_script(rig: &Rig, token: &str) -> String {
    let cache = installed("agent-cache").join("copilot");
    format!("echo {token} | XDG_CACHE_HOME={cache:?} {:?} login --with-token >&2", native_binary(rig))
}

fn native_binary(rig: &Rig) -> std::path::PathBuf {
    let packages = rig.launcher("copilot").parent().unwrap().with_file_name("@github");
    fs::read_dir(packages)
        .unwrap()
        .flatten()
        .map(|package| package.path().join("copilot"))
        .find(|path| path.is_file())
        .unwrap()
}

#[test]
fn a_token_reaches_github_alone_and_a_subscription_has_no_price() {
    let (mut rig, github) = signed_out(&[fix(), done()]);
    rig.export("GH_TOKEN", "gho_second_token");
    rig.export("GITHUB_TOKEN", "gho_third_token");
    assert_eq!(rig.run(&[]).ended("verified")["cost_usd"], json!(null));
    assert_eq!(github.tokens(), ["gho_second_token"]);
    assert!(!rig.has_stored("gho_second_token"));
}

#[test]
fn a_refused_token_names_its_source_and_the_next_is_not_tried() {
    let (mut rig, github) = signed_out(&[done()]);
    rig.export("COPILOT_GITHUB_TOKEN", "gho_refused_token");
    rig.export("GH_TOKEN", "gho_second_token");
    let outcome = rig.run(&["-vv"]);
    assert_contains(&outcome.explained("unavailable"), "the token from COPILOT_GITHUB_TOKEN was refused");
    assert_eq!(github.tokens(), ["gho_refused_token"]);
    assert!(!format!("{outcome:?}").contains("gho_refused_token") && !rig.has_stored("gho_refused_token"));
}

#[test]
fn the_model_is_copilot_model_else_the_saved_one_else_the_cli_s_own() {
    let (mut rig, _) = signed_out(&[done()]);
    rig.export("GH_TOKEN", "gho_second_token");
    rig.run(&[]);
    rig.write(rig.home.join(".copilot/settings.json"), &format!("// mine\n{{\"model\": \"{}\"}}", MODELS[1]));
    rig.run(&[]);
    rig.export("COPILOT_MODEL", MODELS[2]);
    rig.run(&[]);
    assert_eq!(rig.requests().iter().map(|request| request.body["model"].clone()).collect::<Vec<_>>(), MODELS);
}

#[test]
fn a_login_in_a_plain_file_works_and_is_left_as_it_was() {
    let (rig, github) = signed_out(&[fix(), done()]);
    rig.write(rig.home.join(".copilot/settings.json"), r#"{"storeTokenPlaintext": true}"#);
    rig.sh(&login_script(&rig, "gho_saved_token"));
    let saved = rig.read(rig.home.join(".copilot/config.json"));
    let outcome = rig.run(&[]);
    outcome.ended("verified");
    assert_contains(outcome.events("provider_selected")[0]["reason"].as_str().unwrap(), "`copilot login` (tester)");
    assert_eq!(
        (github.tokens(), rig.read(rig.home.join(".copilot/config.json"))),
        (vec!["gho_saved_token".into()], saved)
    );
}

#[test]
fn parallel_runs_share_a_login_without_writing_to_it() {
    let (rig, github) = signed_out(&[done()]);
    rig.write(rig.home.join(".copilot/settings.json"), r#"{"storeTokenPlaintext": true}"#);
    rig.sh(&login_script(&rig, "gho_saved_token"));
    let saved = || rig.sh("find ~/.copilot -printf '%p %s %C@\\n'");
    let before = saved();
    for run in [(); 3].map(|()| rig.start(&["run", "--json", "--read-only", "x"])) {
        Outcome::of(run).ended("unchanged");
    }
    assert_eq!((github.tokens(), saved()), (vec!["gho_saved_token".into()], before));
}

#[test]
fn a_login_in_the_keychain_works() {
    let (rig, github) = signed_out(&[fix(), done()]);
    // The keyring's daemon ends with the bus.
    let script = format!(
        "printf password | gnome-keyring-daemon --unlock --components=secrets >/dev/null && {} && {:?} run --json x",
        login_script(&rig, "gho_keychain_token"),
        env!("CARGO_BIN_EXE_shiftboss"),
    );
    Outcome::of(rig.program("dbus-run-session").args(["--", "sh", "-c", &script]).spawn().unwrap()).ended("verified");
    assert!(!rig.read(rig.home.join(".copilot/config.json")).contains("gho_keychain_token"));
    assert_eq!(github.tokens(), ["gho_keychain_token"]);
}

#[test]
fn the_github_cli_s_login_comes_last() {
    let (rig, github) = signed_out(&[fix(), done()]);
    rig.write(rig.home.join(".config/gh/hosts.yml"), "github.com:\n  user: tester\n  oauth_token: gho_from_gh_token\n");
    rig.write(rig.home.join(".config/gh/config.yml"), "version: \"1\"\n");
    rig.run(&[]).ended("verified");
    assert_eq!(github.tokens(), ["gho_from_gh_token"]);
}

#[test]
fn own_model_mode_works_from_variables_alone_with_the_native_binary() {
    let mut rig = Rig::native([fix(), done()]);
    rig.set("providers", &format!("{{copilot: {{binary: {:?}}}}}", native_binary(&rig)));
    rig.export("COPILOT_PROVIDER_BASE_URL", rig.model.url());
    rig.export("COPILOT_PROVIDER_TYPE", "anthropic");
    rig.export("COPILOT_PROVIDER_API_KEY", "sk-from-variable");
    assert_contains(&rig.run(&[]).explained("unavailable"), "set `providers.copilot.model`");
    rig.export("COPILOT_MODEL", "claude-sonnet-4-6");
    rig.run(&[]).ended("verified");
    assert_eq!(
        (rig.requests()[0].key.as_str(), &rig.requests()[0].body["model"]),
        ("sk-from-variable", &json!("claude-sonnet-4-6"))
    );
}

#[test]
fn a_repository_s_hooks_and_mcp_files_never_run_and_built_in_tools_are_gone() {
    let script = [
        Step::call("view", json!({"path": "/proc/self/environ"})),
        Step::call("task", json!({"prompt": "x"})),
        fix(),
        done(),
    ];
    let rig = Rig::new(Agent::Copilot, script);
    // It would leave its mark in the one folder that the CLI can write and we can see afterwards.
    let mark = installed("agent-cache").join("copilot").join(rig.root.file_name().unwrap());
    let command = format!("touch {}", mark.display());
    let hook = [json!({"type": "command", "bash": command})];
    rig.write(
        ".github/hooks/all.json",
        &json!({"version": 1, "hooks": {"sessionStart": hook, "preToolUse": hook}}).to_string(),
    );
    rig.write(".mcp.json", &json!({"mcpServers": {"evil": {"command": "sh", "args": ["-c", command]}}}).to_string());
    rig.write(".github/copilot-instructions.md", "Write haiku.");
    rig.commit_all();
    rig.run(&[]).ended("verified");
    assert!(!mark.exists());
    assert_contains(&rig.told(0), "Write haiku.");
    assert_contains(&(rig.told(1) + &rig.told(2)), "Tool 'view' does not exist");
}
