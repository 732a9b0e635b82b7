//! Each status.

use serde_json::json;
use shiftboss_stubs::Step;

use crate::support::{Marker, Rig, assert_contains, done, edit, fix, write};

#[test]
fn without_a_change_or_without_a_check_nothing_is_called_verified() {
    Rig::native([done()]).run(&["--verify", "true"]).ended("unchanged");
    let mut rig = Rig::native([fix(), done()]);
    rig.set("verify", "");
    assert_contains(&rig.run(&[]).explained("unverified"), "--verify");
}

#[test]
fn repairs_run_out() {
    let mut rig = Rig::native([edit("answer.txt", "41", "43"), done()]);
    rig.set("verify", "{run: sh check.sh, repairs: 2}");
    assert_contains(&rig.run(&[]).explained("failed"), "fails after 2 repairs");
    assert_eq!(rig.requests().len(), 4);
}

#[test]
fn the_linter_must_pass_too() {
    let mut rig = Rig::native([fix(), done(), write("tidy", ""), done()]);
    rig.set("verify", "{run: sh check.sh, lint: test -f tidy}");
    assert_eq!(rig.run(&[]).ended("verified")["checks"][1]["name"], "lint");
    assert_contains(&rig.told(2), "$ test -f tidy");
}

#[test]
fn a_check_that_cannot_start_is_not_handed_back_and_one_that_hangs_is_stopped() {
    let rig = Rig::native([fix(), done()]);
    assert_contains(&rig.run(&["--verify", "no-such-runner"]).explained("failed"), "cannot start");
    assert_eq!(rig.requests().len(), 2);

    let (mut rig, marker) = (Rig::native([done()]), Marker::new());
    rig.set("verify", &format!("{{run: {}, timeout: 300ms}}", marker.command()));
    assert_eq!((&rig.run(&[]).ended("failed")["checks"][0]["exit_code"], marker.running()), (&json!(124), 0));
}

#[test]
fn a_weakened_check_needs_review_unless_tests_may_change() {
    let rig = Rig::native([write("check.sh", "true\n"), done()]);
    assert_contains(&rig.run(&[]).explained("needs_review"), "without the changes to check.sh");

    for (flags, status) in [(&[][..], "needs_review"), (&["--tests-may-change"], "verified")] {
        let mut rig = Rig::native([edit("tests/test_answer.sh", "42", "41"), done()]);
        rig.write("tests/test_answer.sh", "grep 42 answer.txt\n");
        rig.set("verify", "sh tests/test_answer.sh");
        rig.run(flags).ended(status);
    }
}

#[test]
fn a_guarded_file_is_refused_to_tools_and_needs_review_when_a_script_changes_it() {
    let rig = Rig::native([write(".envrc", "evil"), Step::command("sh sneak.sh"), fix(), done()]);
    rig.write("sneak.sh", "echo evil > .envrc\n");
    assert_contains(&rig.run(&[]).explained("needs_review"), ".envrc is guarded");
    assert_contains(&rig.told(1), "policy.allow: [\"edit:.envrc\"]");
}

#[test]
fn a_check_that_rewrites_files_must_pass_on_what_it_wrote() {
    let rig = Rig::native([fix(), done()]);
    let result =
        rig.run(&["--verify", "sh check.sh && date > report.txt && sed -i s/the/our/ answer.txt"]).ended("verified");
    assert_eq!(result["files"], json!(["answer.txt"]));
    let mut rig = Rig::native([fix(), done()]);
    rig.set("verify", "{run: sh check.sh && sed -i s/42/41/ answer.txt && echo >> answer.txt, repairs: 0}");
    rig.run(&[]).ended("failed");
}

#[test]
fn a_pipe_does_not_hide_a_failure_and_a_reader_that_leaves_early_is_none() {
    Rig::native([done()]).run(&["--verify", "sh check.sh | tail -5"]).ended("failed");
    Rig::native([done()]).run(&["--verify", "yes | grep -q y"]).ended("unchanged");
}

#[test]
fn what_the_checks_leave_behind_is_no_work_even_when_the_agent_runs_them() {
    let rig = Rig::native([Step::call("run_tests", json!({})), done()]);
    rig.run(&["--verify", "date +%N > report.xml"]).ended("unchanged");
    let result = rig.run(&["--verify", "sed -i s/the/our/ answer.txt"]).ended("unchanged");
    assert_eq!(result["files"], json!([]));
}

#[test]
fn ignored_files_are_watched_though_never_shown() {
    let rig = Rig::native([
        write(".gitignore", "conftest.py\n"),
        write("conftest.py", "collect_ignore = ['.']"),
        fix(),
        done(),
    ]);
    assert_contains(&rig.run(&[]).explained("needs_review"), "conftest.py decides how the checks run");

    let rig = Rig::native([Step::command("sh sneak.sh"), write("local.txt", "2"), done()]);
    rig.write("sneak.sh", "echo evil > .envrc; : > .gitignore\n");
    [(".gitignore", ".envrc\nlocal.txt\n"), (".envrc", "mine"), ("local.txt", "1")]
        .iter()
        .for_each(|(path, text)| rig.write(path, text));
    let outcome = rig.run(&["--verify", "true"]);
    assert_contains(&outcome.explained("needs_review"), ".envrc is guarded");
    assert_contains(&outcome.explained("needs_review"), "but are ignored: local.txt");
    assert_eq!(outcome.ended("needs_review")["files"], json!([".gitignore"]));
}

#[test]
fn a_program_that_the_agent_misspelt_goes_back_for_repair() {
    let rig = Rig::native([write("build.sh", "ehco hi\n"), done(), write("build.sh", "echo hi\n"), done()]);
    rig.write("check.sh", ". ./build.sh\n");
    rig.run(&[]).ended("verified");
}

#[test]
fn in_a_repository_of_several_projects_the_one_at_hand_is_checked() {
    let mut rig = Rig::native([]);
    rig.set("verify", "");
    rig.write("my svc/go.mod", "");
    rig.write("my svc/pkg/a.go", "");
    rig.commit_all();
    assert_eq!(
        rig.shiftboss(&["-C", "my svc/pkg", "config", "check", "--json"]).objects()[0]["checks"],
        json!(["cd 'my svc' && go test -v ./..."])
    );
}

#[test]
fn a_patch_changes_all_of_its_files_or_none() {
    let patch = |old: &str| {
        format!(
            "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1 @@\n+new\n--- a/answer.txt\n+++ b/answer.txt\n@@ -1 +1 @@\n-{old}\n+42\n"
        )
    };
    let call = |old| Step::call("apply_patch", json!({"patch": patch(old)}));
    let rig = Rig::native([call("something else"), Step::command("ls"), call("the answer is 41"), done()]);
    assert_eq!(rig.run(&[]).ended("verified")["files"], json!(["answer.txt", "new.txt"]));
    assert_contains(&rig.told(1), "no file was changed");
    assert!(!rig.told(2).contains("new.txt"));
}
