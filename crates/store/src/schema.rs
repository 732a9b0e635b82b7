//! The database's tables. A released migration is never edited: a change is a new one at the end.

use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;
use rusqlite_migration::{M, Migrations};

use crate::{Lock, StoreError};

const MIGRATIONS: &[M<'static>] = &[
    M::up(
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
    ),
    M::up(
        "ALTER TABLE runs ADD served INTEGER NOT NULL DEFAULT 0; -- it was made through the API
     ALTER TABLE runs ADD provider TEXT;                     -- the one that serves it, or is expected to
     ALTER TABLE runs ADD status TEXT AS (result ->> 'status');
     UPDATE runs SET provider = result ->> 'provider';
     CREATE INDEX approvals_waiting ON approvals (run) WHERE approved IS NULL;
     CREATE TABLE turns (
         number      INTEGER PRIMARY KEY,
         id          TEXT NOT NULL UNIQUE,
         run         INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
         accepted_at INTEGER NOT NULL,
         server      TEXT NOT NULL,   -- the one that is to work on it
         running     INTEGER NOT NULL DEFAULT 0,
         aborted     INTEGER NOT NULL DEFAULT 0,
         first_event INTEGER,         -- null until it has begun
         result      TEXT,            -- JSON; null until it ends
         prompt      TEXT NOT NULL
     ) STRICT;
     CREATE INDEX turns_by_run ON turns (run);
     CREATE INDEX turns_open ON turns (run, number) WHERE result IS NULL;
     CREATE INDEX turns_due ON turns (server, number) WHERE result IS NULL;
     CREATE TABLE requests (
         scope       TEXT NOT NULL,
         key         TEXT NOT NULL,
         fingerprint TEXT NOT NULL,
         made        TEXT NOT NULL,   -- a run's or a turn's id
         at          INTEGER NOT NULL,
         PRIMARY KEY (scope, key)
     ) STRICT;
     CREATE TABLE outbox (
         id      TEXT PRIMARY KEY,
         webhook TEXT NOT NULL,
         body    TEXT NOT NULL,       -- JSON
         at      INTEGER NOT NULL
     ) STRICT;
     CREATE TABLE campaigns (
         number     INTEGER PRIMARY KEY,
         name       TEXT NOT NULL UNIQUE COLLATE NOCASE,
         started_at INTEGER NOT NULL,
         spent      REAL NOT NULL DEFAULT 0,
         settings   TEXT NOT NULL     -- JSON
     ) STRICT;
     CREATE TABLE jobs (
         number   INTEGER PRIMARY KEY,
         campaign INTEGER NOT NULL REFERENCES campaigns ON DELETE CASCADE,
         repo     TEXT NOT NULL,
         task     TEXT NOT NULL,
         position INTEGER,            -- null once the file no longer has it
         owner    TEXT,               -- the process that has taken it
         run      TEXT,
         progress TEXT NOT NULL DEFAULT '{}', -- JSON
         result   TEXT,               -- JSON
         spec     TEXT NOT NULL,      -- JSON
         UNIQUE (campaign, repo, task)
     ) STRICT;
     CREATE INDEX jobs_by_run ON jobs (run);
     CREATE TRIGGER results_to_jobs AFTER UPDATE OF result ON runs BEGIN
         UPDATE jobs SET result = new.result WHERE run = new.id;
     END;
     CREATE TABLE standing_answers (
         campaign    INTEGER NOT NULL REFERENCES campaigns ON DELETE CASCADE,
         fingerprint TEXT NOT NULL,
         approved    INTEGER NOT NULL,
         message     TEXT NOT NULL,
         PRIMARY KEY (campaign, fingerprint)
     ) STRICT;",
    ),
];

const BUSY_PAUSE: Duration = Duration::from_micros(500);
/// Half a minute or more.
const MOST_BUSY_PAUSES: i32 = 60_000;

pub fn connect(state: &Path) -> Result<Connection, StoreError> {
    let path = state.join("runs.db");
    // Turning on WAL ignores the busy timeout, and two processes must not migrate at once.
    let _setting_up = Lock::take(&state.join("runs.db.lock"))?;
    let open = |locking: &str| {
        let mut connection = Connection::open(&path)?;
        // SQLite's own pauses grow to 100 ms, though a write takes a fraction of one.
        connection.busy_handler(Some(|pauses| {
            std::thread::sleep(BUSY_PAUSE);
            pauses < MOST_BUSY_PAUSES
        }))?;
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
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -256",
    )?;
    if (version as usize) < MIGRATIONS.len() {
        Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
    }
    Ok(connection)
}

#[cfg(test)]
mod tests {
    use shiftboss_core::{Dirs, Phase, Status};

    use super::*;
    use crate::Store;

    #[test]
    fn a_run_stored_in_the_first_version_opens_whole() {
        let root = tempfile::tempdir().unwrap();
        let mut old = Connection::open(root.path().join("runs.db")).unwrap();
        Migrations::from_slice(MIGRATIONS).to_version(&mut old, 1).unwrap();
        let rows = r#"INSERT INTO runs VALUES (1, 'old', x'2f', x'2f', 'Fix it', 0, 0, '{"status":"verified","provider":"codex"}');
            INSERT INTO events VALUES (1, 1, 0, '{"type":"notice","text":"hello"}')"#;
        old.execute_batch(rows).unwrap();

        let folder = || root.path().to_owned();
        let store = Store::open(&Dirs { home: folder(), config: folder(), state: folder(), cache: folder() }).unwrap();
        let run = store.get("old").unwrap().unwrap();
        assert_eq!(
            (run.phase, run.provider.as_deref(), run.served, store.events(&run).unwrap().len()),
            (Phase::Ended(Status::Verified), Some("codex"), false, 1)
        );
    }
}
