//! `continue`, after a kill, a full disk or a finished run.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use shiftboss_stubs::{Request, Step, StubModel};

use crate::support::{Agent, Outcome, Rig, assert_contains, done, edit, fix, wait_until, write};

const STEPS: usize = 5;
const KILLS_A_THREAD: u64 = 50;

/// It takes each step once. Like a real model, it knows only what the conversation tells it.
fn careful_model(request: &Request) -> Step {
    let so_far = request.body["messages"].to_string();
    let is_taken = |step: &usize| so_far.contains(&format!("echo step-{step} >>"));
    match (0..STEPS).find(|step| !is_taken(step)) {
        Some(step) => Step::command(&format!("echo step-{step} >> log; sleep 0.01")),
        None if so_far.contains("Edited answer.txt") || so_far.contains("has 42") => done(),
        None if so_far.contains("edit_file") => Step::command("echo 42 > answer.txt; echo has 42"),
        None => fix(),
    }
}

fn stored(rig: &Rig, arguments: &[&str]) -> Vec<Value> {
    let outcome = rig.shiftboss(&[&["--json"], arguments].concat());
    assert_eq!(outcome.code, 0, "{arguments:?}: {outcome:?}");
    outcome.objects()
}

/// Whatever point the run was stopped at, it ends as if it had not been. Says whether that was inside a call.
fn goes_on_from_where_it_stopped(rig: &Rig, before: &str, case: &str) -> bool {
    // A child that it was just starting holds its lock for a moment more.
    wait_until("it is gone", || stored(rig, &["list"]).iter().all(|run| run["status"] != "running"));
    let Some(run) = stored(rig, &["list"]).pop() else {
        assert_eq!(rig.picture(), before, "{case}");
        return false;
    };
    assert!(run["status"] == "interrupted" || run["status"] == "verified", "{case}: {run}");
    let result = rig.shiftboss(&["continue", "--json"]).ended("verified");

    let (events, log) = (stored(rig, &["show", "--events"]), rig.read("log"));
    let of = |kind: &'static str| events.iter().filter(move |event| event["type"] == kind);
    for step in (0..STEPS).map(|step| format!("step-{step}")) {
        let calls: Vec<_> = of("tool_call").filter(|call| call["arguments"].to_string().contains(&step)).collect();
        let has_finished = of("tool_result").any(|result| result["id"] == calls[0]["id"]);
        let times = log.matches(&step).count();
        assert!(calls.len() == 1 && times <= 1 && (times == 1 || !has_finished), "{case}: {step}: {log} {events:?}");
        let is_told = |request: &Request| {
            request.last_text().contains(&format!("{step} >>")) && request.last_text().contains("outcome is unknown")
        };
        assert_eq!(rig.requests().iter().any(is_told), !has_finished, "{case}: {step}");
    }
    assert!(result["usage"]["requests"].as_u64().unwrap() as usize >= of("usage").count(), "{case}: {result}");
    assert_eq!(result["files"], json!(["answer.txt", "log"]), "{case}");
    assert_eq!((rig.shiftboss(&["undo"]).code, rig.picture().as_str()), (0, before), "{case}");
    of("tool_call").count() > of("tool_result").count()
}

fn careful_rig() -> Rig {
    Rig::with_model(Agent::NativeChat, StubModel::answering(careful_model).unwrap())
}

fn kills(first_seed: u64) -> usize {
    let (rig, started) = (careful_rig(), Instant::now());
    rig.run(&[]).ended("verified");
    let length = started.elapsed().min(Duration::from_secs(2));
    let inside_a_call = (first_seed..first_seed + KILLS_A_THREAD).filter(|&seed| {
        let rig = careful_rig();
        let (before, mut run) = (rig.picture(), rig.start(&["run", "x"]));
        std::thread::sleep(length.mul_f64(fastrand::Rng::with_seed(seed).f64()));
        run.kill().unwrap();
        Outcome::of(run);
        goes_on_from_where_it_stopped(&rig, &before, &format!("seed {seed}"))
    });
    inside_a_call.count()
}

#[test]
fn a_kill_at_any_point_loses_and_repeats_nothing() {
    let threads = [0, 1, 2, 3].map(|part| std::thread::spawn(move || kills(part * KILLS_A_THREAD)));
    let inside_a_call: usize = threads.into_iter().map(|thread| thread.join().unwrap()).sum();
    assert!(inside_a_call >= 10, "only {inside_a_call} kills came during a call");
}

#[cfg(feature = "full-suite")]
#[test]
fn a_full_disk_at_any_point_stops_the_run_and_it_goes_on_once_there_is_room() {
    struct Mounted<'a>(&'a Rig);
    impl Drop for Mounted<'_> {
        fn drop(&mut self) {
            self.0.sh("umount -l ~/.local");
        }
    }
    let mut interrupted = 0;
    for kilobytes in (40..1000).step_by(44) {
        let rig = careful_rig();
        rig.sh(&format!("mkdir ~/.local; mount -t tmpfs -o size={kilobytes}k none ~/.local"));
        let (_mounted, before, outcome) = (Mounted(&rig), rig.picture(), rig.run(&[]));
        assert!(
            !outcome.stderr.contains("panicked") && [0, 2, 130].contains(&outcome.code),
            "{kilobytes}: {outcome:?}"
        );
        if outcome.code == 130 {
            interrupted += 1;
            assert_eq!(stored(&rig, &["list"])[0]["status"], "interrupted");
        }
        rig.sh("mount -o remount,size=64m ~/.local");
        goes_on_from_where_it_stopped(&rig, &before, &format!("{kilobytes} kB"));
    }
    assert!(interrupted > 5);
}

#[test]
fn a_message_follows_up_a_finished_run() {
    let rig = Rig::native([fix(), Step::say("It is 42."), write("why.md", "Because."), done()]);
    let id = rig.run(&[]).ended("verified")["run"].clone();
    let result = rig.shiftboss(&["continue", "--json", "last", "Write down why."]).ended("verified");
    assert_eq!(
        (&result["run"], &result["files"], &result["usage"]["requests"]),
        (&id, &json!(["answer.txt", "why.md"]), &json!(4))
    );
    assert_contains(&rig.told(2), "Write down why.");
    assert_contains(&rig.requests()[2].body.to_string(), "It is 42.");
}

#[test]
fn the_budget_that_was_spent_stays_spent() {
    let mut rig = Rig::native([
        edit("answer.txt", "41", "4"),
        edit("answer.txt", "4", "42"),
        edit("answer.txt", "4", "42"),
        done(),
    ]);
    rig.set("limits", "{turns: 2}");
    rig.run(&[]).ended("limit");
    assert_contains(&rig.shiftboss(&["continue", "--json"]).explained("limit"), "limits.turns");
    assert_eq!(rig.requests().len(), 2);
    rig.set("limits", "{turns: 9}");
    assert_eq!(rig.shiftboss(&["continue", "--json"]).ended("verified")["usage"]["requests"], 4);
}
