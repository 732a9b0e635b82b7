use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use shiftboss_core::Embedder;

use crate::meaning::{Embedded, Meanings};
use crate::search::{Search, Signals, Unit};
use crate::store::{Progress, Snapshot, Store};
use crate::workspace::{Filter, Watcher, Workspace};
use crate::{Grep, Hit, IndexError, Match, Page, Refreshed, Symbol, grep, map, symbols};

/// A smaller tree is walked in a few milliseconds, which needs no watcher and misses nothing.
const MANY_FILES: usize = 5_000;
/// 96 MB. Otherwise a long-lived process would end up with all of a large index counted as its memory.
const MOST_MAPPED_PAGES: usize = 24 << 10;

/// The index of one workspace. Any number of threads and processes may use it at once.
///
/// Every query first brings it up to date, so an answer is never stale.
pub struct Index {
    root: PathBuf,
    store: Store,
    meanings: Option<Meanings>,
    may_show: Option<Filter>,
    progress: Progress,
    updating: Mutex<Updating>,
}

#[derive(Default)]
struct Updating {
    /// `None` until the store has been read.
    snapshot: Option<Arc<Snapshot>>,
    watcher: Option<Watcher>,
}

impl Index {
    /// Reads and builds nothing. `root` must be canonical.
    pub fn open(root: &Path, cache_dir: &Path) -> Result<Index, IndexError> {
        Workspace::open(root)?;
        let store = Store::new(cache_dir, root);
        Ok(Self {
            root: root.into(),
            store,
            meanings: None,
            may_show: None,
            progress: Progress::default(),
            updating: Mutex::default(),
        })
    }

    /// Makes searches match by meaning too, once [`Index::embed`] has covered the workspace.
    #[must_use]
    pub fn with_embedder(self, embedder: Option<Arc<dyn Embedder>>) -> Self {
        Self { meanings: embedder.map(|embedder| Meanings::new(&self.store, embedder)), ..self }
    }

    /// Keeps the text of the files that `may_show` refuses out of every answer, and from the embedder.
    #[must_use]
    pub fn showing(self, may_show: Option<Filter>) -> Self {
        Self { may_show, ..self }
    }

