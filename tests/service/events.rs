use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;
use shiftboss_stubs::Step;

use super::project;
use crate::support::server::{Server, TOKEN};
use crate::support::{Outcome, done, fix, wait_until};

#[test]
fn events_resume_with_no_gap_or_repeat_while_the_run_goes_on() {
    let pause = Duration::from_millis(20);
    let rig = project([fix().saying("Looking at it now.").slow(pause), Step::say("All of it is done.").slow(pause)]);
    let server = Server::start(&rig);
    let run = server.create();
    let live = server.events(&run, "deltas=true", 0);
    server.send(&run, "Fix it.");

    let mut resumed: Vec<(Option<u64>, Value)> = Vec::new();
    while resumed.last().is_none_or(|(_, event)| event["type"] != "result") {
        resumed.extend(server.events(&run, "", resumed.last().map_or(0, |(id, _)| id.unwrap())).next());
    }
    assert_eq!(resumed, Vec::from_iter(server.events(&run, "follow=false", 0)));
    assert!(resumed.iter().zip(1..).all(|((id, event), number)| *id == Some(number) && event["at"].is_string()));

    let (stored, deltas): (Vec<_>, Vec<_>) =
        live.take_while(|(_, event)| event["type"] != "result").partition(|(id, _)| id.is_some());
    assert_eq!(stored, resumed[..resumed.len() - 1]);
    assert!(["text_delta", "edit_delta"].iter().all(|kind| deltas.iter().any(|(_, event)| event["type"] == *kind)));
}

#[test]
fn a_subscriber_that_reads_nothing_holds_up_nobody() {
    let chatter = (0..12).map(|number| Step::command(&format!("echo {number}")).saying(&"words ".repeat(200_000)));
    let mut rig = project(chatter.chain([fix(), done()]).collect::<Vec<_>>());
    rig.set_provider(crate::support::Agent::NativeChat, "context_window: 100000000");
    rig.set("limits", "{usd: 1000}");
    let server = Server::start(&rig);
    let (run, mut stalled) = (server.create(), TcpStream::connect(server.address()).unwrap());
    write!(stalled, "GET /v1/runs/{run}/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\r\n")
        .unwrap();
    server.send(&run, "Talk.");
    let (_, result) = server.events(&run, "", 0).find(|(_, event)| event["type"] == "result").unwrap();
    assert_eq!(result["status"], "verified");
}

#[test]
fn a_run_at_a_terminal_can_be_watched_but_takes_no_turn() {
    let rig = project([Step::command("while [ ! -e go ]; do sleep 0.05; done"), fix(), done()]);
    let (server, child) = (Server::start(&rig), rig.start(&["run", "--json", "Wait, then fix it."]));
    wait_until("it is at work", || rig.requests().len() == 1);
    let run = server.get("/v1/runs?status=running")[0]["id"].as_str().unwrap().to_owned();
    let mut events = server.events(&run, "", 0).map(|(_, event)| event);
    events.find(|event| event["type"] == "tool_call").unwrap();
    rig.write("go", "");
    assert_eq!(events.find(|event| event["type"] == "result").unwrap()["status"], "verified");
    assert_eq!(Outcome::of(child).ended("verified")["address"], format!("agent/in_process/{run}"));
    assert_eq!(server.post(&format!("/v1/runs/{run}/turns"), serde_json::json!({"prompt": "More."})).0, 409);
}
