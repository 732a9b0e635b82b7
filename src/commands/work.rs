//! `apply`, `accept`, `undo` and `gc`.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;
use shiftboss_core::Status;
use shiftboss_core::text::{count, listed};
use shiftboss_engine::{Undone, collect_litter};

use super::Outcome;
use crate::render::style;
use crate::render::summary::{MOST_LISTED, on_branch};
use crate::surroundings::Surroundings;

pub fn apply(here: &Surroundings, name: &str) -> Outcome {
    let record = here.record(name)?.settled()?;
    let (was_edited, result) =
        (record.changed_since().is_some_and(|files| !files.is_empty()), record.run.result.clone().unwrap_or_default());
    let files = names(&record.apply()?);
    if !files.is_empty() && was_edited {
        style::note("the worktree was changed after the verdict, and those changes were applied too");
    } else if !files.is_empty() && result.status != Status::Verified && !result.accepted {
        style::note(&format!("this run ended {}: {}", result.status, result.reason));
    }
    let words = match &files[..] {
        [] => "The checkout has all of it already.".into(),
        files => format!("Applied to {}: {}", record.run.origin.display(), listed(files, MOST_LISTED)),
    };
    report(here, &json!({"run": record.run.id, "files": files}), &words)
}

pub fn accept(here: &Surroundings, name: &str, commit: bool) -> Outcome {
    let result = here.record(name)?.accept(commit)?;
    let commit =
        result.commit.as_ref().map(|commit| format!(", and committed it as {commit:.12}{}", on_branch(&result)));
    report(here, &result, &format!("Accepted {}{}.", result.run, commit.unwrap_or_default()))
}

pub fn undo(here: &Surroundings, name: &str) -> Outcome {
    let record = here.record(name)?.settled()?;
    let Undone { files, redone, folder } = record.undo()?;
    let (files, id) = (names(&files), &record.run.id);
    if let Some(commit) = record
        .run
        .result
        .as_ref()
        .and_then(|result| result.commit.as_ref())
        .filter(|_| !redone && folder == record.run.workspace)
    {
        style::note(&format!("the commit {commit:.12} stays; only the files were put back"));
    }
    let (what, next) = if redone {
        ("Brought back", String::new())
    } else {
        ("Took back", format!("\n`shiftboss undo {id}` brings them back."))
    };
    let words = format!("{what} the changes in {}: {}{next}", folder.display(), listed(&files, MOST_LISTED));
    report(here, &json!({"run": id, "undone": !redone, "files": files}), &words)
}

pub fn gc(here: &Surroundings, age: Duration, dry_run: bool) -> Outcome {
    let litter = collect_litter(&here.dirs, age, dry_run)?;
    let size = |bytes: u64| format!("{:.1} MB", bytes as f64 / 1e6);
    let mut words: String =
        litter.bytes_used.iter().map(|(kind, bytes)| format!("{kind:12} {:>11}\n", size(*bytes))).collect();
    words += &format!(
        "{} {}: {}, {}.",
        if dry_run { "Would free at least" } else { "Freed" },
        size(litter.bytes_freed),
        count(litter.worktrees_removed.len(), "worktree"),
        count(litter.runs_forgotten, "old run")
    );
    if !litter.worktrees_kept.is_empty() {
        words += &format!(
            "\nKept for work that is not applied, or is in ignored files: {}",
            listed(&litter.worktrees_kept, MOST_LISTED)
        );
    }
    report(here, &litter, &words)
}

fn report(here: &Surroundings, object: &impl serde::Serialize, words: &str) -> Outcome {
    if here.json {
        style::print_json(object)
    } else {
        style::print(style::indented(style::PLAIN, words, ""))
    }
    Ok(0)
}

fn names(files: &[PathBuf]) -> Vec<String> {
    files.iter().map(|path| path.to_string_lossy().into_owned()).collect()
}
