//! Campaigns.

mod brakes;
#[cfg(feature = "full-suite")]
mod publishing;
mod resuming;
mod tasks;
#[cfg(feature = "full-suite")]
mod temporal;

use serde_json::Value;
use shiftboss_stubs::{Request, Step, StubModel};

use crate::support::{Agent, Outcome, Rig, done, fix};

/// It does what the words of the task, or of a variable in it, say.
pub fn obedient(request: &Request) -> Step {
    let messages = request.body["messages"].as_array().unwrap();
    let (said, last) = (request.body["messages"].to_string(), request.last_text());
    let order = said.rsplit("DO[").next().filter(|_| said.contains("DO[")).and_then(|rest| rest.split(']').next());
    match order {
        _ if messages.last().unwrap()["role"] == "tool" && !last.contains("outcome is unknown") => done(),
        Some("stall") => Step::Stall,
        Some("nothing") => done(),
        Some(command) => Step::command(command),
        None => fix(),
    }
}

/// Beside the rig's project are repositories like it, with these names.
pub fn estate(names: &[&str], campaign: &str) -> Rig {
    with_model(StubModel::answering(obedient).unwrap(), names, campaign)
}

fn with_model(model: StubModel, names: &[&str], campaign: &str) -> Rig {
    let rig = Rig::with_model(Agent::NativeChat, model);
    rig.write("fix.sh", "echo 42 >> answer.txt\n");
    rig.commit_all();
    rig.sh(&format!(
        "for name in {}; do cp -r . ../repos-$name; mkdir -p ../repos; mv ../repos-$name ../repos/$name; done",
        names.join(" ")
    ));
    rig.write("../night.yaml", campaign);
    rig
}

fn run(rig: &Rig, flags: &[&str]) -> Outcome {
    rig.shiftboss(&[&["fleet", "run", "../night.yaml"], flags].concat())
}

fn rows(rig: &Rig) -> Vec<Value> {
    rig.shiftboss(&["fleet", "status", "night", "--json"]).objects()
}

fn column(rig: &Rig, name: &str) -> Vec<String> {
    rows(rig).iter().map(|row| row[name].as_str().unwrap_or("-").to_owned()).collect()
}

#[track_caller]
fn assert_ended(rig: &Rig, outcome: Outcome, code: i32, statuses: &[&str]) -> Outcome {
    assert_eq!(
        (outcome.code, column(rig, "status")),
        (code, Vec::from_iter(statuses.iter().map(|status| status.to_string()))),
        "{}{}",
        outcome.stdout,
        outcome.stderr
    );
    outcome
}

/// How many commits each task's branch has beyond `main`.
fn commits(rig: &Rig) -> Vec<String> {
    let count = |row: &Value| {
        rig.sh(&format!("git -C {} rev-list --count main..{}", row["repo"], row["branch"])).trim().to_owned()
    };
    rows(rig).iter().map(count).collect()
}
