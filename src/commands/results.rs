//! `list`, `show` and `diff`.

use std::io::{self, IsTerminal, Write};

use serde_json::{Value, json};
use shiftboss_engine::Engine;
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
    let store = Store::open(&here.dirs)?;
    let run = store.find(name, &here.workspace)?;
    let (mut patch, left_out) = match store.first_and_last(&run)? {
        Some((base, last)) => Checkpoints::of(&here.dirs, &run.workspace).patch(&base, &last)?,
        None => Default::default(),
    };
    if run.result.is_none() {
        style::note("this run has not ended in order, so the patch stops at its last checkpoint");
    }
    for path in left_out {
        style::note(&format!("{} changed too, but was too large to keep", path.display()));
    }
    // A broken configuration is no reason to withhold a patch.
    if let Ok(engine) = here.engine() {
        let engine = Engine { workspace: run.workspace.clone(), ..engine };
        engine.learn_secrets();
        let whole = std::mem::take(&mut patch);
        patch = engine.scrubber.scrub_bytes(&whole);
        if patch != whole {
            style::note("a secret in this patch is hidden, so the patch will not apply as it is");
        }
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