    pub fn may_show(&self, path: &str) -> bool {
        self.may_show.as_ref().is_none_or(|may_show| may_show(path))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn refresh(&self) -> Result<Refreshed, IndexError> {
        Ok(self.update(&Workspace::open(&self.root)?)?.1)
    }

    /// Looks at every file, and in a large tree watches them from now on, so that queries need not. A long-lived
    /// process calls it at the start and now and then, because some changes send no event.
    pub fn patrol(&self) -> Result<(), IndexError> {
        self.updating().watcher.as_ref().inspect(|watcher| watcher.doubt_all());
        if self.refresh()?.files >= MANY_FILES && self.updating().watcher.is_none() {
            self.updating().watcher = Watcher::new();
            self.refresh()?;
        }
        Ok(())
    }

    /// How many files the update under way has read, and how many it has to.
    pub fn progress(&self) -> Option<(usize, usize)> {
        Some((self.progress.done.load(Relaxed), self.progress.total.load(Relaxed))).filter(|(_, total)| *total > 0)
    }

    /// Embeds the chunks that have no vector yet, telling `report` how many are done and due. Queries go on meanwhile.
    pub fn embed(&self, report: impl FnMut(usize, usize)) -> Result<Embedded, IndexError> {
        let Some(meanings) = &self.meanings else { return Ok(Embedded::Off) };
        self.ask(|snapshot, workspace| meanings.complete(&self.store, snapshot, workspace, report))?
    }

    /// The best chunks for anything from a word to a whole issue.
    pub fn search(&self, query: &str, limit: usize) -> Result<Vec<Hit>, IndexError> {
        self.searching(query, limit, |search, _| search.hits(Unit::Chunk, limit))
    }

    /// The best files, each as its best chunk.
    pub fn search_files(&self, query: &str, limit: usize) -> Result<Vec<Hit>, IndexError> {
        self.searching(query, limit, |search, _| search.hits(Unit::File, limit))
    }

    /// The leading files with the evidence for each, from which the ranking's weights are fitted.
    pub fn explain(&self, query: &str) -> Result<Vec<(String, Signals)>, IndexError> {
        self.searching(query, 0, |search, snapshot| {
            search.files.iter().map(|(file, signals)| (snapshot.files[*file].path.to_string(), *signals)).collect()
        })
    }

    /// Where `name` is defined, source before tests. It may be qualified: `Class.method`, `module::function`.
    pub fn definitions(&self, name: &str) -> Result<Page<Symbol>, IndexError> {
        self.ask(|snapshot, workspace| symbols::definitions(snapshot, workspace, name))
    }

    /// The lines that use `name`, other than in a comment, a string or its definition.
    pub fn references(&self, name: &str, limit: usize) -> Result<Vec<Match>, IndexError> {
        self.ask(|snapshot, workspace| symbols::references(snapshot, workspace, name, limit))
    }

    /// The central files and their definitions in about `tokens` tokens, leaning toward `task`.
    pub fn map(&self, task: Option<&str>, tokens: usize) -> Result<String, IndexError> {
        self.ask(|snapshot, workspace| map::draw(snapshot, workspace, task, tokens))
    }

    /// Matching lines, by path and line. It reads the files as they are, and builds nothing.
    pub fn grep(&self, query: &Grep) -> Result<Page<Match>, IndexError> {
        grep::grep(&self.root, query, |path| self.may_show(path))
    }

    fn searching<T>(
        &self,
        query: &str,
        wanted: usize,
        take: impl FnOnce(&Search<'_>, &Snapshot) -> T,
    ) -> Result<T, IndexError> {
        self.ask(|snapshot, workspace| {
            let closeness = self.meanings.as_ref().and_then(|meanings| meanings.closeness(snapshot, workspace, query));
            take(&Search::run(snapshot, workspace, query, closeness, wanted), snapshot)
        })
    }

    fn ask<T>(&self, query: impl FnOnce(&Snapshot, &Workspace) -> T) -> Result<T, IndexError> {
        let workspace = Workspace::open(&self.root)?;
        let (snapshot, _) = self.update(&workspace)?;
        let answer = query(&snapshot, &workspace.showing(self.may_show.clone()));
        if mapped_pages().is_some_and(|pages| pages > MOST_MAPPED_PAGES) {
            snapshot.segments.iter().for_each(|segment| segment.release());
        }
        Ok(answer)
    }

    fn update(&self, workspace: &Workspace) -> Result<(Arc<Snapshot>, Refreshed), IndexError> {
        let Updating { snapshot, watcher } = &mut *self.updating();
        let current =
            snapshot.get_or_insert_with(|| Arc::new(Snapshot::open(&self.store, self.store.stored_listing(), &[])));
        watcher.as_ref().inspect(|watcher| watcher.catch_up(workspace.identity()));
        let listing = workspace.list_again(&current.listing, watcher.as_ref());
        let mut counts = Refreshed::default();
        if !current.is_complete || !listing.is_same_as(&current.listing) {
            let (updated, changes) =
                self.store.update(workspace, current, listing, &self.progress).map_err(|error| {
                    // The changes that it told of have not been taken in.
                    watcher.as_ref().inspect(|watcher| watcher.doubt_all());
                    self.store.failure(&error)
                })?;
            (*current, counts) = (Arc::new(updated), changes);
        }
        Ok((current.clone(), Refreshed { files: current.files.len(), skipped: current.skipped, ..counts }))
    }

    fn updating(&self) -> MutexGuard<'_, Updating> {
        self.updating.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How much of the files that this process has mapped is resident.
fn mapped_pages() -> Option<usize> {
    std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(2)?.parse().ok()
}

#[cfg(test)]
mod tests;
