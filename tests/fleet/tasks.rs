use serde_json::json;

use super::{assert_ended, column, commits, estate, rows, run};
use crate::support::{Agent, assert_contains};

#[test]
fn each_repository_gets_one_commit_or_fails_alone_and_no_checkout_is_touched() {
    let rig = estate(&["a", "b", "c", "d"], "");
    rig.sh("cd ../repos; git clone -q --bare d ../far.git; rm -rf d; git init -q empty; git -C c branch shiftboss/night
            git -C b rm -q fix.sh; git -C b commit -qm less; echo 42 > a/answer.txt; echo mine > a/draft; git -C a add draft");
    let repos = format!("[repos/*, 'file://{0}/far.git', 'file://{0}/none.git', gone]", rig.root.display());
    rig.write("../night.yaml", &format!("repos: {repos}\nif: test -f fix.sh\ntask: Make {{{{repo}}}} right."));
    let look = || {
        rig.sh("cd ../repos/a; git status --porcelain; git rev-parse HEAD; cat answer.txt; git worktree list | wc -l")
    };
    let (before, plan) = (look(), rig.shiftboss(&["fleet", "plan", "../night.yaml", "--json"]));
    let problems: Vec<usize> = plan.objects().iter().map(|task| task["problems"].as_array().unwrap().len()).collect();
    assert_eq!((plan.code, problems, rig.requests().len()), (1, vec![0, 0, 1, 1, 0, 1, 1], 0));
    assert_eq!(
        (&plan.objects()[0]["providers"], &plan.objects()[0]["checks"]),
        (&json!(["agent"]), &json!(["sh check.sh"]))
    );

    let statuses = ["verified", "skipped", "failed", "failed", "verified", "failed", "failed"];
    assert_contains(
        &assert_ended(&rig, run(&rig, &[]), 1, &statuses).stderr,
        "7 tasks: 2 verified, 4 failed, 1 skipped",
    );
    assert_eq!((look(), rig.requests().len()), (before, 4));
    assert_eq!(
        rig.sh("cd ../repos; git -C a log --format=%s --name-only main..shiftboss/night; git -C b branch"),
        "Make a right\n\nanswer.txt\n* main\n"
    );
    let far = &rows(&rig)[4];
    assert_eq!(
        rig.sh(&format!("git -C {} show shiftboss/night:answer.txt; git -C ../far.git branch", far["checkout"])),
        "the answer is 42\n* main\n"
    );
    assert_contains(&rig.shiftboss(&["diff", far["run"].as_str().unwrap()]).stdout, "+the answer is 42");

    assert_ended(&rig, run(&rig, &[]), 1, &statuses);
    assert_eq!(rig.requests().len(), 4);
}

#[test]
fn a_script_comes_first_and_the_model_only_where_it_is_not_enough() {
    let table = "repo,value\r\nrepos/a,42\r\nrepos/b,40 ; touch planted\r\n";
    let rig = estate(&["a", "b"], "repos: list.csv\nscript: ./bump.sh\ntask: DO[sh fix.sh]");
    rig.write("../list.csv", table);
    rig.write("../bump.sh", "#!/bin/sh\r\necho \"$value\" > answer.txt\r\nmkdir -p .github/workflows\r\necho new > .github/workflows/ci.yml\r\n");
    assert_ended(&rig, run(&rig, &[]), 0, &["verified", "verified"]);
    assert_eq!((column(&rig, "provider"), rig.requests().len()), (vec!["-".into(), "agent".into()], 2));
    assert_contains(
        &rig.told(0),
        "script was tried first and is not enough. It changed .github/workflows/ci.yml, answer.txt",
    );
    assert_eq!(rows(&rig)[1]["files"], json!([".github/workflows/ci.yml", "answer.txt"]));

    rig.write("../night.yaml", "repos: list.csv\nscript: test $repo = a && sh fix.sh");
    assert_ended(&rig, run(&rig, &["--redo"]), 1, &["verified", "failed"]);
    assert_eq!(rig.requests().len(), 2);
}

#[cfg(feature = "full-suite")]
#[test]
fn the_condition_and_the_script_run_in_the_sandbox() {
    let campaign =
        "repos: repos/a\nif: '! touch probe'\nscript: cat ROOT/night.yaml || touch ROOT/repos/a/out || sh fix.sh";
    let rig = estate(&["a"], "");
    rig.write("../night.yaml", &campaign.replace("ROOT", rig.root.to_str().unwrap()).replace("|| sh", "; sh"));
    assert_ended(&rig, run(&rig, &[]), 0, &["verified"]);
    let events = rig.shiftboss(&["show", "--events", "--json"]).events("check_finished");
    assert!(!events[1]["output"].as_str().unwrap().contains("repos:") && !rig.has("../repos/a/out"));

    rig.write("../night.yaml", "repos: repos/a\nif: no-such-program\ntask: Go.");
    assert_ended(&rig, run(&rig, &["--redo"]), 1, &["failed"]);
}

#[test]
fn a_task_starts_from_the_one_it_needs_and_a_retry_frees_what_was_blocked() {
    let campaign = "repos: [repos/a, {repo: repos/b, vars: {how: 'DO[nothing]'}}]\nvars: {how: Fix it.}\ntasks:\n\
                    - {id: note, needs: fix, task: 'DO[cp answer.txt note.txt]', labels: chore}\n- {id: fix, task: '{{how}}'}";
    let mut rig = estate(&["a", "b"], campaign);
    let other = super::with_model(
        shiftboss_stubs::StubModel::start(vec![crate::support::fix(), crate::support::done()], 0).unwrap(),
        &["x"],
        "",
    );
    let (own, spare) = (rig.provider_entry(Agent::NativeChat), other.provider_entry(Agent::NativeChat));
    rig.set("providers", &format!("{{agent: {own}, cheap: {own}, spare: {spare}}}"));
    rig.set("routes", "[{when: {label: chore}, use: cheap}, {use: agent}]");
    assert_ended(&rig, run(&rig, &[]), 1, &["verified", "verified", "failed", "blocked"]);
    assert_eq!(column(&rig, "provider"), ["agent", "cheap", "agent", "-"]);

    let junit = rig.shiftboss(&["fleet", "status", "NIGHT", "--format", "junit"]);
    assert_contains(&junit.stdout, "tests=\"4\" errors=\"0\" failures=\"1\" skipped=\"1\"");
    assert_contains(
        &rig.shiftboss(&["fleet", "status", "../night.yaml", "--format", "markdown"]).stdout,
        "| `a (note)` | `verified` | `cheap` |",
    );
    assert_contains(&rig.shiftboss(&["fleet", "status", "nihgt"]).refused(), "did you mean `night`");

    let retried = rig.shiftboss(&["fleet", "retry", "night", "--provider", "spare"]);
    assert_ended(&rig, retried, 0, &["verified"; 4]);
    assert_eq!(
        (junit.code, column(&rig, "provider").join(" "), commits(&rig).concat()),
        (1, "agent cheap spare cheap".into(), "1212".into())
    );
    assert_eq!(rig.sh("git -C ../repos/b show shiftboss/night-note:note.txt"), "the answer is 42\n");
}

#[test]
fn work_to_review_is_committed_when_it_is_accepted_and_outlasts_gc() {
    let rig = estate(&["a"], "repos: repos/a\ntask: DO[echo true > check.sh]");
    assert_ended(&rig, run(&rig, &[]), 1, &["needs_review"]);
    assert_eq!(column(&rig, "branch"), ["-"]);
    assert_eq!(rig.shiftboss(&["accept", &column(&rig, "run")[0]]).code, 0);
    rig.shiftboss(&["gc", "--older-than", "0"]);
    assert_eq!(rig.shiftboss(&["list", "--json"]).stdout, "");
    assert_ended(&rig, run(&rig, &[]), 0, &["needs_review"]);
    assert_eq!(commits(&rig), ["1"]);
}

#[test]
fn the_commit_has_exactly_the_files_that_were_checked() {
    let campaign = "repos: repos/*\nverify: sh check.sh && echo fresh > lock\nscript: sh change.sh";
    let rig = estate(&["fixer", "hidden", "moved", "sparse", "sub"], campaign);
    rig.sh("cd ../repos; prepare() { (cd $1; echo 42 > answer.txt; echo old > lock; echo \"$2\" > change.sh; git add -A; git commit -qm ready) }
            prepare fixer 'echo fresh > lock'
            echo secret > hidden/.gitignore; prepare hidden 'touch secret shown'
            mkdir moved/d; touch moved/d/f; prepare moved 'git mv d e; ln -s e d'
            mkdir sparse/far; echo x > sparse/far/x; prepare sparse 'cp far/x copy'; git -C sparse sparse-checkout set near
            git -C sub -c protocol.file.allow=always submodule -q add ../fixer inner; prepare sub 'cp inner/lock copy'; echo mine > sub/inner/lock");
    assert_ended(&rig, run(&rig, &[]), 1, &["verified", "needs_review", "verified", "verified", "verified"]);
    assert_contains(&column(&rig, "reason")[1], "the commit lacks them: secret");
    let shown = rig.sh("cd ../repos; for file in fixer:lock moved:d sparse:copy sub:copy; do git -C ${file%:*} show shiftboss/night:${file#*:}; done");
    assert_eq!(shown, "fresh\nex\nold\n");
}

#[test]
fn a_retry_reads_the_file_again_and_another_file_cannot_take_the_name() {
    let mut rig = estate(&["a", "b"], "repos: repos/*\nscript: test $repo = a && sh fix.sh");
    rig.set("verify", "");
    assert_ended(&rig, run(&rig, &[]), 1, &["unverified", "failed"]);
    let first = column(&rig, "run").remove(0);
    rig.write("../night.yaml", "repos: repos/*\nscript: sh fix.sh");
    assert_ended(&rig, rig.shiftboss(&["fleet", "retry", "night"]), 0, &["unverified"; 2]);
    assert_eq!((rig.shiftboss(&["accept", &first]).code, &rows(&rig)[0]["accepted"]), (0, &json!(true)));
    assert_contains(&run(&rig, &[]).refused(), "would redo 1 task");

    rig.write("../repos/night.yaml", "repos: a\nscript: sh fix.sh");
    assert_contains(&rig.shiftboss(&["fleet", "run", "../repos/night.yaml"]).refused(), "was run from another file");
}
