use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use shiftboss_stubs::{Request, Step, StubModel};

use super::project;
use crate::support::server::{Server, made};
use crate::support::{Agent, Marker, Rig, assert_contains, done, fix, wait_until, write};

#[test]
fn after_a_kill_or_a_stop_the_running_and_the_queued_go_on_and_no_call_is_repeated() {
    for signal in ["KILL", "TERM"] {
        let sleeper = Marker::new();
        let slow = Step::command(&format!("echo once >> log; {}", sleeper.command()));
        let rig = project([slow, fix(), Step::say("First."), Step::say("Second.")]);
        let mut server = Server::start(&rig);
        let run = server.create();
        let turns = ["Work.", "Report."].map(|prompt| json!(server.send(&run, prompt)));
        wait_until("the command runs", || sleeper.running() == 1);
        rig.sh(&format!("kill -{signal} {}", server.process.id()));
        assert_eq!(server.process.wait().unwrap().success(), signal == "TERM");
        wait_until("the command is gone", || sleeper.running() == 0);
        assert_eq!(rig.shiftboss(&["list", "--json"]).objects()[0]["status"], "queued");

        let server = Server::start(&rig);
        let result = server.ended(&run, "verified");
        assert_eq!(rig.read(format!("{}/log", result["worktree"].as_str().unwrap())), "once\n");
        assert_contains(&rig.told(1), "The run was interrupted");
        let results = server.stored_events(&run, "result");
        assert_eq!(Vec::from_iter(results.iter().map(|result| result["turn"].clone())), turns);
    }
}

/// Whatever it has been told before, it writes the file that the latest message names.
fn obliging(request: &Request) -> Step {
    let said = request.body["messages"].to_string();
    let latest = (0..10).rev().find(|number| said.contains(&format!("Write file {number}."))).unwrap();
    match request.body["messages"].as_array().unwrap().last().unwrap()["role"] == "tool" {
        true => done(),
        false => write(&format!("file{latest}"), "text\n"),
    }
}

#[test]
fn seeded_kills_at_any_moment_lose_no_turn_and_serve_none_twice() {
    let rig = Rig::with_model(Agent::NativeChat, StubModel::answering(obliging).unwrap());
    rig.write("answer.txt", "42\n");
    rig.commit_all();
    let (mut random, mut longest) = (fastrand::Rng::with_seed(8), 30);
    let hand_over = |server: &Server| -> reqwest::Result<String> {
        let post = |path: &str, key: &str, body: Value| -> reqwest::Result<(u16, Value)> {
            let response = server.request(Method::POST, path).header("Idempotency-Key", key).json(&body).send()?;
            Ok((response.status().as_u16(), response.json()?))
        };
        let run = made(201, post("/v1/runs", "run", json!({"repo": "my project"}))?);
        for number in 0..4 {
            let prompt = format!("Write file {number}.");
            made(202, post(&format!("/v1/runs/{run}/turns"), &prompt, json!({"prompt": prompt}))?);
        }
        Ok(run)
    };
    for _ in 0..25 {
        let (server, life) = (Server::start(&rig), Duration::from_millis(random.u64(..longest)));
        std::thread::scope(|scope| {
            scope.spawn(|| hand_over(&server));
            std::thread::sleep(life);
            rig.sh(&format!("kill -KILL {}", server.process.id()));
        });
        longest += 15;
    }
    let server = Server::start(&rig);
    let run = hand_over(&server).unwrap();
    assert_eq!(server.ended(&run, "verified")["files"], json!(["file0", "file1", "file2", "file3"]));
    let counts = ["result", "user_message"].map(|kind| server.stored_events(&run, kind).len());
    assert_eq!((counts, server.get("/v1/runs").as_array().unwrap().len()), ([4, 3], 1));
}
