//! A run's checkpoints, taken off the async threads.

mod activity;
mod history;
mod ledger;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

pub use activity::{Checking, HEARTBEAT};
pub use history::History;
pub use ledger::{Anchor, Ledger, Marks};
use shiftboss_store::{Change, Checkpoint, Checkpointer, Checkpoints, Journal, StoreError, Tree};
use tokio::sync::SetOnce;

use self::activity::Activity;
use crate::{blocking, lock};

/// Before a write, what the user has saved is recorded, if the agent has been thinking for this long...
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// ...and for so many times what a checkpoint takes.
const PAUSE_IN_CHECKPOINTS: u32 = 4;

pub struct Tracker {
    pub checkpoints: Checkpoints,
    journal: Arc<Journal>,
    opened: SetOnce<Result<Opened, String>>,
    activity: Mutex<Activity>,
    cost: Mutex<Duration>,
}

struct Opened {
    ledger: Arc<Mutex<Ledger>>,
    history: History,
}

pub fn names(changes: &[Change]) -> Vec<String> {
    changes.iter().map(Change::name).collect()
}

impl Tracker {
    /// Starts on the first checkpoint at once. The model need not wait for it; only writes do.
    pub fn start(checkpointer: Checkpointer, journal: Arc<Journal>, heartbeat: Option<SystemTime>) -> Arc<Self> {
        let tracker = Arc::new(Self {
            checkpoints: checkpointer.checkpoints().clone(),
            journal,
            opened: SetOnce::new(),
            activity: Mutex::default(),
            cost: Mutex::default(),
        });
        let early = tracker.clone();
        tokio::spawn(async move {
            let (journal, other) = (early.journal.clone(), early.journal.clone());
            lock(&early.activity).turn_over();
            let (ledger, history) = tokio::join!(
                blocking(move || Ledger::open(checkpointer, journal, heartbeat)),
                blocking(move || History::of(&other))
            );
            let opened = ledger.map(|ledger| Opened { ledger: Arc::new(ledger.into()), history });
            let _ = early.opened.set(opened.map_err(|error| error.to_string()));
        });
        tracker
    }

    /// Whether anything can have been written yet.
    pub fn has_base(&self) -> bool {
        self.opened.get().is_some_and(Result::is_ok)
    }

    pub async fn marks(&self) -> Result<Marks, StoreError> {
        self.with_ledger(|ledger| Ok(ledger.marks.clone())).await
    }

    /// The user's repository before the run.
    pub async fn history(&self) -> Result<History, StoreError> {
        Ok(self.opened().await?.history.clone())
    }

    /// The run may write from now until [`Tracker::rest`].
    pub async fn begin(&self, runs_commands: bool) -> Result<(), StoreError> {
        self.catch_up_after_a_pause().await?;
        self.note(|activity| activity.begin(runs_commands));
        Ok(())
    }

    pub fn rest(&self, edited: impl IntoIterator<Item = String>, has_leftovers: bool) {
        self.note(|activity| {
            activity.edited.extend(edited);
            if !has_leftovers {
                activity.rest();
            }
        });
    }

    /// Whether the run may have written since the last checkpoint.
    pub fn is_behind(&self) -> bool {
        !lock(&self.activity).is_empty()
    }

    pub async fn catch_up_after_a_pause(&self) -> Result<(), StoreError> {
        self.opened().await?;
        let pause = SHORTEST_PAUSE.max(*lock(&self.cost) * PAUSE_IN_CHECKPOINTS);
        if lock(&self.activity).idle() > pause {
            self.take().await?;
        }
        Ok(())
    }

    /// Takes a checkpoint, and returns what the run has changed since the last.
    pub async fn take(&self) -> Result<Vec<Change>, StoreError> {
        self.opened().await?;
        let (started, before) = (Instant::now(), lock(&self.activity).turn_over());
        let unrecorded = before.clone();
        let own = self.with_ledger(move |ledger| ledger.record(&before)).await;
        *lock(&self.cost) = started.elapsed();
        tracing::debug!(elapsed = ?started.elapsed(), "checkpoint");
        self.note(|current| *current = if own.is_ok() { std::mem::take(current) } else { unrecorded });
        own
    }

