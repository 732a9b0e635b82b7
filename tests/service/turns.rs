use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};
use shiftboss_stubs::Step;

use super::project;
use crate::support::server::{Server, answer, made};
use crate::support::{KEY, assert_contains, done, fix, wait_until, write};

fn keyed(server: &Server, path: &str, key: &str, body: Value) -> (u16, Value) {
    answer(server.request(Method::POST, path).header("Idempotency-Key", key).json(&body))
}

#[test]
fn a_run_gets_a_worktree_and_its_turns_are_served_in_order() {
    let rig = project([fix(), Step::say("First."), write("notes.txt", &format!("{KEY}\n")), Step::say("Second.")]);
    let server = Server::start(&rig);
    let (status, created) = server.post("/v1/runs", json!({"repo": rig.workspace, "provider": "agent"}));
    let run = made(201, (status, created.clone()));
    assert_eq!(created["address"], format!("agent/network/{}/{run}", server.address()));
    assert_eq!(rig.read(format!("{}/answer.txt", created["worktree"].as_str().unwrap())), "the answer is 41\n");
    server.ended(&run, "idle");
    assert_eq!(rig.shiftboss(&["list", "--json"]).objects()[0]["status"], "idle");
    rig.shiftboss(&["gc"]);

    let turns = ["\u{feff}Make it\r\nright.", &format!("Note {KEY}.")].map(|prompt| server.send(&run, prompt));
    let result = server.ended(&run, "verified");
    assert_eq!(
        [&result["files"], &result["task"], &result["turn"]],
        [&json!(["answer.txt", "notes.txt"]), &json!("Make it…"), &json!(turns[1])]
    );
    let listed = server.get(&format!("/v1/runs/{run}/turns"));
    assert_eq!([&listed[0]["result"]["answer"], &listed[1]["result"]["answer"]], ["First.", "Second."]);
    assert_eq!((rig.told(0).matches("Make it\nright.").count(), server.get("/v1/runs")[0].clone()), (1, result));
    let diff = server.get(&format!("/v1/runs/{run}/diff"));
    assert!(["+the answer is 42", "+[redacted]"].iter().all(|line| diff.as_str().unwrap().contains(line)), "{diff}");
    assert_eq!(
        (rig.read("answer.txt").as_str(), &listed[1]["prompt"]),
        ("the answer is 41\n", &json!("Note [redacted]."))
    );

    assert_eq!(rig.shiftboss(&["apply", created["address"].as_str().unwrap()]).code, 0);
    assert_eq!(rig.read("answer.txt"), "the answer is 42\n");
    let day = &server.get("/v1/stats")[0];
    assert_eq!([&day["provider"], &day["runs"], &day["verified"]], [&json!("agent"), &json!(1), &json!(1)]);
}

#[test]
fn a_key_gives_the_same_run_and_turn_to_concurrent_retries_and_after_a_restart() {
    let rig = project([fix(), done()]);
    let (servers, repo) = ([Server::start(&rig), Server::start(&rig)], json!({"repo": "my project"}));
    let at_once = |status, path: &str, body: &Value| {
        let ids: BTreeSet<String> = std::thread::scope(|scope| {
            let tries = servers.iter().cycle().take(12);
            let tries: Vec<_> = tries.map(|server| scope.spawn(|| keyed(server, path, "k", body.clone()))).collect();
            tries.into_iter().map(|attempt| made(status, attempt.join().unwrap())).collect()
        });
        assert_eq!(ids.len(), 1);
        ids.into_iter().next().unwrap()
    };
    let run = at_once(201, "/v1/runs", &repo);
    let (path, prompt) = (format!("/v1/runs/{run}/turns"), json!({"prompt": "Fix it."}));
    let turn = at_once(202, &path, &prompt);
    servers[1].ended(&run, "verified");
    drop(servers);

    let server = Server::start(&rig);
    assert_eq!(made(201, keyed(&server, "/v1/runs", "k", json!({"labels": [], "repo": "my project"}))), run);
    assert_eq!(made(202, keyed(&server, &path, "k", prompt)), turn);
    assert_eq!(keyed(&server, "/v1/runs", "k", json!({"repo": "my project", "commit": true})).0, 409);
    assert_eq!(keyed(&server, &path, "k", json!({"prompt": "Another."})).0, 409);
    assert_eq!((rig.requests().len(), rig.sh("git worktree list | wc -l").trim()), (2, "2"));
    assert_eq!(server.get(&path).as_array().unwrap().len(), 1);
}

#[test]
fn aborting_stops_that_turn_and_never_its_successor() {
    let rig = project([Step::Stall, Step::Stall, fix(), done()]);
    let server = Server::start(&rig);
    let run = server.create();
    let [first, skipped, third, _] = ["One.", "Two.", "Three.", "Four."].map(|prompt| server.send(&run, prompt));
    let abort = |turn: &str| server.post(&format!("/v1/runs/{run}/turns/{turn}/abort"), json!({}));
    wait_until("the first is at work", || rig.requests().len() == 1);
    assert_eq!((abort(&skipped).1["status"].as_str(), abort("nope").0), (Some("interrupted"), 404));
    abort(&first);
    wait_until("the third is at work", || rig.requests().len() == 2);
    assert_eq!(abort(&first).1["status"], "interrupted");
    assert_eq!(server.get(&format!("/v1/runs/{run}/turns/{third}"))["status"], "running");
    abort(&third);

    server.ended(&run, "verified");
    assert_contains(&rig.told(2), "Four.\n\n(The user stopped your last turn.");
    assert!(!rig.requests()[3].body.to_string().contains("Two."));
}

#[test]
fn a_turn_that_cannot_start_or_reaches_a_limit_ends_alone() {
    let mut rig = project([Step::command("ls"), Step::command("ls ."), fix(), done()]);
    let server = Server::start(&rig);
    let run = server.create();
    rig.set("limits", "{turns: many}");
    server.send(&run, "Lost.");
    assert_contains(server.ended(&run, "failed")["reason"].as_str().unwrap(), "found `many`");
    assert_eq!(server.stored_events(&run, "result").len(), 1);

    rig.set("limits", "{turns: 2}");
    server.send(&run, "Look.");
    assert_eq!(server.ended(&run, "limit")["task"], "Look.");
    server.send(&run, "Fix it.");
    server.ended(&run, "verified");
}

#[test]
fn runs_are_listed_by_page_status_and_text() {
    let rig = project([fix(), done()]);
    let server = Server::start(&rig);
    let [old, middle, new] = [(); 3].map(|()| server.create());
    server.send(&middle, "Mend the PAGER, 100%.");
    server.ended(&middle, "verified");
    let ids = |query: &str| -> Vec<String> {
        let page = server.get(&format!("/v1/runs?{query}"));
        page.as_array().unwrap().iter().map(|run| run["id"].as_str().unwrap().to_owned()).collect()
    };
    assert_eq!([ids("limit=2"), ids(&format!("before={middle}"))].concat(), [&*new, &middle, &old]);
    assert_eq!([ids("status=Idle,failed"), ids("search=pager"), ids("search=1%25")].concat(), [new, old, middle]);
}
