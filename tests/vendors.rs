//! What must hold of every vendor's real program, beyond the contract.

use serde_json::json;
use shiftboss_stubs::Step;

use crate::support::{Agent, Outcome, Rig, VENDORS, assert_contains, command_lines, done, fix, wait_until};

#[test]
fn each_conforms_under_either_back_end() {
    for backend in ["bubblewrap", "landlock"] {
        let mut rig = Rig::native([]);
        let entries = VENDORS.map(|agent| format!("{agent:?}: {{{}}}", rig.vendor(agent)));
        rig.set("providers", &format!("{{{}}}", entries.join(", ")));
        rig.set("sandbox", &format!("{{backend: {backend}}}"));
        let outcome = rig.shiftboss(&["doctor", "--conformance", "--json"]);
        assert_eq!((outcome.code, outcome.objects().len()), (0, 8 * VENDORS.len()), "{outcome:?}");
        assert!(outcome.objects().iter().all(|finding| finding["version"].is_string()));
    }
}

#[test]
fn a_tool_of_its_own_stops_the_run_and_fails_conformance() {
    let mut rig = Rig::new(Agent::Claude, [Step::call("Bash", json!({"command": "true"})), done()]);
    rig.set_provider(Agent::Claude, "args: [--tools, Bash]");
    assert_contains(&rig.run(&[]).explained("failed"), "`Bash`, that bypasses shiftboss");
    let outcome = rig.shiftboss(&["doctor", "--conformance", "--provider", "agent"]);
    assert!(outcome.code == 1 && outcome.stdout.contains("no  it does a task"), "{outcome:?}");

    let mut rig =
        Rig::new(Agent::OpenCode, [Step::call("bash", json!({"command": "true", "description": "x"})), Step::Stall]);
    rig.set_provider(Agent::OpenCode, r#"env: {OPENCODE_PERMISSION: '{"bash": "allow"}'}"#);
    assert_contains(&rig.run(&[]).explained("failed"), "that bypasses shiftboss");
}

#[test]
fn codex_s_default_model_reaches_our_tools_and_no_others_from_its_javascript() {
    let code = r"text(await tools.shell({command: 'echo 42 > answer.txt; echo written'}));
        await tools.apply_patch('*** Begin Patch\n*** Add File: own\n+x\n*** End Patch').catch(error => text(String(error)));";
    let mut rig = Rig::native([Step::call("exec", json!(code)), done()]);
    rig.set("providers", &format!("{{codex: {{{}, base_url: '{}/v1'}}}}", rig.vendor(Agent::Codex), rig.model.url()));
    rig.run(&[]).ended("verified");
    assert_contains(&rig.told(1), "written");

    assert_contains(&rig.told(1), "No execution environment");
    let request = rig.requests()[1].body.to_string();
    assert!(
        ["exec_command(args", "spawn_agent", "view_image(args"].iter().all(|own| !request.contains(own)),
        "{request}"
    );
}

#[test]
fn a_long_command_survives() {
    let start = |agent| {
        let rig = Rig::new(
            agent,
            [
                Step::call(
                    "run_command",
                    json!({"command": "sleep 150; echo 42 > answer.txt; echo slept", "timeout": 300}),
                ),
                done(),
            ],
        );
        (rig.start(&["run", "--json", "x"]), rig)
    };
    for (run, rig) in VENDORS.map(start) {
        Outcome::of(run).ended("verified");
        assert_contains(&rig.told(1), "slept");
    }
}

#[test]
fn a_crash_junk_or_a_stall_is_a_clear_error_and_leaves_nothing_running() {
    let cases = [
        ("sleep 600 & echo out of cheese >&2; exit 70", "failed", "stopped unexpectedly (exit code 70): out of cheese"),
        ("echo A new version is out; sleep 600", "failed", "sent `A new version is out` where a message was due"),
        ("sleep 600", "limit", "the time limit"),
    ];
    for kind in ["claude", "codex", "gemini", "opencode", "acp"] {
        for (body, status, reason) in cases {
            let mut rig = Rig::native([]);
            let program = rig.script("agent", body);
            rig.set(
                "providers",
                &format!("{{agent: {{type: {kind}, binary: {program:?}, base_url: '{}', model: m}}}}", rig.model.url()),
            );
            rig.set("limits", if status == "limit" { "{time: 500ms}" } else { "" });
            assert_contains(&rig.run(&[]).explained(status), reason);
            wait_until("it is gone", || !command_lines().iter().any(|line| line.contains(program.to_str().unwrap())));
        }
    }
}

#[test]
fn a_task_goes_through_all_of_them_as_each_runs_out() {
    let rigs = VENDORS.map(|agent| {
        let step = if agent == Agent::OpenCode { fix() } else { Step::command(&format!("echo {agent:?} >> diary")) };
        let then = if agent == Agent::OpenCode { done() } else { Step::Fail { status: 429, retry_after: Some(9999) } };
        Rig::new(agent, [step, then])
    });
    let entries: Vec<String> =
        rigs.iter().zip(VENDORS).map(|(rig, agent)| format!("{agent:?}: {}", rig.provider_entry(agent))).collect();
    let mut first = Rig::native([]);
    first.launcher("copilot");
    first.set("providers", &format!("{{{}}}", entries.join(", ")));
    let outcome = first.run(&["--provider", "copilot,claude,codex,gemini,opencode"]);
    assert_eq!(
        (&outcome.ended("verified")["files"], outcome.events("provider_skipped").len()),
        (&json!(["answer.txt", "diary"]), 4)
    );
    assert_contains(&rigs[4].told(0), "+Copilot\n+Claude\n+Codex\n+Gemini\n");
}
