//! A run's checkpoints, taken off the async threads.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use shiftboss_store::{Change, Checkpoint, Checkpointer, Checkpoints, StoreError, Tree};
use tokio::sync::OnceCell;

use crate::history::History;
use crate::reporter::Reporter;
use crate::{blocking, lock};

pub struct Tracker {
    checkpointer: Arc<Mutex<Checkpointer>>,
    checkpoints: Checkpoints,
    workspace: PathBuf,
    base: OnceCell<(Mutex<Checkpoint>, History)>,
    latest: Mutex<Option<Checkpoint>>,
    reporter: Arc<Reporter>,
}

pub fn names(changes: &[Change]) -> Vec<String> {
    changes.iter().map(|change| change.path.to_string_lossy().into_owned()).collect()
}

impl Tracker {
    /// Starts on the first checkpoint at once. The model need not wait for it; only writes do.
    pub fn start(checkpointer: Checkpointer, workspace: PathBuf, reporter: Arc<Reporter>) -> Arc<Self> {
        let checkpoints = checkpointer.checkpoints().clone();
        let tracker = Arc::new(Self {
            checkpointer: Arc::new(checkpointer.into()),
            checkpoints,
            workspace,
            base: OnceCell::new(),
            latest: Mutex::default(),
            reporter,
        });
        let early = tracker.clone();
        tokio::spawn(async move { drop(early.base().await) });
        tracker
    }

    /// The workspace without the run's changes.
    pub async fn base(&self) -> Result<Checkpoint, StoreError> {
        Ok(lock(&self.beginning().await?.0).clone())
    }

    pub fn latest(&self) -> Option<Checkpoint> {
        lock(&self.latest).clone()
    }

    /// Takes a checkpoint after a time in which only the user was at work. Their changes become part of the base.
    pub async fn catch_up(&self) -> Result<Checkpoint, StoreError> {
        let base = self.base().await?;
        let (last, now) = (self.latest().unwrap_or_else(|| base.clone()), self.take().await?);
        if now != last {
            let moved = now.clone();
            let base =
                self.with_checkpointer(move |checkpointer| checkpointer.carry_over(&base, &last, &moved)).await?;
            self.reporter.journal.rebase(&base);
            *lock(&self.beginning().await?.0) = base;
        }
        Ok(now)
    }

    /// Takes back the changes between two checkpoints, and returns the files.
    pub async fn revert(&self, (before, after): (Checkpoint, Checkpoint)) -> Result<Vec<PathBuf>, StoreError> {
        let now = self.catch_up().await?;
        let reverted = self.with_checkpointer(move |checkpointer| checkpointer.revert(&before, &after, &now)).await;
        self.take().await?;
        reverted
    }

    /// All that the run has changed, and the changed files that were too large to keep.
    pub async fn patch(&self) -> Result<(Vec<u8>, Vec<PathBuf>), StoreError> {
        let (now, base, checkpoints) = (self.catch_up().await?, self.base().await?, self.checkpoints.clone());
        blocking(move || checkpoints.patch(&base.work, &now.work)).await
    }

    /// The user's repository before the run.
    pub async fn history(&self) -> Result<History, StoreError> {
        Ok(self.beginning().await?.1.clone())
    }

    async fn beginning(&self) -> Result<&(Mutex<Checkpoint>, History), StoreError> {
        let workspace = self.workspace.clone();
        let take = async || {
            let (checkpoint, history) =
                tokio::join!(self.record(Checkpointer::take_base), blocking(|| History::of(workspace)));
            Ok((checkpoint?.into(), history))
        };
        self.base.get_or_try_init(take).await
    }

    /// Whether anything can have been written yet.
    pub fn has_base(&self) -> bool {
        self.base.initialized()
    }

    pub async fn take(&self) -> Result<Checkpoint, StoreError> {
        self.base().await?;
        self.record(Checkpointer::take).await
    }

    pub async fn take_after_checks(&self, before: &Checkpoint) -> Result<Checkpoint, StoreError> {
        let before = before.clone();
        self.record(move |checkpointer| checkpointer.take_after_checks(&before)).await
    }

    pub async fn changes(&self, from: &Tree, to: &Tree) -> Result<Vec<Change>, StoreError> {
        let (checkpoints, from, to) = (self.checkpoints.clone(), from.clone(), to.clone());
        blocking(move || checkpoints.changes(&from, &to)).await
    }

    /// A changed file's text as it was and as it is.
    pub async fn versions(&self, change: &Change) -> Result<[Option<String>; 2], StoreError> {
        let (checkpoints, change) = (self.checkpoints.clone(), change.clone());
        let versions = blocking(move || checkpoints.versions(&change)).await?;
        Ok(versions.map(|bytes| bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())))
    }

    async fn record(
        &self,
        take: impl FnOnce(&mut Checkpointer) -> Result<Checkpoint, StoreError> + Send + 'static,
    ) -> Result<Checkpoint, StoreError> {
        let checkpoint = self.with_checkpointer(take).await?;
        tracing::debug!(?checkpoint);
        self.reporter.journal.checkpoint(&checkpoint);
        *lock(&self.latest) = Some(checkpoint.clone());
        Ok(checkpoint)
    }

    async fn with_checkpointer<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Checkpointer) -> T + Send + 'static,
    ) -> T {
        let checkpointer = self.checkpointer.clone();
        blocking(move || work(&mut lock(&checkpointer))).await
    }
}
