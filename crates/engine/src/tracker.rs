//! A run's checkpoints, taken off the async threads.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use shiftboss_store::{Change, Checkpoint, Checkpointer, Checkpoints, StoreError, Tree};
use tokio::sync::OnceCell;

use crate::blocking;
use crate::history::History;
use crate::reporter::Reporter;

pub struct Tracker {
    checkpointer: Arc<Mutex<Checkpointer>>,
    checkpoints: Checkpoints,
    workspace: PathBuf,
    base: OnceCell<(Checkpoint, History)>,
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
            reporter,
        });
        let early = tracker.clone();
        tokio::spawn(async move { drop(early.base().await) });
        tracker
    }

    /// The workspace before the run.
    pub async fn base(&self) -> Result<&Checkpoint, StoreError> {
        Ok(&self.beginning().await?.0)
    }

    /// The user's repository before the run.
    pub async fn history(&self) -> Result<History, StoreError> {
        Ok(self.beginning().await?.1.clone())
    }

    async fn beginning(&self) -> Result<&(Checkpoint, History), StoreError> {
        let workspace = self.workspace.clone();
        let take = async || {
            let (checkpoint, history) =
                tokio::join!(self.record(Checkpointer::take_base), blocking(|| History::of(workspace)));
            Ok((checkpoint?, history))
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
        let checkpointer = self.checkpointer.clone();
        let checkpoint =
            blocking(move || take(&mut checkpointer.lock().unwrap_or_else(PoisonError::into_inner))).await?;
        tracing::debug!(?checkpoint);
        self.reporter.journal.checkpoint(&checkpoint);
        Ok(checkpoint)
    }
}
