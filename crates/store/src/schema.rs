//! The database's tables. A released migration is never edited: a change is a new one at the end.

use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;
use rusqlite_migration::{M, Migrations};

use crate::{Lock, StoreError};

const MIGRATIONS: &[M<'static>] = &[M::up(
    "CREATE TABLE runs (
         number     INTEGER PRIMARY KEY,
         id         TEXT NOT NULL UNIQUE,
         workspace  BLOB NOT NULL,
         title      TEXT NOT NULL,
         started_at INTEGER NOT NULL, -- milliseconds since 1970
         result     TEXT              -- JSON; null until the run ends
     ) STRICT;
     CREATE INDEX runs_by_workspace ON runs (workspace, number);
     CREATE TABLE checkpoints (
         number  INTEGER PRIMARY KEY,
         run     INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
         work    TEXT NOT NULL,       -- hashes of trees
         ignored TEXT NOT NULL
     ) STRICT;
     CREATE INDEX checkpoints_by_run ON checkpoints (run, number);
     CREATE TABLE events (
         run  INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
         seq  INTEGER NOT NULL,
         at   INTEGER NOT NULL,
         body TEXT NOT NULL,          -- JSON
         PRIMARY KEY (run, seq)
     ) STRICT;",
)];

pub fn connect(state: &Path) -> Result<Connection, StoreError> {
    let path = state.join("runs.db");
    // Turning on WAL ignores the busy timeout, and two processes must not migrate at once.
    let _setting_up = Lock::take(&state.join("runs.db.lock"))?;
    let mut connection = Connection::open(&path)?;
    connection.busy_timeout(Duration::from_secs(30))?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version as usize > MIGRATIONS.len() {
        return Err(StoreError::TooNew(path));
    }
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON")?;
    if (version as usize) < MIGRATIONS.len() {
        Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
    }
    Ok(connection)
}
