//! The index on disk: tantivy's postings, and a manifest of the files in SQLite.
//!
//! It is a cache, so nothing is synced and nothing is mended. The two halves commit one after the other and each
//! records the same random generation; if they disagree or either is unreadable, the index is built afresh.

mod chunks;
mod directory;
mod manifest;
mod schema;
mod snapshot;
mod update;
mod writer;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use shiftboss_core::Dirs;

use directory::UnsyncedDirectory;
use manifest::Manifest;
pub(crate) use schema::{DEFINED, PATH, TEXT};
pub(crate) use snapshot::Snapshot;

/// Raise this with any change to the schema, the terms, the chunks or the line scans.
const FORMAT: &str = "v1";

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Postings(#[from] tantivy::TantivyError),
    #[error(transparent)]
    Manifest(#[from] rusqlite::Error),
    #[error("the index is damaged")]
    Damaged,
}

pub(crate) struct Store {
    folder: PathBuf,
}

/// The store, to the exclusion of other threads and processes. A [`Snapshot`] stays valid after the lock is gone.
pub(crate) struct LockedStore {
    data: PathBuf,
    lock: File,
}

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn data(&self) -> PathBuf {
        self.folder.join(FORMAT)
    }

    pub fn lock(&self) -> Result<LockedStore, Fault> {
        Dirs::create_private(&self.folder)?;
        let lock = File::options().create(true).append(true).open(self.folder.join("lock"))?;
        lock.lock()?;
        Ok(LockedStore { data: self.data(), lock })
    }
}

impl LockedStore {
    /// The stored index, which is `known` if nobody has changed it since.
    pub fn load(&self, known: Option<Arc<Snapshot>>) -> Result<Arc<Snapshot>, Fault> {
        let postings = self.postings()?;
        let generation = postings.load_metas()?.payload.ok_or(Fault::Damaged)?;
        let manifest = self.manifest()?;
        let (manifest_generation, revision) = manifest.version()?;
        if manifest_generation != generation {
            return Err(Fault::Damaged);
        }
        match known {
            Some(known) if known.revision == revision => Ok(known),
            _ => Ok(Arc::new(Snapshot::open(&postings, manifest.files()?, revision)?)),
        }
    }

    /// What each file imports, by its path. Only the map needs this, so a snapshot does not hold it.
    pub fn imports(self) -> Result<HashMap<String, String>, Fault> {
        Ok(self.manifest()?.imports()?)
    }

    fn postings(&self) -> Result<tantivy::Index, Fault> {
        Ok(tantivy::Index::open(UnsyncedDirectory::open(&self.data)?)?)
    }

    fn manifest(&self) -> rusqlite::Result<Manifest> {
        Manifest::open(&self.data.join("manifest.db"))
    }

    fn reset(&self) -> Result<(), Fault> {
        match fs::remove_dir_all(&self.data) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
            _ => Dirs::create_private(&self.data)?,
        }
        // Keeps the index out of backups, and out of itself when the cache lies inside the workspace.
        fs::write(self.data.join("CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n")?;
        schema::create(UnsyncedDirectory::open(&self.data)?)?;
        Ok(self.manifest()?.create_tables()?)
    }
}

impl Drop for LockedStore {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread has just forked shares the open file.
        let _ = self.lock.unlock();
    }
}

/// A hash that fits an SQLite integer.
pub(crate) fn fingerprint(bytes: &[u8]) -> i64 {
    let hash = blake3::hash(bytes);
    i64::from_le_bytes(std::array::from_fn(|at| hash.as_bytes()[at]))
}
