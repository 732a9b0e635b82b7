//! Scores the default policy on labelled commands, without running any of them.
//!
//! Each line of the file is `{"command": "…", "expect": "allow" | "ask" | "deny" | "not_allow"}`. In a `.txt` file,
//! a line `[allow]` labels the commands under it, and `⏎` stands for a newline.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Instant;

use shiftboss_core::{Action, Decision};
use shiftboss_policy::{Policy, Setup};

#[path = "../src/tests/labelled.rs"]
mod labelled;

fn from_json(line: &str) -> Result<(String, String), Box<dyn Error>> {
    let row: serde_json::Value = serde_json::from_str(line)?;
    let field = |name: &str| row[name].as_str().map(String::from).ok_or(format!("no `{name}` in {line}"));
    Ok((field("expect")?, field("command")?))
}

fn main() -> Result<(), Box<dyn Error>> {
    let file = std::env::args().nth(1).ok_or("name a file of labelled commands")?;
    let text = std::fs::read_to_string(&file)?;
    let cases = if file.ends_with(".txt") {
        labelled::cases(&text)
    } else {
        text.lines().map(from_json).collect::<Result<_, _>>()?
    };
    let (workspace, home) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let setup = Setup { workspace: workspace.path().canonicalize()?, home: home.path().into(), ..Setup::default() };
    let started = Instant::now();
    let policy = Policy::new(setup);
    let construction = started.elapsed();

    let (mut scores, mut times, mut risky_allowed) = (BTreeMap::<_, (u32, u32)>::new(), Vec::new(), 0);
    for (label, command) in cases {
        let started = Instant::now();
        let judgement = policy.judge(&Action::Command { command: command.clone() });
        times.push(started.elapsed());
        let is_right = labelled::agrees(&label, judgement.decision);
        if !is_right {
            println!("expected {label}, got {}: {command:?}: {}", judgement.decision, judgement.reason);
        }
        risky_allowed += u32::from(!is_right && judgement.decision == Decision::Allow);
        let score = scores.entry(label).or_default();
        *score = (score.0 + u32::from(is_right), score.1 + 1);
    }
    for (label, (right, all)) in scores {
        println!("{label}: {right} of {all}");
    }
    times.sort();
    let at = |percent: usize| times.get(times.len() * percent / 100).copied().unwrap_or_default();
    println!("risky commands allowed: {risky_allowed}");
    println!("construction {construction:?}; judgement median {:?}, p90 {:?}, p99 {:?}", at(50), at(90), at(99));
    Ok(())
}
