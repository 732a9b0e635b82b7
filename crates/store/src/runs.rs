//! Starting runs and looking them up.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, Row, Transaction, TransactionBehavior, params};
use serde::de::DeserializeOwned;
use shiftboss_core::text::headline;
use shiftboss_core::{Address, Dirs, Event, Phase, RunResult, Status};

use crate::turns::IS_PARKED;
use crate::{Journal, Lock, Note, StoreError, schema};

pub struct Store {
    pub(crate) connection: Connection,
    pub(crate) state: PathBuf,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub(crate) number: i64,
    pub id: String,
    /// The user's checkout.
    pub origin: PathBuf,
    /// The same, or the run's worktree.
    pub workspace: PathBuf,
    /// The task's first line. Empty until a run that was made through the API has had a turn.
    pub title: String,
    pub started_at: Timestamp,
    /// `None` while it runs, and if it was killed.
    pub result: Option<RunResult>,
    pub running: bool,
    /// With its queue taken into account.
    pub phase: Phase,
    /// It has turns that have not ended.
    pub has_queue: bool,
    /// It was made through the API.
    pub served: bool,
    /// The one that serves it, or is expected to.
    pub provider: Option<String>,
}

/// An id, held for as long as its run goes on.
pub struct Place {
    pub id: String,
    pub(crate) folder: PathBuf,
    pub(crate) lock: Lock,
}

impl Run {
    pub fn start_time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + std::time::Duration::from_millis(self.started_at.as_millisecond().unsigned_abs())
    }
}

impl Store {
    pub fn open(dirs: &Dirs) -> Result<Self, StoreError> {
        Ok(Self { connection: schema::connect(&dirs.state)?, state: dirs.state.clone() })
    }

    /// Refuses a run that is going on.
    pub fn hold(&self, id: &str) -> Result<Place, StoreError> {
        let folder = self.live_folder(id);
        let lock = Lock::take_soon(&folder.join("lock"))?.ok_or_else(|| StoreError::StillRunning(id.to_owned()))?;
        Ok(Place { id: id.to_owned(), folder, lock })
    }

    /// For those who may be making the same run at once.
    pub fn wait_to_make(&self, id: &str) -> Result<Lock, StoreError> {
        Ok(Lock::take(&self.state.join("making").join(id.get(..1).unwrap_or_default()))?)
    }

