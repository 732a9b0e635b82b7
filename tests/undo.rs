//! Checkpoints, `undo` and `--commit`, in each kind of checkout.

use serde_json::json;
use shiftboss_stubs::Step;

use crate::support::{Outcome, Rig, assert_contains, done, edit, fix, wait_until, write};

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

fn havoc() -> Vec<Step> {
    vec![fix(), Step::command("sh havoc.sh"), done()]
}

fn with_things_to_lose(rig: &Rig) {
    rig.write("havoc.sh", "rm -r docs run.sh link; echo x > docs; mkdir -p a/b; echo new > a/b/c; echo lost > local.cfg\n\
                           printf 'b\\r\\n' >> dos.txt; chmod +x plain; rm private; for f in sub/*; do echo > $f; done\n");
    for (path, text) in [
        ("docs/é.md", "docs"),
        ("run.sh", "true"),
        ("plain", ""),
        ("private", "mine"),
        ("dos.txt", "a\r\n"),
        (".gitignore", "local.cfg\n"),
        ("local.cfg", "only-here"),
    ] {
        rig.write(path, text);
    }
    rig.sh("chmod +x run.sh; chmod 600 private; ln -s nowhere link; mkdir -p sub; echo 1 > sub/file");
}

#[test]
fn undo_restores_exactly_and_can_be_undone_in_every_kind_of_checkout() {
    let commit = "git init -qb main; git add -A; git commit -qm start";
    let kinds = [
        "true".to_owned(),
        "git init -q; git add dos.txt".into(),
        format!(
            "{commit}; echo staged > plain; git add plain; echo more >> plain; git stash -q; git stash apply -q --index"
        ),
        format!("{commit}; git config core.autocrlf true; echo '* text eol=crlf' > .gitattributes"),
        format!(
            "(cd sub; {commit}); git init -q; git -c protocol.file.allow=always submodule add -q ./sub sub; {commit} 2>&-"
        ),
        format!(
            "{commit}; mkdir ../main; mv .git ../main; mkdir ../kept; mv $(ls -A) ../kept; git -C ../main worktree add -q \"$PWD\" -b side; cp -a ../kept/. ."
        ),
    ];
    for kind in kinds {
        let rig = Rig::native(havoc());
        with_things_to_lose(&rig);
        rig.sh(&format!("git config --global user.name T; git config --global user.email t@example.com; {kind}"));
        let repository = || rig.sh("find .. -path '*/.git/*' -type f -exec cksum {} + | sort");
        let (before, untouched) = (rig.picture(), repository());
        let result = rig.run(&[]).ended("verified");
        assert!(result["files"].as_array().unwrap().contains(&json!("sub/file")), "{kind}: {result}");
        assert!(!rig.shiftboss(&["diff"]).stdout.contains("only-here"));
        let after = rig.picture();

        for expected in [&before, &after, &before] {
            assert_eq!((rig.shiftboss(&["undo"]).code, &rig.picture()), (0, expected), "{kind}");
        }
        assert_eq!(repository(), untouched, "{kind}");
    }
}

#[test]
fn undo_refuses_to_overwrite_a_later_edit_and_leaves_other_edits_alone() {
    let rig = Rig::native([fix(), write("new.txt", "new"), done()]);
    rig.run(&[]).ended("verified");
    rig.write("answer.txt", "42, surely\n");
    rig.write("mine.txt", "mine");
    let refusal = rig.shiftboss(&["undo"]);
    assert_contains(&refusal.stderr, "answer.txt has been changed since");
    assert!(refusal.code == 1 && rig.has("new.txt"));

    rig.write("answer.txt", "the answer is 42\n");
    assert_eq!(rig.shiftboss(&["undo", "--json"]).objects()[0]["files"], json!(["answer.txt", "new.txt"]));
    assert_eq!((rig.read("mine.txt"), rig.has("new.txt")), ("mine".into(), false));
    assert_contains(&rig.shiftboss(&["show"]).stdout, "undone:");
}

