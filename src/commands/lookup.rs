//! The index's commands.

use std::fmt::Display;

use serde::Serialize;
use serde_json::json;
use shiftboss_core::text::count;
use shiftboss_index::{Hit, Index};

use super::Outcome;
use crate::cli::Lookup;
use crate::failure::Failure;
use crate::render::style::{self, paint};
use crate::surroundings::{Surroundings, text_argument};

const PREVIEW_LINES: usize = 6;

pub fn look_up(here: &Surroundings, lookup: Lookup) -> Outcome {
    let open = || Index::open(&here.workspace, &here.dirs.cache);
    let fresh = || open().and_then(|index| index.refresh().map(|_| index));
    match lookup {
        Lookup::Index => {
            let done = open()?.refresh()?;
            let (files, updated, removed, skipped) =
                (count(done.files, "file"), done.updated, done.removed, done.skipped);
            print_one(here, &done, format!("{files} indexed: {updated} updated, {removed} removed, {skipped} skipped"));
        }
        Lookup::Search { query, limit, files } => {
            let query = text_argument(&query, "query")?;
            let hits = if files { fresh()?.search_files(&query, limit)? } else { fresh()?.search(&query, limit)? };
            print_all(here, &hits, |hit| preview(hit, if files { 0 } else { PREVIEW_LINES }));
        }
        Lookup::Def { name } => print_all(here, &fresh()?.definitions(&text_argument(&name, "name")?)?, line),
        Lookup::Refs { name, limit } => {
            print_all(here, &fresh()?.references(&text_argument(&name, "name")?, limit)?, line)
        }
        Lookup::Outline { file } => {
            let unreadable =
                |error| Failure::new(format!("cannot read {}: {error}", file.display()), "name a source file");
            let source = std::fs::read(here.directory.join(&file)).map_err(unreadable)?;
            let outline = shiftboss_index::outline(&file, &source).ok_or_else(|| {
                Failure::new(
                    format!("there is no parser for {}", file.display()),
                    format!("there are for {}", shiftboss_index::LANGUAGES.join(", ")),
                )
            })?;
            print_one(here, &outline, &outline);
        }
        Lookup::Map { task, tokens } => {
            let task = task.map(|task| text_argument(&task, "task")).transpose()?;
            let map = fresh()?.map(task.as_deref(), tokens)?;
            print_one(here, &json!({"map": map}), &map);
        }
    }
    Ok(0)
}

fn print_one(here: &Surroundings, data: &impl Serialize, text: impl Display) {
    if here.json { style::print_json(data) } else { style::print(line(&text)) }
}

fn print_all<T: Serialize>(here: &Surroundings, items: &[T], text: impl Fn(&T) -> String) {
    if here.json {
        items.iter().for_each(style::print_json);
    } else if items.is_empty() {
        style::say("Nothing found.\n");
    } else {
        style::print(items.iter().map(text).collect::<String>());
    }
}

fn line(item: &impl Display) -> String {
    format!("{}\n", style::plain(item.to_string().trim_end()))
}

fn preview(hit: &Hit, lines: usize) -> String {
    let shown: Vec<&str> = hit.text.lines().filter(|line| !line.trim().is_empty()).take(lines).collect();
    let place = paint(style::ACCENT, format!("{}:{}", hit.path, hit.line));
    format!(
        "{place} {}\n{}",
        paint(style::FAINT, format!("{:.2}", hit.score)),
        style::indented(style::PLAIN, &shown.join("\n"), "    ")
    )
}
