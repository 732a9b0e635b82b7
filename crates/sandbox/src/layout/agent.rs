//! The agent sandbox: a vendor's program, its token and its vendor's hosts, but nothing of the workspace.
//!
//! With the workspace out of sight, none of a repository's hooks, plugins or MCP files can run beside the token,
//! whatever the program's next version decides to load.

use std::path::Path;

use shiftboss_core::{Backend, Dirs, Launch};

use super::{Layout, system};
use crate::grants::Access;
use crate::{Hosts, SandboxError};

pub struct AgentPlan<'a> {
    pub workspace: &'a Path,
    pub dirs: &'a Dirs,
    pub backend: Backend,
    /// Names the cache that this kind of program keeps between runs.
    pub vendor: &'a str,
    /// A folder for its home, which the caller removes afterwards.
    pub home: &'a Path,
}

impl AgentPlan<'_> {
    pub(crate) fn layout(&self, launch: &Launch) -> Result<Layout, SandboxError> {
        let cache = self.dirs.cache.join("agents").join(self.vendor);
        Dirs::create_private(&cache)?;
        Dirs::create_private(self.home)?;
        for (name, content) in &launch.home_files {
            let file = self.home.join(name);
            Dirs::create_private(file.parent().unwrap_or(self.home))?;
            std::fs::write(file, content)?;
        }

        // Only mounts can make the workspace look empty. Some programs fail on settings that they see and cannot read.
        let stand_in = self.home.join("project");
        Dirs::create_private(&stand_in)?;
        let folder = if self.backend == Backend::Bubblewrap { self.workspace } else { &stand_in };
        let mut layout = Layout::new(folder, &self.dirs.home, cache.clone());
        system::grant(&mut layout);
        layout.grants.insert(self.workspace.to_owned(), Access::Empty);
        for path in launch.read.iter().chain([&launch.program]) {
            layout.reveal(path);
        }
        layout.set(self.home, Access::Write);
        layout.socket_places.extend(self.home.canonicalize());
        layout.set(&cache, Access::Write);
        layout.set_env("HOME", self.home);
        for (name, value) in &launch.env {
            layout.set_env(name, value);
        }
        layout.hosts = Hosts { trusted: launch.hosts.clone(), public: Vec::new() };
        Ok(layout)
    }
}
