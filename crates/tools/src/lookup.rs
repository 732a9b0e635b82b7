//! The tools that ask the code index.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use shiftboss_core::CancellationToken;
use shiftboss_index::{Grep, Index, IndexError, Page};

use crate::files::Place;
use crate::specs::Arguments;
use crate::{ToolResult, Toolbox};

const MOST_LINES: usize = 200;
const MAP_TOKENS: usize = 2000;
/// The user and background processes change files too, without telling us.
const TRUSTED_FOR: Duration = Duration::from_secs(2);

/// An index that is brought up to date before a query, whenever the workspace may have changed.
#[derive(Clone)]
pub struct SharedIndex {
    index: Arc<Index>,
    refreshed: Arc<Mutex<Option<Instant>>>,
}

impl SharedIndex {
    pub fn open(workspace: &Path, cache: &Path) -> Result<Self, IndexError> {
        Ok(Self { index: Arc::new(Index::open(workspace, cache)?), refreshed: Arc::default() })
    }

    pub fn invalidate(&self) {
        *self.refreshed.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    pub async fn query<T: Send + 'static>(
        &self,
        cancel: &CancellationToken,
        query: impl FnOnce(&Index) -> Result<T, IndexError> + Send + 'static,
    ) -> Result<T, String> {
        let Self { index, refreshed } = self.clone();
        blocking(cancel, move || {
            let last = || refreshed.lock().unwrap_or_else(PoisonError::into_inner);
            if last().is_none_or(|at| at.elapsed() > TRUSTED_FOR) {
                index.refresh()?;
                *last() = Some(Instant::now());
            }
            query(&index)
        })
        .await
    }
}

async fn blocking<T: Send + 'static>(
    cancel: &CancellationToken,
    work: impl FnOnce() -> Result<T, IndexError> + Send + 'static,
) -> Result<T, String> {
    let done = cancel.run_until_cancelled(tokio::task::spawn_blocking(work)).await.ok_or("the run is ending")?;
    done.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}

impl Toolbox {
    pub(crate) async fn search(&self, arguments: Arguments<'_>) -> ToolResult {
        let (query, limit) = (arguments.text("query")?.to_owned(), arguments.number("limit").unwrap_or(8).min(30));
        let hits = self.index.query(&self.cancel, move |index| index.search(&query, limit)).await?;
        Ok(lines(
            hits.iter().map(|hit| format!("{}:{}-{}\n{}\n", hit.path, hit.line, hit.end_line, hit.text.trim_end())),
        ))
    }

    pub(crate) async fn find_definition(&self, arguments: Arguments<'_>) -> ToolResult {
        let name = arguments.text("name")?.to_owned();
        Ok(lines(self.index.query(&self.cancel, move |index| index.definitions(&name)).await?))
    }

    pub(crate) async fn find_references(&self, arguments: Arguments<'_>) -> ToolResult {
        let name = arguments.text("name")?.to_owned();
        let mut items = self.index.query(&self.cancel, move |index| index.references(&name, MOST_LINES + 1)).await?;
        let more = items.len() > MOST_LINES;
        items.truncate(MOST_LINES);
        Ok(page(Page { items, more }))
    }

    pub(crate) async fn repo_map(&self, arguments: Arguments<'_>) -> ToolResult {
        let focus = arguments.optional_text("focus").map(str::to_owned);
        self.index.query(&self.cancel, move |index| index.map(focus.as_deref(), MAP_TOKENS)).await
    }

    pub(crate) async fn grep(&self, arguments: Arguments<'_>) -> ToolResult {
        let (root, pattern) = (self.files.root().to_owned(), arguments.text("pattern")?.to_owned());
        let path = arguments.optional_text("path").map(|path| self.inside(path)).transpose()?.filter(|path| path != "");
        let (glob, ignore_case) = (arguments.optional_text("glob").map(str::to_owned), arguments.flag("ignore_case"));
        let found = blocking(&self.cancel, move || {
            let query = Grep {
                pattern: &pattern,
                path: path.as_deref(),
                glob: glob.as_deref(),
                ignore_case,
                limit: MOST_LINES,
            };
            shiftboss_index::grep(&root, &query)
        });
        Ok(page(found.await?))
    }

    pub(crate) async fn list_files(&self, arguments: Arguments<'_>) -> ToolResult {
        let (root, glob) =
            (self.files.root().to_owned(), arguments.optional_text("glob").unwrap_or_default().to_owned());
        Ok(page(blocking(&self.cancel, move || shiftboss_index::list_files(&root, &glob, 2 * MOST_LINES)).await?))
    }

    fn inside(&self, path: &str) -> ToolResult<PathBuf> {
        match self.files.locate(Path::new(path)).map_err(|error| format!("{path}: {error}"))? {
            Place::Inside(inside) => Ok(inside),
            Place::Outside(_) => Err(format!("{path} is outside the workspace; use run_command")),
        }
    }
}

fn lines(items: impl IntoIterator<Item = impl Display>) -> String {
    let text = items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join("\n");
    if text.is_empty() { "Nothing found.".into() } else { text }
}

fn page(page: Page<impl Display>) -> String {
    lines(page.items) + if page.more { "\n[there are more; narrow the query]" } else { "" }
}
