//! Which paths a sandbox may read and write.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
    /// Inside something granted, but not to be seen.
    Hidden,
    /// A folder that exists, without its content.
    Empty,
}

/// By real path. The innermost grant decides.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(OsString, Access)>", into = "Vec<(OsString, Access)>")]
pub struct Grants(BTreeMap<PathBuf, Access>);

impl Grants {
    pub fn insert(&mut self, path: PathBuf, access: Access) {
        self.0.insert(path, access);
    }

    /// A folder comes before what is inside it.
    pub fn iter(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.0.iter().map(|(path, access)| (path.as_path(), *access))
    }

    /// The grant that decides for `path`.
    pub fn governing(&self, path: &Path) -> Option<(&Path, Access)> {
        path.ancestors().find_map(|folder| self.0.get_key_value(folder)).map(|(root, access)| (root.as_path(), *access))
    }

    pub fn access(&self, path: &Path) -> Option<Access> {
        self.governing(path).map(|(_, access)| access)
    }

    pub fn is_visible(&self, path: &Path) -> bool {
        matches!(self.access(path), Some(Access::Read | Access::Write))
    }

    /// The grants strictly inside `folder`.
    pub fn below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = (&'a Path, Access)> {
        let onwards = self.0.range::<Path, _>((std::ops::Bound::Excluded(folder), std::ops::Bound::Unbounded));
        onwards.map(|(path, access)| (path.as_path(), *access)).take_while(move |(path, _)| path.starts_with(folder))
    }

    /// Whether something inside `folder` may not be written.
    pub fn has_exceptions(&self, folder: &Path) -> bool {
        self.below(folder).any(|(_, access)| access != Access::Write)
    }
}

// A path need not be UTF-8, which JSON's keys must.
impl From<Vec<(OsString, Access)>> for Grants {
    fn from(list: Vec<(OsString, Access)>) -> Self {
        Self(list.into_iter().map(|(path, access)| (path.into(), access)).collect())
    }
}

impl From<Grants> for Vec<(OsString, Access)> {
    fn from(grants: Grants) -> Self {
        grants.0.into_iter().map(|(path, access)| (path.into(), access)).collect()
    }
}
