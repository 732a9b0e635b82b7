use serde_json::json;

use super::{count, project};
use crate::support::server::Server;
use crate::support::{assert_contains, done, fix};

#[test]
fn a_parked_turn_frees_its_worker_survives_a_kill_and_holds_up_its_successor() {
    let rig = project([count(), fix(), done(), count(), count(), fix(), done()]);
    let flags = ["--listen", "0", "-j", "1"];
    let server = Server::with(&rig, &flags);
    let [parked, other] = [(); 2].map(|()| server.create());
    server.send(&parked, "Count.");
    let successor = server.send(&parked, "Then rest.");
    let (first, worktree) = (server.question(), server.ended(&parked, "waiting")["worktree"].clone());
    server.send(&other, "Fix it.");
    server.ended(&other, "verified");

    drop(server);
    let server = Server::with(&rig, &flags);
    assert_eq!(server.get(&format!("/v1/runs/{parked}/turns/{successor}"))["status"], "queued");
    assert_eq!(server.get("/v1/approvals")[0]["action"], json!({"kind": "command", "command": "sh count.sh"}));
    let decide = |decision| server.post(&format!("/v1/approvals/{first}"), json!({"decision": decision})).0;
    assert_eq!(["maybe", "approve", "approve", "deny"].map(decide), [422, 200, 200, 409]);

    // The same command again is a new question, and a terminal can answer it.
    server.ended(&parked, "waiting");
    assert_contains(&rig.shiftboss(&["deny", &server.question(), "Once is enough."]).stdout, "The server goes on");
    server.ended(&parked, "verified");
    assert_contains(&rig.told(5), "Once is enough.");
    assert_contains(&rig.told(7), "Then rest.");
    assert_eq!(rig.read(format!("{}/count", worktree.as_str().unwrap())), "\n");
}

#[test]
fn aborting_a_parked_turn_withdraws_its_question_and_a_stricter_policy_stays() {
    let mut rig = project([count(), count(), fix(), done()]);
    let server = Server::start(&rig);
    let run = server.create();
    let turn = server.send(&run, "Count.");
    let question = server.question();
    server.ended(&run, "waiting");
    server.post(&format!("/v1/runs/{run}/turns/{turn}/abort"), json!({}));
    server.ended(&run, "interrupted");
    assert_eq!(server.post(&format!("/v1/approvals/{question}"), json!({"decision": "approve"})).0, 404);

    rig.set("policy", "{unattended: deny}");
    server.send(&run, "Try again.");
    assert_eq!(server.ended(&run, "verified")["files"], json!(["answer.txt"]));
}
