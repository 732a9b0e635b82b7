//! The index's commands.

use std::fmt::Display;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde::Serialize;
use serde_json::json;
use shiftboss_core::CancellationToken;
use shiftboss_core::text::count;
use shiftboss_index::{Embedded, Grep, Hit, Index};

use super::Outcome;
use crate::cli::Lookup;
use crate::failure::Failure;
use crate::render::meter::Meter;
use crate::render::style::{self, paint};
use crate::surroundings::{Surroundings, text_argument};

const PREVIEW_LINES: usize = 6;

pub fn look_up(here: &Surroundings, lookup: Lookup) -> Outcome {
    let index = here.engine()?.finder()?.index;
    match lookup {
        Lookup::Index => {
            let done = with_progress(&index, Index::refresh)?;
            let (files, updated, removed, skipped) =
                (count(done.files, "file"), done.updated, done.removed, done.skipped);
            print_one(here, &done, format!("{files} indexed: {updated} updated, {removed} removed, {skipped} skipped"));
            embed(&index)?;
        }
        Lookup::Search { query, limit, files } => {
            let query = text_argument(&query, "query")?;
            let hits = with_progress(&index, |index| {
                if files { index.search_files(&query, limit) } else { index.search(&query, limit) }
            })?;
            print_all(here, &hits, |hit| preview(hit, if files { 0 } else { PREVIEW_LINES }));
        }
        Lookup::Def { name } => {
            let name = text_argument(&name, "name")?;
            let found = with_progress(&index, |index| index.definitions(&name))?;
            print_all(here, &found.items, line);
            if found.more {
                style::note("there are more; qualify the name, as in Class.method");
            }
        }
        Lookup::Refs { name, limit } => {
            let name = text_argument(&name, "name")?;
            print_all(here, &with_progress(&index, |index| index.references(&name, limit))?, line);
        }
        Lookup::Grep { pattern, path, glob, ignore_case, limit } => {
            let path = path.map(|path| here.directory.join(path));
            let found = index.grep(&Grep {
                pattern: &pattern,
                path: path.as_deref(),
                glob: glob.as_deref(),
                ignore_case,
                limit,
            })?;
            print_all(here, &found.items, line);
            if found.more {
                style::note("there are more; narrow the pattern, or raise -n");
            }
        }
        Lookup::Files { glob } => {
            let paths = shiftboss_index::list_files(&here.workspace, &glob.unwrap_or_default(), usize::MAX)?.items;
            let paths: Vec<_> = paths.iter().map(|path| json!({"path": path})).collect();
            print_all(here, &paths, |file| line(&file["path"].as_str().unwrap_or_default()));
        }
        Lookup::Outline { file } => {
            let unreadable =
                |error| Failure::new(format!("cannot read {}: {error}", file.display()), "name a source file");
            let path = here.directory.join(&file);
            if !path.metadata().map_err(unreadable)?.is_file() {
                return Err(unreadable(std::io::Error::other("it is not an ordinary file")));
            }
            let source = std::fs::read(path).map_err(unreadable)?;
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
            let map = with_progress(&index, |index| index.map(task.as_deref(), tokens))?;
            print_one(here, &json!({"map": map}), &map);
        }
    }
    Ok(0)
}

pub async fn mcp(here: &Surroundings) -> Outcome {
    let engine = here.engine()?;
    engine.learn_secrets();
    let finder = engine.finder()?;
    finder.keep_up(&CancellationToken::new(), |problem| style::note(&problem));
    let served = shiftboss_server::mcp::serve(finder, engine.scrubber.clone()).await;
    served.map_err(|error| Failure::new(error, "this command is for an MCP client to start; see docs/index.md"))?;
    Ok(0)
}

fn embed(index: &Index) -> Result<(), Failure> {
    let mut meter = Meter::new("embedding", "chunks");
    let embedded = index.embed(|done, total| meter.show(done, total));
    drop(meter);
    match embedded? {
        Embedded::Off => {}
        Embedded::TooLarge { chunks, limit } => style::note(&shiftboss_tools::too_large_to_embed(chunks, limit)),
        Embedded::Complete { added } => style::say(format!("{} embedded\n", count(added, "chunk"))),
    }
    Ok(())
}

/// Shows how far the build has got, if `query` has to wait for one.
fn with_progress<T>(index: &Index, query: impl FnOnce(&Index) -> T) -> T {
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            let mut meter = Meter::new("indexing", "files");
            while ended.recv_timeout(Duration::from_millis(250)) == Err(RecvTimeoutError::Timeout) {
                index.progress().inspect(|(done, total)| meter.show(*done, *total));
            }
        });
        query(index)
    })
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
