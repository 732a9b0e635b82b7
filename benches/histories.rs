//! How often honest work is sent for review: a scripted agent makes a project's own latest commits, one in each run.
//!
//! `cargo bench --bench histories -- CLONE COMMITS CHECK`. The clone is reset to each commit's parent, so it must be a
//! spare one, with the project's packages installed. Only commits that change source files count.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;
use shiftboss_stubs::{Step, StubModel};

fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let [clone, number, check] = &words[..] else { return println!("usage: histories CLONE COMMITS CHECK") };
    let git = |arguments: &[&str]| {
        let output = Command::new("git").current_dir(clone).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    let (head, state, mut tally) = (git(&["rev-parse", "HEAD"]), tempfile::tempdir().unwrap(), BTreeMap::new());
    let has_source = |commit: &&str| {
        git(&["diff", "--name-only", &format!("{commit}^"), commit]).lines().any(shiftboss_index::is_source)
    };
    let history = git(&["rev-list", "--first-parent", "--min-parents=1", "HEAD"]);
    let commits: Vec<&str> = history.lines().filter(has_source).take(number.parse().unwrap()).collect();
    for commit in commits.into_iter().rev() {
        let run = |flags: &[&str]| {
            git(&["checkout", "--force", "--detach", &format!("{commit}^")]);
            git(&["clean", "-fd"]);
            let script =
                vec![Step::command(&format!("git diff --binary {commit}^ {commit} | git apply")), Step::say("Done.")];
            let (model, config) = (StubModel::start(script, 0).unwrap(), state.path().join("config.yaml"));
            let provider = format!("{{type: native, model: m, base_url: '{}/v1'}}", model.url());
            std::fs::write(
                &config,
                format!("providers: {{agent: {provider}}}\npolicy: {{allow: ['git *', 'edit:*']}}"),
            )
            .unwrap();
            let mut command = Command::new(env!("CARGO_BIN_EXE_shiftboss"));
            command.current_dir(clone).env("SHIFTBOSS_CONFIG", config).env("XDG_STATE_HOME", state.path());
            let output =
                command.args(["run", "--json", "--verify", check, "Make the change"]).args(flags).output().unwrap();
            serde_json::from_slice::<Value>(output.stdout.trim_ascii().rsplit(|&byte| byte == b'\n').next().unwrap())
                .unwrap()
        };
        let is_flagged = |result: &Value| result["doubts"][0].is_string();
        let result = run(&[]);
        let outcome = match result["status"].as_str().unwrap() {
            _ if is_flagged(&result) && is_flagged(&run(&["--tests-may-change"])) => {
                "flagged, even with --tests-may-change"
            }
            _ if is_flagged(&result) => "flagged, but not with --tests-may-change",
            "verified" if result["tests_changed"][0].is_string() => "verified, with changes to existing tests",
            "verified" => "verified",
            _ => "its checks do not pass here",
        };
        *tally.entry(outcome).or_insert(0) += 1;
        if !outcome.starts_with("verified") {
            println!("{commit:.10} {outcome}: {}", result["reason"]);
        }
    }
    git(&["checkout", "--force", "--detach", head.trim()]);
    tally.iter().for_each(|(outcome, number)| println!("{number:4} {outcome}"));
}
