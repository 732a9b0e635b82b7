use std::io::{BufRead, BufReader};

use shiftboss_stubs::{Step, StubModel};

use super::{assert_ended, column, estate, run, with_model};
use crate::support::{Agent, assert_contains};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

#[test]
fn the_rest_waits_for_the_canaries_and_skipped_ones_do_not_count() {
    let rig = estate(&NAMES, "repos: repos/*\nif: test $repo != a\ntask: DO[nothing]");
    for _ in 0..2 {
        let outcome =
            assert_ended(&rig, run(&rig, &["--canary", "1"]), 1, &["skipped", "failed", "pending", "pending"]);
        assert_contains(&outcome.stderr, "(--canary)");
    }
    rig.write("../night.yaml", "repos: repos/*\nif: test $repo != a\ntask: Fix it.");
    assert_ended(&rig, run(&rig, &["--canary", "1", "--redo"]), 0, &["skipped", "verified", "verified", "verified"]);
}

#[test]
fn it_halts_after_so_many_failures_and_a_retry_takes_only_what_it_names() {
    let rig = estate(&NAMES, "repos: repos/*\ntask: DO[nothing]");
    let halted = ["failed", "failed", "pending", "pending"];
    assert_contains(
        &assert_ended(&rig, run(&rig, &["-j", "1", "--halt-after", "2"]), 1, &halted).stderr,
        "2 tasks failed",
    );
    let before = column(&rig, "run");
    assert_ended(&rig, rig.shiftboss(&["fleet", "retry", "night", "--repo", "b"]), 1, &halted);
    assert_eq!(
        Vec::from_iter(column(&rig, "run").iter().zip(&before).map(|(now, then)| now == then)),
        [true, false, true, true]
    );
}

#[test]
fn the_budget_holds_across_commands() {
    let mut rig = estate(&NAMES, "repos: repos/*\ntask: Fix it.");
    // A dollar for each request.
    rig.set_provider(Agent::NativeChat, "price: {input: 1000, output: 0.001}");
    for _ in 0..2 {
        let outcome = run(&rig, &["-j", "1", "--budget", "$2.5"]);
        assert_contains(
            &assert_ended(&rig, outcome, 5, &["verified", "interrupted", "pending", "pending"]).stderr,
            "$3.00 of $2.5",
        );
    }
    assert_eq!(rig.requests().len(), 3);
    assert_ended(&rig, run(&rig, &["--budget", "100"]), 0, &["verified"; 4]);
}

#[test]
fn at_the_deadline_the_tasks_under_way_are_stopped() {
    let rig = estate(&["a", "b"], "repos: repos/*\ntask: DO[stall]");
    let outcome = assert_ended(&rig, run(&rig, &["-j", "1", "--until", "3s"]), 5, &["interrupted", "pending"]);
    assert_contains(&outcome.stderr, "(--until)");
}

#[test]
fn a_cool_down_is_shared_and_with_a_deadline_it_is_waited_out() {
    let out_of_quota = StubModel::start(vec![Step::Fail { status: 429, retry_after: Some(600) }], 0).unwrap();
    let (mut rig, spare) = (with_model(out_of_quota, &NAMES, "repos: repos/*\ntask: Fix it."), estate(&["x"], ""));
    assert_ended(&rig, run(&rig, &["-j", "1"]), 3, &["unavailable"; 4]);
    assert_eq!(rig.requests().len(), 1);

    let mut waiting = rig.start(&["fleet", "run", "../night.yaml", "--until", "1h"]);
    let mut said = BufReader::new(waiting.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.any(|line| line.contains("out of quota; waiting until")));
    waiting.kill().and_then(|()| waiting.wait()).unwrap();

    let (own, other) = (rig.provider_entry(Agent::NativeChat), spare.provider_entry(Agent::NativeChat));
    rig.set("providers", &format!("{{agent: {own}, spare: {other}}}"));
    rig.set("provider", "[agent, spare]");
    assert_ended(&rig, run(&rig, &[]), 0, &["verified"; 4]);
    assert_eq!(rig.requests().len(), 1);
}
