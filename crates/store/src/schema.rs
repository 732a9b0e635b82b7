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
         origin     BLOB NOT NULL,    -- the user's checkout
         workspace  BLOB NOT NULL,    -- the same, or the run's worktree
         title      TEXT NOT NULL,
         started_at INTEGER NOT NULL, -- milliseconds since 1970
         lost       INTEGER NOT NULL DEFAULT 0, -- another run of its race did better
         result     TEXT              -- JSON; null until the run ends
     ) STRICT;
     CREATE INDEX runs_by_origin ON runs (origin, number);
     CREATE TABLE notes (
         run  INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
         name TEXT NOT NULL,
         body TEXT NOT NULL,          -- JSON
         PRIMARY KEY (run, name)
     ) STRICT;
     CREATE TABLE check_results (
         origin  BLOB NOT NULL,
         tree    TEXT NOT NULL,
         command TEXT NOT NULL,
         at      INTEGER NOT NULL,
         body    TEXT NOT NULL,       -- JSON
         PRIMARY KEY (origin, tree, command)
     ) STRICT;
     CREATE TABLE approvals (
         id          TEXT PRIMARY KEY,
         run         INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
         fingerprint TEXT NOT NULL,   -- of the action and its diff, before secrets were scrubbed
         asked_at    INTEGER NOT NULL,
         action      TEXT NOT NULL,   -- JSON
         reason      TEXT NOT NULL,
         diff        TEXT,
         approved    INTEGER,         -- null while it waits
         message     TEXT NOT NULL DEFAULT '',
         used        INTEGER NOT NULL DEFAULT 0
     ) STRICT;
     CREATE INDEX approvals_by_run ON approvals (run);
     CREATE TABLE cool_downs (
         account TEXT PRIMARY KEY,
         until   INTEGER NOT NULL,
         cause   TEXT NOT NULL
     ) STRICT;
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
    let open = |locking: &str| {
        let connection = Connection::open(&path)?;
        connection.busy_timeout(Duration::from_secs(30))?;
        connection.pragma_update(None, "locking_mode", locking)?;
        connection
            .pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
            .map(|version| (connection, version))
    };
    // On a full disk there is no room for the file that lets processes share the database, but one alone needs none.
    let (mut connection, version) = open("NORMAL").or_else(|_| open("EXCLUSIVE"))?;
    if version as usize > MIGRATIONS.len() {
        return Err(StoreError::TooNew(path));
    }
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON")?;
    if (version as usize) < MIGRATIONS.len() {
        Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
    }
    Ok(connection)
}
