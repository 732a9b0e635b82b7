//! `--worktree`, `apply` and `gc`.

use serde_json::json;
use shiftboss_stubs::Step;

use crate::support::{Rig, assert_contains, done, edit, fix, write};

#[test]
fn a_worktree_starts_from_the_checkout_as_it_is_and_apply_brings_the_work_back() {
    let mut rig =
        Rig::native([fix(), edit("lines", "9", "nine"), Step::command("cat draft wanted.cfg other.cfg"), done()]);
    [("lines", "1\n2\n3\n4\n5\n9\n"), (".gitignore", "*.cfg\n")].iter().for_each(|(path, text)| rig.write(path, text));
    rig.commit_all();
    ["draft", "wanted.cfg", "other.cfg"].iter().for_each(|path| rig.write(path, &format!("[{path}]")));
    rig.set("workspace", "{include: [wanted.cfg]}");
    let before = rig.picture();
    let result = rig.run(&["--worktree"]).ended("verified");
    assert_eq!((&result["files"], rig.picture()), (&json!(["answer.txt", "lines"]), before));
    assert_contains(&rig.told(3), "[draft][wanted.cfg]cat: other.cfg: No such file");
    assert_contains(&rig.sh("git worktree list"), result["branch"].as_str().unwrap());
    assert_contains(&rig.shiftboss(&["show"]).stdout, "shiftboss apply");

    rig.sh("sed -i s/1/one/ lines");
    let edited = rig.picture();
    assert_eq!(rig.shiftboss(&["apply", "--json"]).objects()[0]["files"], json!(["answer.txt", "lines"]));
    assert_eq!(rig.read("lines"), "one\n2\n3\n4\n5\nnine\n");
    assert_contains(&rig.shiftboss(&["apply"]).stdout, "has all of it already");
    assert_eq!((rig.shiftboss(&["undo"]).code, rig.picture()), (0, edited));
    rig.shiftboss(&["apply"]);
    rig.sh("git checkout answer.txt");
    assert_eq!(rig.shiftboss(&["apply", "--json"]).objects()[0]["files"], json!(["answer.txt"]));
}

#[test]
fn on_a_conflict_apply_changes_nothing_and_says_why() {
    let rig = Rig::native([write("a.txt", "new"), fix(), done()]);
    rig.run(&["--worktree"]).ended("verified");
    rig.write("answer.txt", "the answer is 43\n");
    let (before, refusal) = (rig.picture(), rig.shiftboss(&["apply"]));
    assert_contains(&refusal.stderr, "answer.txt was changed in the same place");
    assert_eq!((refusal.code, rig.picture()), (1, before));
}

#[test]
fn the_set_up_runs_first_and_is_no_part_of_the_work() {
    let mut rig = Rig::native([fix(), done()]);
    rig.set("workspace", "{setup: echo true > generated.sh}");
    rig.set("verify", "sh generated.sh && sh check.sh");
    assert_eq!(rig.run(&["--worktree"]).ended("verified")["files"], json!(["answer.txt"]));

    rig.set("workspace", "{setup: exit 3}");
    assert_contains(&rig.run(&["--worktree"]).explained("failed"), "workspace.setup");
    assert_eq!(rig.requests().len(), 2);
}

#[test]
fn gc_frees_what_is_applied_and_never_what_is_not() {
    let rig = Rig::native([write("kept.txt", "precious"), done(), fix(), done()]);
    rig.commit_all();
    let [kept, applied] = [(); 2].map(|()| rig.run(&["--worktree", "--verify", "true"]).ended("verified"));
    rig.shiftboss(&["apply"]);
    let gc =
        |flags: &[&str]| rig.shiftboss(&[&["gc", "--json", "--older-than", "0s"], flags].concat()).objects().remove(0);
    assert_eq!(gc(&["--dry-run"])["worktrees_removed"], json!([applied["run"]]));
    assert_eq!(rig.sh("git worktree list").lines().count(), 3);

    let report = gc(&[]);
    assert_eq!((&report["worktrees_kept"], &report["runs_forgotten"]), (&json!([kept["run"]]), &json!(1)));
    assert!(report["bytes_freed"].as_u64().unwrap() > 0);
    assert_eq!(rig.sh("git worktree list; git branch").lines().count(), 4);
    assert_contains(&rig.shiftboss(&["diff"]).stdout, "+precious");
    assert_eq!((rig.shiftboss(&["apply"]).code, rig.read("kept.txt")), (0, "precious".into()));
}

#[test]
fn gc_keeps_ignored_files_that_the_agent_made_and_not_those_of_the_checks() {
    for (step, kept) in [(write("notes.log", "mine"), 1), (Step::command("ls"), 0)] {
        let rig = Rig::native([step, fix(), done()]);
        rig.write(".gitignore", "*.log\n");
        rig.run(&["--worktree", "--verify", "sh check.sh && date > test.log"]).ended("verified");
        rig.shiftboss(&["apply"]);
        assert_eq!(rig.shiftboss(&["gc", "--json"]).objects()[0]["worktrees_kept"].as_array().unwrap().len(), kept);
    }
}

#[cfg(feature = "full-suite")]
#[test]
fn the_checks_see_the_worktree_s_code_and_not_an_editable_install_of_the_checkout() {
    let mut rig = Rig::native([edit("lib/shop.py", "41", "42"), done()]);
    rig.write("lib/shop.py", "ANSWER = 41\n");
    rig.write("check.py", "import helper, shop\nassert shop.ANSWER == 42\n");
    rig.commit_all();
    rig.sh("python3 -m venv --without-pip .venv; packages=$(echo .venv/lib/*/site-packages)
            echo \"$PWD/lib\" > $packages/__editable__.shop.pth; touch $packages/helper.py");
    rig.set("verify", ".venv/bin/python check.py");
    rig.run(&["--worktree"]).ended("verified");
}

#[cfg(feature = "full-suite")]
#[test]
fn packages_are_installed_from_the_lock_file() {
    let mut rig = Rig::native([fix(), done()]);
    rig.export("PATH", format!("{}:/usr/bin:/bin", crate::support::installed("node/bin").display()));
    rig.write("vendor/dep/package.json", r#"{"name": "dep", "version": "1.0.0"}"#);
    rig.write("vendor/dep/index.js", "");
    rig.write(
        "package.json",
        r#"{"dependencies": {"dep": "file:vendor/dep"}, "scripts": {"test": "node -r dep -e 0 && sh check.sh"}}"#,
    );
    rig.sh("npm install --offline --no-audit --package-lock-only");
    rig.set("verify", "");
    let outcome = rig.run(&["--worktree"]);
    assert_eq!(outcome.ended("verified")["files"], json!(["answer.txt"]));
    assert_contains(outcome.events("check_finished")[0]["command"].as_str().unwrap(), "npm ci");
}
