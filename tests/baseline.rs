//! Tests are followed by name from before the run to after it, and run no more often than the verdict needs.

use serde_json::{Value, json};
use shiftboss_stubs::Step;

use crate::support::shop::{self, fix, runs_of_the_check};
use crate::support::{Outcome, Rig, assert_contains, done, edit, read, wait_until, write};

const BROKEN: &str = "def test_old():\n    assert False\n";

fn names(result: &Value, list: &str) -> Vec<String> {
    let tests = result["checks"][0][list].as_array().unwrap().iter();
    tests.map(|name| name.as_str().unwrap().rsplit("::").next().unwrap().to_owned()).collect()
}

#[test]
fn a_fix_costs_two_runs_and_its_result_is_the_next_run_s_baseline() {
    let rig = shop::rig([fix(), Step::call("run_tests", json!({})), done(), write("notes.md", "x"), done()]);
    assert_eq!(names(&rig.run(&[]).ended("verified"), "fixed"), ["test_total"]);
    assert_eq!(runs_of_the_check(&rig), 2);

    let second = rig.run(&[]);
    second.ended("verified");
    assert_eq!((&second.events("baseline")[0]["cached"], runs_of_the_check(&rig)), (&json!(true), 3));
}

#[test]
fn a_run_that_changes_nothing_costs_one() {
    let rig = shop::rig([Step::call("run_tests", json!({})), done()]);
    assert_eq!(names(&rig.run(&[]).ended("failed"), "still_failing"), ["test_total"]);
    assert_eq!(runs_of_the_check(&rig), 1);
}

#[test]
fn the_model_thinks_and_reads_during_the_baseline_and_only_writes_wait() {
    let script = [read("answer.txt"), Step::command("cat answer.txt"), crate::support::fix(), done()];
    let mut rig = Rig::native(script);
    rig.write(".gitignore", "go\n");
    rig.set("verify", "until test -f go; do sleep 0.02; done; sh check.sh");
    let run = rig.start(&["run", "--json", "x"]);
    wait_until("the edit is asked for", || rig.shiftboss(&["show", "--events", "--json"]).stdout.contains("edit_file"));
    assert_eq!(rig.read("answer.txt"), "the answer is 41\n");
    rig.write("go", "");
    let outcome = Outcome::of(run);
    outcome.ended("verified");
    assert_eq!(outcome.events("baseline")[0]["outcome"], "failed");
}

#[test]
fn earlier_failures_get_one_repair_turn_and_then_need_review() {
    let rig = shop::rig([fix(), done()]);
    rig.write("tests/test_old.py", BROKEN);
    let outcome = rig.run(&[]);
    assert_contains(&outcome.explained("needs_review"), "only earlier failures remain: tests/test_old.py::test_old");
    assert_eq!(names(&outcome.ended("needs_review"), "fixed"), ["test_total"]);
    assert_contains(&rig.told(2), "Leave them as they are if they are no part of the task");
    assert_eq!(rig.requests().len(), 3);
}

#[test]
fn a_new_failure_is_told_from_an_earlier_one() {
    let mut rig = shop::rig([edit("shop.py", "'shop'", "'store'"), done()]);
    rig.set("verify", "{run: make test, repairs: 1}");
    let result = rig.run(&[]).ended("failed");
    assert_eq!(
        (names(&result, "newly_failing"), names(&result, "still_failing")),
        (vec!["test_name".into()], vec!["test_total".into()])
    );
    assert_contains(&rig.told(2), "These are newly failing: tests/test_shop.py::test_name");
    assert_contains(&rig.shiftboss(&["show"]).stdout, "newly failing: tests/test_shop.py::test_name");
}

#[test]
fn a_failure_that_passes_alone_is_flaky_and_costs_no_repair() {
    let rig = shop::rig([fix(), done()]);
    let counts = rig.root.join("counts/runs");
    rig.write("tests/test_luck.py", &format!("def test_luck():\n    assert len(open({counts:?}).read()) != 2\n"));
    let outcome = rig.run(&[]);
    assert_contains(&outcome.explained("verified"), "flaky: tests/test_luck.py::test_luck");
    assert_eq!(rig.requests().len(), 2);
}

#[test]
fn a_test_that_another_spoils_is_not_passed_for_flaky() {
    let spoiler = "import shop\n\ndef test_first():\n    shop.PRICES = [1]\n";
    let mut rig = shop::rig([fix(), write("tests/test_a.py", spoiler), done()]);
    rig.write("tests/test_b.py", "import shop\n\ndef test_clean():\n    assert not hasattr(shop, 'PRICES')\n");
    rig.set("verify", "{run: make test, repairs: 1}");
    rig.run(&[]).ended("failed");
    assert_contains(&rig.told(3), "another test spoils them");
}

#[test]
fn a_missing_package_is_named_and_never_sent_for_repair() {
    let rig = shop::rig([fix(), done()]);
    rig.write("tests/test_export.py", "import no_such_package\n");
    let outcome = rig.run(&[]);
    let words = outcome.explained("failed");
    assert_contains(&words, "cannot start: ModuleNotFoundError: No module named 'no_such_package'");
    assert_contains(&words, "install no_such_package, then `shiftboss continue");
    assert_eq!(rig.requests().len(), 2);

    rig.sh("rm tests/test_export.py");
    rig.shiftboss(&["continue", "--json"]).ended("verified");
    assert_eq!(rig.requests().len(), 2);
}

#[test]
fn the_baseline_can_be_turned_off() {
    let mut rig = shop::rig([fix(), done()]);
    rig.set("verify", "{run: make test, baseline: false}");
    rig.run(&[]).ended("verified");
    assert_eq!(runs_of_the_check(&rig), 1);
}
