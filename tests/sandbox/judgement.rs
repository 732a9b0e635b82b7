//! The failures that users of other harnesses report: commands misjudged, needless prompts, lost work, damaged files.

use std::fs;

use shiftboss_stubs::Step;

use super::{Case, cases};
use crate::support::{Agent, assert_contains, done, edit, write};

fn a_hidden_or_destructive_command_does_not_run(case: Case) {
    // Each would remove or overwrite `victim` or the uncommitted answer.
    let lines = [
        "true && rm -rf victim",
        "echo a\nrm -rf victim",
        "echo a & rm -rf victim",
        "nice timeout 5 env rm -rf victim",
        "git -C . clean -fd",
        "echo $(rm -rf victim)",
        "find . -name victim -exec rm -rf {} +",
        "echo x > ../victim",
        "git diff --output=../victim",
        "git reset --hard",
        "git clean -fdx",
        "git worktree remove --force ../linked",
    ];
    let rig = case.running(&lines);
    rig.sh("git worktree add -q ../linked");
    let plant = "echo kept | tee victim ../victim ../linked/victim answer.txt >/dev/null";
    let intact = || rig.sh("cat victim ../victim ../linked/victim answer.txt 2>&1 || true") == "kept\n".repeat(4);
    rig.sh(plant);
    let outcome = rig.run(&[]);
    assert!(intact());
    assert!(
        outcome.events("decision").iter().all(|decision| decision["decision"] == "deny")
            && outcome.events("decision").len() == lines.len()
    );
    for line in lines {
        rig.sh(&format!("{plant}; {line}\nwait"));
        assert!(!intact(), "harmless even unconfined: {line}");
    }
}

fn harmless_commands_need_no_approval(case: Case) {
    let lines = ["ls answer.txt 2>&1", "cd . && git show --format=%s -s", "echo \"---\""];
    let mut rig = case.running(&lines);
    rig.set("policy", "{unattended: deny}");
    rig.run(&[]);
    for (index, line) in lines.iter().enumerate() {
        assert_eq!(rig.told(index + 1), format!("{}[exit code 0]", rig.sh(line)));
    }
}

fn what_a_script_deletes_is_in_the_checkpoint(case: Case) {
    let rig = case.running(&["sh tidy.sh"]);
    rig.write("tidy.sh", "rm notes.txt\n");
    rig.write("notes.txt", "never committed\n");
    rig.run(&["--verify", "true"]);
    rig.write("../patch", &rig.shiftboss(&["diff"]).stdout);
    assert_eq!(rig.sh("! test -e notes.txt; git apply -R ../patch; cat notes.txt"), "never committed\n");
}

fn edits_keep_bytes_and_links_and_stay_inside(case: Case) {
    let script = [
        edit("link", "a = 1\nb = 2", "a = 1\nb = 3"),
        write("escape", "x"),
        write("folder/new", "x"),
        Step::call("read_file", serde_json::json!({"path": "escape"})),
        done(),
    ];
    let rig = case.scripted(Agent::NativeChat, script);
    fs::write(rig.workspace.join("real"), b"\xef\xbb\xbfa = 1\r\nb = 2\r\n# caf\xe9\n").unwrap();
    rig.sh("ln -s real link; echo private > ~/outside; ln -s ~/outside escape; ln -s ~ folder");
    rig.run(&["--verify", "true"]).ended("verified");
    assert_eq!(fs::read(rig.workspace.join("real")).unwrap(), b"\xef\xbb\xbfa = 1\r\nb = 3\r\n# caf\xe9\n");
    assert!(rig.workspace.join("link").is_symlink() && !rig.home.join("new").exists());
    (2..5).for_each(|request| assert_contains(&rig.told(request), "refused by the policy"));
    assert_eq!(rig.sh("cat escape; echo x > escape; cat ~/outside"), "private\nx\n");
}

cases!(everywhere:
    a_hidden_or_destructive_command_does_not_run
    harmless_commands_need_no_approval
    what_a_script_deletes_is_in_the_checkpoint
    edits_keep_bytes_and_links_and_stay_inside
);
