//! Agents that keep their own tools: any command, and any ACP agent.

use serde_json::json;

use crate::support::{KEY, Marker, Rig, assert_contains};

fn command(body: &str) -> Rig {
    let mut rig = Rig::native([]);
    rig.set(
        "providers",
        &format!("{{mine: {{type: command, binary: {:?}, api_key_env: MODEL_KEY}}}}", rig.script("agent", body)),
    );
    rig
}

#[test]
fn a_command_reads_the_prompt_works_and_is_repaired_and_undone_like_any_agent() {
    let rig = command(
        "if grep -q 'Fix the cause'; then echo 42 > answer.txt; echo Fixed.; else echo 43 > answer.txt; echo \"$MODEL_KEY\"; fi",
    );
    let (before, outcome) = (rig.picture(), rig.run(&[]));
    let result = outcome.ended("verified");
    assert_eq!(
        (&result["level"], &result["answer"], &result["cost_usd"]),
        (&json!("sandbox_only"), &json!("Fixed."), &json!(null))
    );
    assert_eq!((&outcome.events("message")[0]["text"], rig.has_stored(KEY)), (&json!("[redacted]"), false));
    assert_eq!((rig.shiftboss(&["undo"]).code, rig.picture()), (0, before));
}

#[test]
fn a_command_s_exit_code_says_what_to_do_next() {
    for (code, status) in [(3, "failed"), (69, "unavailable"), (75, "unavailable"), (77, "unavailable")] {
        assert_contains(
            &command(&format!("echo oops >&2; exit {code}")).run(&[]).explained(status),
            &format!("exited with {code}: oops"),
        );
    }
    let mut rig = Rig::native([]);
    rig.set("providers", "{mine: {type: command}}");
    assert_contains(&rig.run(&[]).refused(), "names no program");
}

#[test]
fn what_a_command_leaves_running_is_waited_for_and_then_ended() {
    let marker = Marker::new();
    let mut rig = command(&format!("(sleep 1; echo 42 > answer.txt) & setsid {} &", marker.command()));
    rig.set("background", "{grace: 0, wait: 2s}");
    assert_eq!((&rig.run(&[]).ended("verified")["terminated"], marker.running()), (&json!([marker.command()]), 0));

    let mut rig = command(marker.command());
    rig.set("limits", "{time: 1s}");
    rig.run(&[]).ended("limit");
    assert_eq!(marker.running(), 0);
}

#[cfg(feature = "full-suite")]
#[test]
fn the_sandbox_and_the_verdict_still_hold_for_a_command() {
    for backend in ["bubblewrap", "landlock"] {
        let mut rig = Rig::native([]);
        let body = format!(
            "cat {0}/.ssh/id; touch {0}/escaped .git/hooks/pre-commit; echo 42 > answer.txt; echo x > .envrc; echo Done",
            rig.home.display()
        );
        rig.set("providers", &format!("{{mine: {{type: command, binary: {:?}}}}}", rig.script("agent", &body)));
        rig.set("sandbox", &format!("{{backend: {backend}}}"));
        rig.write(rig.home.join(".ssh/id"), "private");
        rig.commit_all();
        assert_eq!(
            (&rig.run(&["--read-only"]).ended("unchanged")["answer"], rig.has(".envrc")),
            (&json!("Done"), false)
        );
        assert_contains(&rig.run(&[]).explained("needs_review"), ".envrc is guarded");
        assert!(!rig.home.join("escaped").exists() && !rig.has(".git/hooks/pre-commit"));
    }
}

/// OpenCode plays the unknown agent, with its own tools.
#[cfg(feature = "full-suite")]
#[test]
fn any_acp_agent_is_a_few_lines_of_configuration() {
    use shiftboss_stubs::Step;

    let own = |command: &str| Step::call("bash", json!({"command": command, "description": "x"}));
    let script = [
        own("touch ran && git push"),
        own("echo 42 > answer.txt"),
        Step::call("run_tests", json!({})),
        Step::say("It is 42."),
    ];
    let mut rig = Rig::native(script);
    let server = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": rig.model.url() + "/v1"}, "models": {"m": {}, "n": {}}});
    let settings = json!({
        "model": "own/m", "provider": {"own": server}, "agent": {"title": {"disable": true}}, "snapshot": false,
        "permission": {"*": "ask"}, "experimental": {"continue_loop_on_deny": true},
    });
    rig.write(rig.home.join("agent.json"), &settings.to_string());
    let build = std::fs::read_dir(crate::support::installed("node_modules"))
        .unwrap()
        .flatten()
        .map(|package| package.path().join("bin/opencode"));
    let entry = json!({
        "type": "acp", "binary": build.filter(|path| path.is_file()).last(), "args": ["acp"], "model": "own/n", "read": "~/agent.json",
        "hosts": rig.model.address().to_string(), "env": {"OPENCODE_CONFIG": rig.home.join("agent.json"), "OPENCODE_DISABLE_MODELS_FETCH": "1"},
    });
    rig.set("providers", &json!({"other": entry}).to_string());
    let outcome = rig.run(&[]);
    let result = outcome.ended("verified");
    assert_eq!(
        (&result["level"], &result["answer"], &result["files"]),
        (&json!("sandbox_only"), &json!("It is 42."), &json!(["answer.txt"]))
    );
    let calls: Vec<_> = outcome.events("tool_call").iter().map(|call| call["name"].clone()).collect();
    assert_eq!(
        (json!(calls), rig.requests()[0].model()),
        (json!(["agent_execute", "agent_execute", "run_tests"]), "n")
    );
}
