//! What a sandbox can see and reach, said once for every back end.

mod agent;
mod commands;
mod repository;
mod system;
mod toolchains;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use agent::AgentPlan;
pub use commands::CommandPlan;

use crate::Hosts;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// Inside something granted, but not to be seen.
    Hidden,
    /// A folder that exists, without its content.
    Empty,
}

#[derive(Debug, Clone)]
pub struct Layout {
    /// Where programs start.
    pub directory: PathBuf,
    /// The user's home, which is empty but for the grants in it.
    pub home: PathBuf,
    pub env: Vec<(OsString, OsString)>,
    pub hosts: Hosts,
    /// By real path. The innermost grant decides.
    grants: BTreeMap<PathBuf, Access>,
    /// The symbolic links on the way to the grants.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl Layout {
    /// The system's own programs and libraries, and nothing of the user's.
    fn new(directory: &Path, home: &Path) -> Self {
        let mut layout = Self {
            directory: directory.to_owned(),
            home: home.to_owned(),
            env: Vec::new(),
            hosts: Hosts::default(),
            grants: BTreeMap::new(),
            links: BTreeMap::new(),
        };
        layout.home = layout.follow(home).unwrap_or_else(|| home.to_owned());
        system::grant(&mut layout);
        layout
    }

    pub fn grants(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.grants.iter().map(|(path, access)| (path.as_path(), *access))
    }

    pub fn links(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.links.iter().map(|(link, target)| (link.as_path(), target.as_path()))
    }

    /// What the grants so far give for a real path.
    fn access(&self, path: &Path) -> Option<Access> {
        // The home is replaced by an empty one, even where it lies in a folder that is granted.
        let mut outwards = path.ancestors();
        outwards
            .find(|folder| self.grants.contains_key(*folder) || *folder == self.home)
            .and_then(|folder| self.grants.get(folder))
            .copied()
    }

    /// Sets the access to `path`, if it exists.
    fn set(&mut self, path: &Path, access: Access) {
        if let Some(real) = self.follow(path)
            && self.access(&real) != Some(access)
        {
            self.grants.insert(real, access);
        }
    }

    /// Makes `path` readable, without taking away the right to write.
    fn reveal(&mut self, path: &Path) {
        if let Some(real) = self.follow(path)
            && !matches!(self.access(&real), Some(Access::Read | Access::Write))
        {
            self.grants.insert(real, Access::Read);
        }
    }

    /// Takes `path` out of sight, if it would be in it.
    fn hide(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize()
            && matches!(self.access(&real), Some(Access::Read | Access::Write))
        {
            self.grants.insert(real, Access::Hidden);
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

    fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.retain(|(known, _)| known != name);
        self.env.push((name.into(), value.into()));
    }

    /// Copies those of `names` that we have from our own environment.
    fn pass_env<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        for name in names {
            if let Some(value) = std::env::var_os(name) {
                self.set_env(name, value);
            }
        }
    }
}
