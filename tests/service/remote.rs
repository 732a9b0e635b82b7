use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use shiftboss_stubs::Step;

use super::{count, project};
use crate::support::lossy::{Loss, Lossy};
use crate::support::server::{Server, TOKEN};
use crate::support::{Agent, Outcome, Rig, assert_contains, done, edit, fix, wait_until, write};

/// A machine whose first provider is the server at `address`, and whose second must not be needed.
fn near(address: &str, more: &str) -> Rig {
    let mut rig = project([fix(), done()]);
    let far = format!("{{type: remote, base_url: 'http://{address}', api_key_env: FAR_TOKEN, {more}}}");
    rig.set("providers", &format!("{{far: {far}, agent: {}}}", rig.provider_entry(Agent::NativeChat)));
    rig.set("provider", "far");
    rig.export("FAR_TOKEN", TOKEN);
    rig
}

/// It knows nothing of the project's checks.
fn far(script: impl Into<Vec<Step>>) -> (Rig, Server) {
    let mut rig = Rig::native(script);
    rig.set("verify", "");
    let server = Server::start(&rig);
    (rig, server)
}

fn only_run(server: &Server) -> (Value, usize) {
    let runs = server.get("/v1/runs");
    assert_eq!(runs.as_array().unwrap().len(), 1, "{runs}");
    let turns = server.get(&format!("/v1/runs/{}/turns", runs[0]["id"].as_str().unwrap()));
    (runs[0].clone(), turns.as_array().unwrap().len())
}

