//! The files that belong in the index, folder by folder, with what it takes to tell that one has changed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::role::Role;

/// Sorted by path. A folder that has not changed is shared with the listing before.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Listing(pub Vec<Arc<Folder>>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Folder {
    /// Empty, or ending in `/`.
    pub path: String,
    pub stamp: Stamp,
    /// The text of its own ignore files, and the fingerprint of all the rules that hold in it.
    pub own_rules: Option<Arc<str>>,
    pub rules: u64,
    /// Their paths.
    pub folders: Vec<String>,
    pub files: Vec<Entry>,
    /// Secret files, links, devices and names that are not UTF-8.
    pub skipped: u32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub path: Arc<str>,
    pub stamp: Stamp,
    pub role: Role,
    pub too_large: bool,
    /// `None` for a file that is not text, or has not been read.
    pub stored: Option<Stored>,
    /// Whether `stored` is known to match the file.
    pub is_read: bool,
}

/// Stands for the size, times and inode. `None` if the file is so new that a further write might change none.
pub(crate) type Stamp = Option<u64>;

/// Where a file's terms are.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub segment: u32,
    pub document: u32,
}

impl Listing {
    pub fn folder(&self, path: &str) -> Option<&Arc<Folder>> {
        self.0.binary_search_by(|folder| folder.path.as_str().cmp(path)).ok().map(|at| &self.0[at])
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter().flat_map(|folder| &folder.files)
    }

    /// Of the files that are small enough to read, sorted.
    pub fn paths(&self) -> Vec<&str> {
        let mut paths: Vec<&str> = self.entries().filter(|entry| !entry.too_large).map(|entry| &*entry.path).collect();
        paths.sort_unstable();
        paths
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(|(a, b)| Arc::ptr_eq(a, b) || a == b)
    }
}
