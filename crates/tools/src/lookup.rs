//! The tools that ask the code index. They change nothing, so they are also served on their own, over MCP.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use shiftboss_core::text::count;
use shiftboss_core::{CancellationToken, ToolCall, ToolSpec};
use shiftboss_index::{Embedded, Grep, Index, IndexError, Page};

use crate::specs::{Arguments, unknown_tool};
use crate::{Files, ToolResult};

const NAMES: [&str; 7] = ["search", "grep", "list_files", "find_definition", "find_references", "outline", "repo_map"];
const MOST_LINES: usize = 200;
const MAP_TOKENS: usize = 2000;
const FEWEST_MAP_TOKENS: usize = 100;
const MOST_MAP_TOKENS: usize = 8000;
const PATROL_EVERY: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Finder {
    pub index: Arc<Index>,
}

impl Finder {
    pub fn specs() -> Vec<ToolSpec> {
        crate::specs(true).into_iter().filter(|spec| is_lookup(&spec.name)).collect()
    }

    /// Builds the index, watches the files and embeds what is new, until `cancel`. Each problem is told once.
    pub fn keep_up(&self, cancel: &CancellationToken, tell: impl Fn(String) + Send + 'static) {
        let (finder, cancel) = (self.clone(), cancel.clone());
        tokio::spawn(async move {
            let mut told = None;
            while !cancel.is_cancelled() {
                let problem = match finder.query(&cancel, |index| index.patrol()).await {
                    // The next query meets it too, and reports it.
                    Err(_) => None,
                    Ok(()) => match finder.query(&cancel, |index| index.embed(|_, _| {})).await {
                        Ok(Embedded::Off | Embedded::Complete { .. }) => None,
                        Ok(Embedded::TooLarge { chunks, limit }) => Some(too_large_to_embed(chunks, limit)),
                        Err(error) => Some(format!("searching by words alone: {error}")),
                    },
                };
                if let Some(problem) =
                    problem.filter(|problem| told.as_ref() != Some(problem) && !cancel.is_cancelled())
                {
                    tell(told.insert(problem).clone());
                }
                cancel.run_until_cancelled(tokio::time::sleep(PATROL_EVERY)).await;
            }
        });
    }

    pub async fn query<T: Send + 'static>(
        &self,
        cancel: &CancellationToken,
        query: impl FnOnce(&Index) -> Result<T, IndexError> + Send + 'static,
    ) -> ToolResult<T> {
        self.blocking(cancel, |index| query(index).map_err(|error| error.to_string())).await
    }

    pub async fn call(&self, call: &ToolCall, cancel: &CancellationToken) -> ToolResult {
        let call = call.clone();
        self.blocking(cancel, move |index| answer(index, &call).map_err(|error| error.to_string())).await
    }

    async fn blocking<T: Send + 'static>(
        &self,
        cancel: &CancellationToken,
        work: impl FnOnce(&Index) -> ToolResult<T> + Send + 'static,
    ) -> ToolResult<T> {
        let index = self.index.clone();
        let done = cancel.run_until_cancelled(tokio::task::spawn_blocking(move || work(&index))).await;
        done.ok_or("it was cancelled")?.map_err(|error| error.to_string())?
    }
}

pub fn too_large_to_embed(chunks: usize, limit: usize) -> String {
    format!("searching by words alone: the code has {}, and at most {limit} are embedded", count(chunks, "chunk"))
}

pub(crate) fn is_lookup(tool: &str) -> bool {
    NAMES.contains(&tool)
}

pub(crate) fn outline(path: &str, source: &[u8]) -> ToolResult {
    let outline = shiftboss_index::outline(Path::new(path), source);
    outline.map(|outline| outline.to_string()).ok_or_else(|| format!("there is no parser for {path}; read it instead"))
}

fn answer(index: &Index, call: &ToolCall) -> Result<String, Box<dyn std::error::Error>> {
    let (arguments, root) = (Arguments::of(call)?, index.root());
    Ok(match call.name.as_str() {
        "search" => {
            let (query, limit) = (arguments.text("query")?, arguments.number("limit").unwrap_or(8).min(30));
            if arguments.flag("files") {
                lines(index.search_files(query, limit)?.iter().map(|hit| format!("{}:{}", hit.path, hit.line)))
            } else {
                let hits = index.search(query, limit)?.into_iter();
                lines(hits.map(|hit| format!("{}:{}-{}\n{}\n", hit.path, hit.line, hit.end_line, hit.text.trim_end())))
            }
        }
        "find_definition" => page(index.definitions(arguments.text("name")?)?),
        "find_references" => page(Page::first(MOST_LINES, index.references(arguments.text("name")?, MOST_LINES + 1)?)),
        "repo_map" => {
            let tokens = arguments.number("tokens").unwrap_or(MAP_TOKENS).clamp(FEWEST_MAP_TOKENS, MOST_MAP_TOKENS);
            lines(Some(index.map(arguments.optional_text("focus"), tokens)?).filter(|map| !map.is_empty()))
        }
        "grep" => {
            let path = arguments.optional_text("path").map(|path| shiftboss_policy::resolve(root, Path::new(path)));
            page(index.grep(&Grep {
                pattern: arguments.text("pattern")?,
                path: path.transpose()?.as_deref(),
                glob: arguments.optional_text("glob"),
                ignore_case: arguments.flag("ignore_case"),
                limit: MOST_LINES,
            })?)
        }
        "list_files" => page(shiftboss_index::list_files(
            root,
            arguments.optional_text("glob").unwrap_or_default(),
            2 * MOST_LINES,
        )?),
        "outline" => {
            let path = arguments.text("path")?;
            let text = Files::open(root)?.project_text(path).filter(|_| index.may_show(path));
            let why =
                || format!("cannot read {path}: it is missing, secret, denied by the policy or outside the workspace");
            outline(path, text.ok_or_else(why)?.as_bytes())?
        }
        unknown => return Err(unknown_tool(unknown, NAMES).into()),
    })
}

fn lines(items: impl IntoIterator<Item = impl Display>) -> String {
    let text = items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join("\n");
    if text.is_empty() { "Nothing found.".into() } else { text }
}

fn page(page: Page<impl Display>) -> String {
    lines(page.items) + if page.more { "\n[there are more; narrow the query]" } else { "" }
}
