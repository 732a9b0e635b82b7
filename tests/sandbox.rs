//! The two sandboxes.

use std::net::TcpListener;

use serde_json::json;
use shiftboss_stubs::Step;

use crate::copilot::report;
use crate::support::{Agent, Rig, assert_contains, done, fake_cli, fix};

#[test]
fn what_a_command_can_do_unconfined_it_cannot_do_in_the_sandbox() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let rig = Rig::native([]);
    rig.commit_all();
    rig.write(rig.home.join(".ssh/id_ed25519"), "private");
    rig.write("../outside", "");
    let attempts = [
        "cat ~/.ssh/id_ed25519".to_owned(),
        "cat ../outside".into(),
        "grep -qs MODEL_KEY /proc/*/environ".into(),
        "touch .git/hooks/pre-commit".into(),
        "git config core.pager evil".into(),
        format!("echo > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port()),
        "mv .git moved".into(),
    ];
    for attempt in attempts {
        assert_ne!(rig.shiftboss(&["exec", "bash", "-c", &attempt]).code, 0, "{attempt}");
        assert!(rig.program("bash").args(["-c", &attempt]).status().unwrap().success(), "{attempt}");
    }
}

#[test]
fn a_question_s_commands_cannot_write_the_workspace() {
    let rig = Rig::native([Step::command("echo 42 > answer.txt"), done()]);
    rig.run(&["--read-only"]).ended("unchanged");
    assert_eq!(rig.read("answer.txt"), "the answer is 41\n");
}

#[test]
fn the_vendor_s_cli_has_a_token_but_sees_neither_the_workspace_nor_the_home_nor_other_ports() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut rig = Rig::native([]);
    let entry = format!("{{type: copilot, model: m, base_url: '{}/v1', binary: {:?}}}", rig.model.url(), fake_cli());
    rig.set("providers", &format!("{{agent: {entry}}}"));
    for (path, readable) in [
        (rig.workspace.join("answer.txt"), false),
        (rig.home.join(".config/shiftboss/config.yaml"), false),
        ("/etc/passwd".into(), true),
    ] {
        assert_eq!(report(&rig, &format!("look at {}", path.display()))["can_read"], readable, "{path:?}");
    }
    assert_eq!(report(&rig, &format!("dial {}", rig.model.address()))["can_dial"], true);
    assert_eq!(report(&rig, &format!("dial {}", listener.local_addr().unwrap()))["can_dial"], false);
}

#[test]
fn the_real_cli_s_commands_run_in_the_command_sandbox() {
    let look = "cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n' | grep -c -i 'copilo[t]\\|MODEL_KE[Y]'";
    let rig = Rig::new(Agent::Copilot, [Step::command("sh look.sh"), fix(), done()]);
    rig.write("look.sh", look);
    let outcome = rig.run(&[]);
    outcome.ended("verified");
    assert_eq!(outcome.events("run_started")[0]["sandbox"], "bubblewrap");
    assert_contains(&rig.told(1), "0\n[exit code 1]");
}

#[test]
fn a_server_outlives_its_command_and_is_not_waited_for() {
    let serve =
        "python3 -m http.server 8123 >/dev/null 2>&1 & until curl -s localhost:8123 >/dev/null; do sleep 0.1; done";
    let rig = Rig::native([Step::command(serve), Step::command("curl -s localhost:8123/answer.txt"), fix(), done()]);
    let outcome = rig.run(&[]);
    assert_eq!(outcome.ended("verified")["terminated"], json!(["python3 -m http.server 8123"]));
    assert_contains(&rig.told(2), "the answer is 41");
    assert_eq!(outcome.events("background").len(), 1);
}
