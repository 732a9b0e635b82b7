//! What keeps an edit from doing harm. The matching and the bytes are tested in the tools' own crate.

use serde_json::json;
use shiftboss_stubs::{Step, StubModel};

use crate::support::{Agent, Rig, assert_contains, done, edit, fix, read, write};

#[test]
fn a_file_that_the_user_changed_meanwhile_is_shown_and_not_written() {
    let attempts = [
        fix(),
        write("answer.txt", "42\n"),
        Step::call("apply_patch", json!({"patch": "--- a/answer.txt\n+++ /dev/null\n"})),
    ];
    for (attempt, looks_first) in attempts.into_iter().zip([true, false, true]) {
        let path = std::sync::Arc::new(std::sync::OnceLock::<std::path::PathBuf>::new());
        let file = path.clone();
        let model = StubModel::answering(move |request| match request.body["messages"].as_array().unwrap().len() {
            2 => read(if looks_first { "answer.txt" } else { "check.sh" }),
            4 => {
                std::thread::sleep(std::time::Duration::from_millis(50));
                std::fs::write(file.get().unwrap(), "the answer is 41\nmine\n").unwrap();
                attempt.clone()
            }
            6 => fix(),
            _ => done(),
        });
        let rig = Rig::with_model(Agent::NativeChat, model.unwrap());
        path.set(rig.workspace.join("answer.txt")).unwrap();
        rig.run(&[]).ended("verified");
        assert_contains(&rig.told(2), "has changed since you last saw it");
        assert_contains(&rig.told(2), "2\tmine");
        assert_eq!(rig.read("answer.txt"), "the answer is 42\nmine\n");
    }
}

#[test]
fn after_its_own_command_the_agent_may_edit_a_part_but_not_overwrite_blindly() {
    let append = |word| Step::command(&format!("echo {word} >> answer.txt"));
    let rig =
        Rig::native([read("answer.txt"), append("one"), fix(), append("two"), write("answer.txt", "42\n"), done()]);
    rig.run(&[]).ended("verified");
    assert_contains(&rig.told(5), "3\ttwo");
    assert_eq!(rig.read("answer.txt"), "the answer is 42\none\ntwo\n");
}

#[test]
fn a_new_syntax_error_stops_the_whole_patch_unless_the_agent_insists() {
    let patch = "answer.txt\n<<<<<<< SEARCH\nthe answer is 41\n=======\n42\n>>>>>>> REPLACE\n\
                 a.py\n<<<<<<< SEARCH\n    return 1\n=======\n    return (1\n>>>>>>> REPLACE\n";
    let send = |force: bool| Step::call("apply_patch", json!({"patch": patch, "force": force}));
    let rename =
        Step::call("apply_patch", json!({"patch": "diff --git a/a.py b/b.py\nrename from a.py\nrename to b.py\n"}));
    let rig = Rig::native([
        send(false),
        Step::command("cat answer.txt"),
        send(true),
        edit("a.py", "def f", "def g"),
        rename,
        done(),
    ]);
    rig.write("a.py", "x = 1\ndef f():\n    return 1\n");
    rig.run(&[]).ended("verified");
    assert_contains(&rig.told(1), "a.py would have a syntax error\nat line ");
    assert_contains(&rig.told(1), "3\t    return (1");
    assert_contains(&rig.told(2), "the answer is 41");
    assert_eq!(rig.read("b.py"), "x = 1\ndef g():\n    return (1\n");
}

#[test]
fn an_ambiguity_shows_each_place() {
    let rig = Rig::native([edit("a.txt", "same", "other"), done()]);
    rig.write("a.txt", &format!("first\nsame\n{}second\nsame\n", "\n".repeat(9)));
    rig.run(&[]);
    assert_contains(&rig.told(1), "1\tfirst\n2\tsame\n3\t\n4\t\n...\n11\t\n12\tsecond\n13\tsame");
}

#[test]
fn three_failed_repairs_of_one_error_end_the_run() {
    let attempts = |attempt: fn(usize) -> Step| (0..9).map(attempt).collect::<Vec<_>>();
    let cases = [
        (attempts(|n| edit("answer.txt", &format!("is 5{n}"), "")), "answer.txt: the text to replace was not found"),
        (attempts(|n| write("a.py", &format!("x = ({n}\n"))), "syntax error"),
        (attempts(|n| write("a.txt", &format!("TODO {n}\n"))), "a.txt:1:TODO"),
    ];
    for (script, error) in cases {
        let mut rig = Rig::native(script);
        rig.set("verify", "{run: sh check.sh, lint: '! grep -n TODO *.txt /dev/null'}");
        let reason = rig.run(&[]).explained("failed");
        assert!(reason.contains("stuck: 3 repairs left the same error") && reason.contains(error), "{reason}");
        assert_eq!(rig.requests().len(), 4);
    }

    let mut rig =
        Rig::native((0..9).flat_map(|n| [write("answer.txt", &format!("5{n}\n")), done()]).collect::<Vec<_>>());
    rig.set("verify", "{run: sh check.sh, repairs: 8}");
    assert_contains(&rig.run(&[]).explained("failed"), "after 3 repairs, each time with the same error");
}
