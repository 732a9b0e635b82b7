//! The command sandbox: the workspace and the user's toolchains, but no token and no network.

use std::path::{Path, PathBuf};

use shiftboss_core::{Backend, Dirs, SandboxSettings};

use super::{GitFolders, Layout, private_caches, repository, system, toolchains};
use crate::grants::Access;
use crate::{Hosts, SandboxError};

pub struct CommandPlan<'a> {
    /// A real path.
    pub workspace: &'a Path,
    /// The checkout that the workspace is a copy of, or the workspace itself. They share one cache.
    pub origin: &'a Path,
    /// Where Python is to look first, so that no installed copy stands in for the workspace's code.
    pub python_path: Option<PathBuf>,
    pub dirs: &'a Dirs,
    pub settings: &'a SandboxSettings,
    /// The time between TERM and KILL for a command that is stopped.
    pub kill_after: std::time::Duration,
    /// The workspace cannot be written.
    pub read_only: bool,
    /// Files that stay read-only even inside the workspace, such as the run's own configuration.
    pub fixed: &'a [PathBuf],
    /// What to put in the commands' otherwise empty home: a relative path and the content.
    pub home_files: Vec<(PathBuf, String)>,
    /// The name of a server that has credentials or a network. It starts in a cache of its own, since programs load
    /// code from their folder and their cache, and an agent can write to the workspace and to its commands' cache.
    pub apart: Option<&'a str>,
}

impl CommandPlan<'_> {
    pub(crate) fn layout(&self) -> Result<Layout, SandboxError> {
        // Build caches last from run to run, apart from the user's own, which a command could otherwise poison.
        let cache = match self.apart {
            Some(name) => self.dirs.cache.join("servers").join(name),
            None => self.dirs.cache.join("commands").join(Dirs::key_for(self.origin)),
        };
        Dirs::create_private(&cache)?;
        let mut layout = Layout::new(self.apart.map_or(self.workspace, |_| &cache), &self.dirs.home, cache.clone());
        self.check_workspace(&layout.home)?;

        layout.grants.insert(self.workspace.to_owned(), if self.read_only { Access::Read } else { Access::Write });
        // A container has its image's system and toolchains.
        if self.settings.backend != Backend::Container {
            system::grant(&mut layout);
            toolchains::grant(&mut layout);
            self.lead_to_the_copy(&mut layout);
        }
        for path in &self.settings.read {
            layout.reveal(path);
        }
        for path in &self.settings.write {
            layout.set(path, Access::Write);
        }
        self.protect(&mut layout);
        layout.set(&cache, Access::Write);

        layout.hosts = Hosts { trusted: self.settings.network.clone(), public: Vec::new() };
        layout.home_files.clone_from(&self.home_files);
        layout.home_files.retain(|(name, _)| !layout.grants.is_visible(&layout.home.join(name)));
        self.set_variables(&mut layout);
        Ok(layout)
    }

    /// An activated environment, or a search path, in the checkout must not bring that checkout's code into a copy.
    fn lead_to_the_copy(&self, layout: &mut Layout) {
        for name in
            ["PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV"].into_iter().filter(|_| self.origin != self.workspace)
        {
            let moved = |folder: PathBuf| {
                folder
                    .strip_prefix(self.origin)
                    .map_or(folder.clone(), |rest| self.workspace.components().chain(rest.components()).collect())
            };
            let first = self.python_path.clone().filter(|_| name == "PYTHONPATH");
            let known = layout.get_env(name).into_iter().flat_map(std::env::split_paths).map(moved);
            if let Some(value) =
                std::env::join_paths(first.into_iter().chain(known)).ok().filter(|value| !value.is_empty())
            {
                layout.set_env(name, value);
            }
        }
    }

    fn check_workspace(&self, home: &Path) -> Result<(), SandboxError> {
        if self.settings.backend == Backend::None {
            return Ok(());
        }
        let shown = self.workspace.display();
        if home.starts_with(self.workspace) {
            let cause = format!("the workspace {shown} holds your whole home directory, keys included");
            return Err(SandboxError::unavailable(cause, "run shiftboss in a project's folder, or name one with -C"));
        }
        if self.workspace.join(".git").is_symlink() {
            let cause = format!("{shown}/.git is a link, which a command could replace");
            return Err(SandboxError::unavailable(cause, "put the folder itself there, or use `git worktree add`"));
        }
        Ok(())
    }

    /// What stays out of reach, whatever was granted around it.
    fn protect(&self, layout: &mut Layout) {
        let git = GitFolders::of(self.workspace);
        if let Some(git) = &git {
            layout.reveal(&git.shared);
            layout.fix(&git.shared);
        }
        layout.git = git.filter(|_| !self.read_only);
        for path in repository::entry_points(self.workspace).iter().chain(self.fixed) {
            layout.fix(path);
        }
        for ours in [&self.dirs.config, &self.dirs.state, &self.dirs.cache] {
            layout.hide(ours);
        }
        // A read-only mount does not stop a connection. Naming a socket or its folder in the settings is asking for one.
        let named: Vec<PathBuf> = self.settings.write.iter().filter_map(|path| path.canonicalize().ok()).collect();
        for socket in system::open_sockets(self.workspace) {
            if !socket.canonicalize().is_ok_and(|real| named.iter().any(|path| real.starts_with(path))) {
                layout.hide(&socket);
            }
        }
        layout.socket_places = named;
    }

    fn set_variables(&self, layout: &mut Layout) {
        // Python trusts a compiled file whose source has the same size and second, so a quick edit could go untested.
        layout.set_env("PYTHONDONTWRITEBYTECODE", "1");
        // As root, tar fails when it cannot give files to the owners that an archive names.
        layout.set_env("TAR_OPTIONS", "--no-same-owner");
        // There is nobody to close an editor or to type a password.
        layout.set_env("GIT_EDITOR", "true");
        layout.set_env("GIT_TERMINAL_PROMPT", "0");
        layout.pass_env([
            "CI",
            "GIT_AUTHOR_NAME",
            "GIT_AUTHOR_EMAIL",
            "GIT_COMMITTER_NAME",
            "GIT_COMMITTER_EMAIL",
            "EMAIL",
        ]);
        if self.settings.backend != Backend::None {
            let caches = private_caches(&layout.hosts, &layout.cache);
            layout.env.extend(caches);
        }
        layout.pass_env(self.settings.env.iter().map(String::as_str));
        self.settings.values.iter().for_each(|(name, value)| layout.set_env(name, value));
    }
}
