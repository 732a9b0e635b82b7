//! What a sandbox can see and reach, said once for every back end.

mod agent;
mod commands;
mod packages;
mod repository;
mod system;
mod toolchains;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use agent::AgentPlan;
pub use commands::CommandPlan;
pub use packages::private_caches;
pub use repository::GitFolders;

use crate::Hosts;
use crate::grants::{Access, Grants};

#[derive(Debug, Clone)]
pub struct Layout {
    /// Where programs start.
    pub directory: PathBuf,
    /// The user's home, which is empty but for the grants in it.
    pub home: PathBuf,
    pub grants: Grants,
    /// The symbolic links on the way to the grants.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// To be made in the sandbox's own home, by relative path.
    pub home_files: Vec<(PathBuf, String)>,
    pub env: Vec<(OsString, OsString)>,
    pub hosts: Hosts,
    /// Where the machine's unix sockets may be used.
    pub socket_places: Vec<PathBuf>,
    /// Read-only, except to a command that is allowed to commit.
    pub git: Option<GitFolders>,
    /// A writable folder that lasts from run to run.
    pub cache: PathBuf,
}

impl Layout {
    fn new(directory: &Path, home: &Path, cache: PathBuf) -> Self {
        let mut layout = Self {
            directory: directory.to_owned(),
            home: home.to_owned(),
            grants: Grants::default(),
            links: BTreeMap::new(),
            home_files: Vec::new(),
            env: Vec::new(),
            hosts: Hosts::default(),
            socket_places: Vec::new(),
            git: None,
            cache,
        };
        layout.home = layout.follow(home).unwrap_or_else(|| home.to_owned());
        layout.grants.insert(layout.home.clone(), Access::Empty);
        layout.set_env("HOME", layout.home.clone());
        layout.set_env("XDG_CACHE_HOME", layout.cache.clone());
        layout
    }

    /// Sets the access to `path`, if it exists.
    fn set(&mut self, path: &Path, access: Access) {
        if let Some(real) = self.follow(path)
            && self.grants.access(&real) != Some(access)
        {
            self.grants.insert(real, access);
        }
    }

    /// Makes `path` readable, without taking away the right to write.
    fn reveal(&mut self, path: &Path) {
        if let Some(real) = self.follow(path)
            && !self.grants.is_visible(&real)
        {
            self.grants.insert(real, Access::Read);
        }
    }

    /// Takes `path` out of sight, if it would be in it.
    fn hide(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize()
            && self.grants.is_visible(&real)
        {
            self.grants.insert(real, Access::Hidden);
        }
    }

    /// Makes `path` read-only, if it would be writable. The folders above it become grants too, so that they cannot be
    /// moved away to make room for a look-alike.
    fn fix(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        if let Some((root, Access::Write)) =
            self.grants.governing(&real).map(|(root, access)| (root.to_owned(), access))
        {
            for folder in real.ancestors().take_while(|folder| *folder != root) {
                self.grants.insert(folder.to_owned(), Access::Write);
            }
            self.grants.insert(real, Access::Read);
        }
    }

    /// Resolves `path`, noting each link on the way so that programs can use the name that they know.
    fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        if real != path {
            for link in path.ancestors() {
                if let (Ok(target), Some(parent), Some(name)) = (link.read_link(), link.parent(), link.file_name()) {
                    let parent = parent.canonicalize().ok()?;
                    if self.links.insert(parent.join(name), target.clone()).is_none() {
                        self.follow(&parent.join(target));
                    }
                }
            }
        }
        Some(real)
    }

    pub fn get_env(&self, name: &str) -> Option<&OsString> {
        self.env.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.retain(|(known, _)| known != name);
        self.env.push((name.into(), value.into()));
    }

    /// Copies those of `names` that we have from our own environment.
    pub fn pass_env<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        for name in names {
            if let Some(value) = std::env::var_os(name) {
                self.set_env(name, value);
            }
        }
    }
}
