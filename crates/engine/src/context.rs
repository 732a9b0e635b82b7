//! Picks what the first prompt says about the project.

use std::time::Duration;

use shiftboss_core::{CheckOutcome, CheckReport, Event, Prompt};
use shiftboss_index::{Hit, Index, IndexError};
use shiftboss_store::Tree;

use crate::prompts;
use crate::run::Run;

/// Every later request carries the first prompt, so it gets a small share of the window, and a ceiling.
const SHARE_OF_WINDOW: usize = 16;
const MOST_TOKENS: usize = 12_000;
const BYTES_PER_TOKEN: usize = 4;
/// How many parts each of the best files gets, best file first.
const PARTS: [usize; 5] = [3, 2, 1, 1, 1];
const CHUNKS_CONSIDERED: usize = 40;
/// How long the first request waits for a large build, or for the first checkpoint.
const PATIENCE: Duration = Duration::from_secs(1);
const LARGE_BUILD: usize = 10_000;

#[derive(Default)]
pub struct Context {
    pub map: String,
    /// Grouped by file, and within a file in the order of its lines.
    pub hits: Vec<Hit>,
    pub failures: Vec<CheckReport>,
    /// The bytes that each of the instruction files, and the failures together, may take.
    pub longest_text: usize,
}

/// The checks that failed when the workspace's last run ended, and the files that they ran on.
pub struct LastFailures(Tree, Vec<CheckReport>);

impl LastFailures {
    pub fn of(run: &shiftboss_store::Run) -> Option<Self> {
        let result = run.result.as_ref()?;
        let failures: Vec<_> =
            result.checks.iter().filter(|check| check.outcome == CheckOutcome::Failed).cloned().collect();
        (!failures.is_empty()).then_some(Self(Tree(result.tree.clone()?), failures))
    }
}

impl Run {
    /// Without the index the task still goes ahead.
    pub(crate) async fn first_prompt(&self, task: &str, window: usize) -> Prompt {
        let (tokens, query, stop) = ((window / SHARE_OF_WINDOW).min(MOST_TOKENS), task.to_owned(), self.budget.stop());
        let found = tokio::select! {
            found = self.tools.finder.query(&stop, move |index| retrieve(index, &query, tokens)) => found,
            (done, total) = self.long_build() => Err(format!("the index is being built, and has read {done} of {total} files")),
        };
        match &found {
            Ok(context) => {
                let mut files: Vec<String> = context.hits.iter().map(|hit| hit.path.clone()).collect();
                files.dedup();
                self.emit(Event::Context { files });
            }
            Err(error) => self.emit(Event::notice(format!("no context was retrieved: {error}"))),
        }
        let (failures, longest_text) = (self.known_failures().await.unwrap_or_default(), tokens * BYTES_PER_TOKEN / 2);
        prompts::first(task, &self.tools.files, &Context { failures, longest_text, ..found.unwrap_or_default() })
    }

    /// Ends only if the index is busy with too many files to wait for.
    async fn long_build(&self) -> (usize, usize) {
        loop {
            tokio::time::sleep(PATIENCE).await;
            if let Some(progress) =
                self.tools.finder.index.progress().filter(|(done, total)| total.saturating_sub(*done) > LARGE_BUILD)
            {
                return progress;
            }
        }
    }

    /// Those of the last run, if no file and no check has changed since.
    async fn known_failures(&self) -> Option<Vec<CheckReport>> {
        let (LastFailures(tree, failures), tracker) = (self.last_failures.as_ref()?, self.tracker.as_ref()?);
        let marks = tokio::time::timeout(PATIENCE, tracker.marks()).await.ok()?.ok()?;
        let (commands, is_same) = (self.checks.commands(), marks.last.work == *tree);
        Some(failures.iter().filter(|failure| is_same && commands.contains(&failure.command)).cloned().collect())
    }
}

/// A quarter of `tokens` goes to the map, and the rest to the best files' best parts.
fn retrieve(index: &Index, task: &str, tokens: usize) -> Result<Context, IndexError> {
    let map = index.map(Some(task), tokens / 4)?;
    let (chunks, files) = (index.search(task, CHUNKS_CONSIDERED)?, index.search_files(task, PARTS.len())?);
    let leaders = files.iter().zip(PARTS).enumerate();
    let others = leaders.flat_map(|(rank, (best, count))| {
        let others = chunks.iter().filter(move |chunk| chunk.path == best.path && chunk.line != best.line);
        others.take(count - 1).map(move |chunk| (rank, chunk))
    });
    // Every file gets its best part before any gets a second.
    let mut room = (tokens * BYTES_PER_TOKEN).saturating_sub(map.len());
    let mut fits = |hit: &Hit| {
        room.checked_sub(hit.text.len().min(prompts::LONGEST_EXCERPT)).inspect(|left| room = *left).is_some()
    };
    let mut parts: Vec<_> = files.iter().enumerate().chain(others).filter(|(_, hit)| fits(hit)).collect();
    parts.sort_by_key(|(rank, hit)| (*rank, hit.line));
    Ok(Context { map, hits: parts.into_iter().map(|(_, hit)| hit.clone()).collect(), ..Context::default() })
}
