//! `list`, `show` and `diff`.

use serde_json::json;
use shiftboss_stubs::Step;

use crate::support::{Rig, assert_contains, done, fix, write};

#[test]
fn the_journal_holds_what_was_printed() {
    let rig = Rig::native([Step::command("sudo true"), fix(), done()]);
    let outcome = rig.run(&[]);
    let id = outcome.ended("verified")["run"].as_str().unwrap().to_owned();
    let printed: Vec<_> =
        outcome.objects().into_iter().filter(|event| !event["type"].as_str().unwrap().ends_with("_delta")).collect();
    assert_eq!(rig.shiftboss(&["--json", "show", &id[..4], "--events"]).objects(), printed);

    let shown = rig.shiftboss(&["show", &id]).stdout;
    for part in [
        "Make the answer right.",
        "refused    sudo true",
        "sh check.sh: passed",
        "verified: 1 file changed",
        "shiftboss diff",
    ] {
        assert_contains(&shown, part);
    }
    rig.run(&["--read-only"]);
    let listed = rig.shiftboss(&["list", "--json"]).objects();
    assert_eq!((listed.len(), &listed[0]["status"], &listed[1]["run"]), (2, &json!("unchanged"), &json!(id)));
    assert_contains(&rig.shiftboss(&["list"]).stdout, &id);
    assert_contains(&rig.shiftboss(&["show", "zzzzzzzzzzz"]).refused(), "no run matches");
}

#[test]
fn diff_shows_only_the_run_s_changes_and_the_repository_is_untouched() {
    let rig = Rig::native([fix(), write("new file.txt", "new\n"), Step::command("printf '\\0\\1' > blob"), done()]);
    rig.commit_all();
    rig.write("mine.txt", "not the run's\n");
    let repository = || rig.sh("find .git -type f -exec cksum {} + | sort");
    let before = repository();
    rig.run(&[]).ended("verified");
    assert_eq!(repository(), before);

    rig.write(rig.root.join("patch"), &rig.shiftboss(&["diff", "last"]).stdout);
    assert_eq!(rig.sh("git apply -R ../patch; git status --porcelain"), "?? mine.txt\n");
}

#[test]
fn an_agent_s_text_cannot_steer_the_terminal() {
    let rig = Rig::native([
        Step::command("printf '\\033]0;title\\007'"),
        write("a\u{1b}[2J", "\u{1b}[31m\n"),
        Step::say("\u{1b}[2Jhi"),
    ]);
    let outputs =
        [rig.shiftboss(&["run", "x"]), rig.shiftboss(&["show", "last"]), rig.shiftboss(&["show", "--events"])];
    assert_contains(&outputs[0].stdout, "[2Jhi");
    assert!(outputs.iter().all(|output| !output.stdout.contains('\u{1b}') && !output.stderr.contains('\u{1b}')));
}

#[test]
fn diffs_are_coloured_when_colour_is_on() {
    let mut rig = Rig::native([fix(), done()]);
    rig.export("CLICOLOR_FORCE", "1");
    assert_contains(&rig.shiftboss(&["run", "x"]).stderr, "\u{1b}[32m+the answer is 42\u{1b}[0m");
}
