//! The list of files, with what it takes to tell that one has changed.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::{Connection, Result, params};

#[derive(Debug, Clone)]
pub(crate) struct FileRecord {
    /// What the file's chunks know it by.
    pub id: u32,
    pub path: String,
    pub stamp: Option<i64>,
    /// The fingerprint of its text. `None` marks a binary file, listed only so that it is not read again.
    pub content: Option<i64>,
}

pub(super) enum Change {
    Put { record: FileRecord, imports: String },
    Restamp { id: u32, stamp: Option<i64> },
    Remove { id: u32 },
}

pub(super) struct Manifest(Connection);

impl Manifest {
    pub fn open(path: &Path) -> Result<Self> {
        let connection = Connection::open(path)?;
        // The journal stays on: it is what undoes the write of a killed process.
        connection.execute_batch("PRAGMA synchronous = OFF")?;
        Ok(Self(connection))
    }

    pub fn create_tables(&self) -> Result<()> {
        self.0.execute_batch(
            "BEGIN;
             CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT, stamp INTEGER, content INTEGER, imports TEXT);
             CREATE TABLE version AS SELECT '' AS generation, 0 AS revision;
             COMMIT",
        )
    }

    /// The generation of the postings that this manifest describes, and a number that every change replaces.
    pub fn version(&self) -> Result<(String, i64)> {
        self.0.query_row("SELECT generation, revision FROM version", [], |row| row.try_into())
    }

    /// Sorted by path.
    pub fn files(&self) -> Result<Vec<FileRecord>> {
        let mut select = self.0.prepare("SELECT id, path, stamp, content FROM files ORDER BY path")?;
        let records = select.query_map([], |row| {
            Ok(FileRecord { id: row.get(0)?, path: row.get(1)?, stamp: row.get(2)?, content: row.get(3)? })
        });
        records?.collect()
    }

    /// Each file's imports, one to a line.
    pub fn imports(&self) -> Result<HashMap<String, String>> {
        let mut select = self.0.prepare("SELECT path, imports FROM files WHERE imports <> ''")?;
        select.query_map([], |row| row.try_into())?.collect()
    }

    /// `generation` is `None` if the postings have not changed.
    pub fn commit(&mut self, changes: &[Change], generation: Option<&str>) -> Result<()> {
        let transaction = self.0.transaction()?;
        for change in changes {
            match change {
                Change::Put { record, imports } => transaction
                    .prepare_cached("REPLACE INTO files VALUES (?, ?, ?, ?, ?)")?
                    .execute(params![record.id, record.path, record.stamp, record.content, imports]),
                Change::Restamp { id, stamp } => {
                    transaction.prepare_cached("UPDATE files SET stamp = ? WHERE id = ?")?.execute(params![stamp, id])
                }
                Change::Remove { id } => transaction.prepare_cached("DELETE FROM files WHERE id = ?")?.execute([id]),
            }?;
        }
        transaction
            .execute("UPDATE version SET generation = ifnull(?, generation), revision = random()", [generation])?;
        transaction.commit()
    }
}
