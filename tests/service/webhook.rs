use std::io::Write;
use std::net::TcpListener;

use serde_json::{Value, json};

use super::{count, project};
use crate::support::lossy::Message;
use crate::support::server::Server;
use crate::support::{done, fix};

#[test]
fn the_webhook_gets_each_question_and_result_signed_and_again_after_a_failure_or_a_kill() {
    let (mut rig, hook) = (project([count(), fix(), done()]), TcpListener::bind("127.0.0.1:0").unwrap());
    rig.set("serve", &format!("{{webhook: 'http://{}/hook', webhook_key_env: HOOK_KEY}}", hook.local_addr().unwrap()));
    rig.export("HOOK_KEY", "whsec_bWFkZS11cC1zZWNyZXQ=");
    let receive = |status: u16| {
        let (mut stream, _) = hook.accept().unwrap();
        let request = Message::read(&stream).unwrap();
        stream.write_all(format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n").as_bytes()).unwrap();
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
