//! One run's record while it is open. Each write is complete when its call returns, so a kill loses none.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use shiftboss_core::Event;

use crate::runs::{bytes, title_of};
use crate::{Place, Run, Store, StoreError, Tree};

/// What is installed around a project changes without a trace in its files.
const CHECK_RESULTS_LAST: Duration = Duration::from_secs(24 * 3600);

/// Something that is kept about a run, under a name of its own. A field may be added, with a default.
pub trait Note: Serialize + DeserializeOwned {
    const NAME: &str;
}

pub struct Journal {
    /// As it was when the journal was opened.
    pub run: Run,
    scratch: std::path::PathBuf,
    state: Mutex<State>,
}

struct State {
    store: Store,
    place: Option<Place>,
    /// After one, nothing more is written, so that the record has no gap.
    failure: Option<String>,
}

impl Journal {
    pub(crate) fn open(store: Store, run: Run, place: Place) -> Self {
        Self { run, scratch: place.folder.clone(), state: State { store, place: Some(place), failure: None }.into() }
    }

    /// A private folder that lasts until the journal is closed.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// A result ends the run, and a start takes that back. A failure to write is reported by [`Journal::secure`].
    pub fn append(&self, event: &Event) {
        self.write(|connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let insert = "INSERT INTO events SELECT ?1, coalesce(max(seq), 0) + 1, ?2, ?3 FROM events WHERE run = ?1";
            let row = params![self.run.number, Timestamp::now().as_millisecond(), serde_json::to_string(event)?];
            transaction.prepare_cached(insert)?.execute(row)?;
            let update = |columns: &str, value: String| {
                transaction
                    .execute(&format!("UPDATE runs SET {columns} WHERE number = ?"), params![value, self.run.number])
            };
            match event {
                Event::RunStarted { task, .. } => update("result = NULL, title = ?", title_of(task))?,
                Event::ProviderSelected { provider, .. } => update("provider = ?", provider.clone())?,
                Event::Result(result) => update("result = ?", serde_json::to_string(result)?)?,
                _ => 0,
            };
            Ok(transaction.commit()?)
        });
    }

    /// Changes what a finished run's result says, without an event.
    pub fn amend(&self, result: &shiftboss_core::RunResult) {
        let update = "UPDATE runs SET result = ? WHERE number = ?";
        self.write(|connection| {
            Ok(connection.execute(update, params![serde_json::to_string(result)?, self.run.number]).map(drop)?)
        });
    }

    pub fn keep<N: Note>(&self, note: &N) {
        let replace = "INSERT OR REPLACE INTO notes VALUES (?, ?, ?)";
        self.write(|connection| {
            Ok(connection
                .execute(replace, params![self.run.number, N::NAME, serde_json::to_string(note)?])
                .map(drop)?)
        });
    }

    pub fn note<N: Note>(&self) -> Result<Option<N>, StoreError> {
        self.state().store.note(&self.run)
    }

    pub fn events(&self) -> Result<Vec<(Timestamp, Event)>, StoreError> {
        self.state().store.events(&self.run)
    }

    pub fn keep_check_result(&self, tree: &Tree, command: &str, result: &impl Serialize) {
        self.write(|connection| {
            let row = params![
                bytes(&self.run.origin),
                tree.0,
                command,
                Timestamp::now().as_millisecond(),
                serde_json::to_string(result)?
            ];
            Ok(connection.execute("INSERT OR REPLACE INTO check_results VALUES (?, ?, ?, ?, ?)", row).map(drop)?)
        });
    }

    /// What `command` lately gave on `tree`, in any run from the same checkout.
    pub fn check_result<T: DeserializeOwned>(&self, tree: &Tree, command: &str) -> Option<T> {
        let select = "SELECT body FROM check_results WHERE origin = ? AND tree = ? AND command = ? AND at > ?";
        let wanted =
            params![bytes(&self.run.origin), tree.0, command, (Timestamp::now() - CHECK_RESULTS_LAST).as_millisecond()];
        let body: String =
            self.state().store.connection.query_row(select, wanted, |row| row.get(0)).optional().ok()??;
        serde_json::from_str(&body).ok()
    }

    /// For what is kept of all runs together.
    pub fn with_store<T>(&self, work: impl FnOnce(&Store) -> T) -> T {
        work(&self.state().store)
    }

    /// Makes all that was written outlast a loss of power, or says why the record is incomplete.
    pub fn secure(&self) -> Result<(), StoreError> {
        self.write(|connection| {
            let log = format!("{}-wal", connection.path().unwrap_or_default());
            Ok(std::fs::File::open(log).and_then(|log| log.sync_data())?)
        });
        self.state().failure.clone().map(StoreError::Incomplete).map_or(Ok(()), Err)
    }

    pub fn show_alive(&self) {
        self.state().place.as_ref().inspect(|place| place.lock.touch());
    }

    pub fn close(&self) -> Result<(), StoreError> {
        let mut state = self.state();
        if state.failure.is_none() {
            let _ = std::fs::remove_dir_all(&self.scratch);
        }
        state.place = None;
        state.failure.clone().map(StoreError::Incomplete).map_or(Ok(()), Err)
    }

    fn write(&self, write: impl FnOnce(&mut Connection) -> Result<(), StoreError>) {
        let state = &mut *self.state();
        if state.failure.is_none() && state.place.is_some() {
            state.failure = write(&mut state.store.connection).err().map(|error| error.to_string());
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
