//! The command sandbox: the workspace and the user's toolchains, but no token and no network.

use std::path::{Path, PathBuf};
use std::time::Duration;

use shiftboss_core::{Backend, Dirs, SandboxSettings};

use super::{Access, Layout, repository, system, toolchains};
use crate::{Hosts, SandboxError};

pub struct CommandPlan<'a> {
    /// A real path.
    pub workspace: &'a Path,
    pub dirs: &'a Dirs,
    pub settings: &'a SandboxSettings,
    /// The time between TERM and KILL for a command that is stopped.
    pub kill_after: Duration,
    /// The workspace cannot be written.
    pub read_only: bool,
    /// Files that stay read-only even inside the workspace, such as the run's own configuration.
    pub fixed: &'a [PathBuf],
}

impl CommandPlan<'_> {
    pub(crate) fn layout(&self) -> Result<Layout, SandboxError> {
        let mut layout = Layout::new(self.workspace, &self.dirs.home);
        if self.settings.backend != Backend::None && layout.home.starts_with(self.workspace) {
            return Err(SandboxError::unavailable(
                format!("the workspace {} holds your whole home directory, keys included", self.workspace.display()),
                "run shiftboss in a project's folder, or name one with -C",
            ));
        }
        layout.grants.insert(self.workspace.to_owned(), if self.read_only { Access::Read } else { Access::Write });
        toolchains::grant(&mut layout);
        for path in &self.settings.read {
            layout.reveal(path);
        }
        for path in &self.settings.write {
            layout.set(path, Access::Write);
        }
        for path in repository::git_paths(self.workspace) {
            layout.set(&path, Access::Read);
        }
        for path in self.fixed.iter().filter_map(|path| path.canonicalize().ok()) {
            if layout.access(&path) == Some(Access::Write) {
                layout.set(&path, Access::Read);
            }
        }

        // Build caches last from run to run, apart from the user's own, which a command could otherwise poison.
        let cache = self.dirs.cache.join("commands").join(Dirs::key_for(self.workspace));
        Dirs::create_private(&cache)?;
        for ours in [&self.dirs.config, &self.dirs.state, &self.dirs.cache] {
            layout.hide(ours);
        }
        layout.set(&cache, Access::Write);
        layout.set_env("XDG_CACHE_HOME", cache);

        // Python trusts a compiled file whose source has the same size and second, so a quick edit could go untested.
        layout.set_env("PYTHONDONTWRITEBYTECODE", "1");
        layout.set_env("PATH", system::DEFAULT_PATH);
        layout.pass_env(["PATH", "CI"].into_iter().chain(self.settings.env.iter().map(String::as_str)));
        layout.hosts = Hosts { configured: self.settings.network.clone(), public: Vec::new() };
        Ok(layout)
    }
}
