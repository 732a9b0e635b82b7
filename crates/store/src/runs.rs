//! Starting runs and looking them up.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Connection, Params, params};
use shiftboss_core::text::headline;
use shiftboss_core::{Dirs, Event, RunResult};

use crate::{Journal, Lock, StoreError, Tree, schema};

pub struct Store {
    connection: Connection,
    state: PathBuf,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    number: i64,
    pub id: String,
    pub workspace: PathBuf,
    /// The task's first line.
    pub title: String,
    pub started_at: Timestamp,
    /// `None` while it runs, and if it was killed.
    pub result: Option<RunResult>,
    pub running: bool,
}

impl Store {
    pub fn open(dirs: &Dirs) -> Result<Self, StoreError> {
        Ok(Self { connection: schema::connect(&dirs.state)?, state: dirs.state.clone() })
    }

    /// Records a new run. It counts as running for as long as the journal is open.
    pub fn start(self, workspace: &Path, task: &str) -> Result<Journal, StoreError> {
        // Without the letters and digits that look alike.
        const ALPHABET: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";
        let id: String = (0..10).map(|_| char::from(ALPHABET[fastrand::usize(..ALPHABET.len())])).collect();
        let folder = self.live_folder(&id);
        let lock = Lock::take(&folder.join("lock"))?;
        self.connection.execute(
            "INSERT INTO runs (id, workspace, title, started_at) VALUES (?, ?, ?, ?)",
            params![
                id,
                workspace.as_os_str().as_encoded_bytes(),
                headline(task, 200),
                Timestamp::now().as_millisecond()
            ],
        )?;
        let number = self.connection.last_insert_rowid();
        Ok(Journal::open(self.connection, number, id, folder, lock)?)
    }

    /// Newest first.
    pub fn list(&self, limit: Option<u32>) -> Result<Vec<Run>, StoreError> {
        self.select("ORDER BY number DESC LIMIT ?", [limit.map_or(-1, i64::from)])
    }

    /// By id or a prefix of one. `last` is the newest in `workspace` or, if it has none, anywhere.
    pub fn find(&self, typed: &str, workspace: &Path) -> Result<Run, StoreError> {
        let wanted = typed.trim().to_lowercase();
        let mut found = match wanted.as_str() {
            "" => Vec::new(),
            "last" => match self.last_in(workspace)? {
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

    pub fn last_in(&self, workspace: &Path) -> Result<Option<Run>, StoreError> {
        let workspace = workspace.as_os_str().as_encoded_bytes();
        Ok(self.select("WHERE workspace = ? ORDER BY number DESC LIMIT 1", [workspace])?.pop())
    }

    pub fn events(&self, run: &Run) -> Result<Vec<Event>, StoreError> {
        let mut query = self.connection.prepare("SELECT body FROM events WHERE run = ? ORDER BY seq")?;
        let rows = query.query_and_then([run.number], |row| Ok(serde_json::from_str(&row.get::<_, String>(0)?)?))?;
        rows.collect()
    }

    /// The workspace before the run, and at its latest checkpoint. `None` if it took none.
    pub fn first_and_last(&self, run: &Run) -> Result<Option<(Tree, Tree)>, StoreError> {
        let mut query = self.connection.prepare("SELECT work FROM checkpoints WHERE run = ? ORDER BY number")?;
        let trees = query.query_map([run.number], |row| row.get(0).map(Tree))?.collect::<Result<Vec<_>, _>>()?;
        Ok(trees.first().cloned().zip(trees.last().cloned()))
    }

    fn select(&self, rest: &str, params: impl Params) -> Result<Vec<Run>, StoreError> {
        let columns = "number, id, workspace, title, started_at, result";
        let mut query = self.connection.prepare(&format!("SELECT {columns} FROM runs {rest}"))?;
        let rows = query.query_and_then(params, |row| {
            let id: String = row.get(1)?;
            let result = row.get::<_, Option<String>>(5)?.map(|json| serde_json::from_str(&json)).transpose()?;
            Ok(Run {
                number: row.get(0)?,
                workspace: OsString::from_vec(row.get(2)?).into(),
                title: row.get(3)?,
                started_at: Timestamp::from_millisecond(row.get(4)?).unwrap_or_default(),
                running: result.is_none() && Lock::is_held(&self.live_folder(&id).join("lock")),
                result,
                id,
            })
        })?;
        rows.collect()
    }

    fn live_folder(&self, id: &str) -> PathBuf {
        self.state.join("live").join(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dirs(root: &Path) -> Dirs {
        Dirs { home: root.into(), config: root.join("config"), state: root.join("state"), cache: root.join("cache") }
    }

    #[test]
    fn a_run_without_a_result_is_running_only_while_its_journal_is_open() {
        let root = tempfile::tempdir().unwrap();
        let open = || Store::open(&dirs(root.path())).unwrap();
        let journal = open().start(Path::new("/project"), "Fix it\nsoon").unwrap();
        journal.append(&Event::notice("hello"));
        assert!(open().find(&journal.run()[..4], Path::new("/")).unwrap().running);

        journal.close().unwrap();
        let run = open().find("last", Path::new("/elsewhere")).unwrap();
        assert_eq!((run.running, run.title.as_str(), &run.result), (false, "Fix it…", &None));
        assert_eq!(open().events(&run).unwrap(), [Event::notice("hello")]);
    }

    #[test]
    fn last_prefers_the_workspace_and_many_processes_can_start_at_once() {
        let root = tempfile::tempdir().unwrap();
        let start =
            |workspace: &str| Store::open(&dirs(root.path())).unwrap().start(Path::new(workspace), workspace).unwrap();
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
