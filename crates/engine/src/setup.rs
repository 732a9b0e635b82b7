//! Builds a workspace's policy and sandbox from the configuration, the same for a run as for a single command.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use shiftboss_config::IndexSettings;
use shiftboss_core::{Action, Decision, SandboxSettings};
use shiftboss_core::{Embedder, Secret};
use shiftboss_index::{Filter, Index};
use shiftboss_policy::{Policy, Setup};
use shiftboss_sandbox::{CommandPlan, Sandbox, SandboxError};
use shiftboss_tools::Files;
use shiftboss_tools::Finder;

use crate::checks::Checks;
use crate::{Engine, EngineError};

/// The project that `directory` is in: the nearest folder at or above it with `.git` or `.shiftboss`, else itself.
pub fn workspace_of(directory: &Path, home: &Path) -> Result<PathBuf, EngineError> {
    let real = directory
        .canonicalize()
        .and_then(|real| if real.is_dir() { Ok(real) } else { Err(io::ErrorKind::NotADirectory.into()) });
    let start = real.map_err(|source| EngineError::Workspace { path: directory.to_owned(), source })?;
    let home = home.canonicalize().unwrap_or_else(|_| home.to_owned());
    // A repository of dotfiles, or one that someone left in /tmp, is not the project of everything below it.
    let mut candidates = start.ancestors().take_while(|folder| !home.starts_with(folder) && *folder != "/tmp");
    let root = candidates.find(|folder| folder.join(".git").exists() || folder.join(".shiftboss").is_dir());
    Ok(root.filter(|root| *root == start || !shiftboss_store::is_ignored(root, &start)).unwrap_or(&start).to_owned())
}

impl Engine {
    pub(crate) fn files(&self) -> Result<Files, EngineError> {
        Files::open(&self.workspace).map_err(|source| EngineError::Workspace { path: self.workspace.clone(), source })
    }

    /// The workspace's index, with the configured model, showing only what the policy lets be read.
    pub fn finder(&self) -> Result<Finder, EngineError> {
        let rules = &self.config.policy;
        let limits_reading =
            rules.deny.iter().chain(&rules.ask).chain(&rules.untrusted_ask).any(|rule| rule.contains("read:"));
        let may_show = limits_reading.then(|| {
            let policy = Policy::new(self.policy(Vec::new(), true));
            Arc::new(move |path: &str| policy.judge(&Action::Read { path: path.into() }).decision == Decision::Allow)
                as Filter
        });
        let index = Index::open(&self.workspace, &self.dirs.cache)?.with_embedder(self.embedder()).showing(may_show);
        Ok(Finder { index: Arc::new(index) })
    }

    fn embedder(&self) -> Option<Arc<dyn Embedder>> {
        let IndexSettings { model, base_url, api_key_env } = &self.config.index;
        let Some(base_url) = base_url else {
            return Some(shiftboss_embed::local(model.as_ref()?, &self.dirs.cache).into());
        };
        let key = api_key_env.as_ref().and_then(|name| std::env::var(name).ok()).map(|key| Secret::new(key.trim()));
        key.as_ref().inspect(|key| self.scrubber.add(key.expose()));
        Some(shiftboss_embed::endpoint(base_url, model.as_ref()?, key).into())
    }

    fn git_controls(&self) -> &[PathBuf] {
        self.git_controls.get_or_init(|| {
            let named = shiftboss_store::git_controls(&self.workspace);
            let real = named.iter().filter_map(|path| shiftboss_policy::resolve(&self.workspace, path).ok());
            let dot_git = self.workspace.join(".git");
            real.filter(|path| {
                path.starts_with(&self.workspace) && *path != self.workspace && !path.starts_with(&dot_git)
            })
            .collect()
        })
    }

    pub(crate) fn is_git_control(&self, path: &Path) -> bool {
        self.git_controls().iter().any(|control| self.workspace.join(path).starts_with(control))
    }

    /// The command lines of the checks, configured or detected.
    pub fn check_commands(&self) -> Result<Vec<String>, EngineError> {
        Ok(Checks::of(self, &self.files()?).commands())
    }

    pub fn policy(&self, mut checks: Vec<String>, read_only: bool) -> Setup {
        let rules = self.config.policy.clone();
        let guarded = self.git_controls().iter().map(|path| format!("edit:{}", path.display()));
        let setup = Setup {
            workspace: self.workspace.clone(),
            home: self.dirs.home.clone(),
            allow: rules.allow,
            ask: rules.ask,
            untrusted_ask: rules.untrusted_ask.into_iter().chain(guarded).collect(),
            deny: rules.deny,
            checks: Vec::new(),
            protect: self.config.verify.protect.clone(),
            rule_files: self.config.files.clone(),
            confined_servers: self
                .config
                .mcp_servers
                .iter()
                .filter(|server| server.is_confined())
                .map(|server| server.name.clone())
                .collect(),
            read_only,
        };
        // Being a check makes a line allowed, and a stranger's repository can call any line its check.
        let without_checks = Policy::new(setup.clone());
        checks
            .retain(|line| without_checks.judge(&Action::Command { command: line.clone() }).decision != Decision::Deny);
        Setup { checks, ..setup }
    }

    fn protected_files(&self, pattern: &str) -> Vec<PathBuf> {
        const MOST: usize = 500;
        let policy = Policy::new(Setup {
            workspace: self.workspace.clone(),
            protect: vec![pattern.to_owned()],
            allow: vec!["edit:*".into()],
            ..Setup::default()
        });
        // The ending alone narrows the list, since a `*` here also matches `/`.
        let ending = pattern.rsplit(['*', '/']).next().unwrap_or_default();
        let listed = shiftboss_index::list_files(&self.workspace, &format!("*{ending}"), usize::MAX)
            .map(|page| page.items)
            .unwrap_or_default();
        let is_protected =
            |path: &PathBuf| policy.judge(&Action::Edit { path: path.clone() }).decision == Decision::Deny;
        listed.into_iter().map(|path| self.workspace.join(path)).filter(is_protected).take(MOST).collect()
    }

    pub async fn command_sandbox(&self, read_only: bool) -> Result<Sandbox, SandboxError> {
        self.sandbox_with(&self.config.sandbox, read_only, None).await
    }

    pub(crate) async fn sandbox_with(
        &self,
        settings: &SandboxSettings,
        read_only: bool,
        apart: Option<&str>,
    ) -> Result<Sandbox, SandboxError> {
        // Files that are made later, or are too many, are left to the policy and the verdict.
        let protected =
            self.config.verify.protect.iter().flat_map(|pattern| match pattern.trim_end_matches(['*', '/']) {
                whole if whole.contains('*') || !self.workspace.join(whole).exists() && pattern.contains('*') => {
                    self.protected_files(pattern)
                }
                whole => vec![self.workspace.join(whole)],
            });
        let protected = protected.filter(|path| path.canonicalize().is_ok_and(|real| real != self.workspace));
        let fixed: Vec<PathBuf> = protected
            .chain(self.config.files.iter().cloned())
            .chain(self.git_controls().iter().cloned())
            .chain([self.workspace.join(".shiftboss")])
            .collect();
        let plan = CommandPlan {
            workspace: &self.workspace,
            origin: &self.origin,
            python_path: crate::worktree::python_path(&self.workspace),
            dirs: &self.dirs,
            settings,
            kill_after: self.config.background.kill_after,
            read_only,
            fixed: &fixed,
            apart,
            home_files: shiftboss_store::git_home_files(&self.dirs, &self.workspace),
        };
        Sandbox::for_commands(&plan).await
    }
}
