use std::net::TcpListener;

use serde_json::{Value, json};

use super::{count, project};
use crate::support::lossy::Message;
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

#[test]
fn the_webhook_gets_each_question_and_result_signed_and_again_after_a_failure_or_a_kill() {
    let (mut rig, hook) = (project([count(), fix(), done()]), TcpListener::bind("127.0.0.1:0").unwrap());
    rig.set("serve", &format!("{{webhook: 'http://{}/hook', webhook_key_env: HOOK_KEY}}", hook.local_addr().unwrap()));
    rig.export("HOOK_KEY", "whsec_bWFkZS11cC1zZWNyZXQ=");
    let receive = |status: u16| {
        let (mut stream, _) = hook.accept().unwrap();
        let request = Message::read(&stream).unwrap();
        std::io::Write::write_all(&mut stream, format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n").as_bytes())
            .unwrap();
        let [id, time, signature] =
            ["id", "timestamp", "signature"].map(|name| request.header(&format!("webhook-{name}")));
        rig.write("../signed", &format!("{id}.{time}.{}", String::from_utf8_lossy(&request.body)));
        let expected = rig.sh("openssl dgst -sha256 -hmac made-up-secret -binary ../signed | base64");
        assert_eq!(signature, format!("v1,{}", expected.trim()));
        (id.to_owned(), serde_json::from_slice::<Value>(&request.body).unwrap())
    };
    let server = Server::start(&rig);
    let run = server.create();
    let turn = server.send(&run, "Count.");
    let refused = receive(503);
    assert_eq!(receive(503), refused);
    drop(server);

    let server = Server::start(&rig);
    assert_eq!(receive(200), refused);
    assert_eq!([&refused.1["type"], &refused.1["data"]], [&json!("approval"), &server.get("/v1/approvals")[0]]);
    server.post(&format!("/v1/approvals/{}", refused.0), json!({"decision": "deny"}));
    let (id, news) = receive(204);
    assert_eq!((id, &news["type"], &news["data"]["status"]), (turn, &json!("result"), &json!("verified")));
}
