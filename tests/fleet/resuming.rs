use std::time::Duration;

use super::{assert_ended, column, commits, estate, run};
use crate::support::{Marker, Outcome, assert_contains, wait_until};

const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

#[test]
fn seeded_kills_lose_no_task_and_run_no_finished_one_again() {
    let campaign = "repos: repos/*\ntasks:\n- {id: one, script: sh fix.sh; sleep 0.05}\n- {id: two, needs: one, task: 'DO[cp answer.txt copy]'}";
    let (rig, mut random) = (estate(&NAMES, campaign), fastrand::Rng::with_seed(9));
    let mut finished: Vec<(usize, String)> = Vec::new();
    for round in 0..20 {
        let mut child = rig.start(&["fleet", "run", "../night.yaml"]);
        std::thread::sleep(Duration::from_millis(random.u64(..100 + round * 25)));
        child.kill().and_then(|()| child.wait()).unwrap();
        let known = super::rows(&rig).into_iter().enumerate().filter(|(_, row)| row["status"] == "verified");
        finished.extend(known.map(|(at, row)| (at, row["commit"].as_str().unwrap().to_owned())));
    }
    assert_ended(&rig, run(&rig, &[]), 0, &["verified"; 16]);
    let ends = column(&rig, "commit");
    assert!(finished.iter().all(|(at, commit)| ends[*at] == *commit));
    assert_eq!((commits(&rig).concat(), rig.shiftboss(&["list", "--json"]).objects().len()), ("12".repeat(8), 16));
    let copies = rig.sh("for repo in ../repos/*; do git -C $repo show shiftboss/night-two:copy; done");
    assert_eq!(copies, "the answer is 41\n42\n".repeat(8));
}

#[test]
fn two_copies_share_the_tasks_and_both_end_with_the_whole_result() {
    let rig = estate(&NAMES, "repos: repos/*\ntask: Fix it.");
    let copies = [(); 2].map(|()| rig.start(&["fleet", "run", "../night.yaml", "-j", "2", "--json"]));
    for outcome in copies.map(Outcome::of) {
        assert_eq!(assert_ended(&rig, outcome, 0, &["verified"; 8]).objects().len(), 8);
    }
    assert_eq!((rig.requests().len(), commits(&rig).concat()), (16, "1".repeat(8)));
}

#[test]
fn ctrl_c_leaves_a_task_that_goes_on_from_its_journal() {
    let sleeper = Marker::new();
    let rig = estate(
        &["a", "b"],
        &format!("repos: repos/*\ntask: DO[sh fix.sh; test -e once || (touch once; {})]", sleeper.command()),
    );
    let child = rig.start(&["fleet", "run", "../night.yaml", "-j", "1"]);
    wait_until("the command runs", || sleeper.running() == 1);
    assert_eq!(column(&rig, "status"), ["running", "pending"]);
    rig.sh(&format!("kill -INT {}", child.id()));
    assert_ended(&rig, Outcome::of(child), 130, &["interrupted", "pending"]);

    let first = column(&rig, "run").remove(0);
    rig.write("../night.yaml", &rig.read("../night.yaml").replace("repos/*", "repos/a"));
    assert_ended(&rig, run(&rig, &[]), 0, &["verified"]);
    assert_eq!(column(&rig, "run"), [first]);
    assert_contains(&rig.told(1), "The run was interrupted");
}

#[test]
fn an_edited_campaign_says_what_it_would_redo() {
    let campaign = |value: &str, repos: &str| {
        format!(
            "repos: [{{repo: repos/a, vars: {{v: {value}}}}}, {repos}]\nvars: {{v: 42}}\nscript: echo {{{{v}}}} > answer.txt"
        )
    };
    let rig = estate(&["a", "b", "c"], &campaign("42", "repos/b"));
    assert_ended(&rig, run(&rig, &[]), 0, &["verified"; 2]);
    let first = column(&rig, "commit");

    rig.write("../night.yaml", &campaign("420", "repos/b, repos/c"));
    let plan = rig.shiftboss(&["fleet", "plan", "../night.yaml"]);
    assert_contains(&plan.stdout, "redo: its script, vars changed");
    assert_contains(&plan.stderr, "3 tasks: 1 to run, 1 to redo, 1 done");
    assert_contains(&run(&rig, &[]).refused(), "would redo 1 task");
    assert_ended(&rig, run(&rig, &["--redo"]), 0, &["verified"; 3]);
    assert_eq!((column(&rig, "commit")[1] == first[1], commits(&rig).concat()), (true, "111".into()));
    assert_eq!(rig.sh("git -C ../repos/a show shiftboss/night:answer.txt"), "420\n");

    // What someone has added to the branch is not replaced.
    rig.sh("cd ../repos/a; git switch -q shiftboss/night; git commit -q --allow-empty -m mine; git switch -q main");
    rig.write("../night.yaml", &campaign("421", "repos/b"));
    assert_ended(&rig, run(&rig, &["--redo"]), 1, &["failed", "verified"]);
    assert_eq!(rig.sh("git -C ../repos/a log -1 --format=%s shiftboss/night"), "mine\n");
}

#[test]
fn a_question_frees_its_place_and_is_answered_once_for_the_campaign() {
    let mut rig = estate(&["a", "b", "c", "d"], "repos: [repos/a, repos/b, repos/c]\ntask: DO[sh fix.sh]");
    rig.set("policy", "{unattended: park}");
    assert_ended(&rig, run(&rig, &["-j", "1"]), 4, &["waiting"; 3]);
    assert_contains(&rig.shiftboss(&["inbox"]).stdout, "and 2 more in night");
    let question = || rig.shiftboss(&["inbox", "--json"]).objects()[0]["id"].as_str().unwrap().to_owned();
    rig.shiftboss(&["approve", &question()]);
    assert_ended(&rig, run(&rig, &[]), 4, &["verified", "waiting", "waiting"]);

    assert_contains(&rig.shiftboss(&["approve", &question(), "--campaign"]).stdout, "2 tasks waited");
    rig.write("../night.yaml", "repos: repos/*\ntask: DO[sh fix.sh]");
    assert_ended(&rig, run(&rig, &[]), 0, &["verified"; 4]);
    rig.write("../night.yaml", "name: another\nrepos: repos/a\ntask: DO[sh fix.sh]");
    assert_eq!(run(&rig, &[]).code, 4);
}
