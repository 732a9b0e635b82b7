//! `list`, `show`, `diff` and `stats`.

use std::io::{self, IsTerminal, Write};

use serde_json::{Value, json};
use shiftboss_store::{Run, Store};

use super::Outcome;
use crate::render::explanation::{Standing, explanation};
use crate::render::progress::Progress;
use crate::render::{style, summary, tables};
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
    let (record, mut progress) = (here.record(name)?, Progress::default());
    match (replay, here.json) {
        (true, true) => record.events()?.iter().for_each(style::print_json),
        (true, false) => style::print(record.events()?.iter().map(|event| progress.render(event)).collect::<String>()),
        (false, json) => {
            let standing = Standing {
                undone: record.is_undone()?,
                applied: record.is_applied()?,
                changed_since: record.changed_since().unwrap_or_default(),
            };
            if json {
                let mut object = described(&record.run);
                (object["undone"], object["applied"]) = (standing.undone.into(), standing.applied.into());
                (object["void"], object["changed_since"]) =
                    ((!standing.changed_since.is_empty()).into(), standing.changed_since.into());
                style::print_json(&object);
            } else {
                style::print(explanation(&record.run, &record.events()?, &standing));
            }
        }
    }
    Ok(0)
}

pub fn diff(here: &Surroundings, name: &str) -> Outcome {
    // On a full disk, or while another run has the workspace, the last checkpoint has to do.
    let record = here.record(name)?.settled().map_or_else(|_| here.record(name), Ok)?;
    let (mut patch, left_out) = record.patch()?;
    let (there, run) = (here.of_run(&record), record.run);
    if run.result.is_none() {
        style::note("this run has not ended, so the patch stops at its last checkpoint");
    }
    for path in left_out {
        style::note(&format!("{} changed too, but was too large to keep", path.display()));
    }
    // A broken configuration is no reason to withhold a patch.
    if let Ok(engine) = there.engine() {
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

pub fn stats(here: &Surroundings) -> Outcome {
    let all = shiftboss_engine::stats(&here.dirs)?;
    if here.json {
        all.iter().for_each(style::print_json);
    } else if all.is_empty() {
        style::say("No run has been answered by a model yet.\n");
    } else {
        style::print(tables::stats(&all));
    }
    Ok(0)
}

/// The result object, with what only the store knows.
fn described(run: &Run) -> Value {
    let mut object = run.result.as_ref().map_or_else(|| json!({"run": run.id}), |result| json!(result));
    object["status"] = json!(run.phase);
    object["task"] = run.title.as_str().into();
    object["workspace"] = run.origin.to_string_lossy().into();
    object["started_at"] = run.started_at.to_string().into();
    object
}