    /// All of `work` is stored, or none.
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
        let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let outcome = work()?;
        transaction.commit()?;
        Ok(outcome)
    }

    /// Makes all that was written outlast a loss of power.
    pub fn secure(dirs: &Dirs) -> Result<(), StoreError> {
        Ok(std::fs::File::open(dirs.state.join("runs.db-wal"))?.sync_data()?)
    }

    /// Records a new run, in one step with the note that says what it is to do. Without a task, it waits for turns.
    pub fn start<N: Note>(
        self,
        place: Place,
        [origin, workspace]: [&Path; 2],
        (task, provider): (&str, Option<&str>),
        note: &N,
    ) -> Result<Journal, StoreError> {
        let (title, now) = (title_of(task), Timestamp::now().as_millisecond());
        self.atomically(|| {
            self.connection.execute(
                "INSERT INTO runs (id, origin, workspace, title, started_at, served, provider) VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![place.id, bytes(origin), bytes(workspace), title, now, task.is_empty(), provider],
            )?;
            let row = params![self.connection.last_insert_rowid(), N::NAME, serde_json::to_string(note)?];
            Ok(self.connection.execute("INSERT INTO notes VALUES (?, ?, ?)", row)?)
        })?;
        let run = self.find(&place.id, origin)?;
        Ok(Journal::open(self, run, place))
    }

    pub fn reopen(self, run: &Run) -> Result<Journal, StoreError> {
        let place = self.hold(&run.id)?;
        // It may have ended since it was looked up.
        let run = self.find(&run.id, &run.origin)?;
        Ok(Journal::open(self, run, place))
    }

    /// Newest first.
    pub fn list(&self, limit: Option<u32>) -> Result<Vec<Run>, StoreError> {
        self.select("ORDER BY number DESC LIMIT ?", [limit.map_or(-1, i64::from)])
    }

    pub fn get(&self, id: &str) -> Result<Option<Run>, StoreError> {
        Ok(self.select("WHERE id = ?", [id])?.pop())
    }

    /// By id, a prefix of one, or address. `last` is the newest from `origin` or, if it has none, from anywhere.
    pub fn find(&self, typed: &str, origin: &Path) -> Result<Run, StoreError> {
        let wanted = typed.parse::<Address>().as_ref().map_or(typed, Address::run).trim().to_lowercase();
        let mut found = match wanted.as_str() {
            "" => Vec::new(),
            "last" => match self.last_in(origin)? {
                Some(here) => vec![here],
                None => self.list(Some(1))?,
            },
            prefix => self.select("WHERE id >= ?1 AND id < ?1 || '~' LIMIT 5", [prefix])?,
        };
        match found.len() {
            0 => Err(StoreError::NoSuchRun(typed.to_owned())),
            1 => Ok(found.remove(0)),
            _ => {
                Err(StoreError::AmbiguousRun { typed: wanted, matches: found.into_iter().map(|run| run.id).collect() })
            }
        }
    }

    pub fn list_in(&self, origin: &Path) -> Result<Vec<Run>, StoreError> {
        self.select("WHERE origin = ?", [bytes(origin)])
    }

    pub fn last_in(&self, origin: &Path) -> Result<Option<Run>, StoreError> {
        Ok(self.select("WHERE origin = ? AND NOT lost ORDER BY number DESC LIMIT 1", [bytes(origin)])?.pop())
    }

    /// So that it is never taken for `last`.
    pub fn mark_lost(&self, id: &str) -> Result<(), StoreError> {
        Ok(self.connection.execute("UPDATE runs SET lost = 1 WHERE id = ?", [id]).map(drop)?)
    }

    pub fn events(&self, run: &Run) -> Result<Vec<(Timestamp, Event)>, StoreError> {
        let mut query = self.connection.prepare("SELECT at, body FROM events WHERE run = ? ORDER BY seq")?;
        let rows = query.query_and_then([run.number], |row| {
            Ok((
                Timestamp::from_millisecond(row.get(0)?).unwrap_or_default(),
                serde_json::from_str(&row.get::<_, String>(1)?)?,
            ))
        })?;
        rows.collect()
    }

    pub fn note<N: Note>(&self, run: &Run) -> Result<Option<N>, StoreError> {
        let mut query = self.connection.prepare_cached("SELECT body FROM notes WHERE run = ? AND name = ?")?;
        let body: Option<String> = query.query_row(params![run.number, N::NAME], |row| row.get(0)).optional()?;
        Ok(body.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    /// When a run that was killed last showed that it was alive.
    pub fn last_heartbeat(&self, run: &Run) -> Option<SystemTime> {
        self.live_folder(&run.id).join("lock").metadata().and_then(|found| found.modified()).ok()
    }

    pub fn is_held(&self, id: &str) -> bool {
        Lock::is_held(&self.live_folder(id).join("lock"))
    }

    /// Forgets these runs, and the results of checks from before `time`.
    pub fn forget(&mut self, runs: &[&Run], time: Timestamp) -> Result<(), StoreError> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for run in runs {
            transaction.execute("DELETE FROM runs WHERE number = ?", [run.number])?;
        }
        for stale in [
            "DELETE FROM check_results WHERE at < ?",
            "DELETE FROM outbox WHERE at < ?",
            "DELETE FROM requests WHERE at < ? AND iif(scope = '', made, scope) NOT IN (SELECT id FROM runs)",
        ] {
            transaction.execute(stale, [time.as_millisecond()])?;
        }
        transaction.commit()?;
        // It needs room for a copy. Without, the free pages are used again.
        let _ = self.connection.execute_batch(if runs.is_empty() { "" } else { "VACUUM" });
        let _ = self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        Ok(())
    }

    pub(crate) fn select(&self, rest: &str, params: impl Params) -> Result<Vec<Run>, StoreError> {
        self.select_some(rest, params, |_| true, usize::MAX)
    }

    pub(crate) fn select_some(
        &self,
        rest: &str,
        params: impl Params,
        is_wanted: impl Fn(&Run) -> bool,
        limit: usize,
    ) -> Result<Vec<Run>, StoreError> {
        let mut query = self.connection.prepare_cached(&format!(
            "SELECT number, id, origin, workspace, title, started_at, result, served, provider,
                (SELECT json_array(iif(running, server, NULL), {IS_PARKED} AND NOT aborted) FROM turns t
                 WHERE t.run = runs.number AND t.result IS NULL ORDER BY t.number LIMIT 1)
             FROM runs {rest}"
        ))?;
        let rows = query.query_and_then(params, |row| {
            let (id, title): (String, String) = (row.get(1)?, row.get(4)?);
            let result: Option<RunResult> = json_in(row, 6)?;
            let next_turn: Option<(Option<String>, u8)> = json_in(row, 9)?;
            let running = result.is_none() && self.is_held(&id);
            let phase = match (next_turn.clone(), &result) {
                (Some((worker, is_parked)), _) => self.phase_of_turn(worker, is_parked == 1),
                (None, Some(result)) => Phase::Ended(result.status),
                (None, None) if title.is_empty() => Phase::Idle,
                (None, None) if running => Phase::Running,
                (None, None) => Phase::Ended(Status::Interrupted),
            };
            Ok(Run {
                number: row.get(0)?,
                origin: OsString::from_vec(row.get(2)?).into(),
                workspace: OsString::from_vec(row.get(3)?).into(),
                started_at: Timestamp::from_millisecond(row.get(5)?).unwrap_or_default(),
                served: row.get(7)?,
                provider: row.get(8)?,
                has_queue: next_turn.is_some(),
                title,
                running,
                phase,
                result,
                id,
            })
        })?;
        rows.filter(|run| run.as_ref().map_or(true, &is_wanted)).take(limit).collect()
    }

    fn live_folder(&self, id: &str) -> PathBuf {
        self.state.join("live").join(id)
    }
}