    /// Runs checks on the latest checkpoint, and takes another. What they leave behind is no part of the work.
    /// Also returns the files of the work that they rewrote.
    pub async fn checking<T>(
        &self,
        kind: Checking,
        checks: impl Future<Output = T>,
    ) -> Result<(T, Vec<Change>), StoreError> {
        self.note(|activity| {
            activity.checking = Some(kind);
            activity.begin(true);
        });
        let outcome = checks.await;
        self.note(Activity::rest);
        let rewritten = self.take().await;
        self.note(|activity| activity.checking = None);
        Ok((outcome, rewritten?))
    }

    /// For a new message of the user's.
    pub async fn mark_start(&self) -> Result<(), StoreError> {
        self.take().await?;
        self.with_ledger(|ledger| {
            ledger.marks.start = Anchor::at(&ledger.marks.last);
            Ok(())
        })
        .await
    }

    /// Takes back the changes between two checkpoints, and returns the files.
    pub async fn revert(&self, (before, after): (Anchor, Checkpoint)) -> Result<Vec<PathBuf>, StoreError> {
        before.require_parted("undone")?;
        self.take().await?;
        self.begin(true).await?;
        let started = self.journal.run.start_time();
        let reverted = self
            .with_ledger(move |ledger| {
                ledger.checkpointer.revert([&before.checkpoint, &after, &ledger.marks.last], started)
            })
            .await;
        self.rest([], false);
        self.take().await?;
        reverted
    }

    /// Undoes what the baseline has done to the files of `tree`.
    pub async fn take_back_to(&self, tree: &Tree) -> Result<(), StoreError> {
        let now = self.marks().await?.last;
        if now.work == *tree {
            return Ok(());
        }
        let before = Checkpoint { work: tree.clone(), ..now.clone() };
        let reverting =
            self.with_ledger(move |ledger| ledger.checkpointer.revert([&before, &now, &now], SystemTime::now()));
        self.checking(Checking::Baseline, reverting).await?.0.map(drop)
    }

    /// Makes the changes between two trees from elsewhere in the workspace, as the run's. Returns the ignored files,
    /// which it leaves out.
    pub async fn merge(&self, from: Tree, to: Tree) -> Result<Vec<String>, StoreError> {
        self.take().await?;
        self.begin(true).await?;
        let merging = move |ledger: &mut Ledger| {
            let (checkpointer, now) = (&ledger.checkpointer, &ledger.marks.last.work);
            let (to, left_out) = checkpointer.without_ignored([&from, &to, now])?;
            checkpointer.merge([&from, &to, now], "the server's worktree".as_ref()).map(|_| names(&left_out))
        };
        let merged = self.with_ledger(merging).await;
        self.rest([], false);
        self.take().await.and(merged)
    }

    /// All that the run has changed, as of the last checkpoint.
    pub async fn work(&self) -> Result<Vec<Change>, StoreError> {
        self.with_ledger(|ledger| ledger.marks.work(ledger.checkpointer.checkpoints())).await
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

    pub async fn with_ledger<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Ledger) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let ledger = self.opened().await?.ledger.clone();
        blocking(move || work(&mut lock(&ledger))).await
    }

    /// Lets another run have the workspace.
    pub fn release(&self) {
        if let Some(Ok(opened)) = self.opened.get() {
            lock(&opened.ledger).checkpointer.release();
        }
    }

    fn note(&self, change: impl FnOnce(&mut Activity)) {
        let mut activity = lock(&self.activity);
        change(&mut activity);
        self.journal.keep(&*activity);
    }

    async fn opened(&self) -> Result<&Opened, StoreError> {
        let opened = self.opened.wait().await.as_ref();
        opened.map_err(|cause| std::io::Error::other(format!("no checkpoint could be taken: {cause}")).into())
    }
}