#[test]
fn the_tree_goes_there_the_work_comes_back_and_the_checks_here_decide() {
    let look = Step::command("ls -A; cat draft.txt; cp blob.bin copy.bin; chmod +x count.sh; mv old.txt new.txt");
    let (there, server) = far([look, edit("answer.txt", "41", "40"), done(), edit("answer.txt", "40", "42"), done()]);
    let rig = near(server.address(), "");
    rig.sh("echo uncommitted > draft.txt; echo old > old.txt; printf 'a\\0\\r\\n' > blob.bin; echo '* text=auto' > .gitattributes
            echo PASSWORD=not-for-the-server > .env");
    let outcome = rig.run(&[]);
    let (result, (run, turns)) = (outcome.ended("verified"), only_run(&server));
    assert_eq!(result["files"], json!(["answer.txt", "copy.bin", "count.sh", "new.txt", "old.txt"]));
    assert_eq!(
        (&result["address"], turns),
        (&json!(format!("far/network/{}/{}", server.address(), run["id"].as_str().unwrap())), 2)
    );
    rig.sh("cmp blob.bin copy.bin; test -x count.sh; test -e .env");
    assert_contains(&there.told(1), "uncommitted");
    assert_contains(&there.told(3), "expected 42");
    assert!(!there.told(1).contains(".env") && !there.has_stored("not-for-the-server"));
    assert_eq!((outcome.events("tool_call").len(), &result["usage"]["requests"]), (3, &json!(5)));
    assert_eq!(rig.shiftboss(&["undo"]).code, 0);
    assert_eq!(rig.read("old.txt"), "old\n");
}

#[test]
fn between_two_servers_a_connection_dropped_at_each_step_changes_nothing() {
    let (there, server) = far([count(), count(), fix(), done()]);
    let proxy = Lossy::before(server.address(), |step, earlier| match earlier {
        0 => Loss::Request,
        1 => Loss::Answer(0),
        2 | 3 => Loss::Answer(if step == "GET runs/events" { 1500 } else { 400 }),
        _ => Loss::Nothing,
    });
    let rig = near(&proxy.address, "");
    let front = Server::start(&rig);
    let run = front.create();
    front.send(&run, "Count, and fix it.");
    front.ended(&run, "waiting");
    assert_eq!(front.get("/v1/approvals")[0]["action"], server.get("/v1/approvals")[0]["action"]);
    front.post(&format!("/v1/approvals/{}", front.question()), json!({"decision": "approve"}));

    let result = front.ended(&run, "verified");
    assert_eq!(rig.read(format!("{}/count", result["worktree"].as_str().unwrap())), "\n");
    assert_eq!((only_run(&server).1, there.requests().len(), front.stored_events(&run, "tool_call").len()), (1, 4, 3));
    let tries = proxy.tries.lock().unwrap();
    assert!(tries.len() == 9 && tries.values().all(|tries| *tries > 2), "{tries:?}");
}

#[test]
fn an_unconfirmed_turn_names_its_run_and_worktree_and_is_found_again() {
    for loss in [Loss::Request, Loss::Answer(0)] {
        let (there, server) = far([fix(), done()]);
        let is_mended = Arc::new(AtomicBool::new(false));
        let mended = is_mended.clone();
        let plan = move |step: &str, _| {
            if step == "POST runs/turns" && !mended.load(Ordering::Relaxed) { loss } else { Loss::Nothing }
        };
        let rig = near(&Lossy::before(server.address(), plan).address, "reconnect: 300ms");
        let (reason, (run, _)) = (rig.run(&["--provider", "far,agent"]).explained("unavailable"), only_run(&server));
        ["id", "worktree"].iter().for_each(|key| assert_contains(&reason, run[key].as_str().unwrap()));

        is_mended.store(true, Ordering::Relaxed);
        rig.shiftboss(&["continue", "--json"]).ended("verified");
        assert_eq!((only_run(&server).1, there.requests().len(), rig.requests().len()), (1, 2, 0));
    }
}

#[test]
fn a_kill_here_finds_the_turn_again_and_ctrl_c_aborts_it_and_keeps_its_work() {
    let (there, server) = far([fix(), Step::Stall]);
    let rig = near(server.address(), "");
    let mut killed = rig.start(&["run", "Fix it."]);
    wait_until("it is at work there", || there.requests().len() == 2);
    killed.kill().and_then(|()| killed.wait()).unwrap();

    let child = rig.start(&["continue", "--json"]);
    wait_until("it is followed again", || {
        rig.shiftboss(&["show", "--events", "--json"]).events("turn_started").len() == 2
    });
    rig.sh(&format!("kill -INT {}", child.id()));
    assert_eq!(Outcome::of(child).ended("interrupted")["files"], json!(["answer.txt"]));
    let (run, turns) = only_run(&server);
    assert_eq!((&run["status"], turns), (&json!("interrupted"), 1));
}

#[test]
fn the_policy_here_answers_questions_and_keeps_protected_files() {
    let script = [count(), count(), write(".envrc", "x\n"), fix(), done(), write("check.sh", "true\n"), done()];
    let (there, server) = far(script);
    let mut rig = near(server.address(), "");
    rig.set("policy", "{allow: 'edit:.envrc'}");
    assert_eq!(rig.run(&[]).ended("verified")["files"], json!(["answer.txt", "count"]));
    assert_contains(&there.told(3), "nobody is here to approve it");

    rig.set("verify", "{run: sh check.sh, protect: check.sh}");
    let script = rig.read("check.sh");
    assert_contains(&rig.run(&[]).explained("failed"), "it changes check.sh");
    assert_eq!(rig.read("check.sh"), script);
}

#[test]
fn a_server_that_cannot_serve_gives_way_and_a_question_changes_nothing() {
    let (mut there, server) = far([fix(), Step::say("It is 41.")]);
    let mut rig = near(server.address(), "");
    assert_eq!(
        (&rig.run(&["--read-only"]).ended("unchanged")["answer"], rig.read("answer.txt").contains("41")),
        (&json!("It is 41."), true)
    );

    there.set("providers", &format!("{{again: {{type: remote, base_url: '{}'}}}}", server.url));
    assert_contains(&rig.run(&[]).explained("unavailable"), "not passed on again");
    rig.export("FAR_TOKEN", "another-made-up-token");
    assert_contains(&rig.run(&[]).explained("unavailable"), "set FAR_TOKEN");
    drop(server);
    assert_eq!(rig.run(&["--provider", "far,agent"]).ended("verified")["provider"], "agent");
}

#[test]
fn a_turn_that_the_server_could_not_serve_fails_and_files_ignored_here_are_not_taken() {
    let (mut there, server) = far([fix(), write("made.log", "theirs\n"), done()]);
    there.set("verify", "sh check.sh");
    let rig = near(server.address(), "");
    rig.sh("echo '*.log' > .git/info/exclude; echo mine > made.log");
    let outcome = rig.run(&[]);
    assert_eq!(
        (&outcome.ended("verified")["files"], rig.read("made.log").as_str()),
        (&json!(["answer.txt"]), "mine\n")
    );
    assert_contains(&outcome.stdout, "not taken, since they are ignored here: made.log");

    rig.sh("rm made.log; : > .git/info/exclude; echo theirs > made.log");
    there.set("broken", "true");
    assert_contains(
        &rig.shiftboss(&["continue", "--json", "last", "More."]).explained("failed"),
        "unknown key `broken`",
    );
}

#[test]
fn work_that_meets_an_edit_here_is_kept_there_and_no_other_provider_repeats_it() {
    let (there, server) = far([fix(), Step::command("while [ ! -e go ]; do sleep 0.05; done"), done()]);
    let mut rig = near(server.address(), "");
    let child = rig.start(&["run", "--json", "--provider", "far,agent", "Fix it."]);
    wait_until("it is at work there", || there.requests().len() == 2);
    rig.write("answer.txt", "mine\n");
    there.write(format!("{}/go", only_run(&server).0["worktree"].as_str().unwrap()), "");
    assert_contains(&Outcome::of(child).explained("failed"), "tries to take it again");

    rig.write("answer.txt", "the answer is 41\n");
    rig.env.remove("FAR_TOKEN");
    rig.shiftboss(&["continue", "--json"]).ended("unavailable");
    rig.export("FAR_TOKEN", TOKEN);
    rig.shiftboss(&["continue", "--json"]).ended("verified");
    assert_eq!((only_run(&server).1, there.requests().len(), rig.requests().len()), (1, 3, 0));
}
