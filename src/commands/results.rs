//! `list`, `show` and `diff`.

use std::io::{self, IsTerminal, Write};

use serde_json::{Value, json};
use shiftboss_store::{Checkpoints, Run, Store};

use super::Outcome;
use crate::render::progress::Progress;
use crate::render::{style, summary};
use crate::surroundings::Surroundings;

pub fn list(here: &Surroundings, limit: Option<u32>) -> Outcome {
    let runs = Store::open(&here.dirs)?.list(limit)?;
    if here.json {
        runs.iter().for_each(|run| style::print_json(&described(run)));
    } else if runs.is_empty() {
        style::say("No runs yet. Start one with `shiftboss run TASK`.\n");
    } else {
        style::print(runs.iter().map(summary::row).collect::<String>());
    }
    Ok(0)
}

pub fn show(here: &Surroundings, name: &str, replay: bool) -> Outcome {
    let store = Store::open(&here.dirs)?;
    let run = store.find(name, &here.workspace)?;
    let mut progress = Progress::default();
    match (replay, here.json) {
        (false, true) => style::print_json(&described(&run)),
        (false, false) => style::print(summary::explanation(&run, &store.events(&run)?)),
        (true, true) => store.events(&run)?.iter().for_each(style::print_json),
        (true, false) => {
            style::print(store.events(&run)?.iter().map(|event| progress.render(event)).collect::<String>())
        }
    }
    Ok(0)
}

pub fn diff(here: &Surroundings, name: &str) -> Outcome {
    let run = Store::open(&here.dirs)?.find(name, &here.workspace)?;
    let mut patch = match &run.trees {
        Some((base, last)) => Checkpoints::of(&here.dirs, &run.workspace).patch(base, last)?,
        None => Vec::new(),
    };
    if run.result.is_none() {
        style::say("This run has not ended in order, so the patch shows only its finished turns.\n");
    }
    // A broken configuration is no reason to withhold a patch.
    if let Ok(engine) = here.engine() {
        engine.learn_secrets();
        patch = engine.scrubber.scrub_bytes(&patch);
    }
    let text = String::from_utf8_lossy(&patch);
    if here.json {
        let files = run.result.map(|result| result.files);
        style::print_json(&json!({"run": run.id, "files": files, "patch": text}));
    } else if io::stdout().is_terminal() {
        style::print(style::diff(&text, "", usize::MAX));
    } else {
        // Byte for byte, for `git apply`.
        let _ = io::stdout().write_all(&patch);
    }
    Ok(0)
}

/// The result object, with what only the store knows.
fn described(run: &Run) -> Value {
    let mut object = run.result.as_ref().map_or_else(|| json!({"run": run.id}), |result| json!(result));
    object["status"] = summary::status_name(run).into();
    object["task"] = run.title.as_str().into();
    object["workspace"] = run.workspace.to_string_lossy().into();
    object["started_at"] = run.started_at.to_string().into();
    object
}