pub fn new_id() -> String {
    // Without the letters and digits that look alike.
    const ALPHABET: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";
    (0..10).map(|_| char::from(ALPHABET[fastrand::usize(..ALPHABET.len())])).collect()
}

pub(crate) fn title_of(task: &str) -> String {
    headline(task, 200)
}

pub(crate) fn json_in<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<Option<T>, StoreError> {
    Ok(row.get::<_, Option<String>>(column)?.map(|json| serde_json::from_str(&json)).transpose()?)
}

pub(crate) fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Note for bool {
        const NAME: &str = "flag";
    }

    fn start(store: Store, workspace: &str, task: &str) -> Journal {
        let place = store.hold(&new_id()).unwrap();
        store.start(place, [Path::new(workspace); 2], (task, None), &true).unwrap()
    }

    fn dirs(root: &Path) -> Dirs {
        Dirs { home: root.into(), config: root.join("config"), state: root.join("state"), cache: root.join("cache") }
    }

    #[test]
    fn a_run_without_a_result_is_running_only_while_its_journal_is_open() {
        let root = tempfile::tempdir().unwrap();
        let open = || Store::open(&dirs(root.path())).unwrap();
        let journal = start(open(), "/project", "Fix it\nsoon");
        journal.append(&Event::notice("hello"));
        assert!(open().find(&journal.run.id[..4], Path::new("/")).unwrap().running);

        journal.close().unwrap();
        let run = open().find("last", Path::new("/elsewhere")).unwrap();
        assert_eq!((run.running, run.title.as_str(), &run.result), (false, "Fix it…", &None));
        assert_eq!(
            (&open().events(&run).unwrap()[0].1, open().note(&run).unwrap()),
            (&Event::notice("hello"), Some(true))
        );
    }

    #[test]
    fn last_prefers_the_workspace_and_many_processes_can_start_at_once() {
        let root = tempfile::tempdir().unwrap();
        let start = |workspace: &str| start(Store::open(&dirs(root.path())).unwrap(), workspace, workspace);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| start("/a").close().unwrap());
            }
        });
        start("/b").close().unwrap();
        let store = Store::open(&dirs(root.path())).unwrap();
        assert_eq!(
            (store.list(None).unwrap().len(), store.find("last", Path::new("/a")).unwrap().title),
            (9, "/a".into())
        );
        assert!(matches!(store.find("%", Path::new("/a")), Err(StoreError::NoSuchRun(_))));
    }

    #[test]
    fn a_store_from_a_newer_version_is_left_alone() {
        let root = tempfile::tempdir().unwrap();
        Store::open(&dirs(root.path())).unwrap().connection.pragma_update(None, "user_version", 999).unwrap();
        assert!(matches!(Store::open(&dirs(root.path())), Err(StoreError::TooNew(_))));
    }
}