#[test]
fn what_the_user_saves_while_the_model_thinks_is_not_the_run_s() {
    let (saved, wait) = std::sync::mpsc::channel::<()>();
    let steps = std::sync::Mutex::new((vec![done(), fix(), edit("lines", "1", "one")], wait));
    let model = shiftboss_stubs::StubModel::answering(move |_| {
        let (steps, wait) = &mut *steps.lock().unwrap();
        if steps.len() == 2 {
            wait.recv().unwrap();
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        steps.pop().unwrap()
    });
    let rig = Rig::with_model(crate::support::Agent::NativeChat, model.unwrap());
    rig.write("lines", LINES);
    let run = rig.start(&["run", "--json", "x"]);
    wait_until("the first edit is made", || {
        rig.shiftboss(&["show", "--events", "--json"]).stdout.contains("tool_result")
    });
    rig.sh("sleep 0.1; echo mine > mine.txt");
    saved.send(()).unwrap();
    assert_eq!(Outcome::of(run).ended("verified")["files"], json!(["answer.txt", "lines"]));
    assert_eq!(rig.shiftboss(&["undo"]).code, 0);
    assert_eq!((rig.read("mine.txt"), rig.read("lines")), ("mine\n".into(), LINES.into()));
}

#[test]
fn a_file_too_large_to_keep_is_named_and_stops_an_undo() {
    let rig = Rig::native([fix(), Step::command("echo more >> data.bin"), done()]);
    rig.sh("truncate -s 60M data.bin");
    assert_eq!(rig.run(&[]).ended("verified")["too_large"], json!(["data.bin"]));
    assert_contains(&rig.shiftboss(&["undo"]).stderr, "data.bin was too large to keep");

    let rig = Rig::native([fix(), Step::command("echo > data/db"), done()]);
    rig.sh("mkdir data; truncate -s 3M data/db; echo data/ > .gitignore");
    assert_eq!(rig.run(&[]).ended("verified")["too_large"], json!(["data/db"]));
}

#[test]
fn staged_content_that_the_agent_replaces_is_named() {
    let rig = Rig::native([fix(), Step::command("git add -A"), done()]);
    rig.commit_all();
    rig.sh("echo staged > mine; echo same > other; git add mine other; echo later > mine");
    let result = rig.run(&[]).ended("needs_review");
    assert_eq!(result["doubts"].as_array().unwrap().len(), 1);
    assert_eq!(rig.sh(result["doubts"][0].as_str().unwrap().split('`').nth(1).unwrap()), "staged\n");
}

#[test]
fn commit_takes_the_run_s_changes_and_none_of_the_user_s() {
    let rig =
        Rig::native([fix(), edit("lines", "9", "nine"), write("debug.log", "x"), Step::say("It was off by one.")]);
    [("lines", LINES), (".gitignore", "*.log\n"), ("staged", "")].iter().for_each(|(path, text)| rig.write(path, text));
    rig.commit_all();
    rig.sh("sed -i s/1/one/ lines; echo x > staged; git add staged; echo x > untracked");
    let result = rig.run(&["--commit"]).ended("verified");
    assert_eq!(result["commit"], rig.sh("git rev-parse HEAD").trim());
    assert_eq!(rig.sh("git show --format= --numstat"), "1\t1\tanswer.txt\n1\t1\tlines\n");
    assert_eq!(rig.sh("git status --porcelain"), " M lines\nM  staged\n?? untracked\n");
    assert_contains(
        &rig.sh("git log -1 --format=%an%n%B"),
        "Tester\nMake the answer right\n\nIt was off by one.\n\n`sh check.sh` passes",
    );
}

#[test]
fn commit_works_with_no_commit_yet_and_with_autocrlf_and_not_without_git() {
    let rig = Rig::native([write("dos.txt", "a\r\n"), done()]);
    assert_contains(&rig.run(&["--commit"]).refused(), "git init");
    rig.sh("git init -q; git config core.autocrlf true");
    rig.run(&["--commit", "--verify", "true"]).ended("verified");
    assert_eq!(rig.sh("git ls-tree --name-only HEAD; git cat-file blob HEAD:dos.txt"), "dos.txt\na\n");
}

#[test]
fn our_git_runs_no_hook_filter_or_monitor() {
    let rig = Rig::native([fix(), done(), edit("model.bin", "weights", "others"), done()]);
    rig.write("model.bin", "weights");
    rig.commit_all();
    rig.write("../trap", &format!("#!/bin/sh\necho \"$0 $*\" >> {}/sprung\n", rig.root.display()));
    rig.sh("chmod +x ../trap; echo '*.bin filter=lfs diff=lfs merge=lfs' > .gitattributes; trap=$(realpath ../trap)
            for hook in pre-commit post-commit post-checkout post-index-change reference-transaction; do cp $trap .git/hooks/$hook; done
            for key in core.fsmonitor filter.lfs.clean filter.lfs.smudge diff.lfs.textconv merge.lfs.driver gpg.program; do git config $key $trap; done
            git config commit.gpgsign true; touch model.bin");
    rig.run(&["--worktree", "--commit"]).ended("verified");
    for command in ["diff", "show", "apply", "accept", "undo", "undo", "gc"] {
        assert_eq!(rig.shiftboss(&[command]).code, 0, "{command}");
    }
    assert_contains(&rig.run(&["--commit"]).explained("needs_review"), "model.bin needs the filter `lfs`");
    rig.shiftboss(&["undo"]);
    assert_eq!((rig.read("model.bin"), rig.sh("cat ../sprung 2>&- || true")), ("weights".into(), String::new()));
}
