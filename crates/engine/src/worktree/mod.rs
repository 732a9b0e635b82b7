//! `--worktree`: a run's own copy of the checkout, made fit to run its checks.

mod chore;
mod install;
mod venv;

use std::path::{Path, PathBuf};

pub use chore::Chore;
pub use install::setup_line;
use shiftboss_core::Dirs;
use shiftboss_store::StoreError;

use crate::{Engine, EngineError, Task};

/// Holds a folder for each run, which holds its worktree under the project's name.
pub fn folder(dirs: &Dirs) -> PathBuf {
    dirs.state.join("worktrees")
}

fn branch(id: &str) -> String {
    format!("shiftboss/{id}")
}

/// The run's worktree, if it has one.
pub fn remove(dirs: &Dirs, id: &str) -> Result<(), StoreError> {
    let Ok(mut inside) = folder(dirs).join(id).read_dir() else { return Ok(()) };
    let worktree = inside.next().transpose()?.map_or_else(|| folder(dirs).join(id).join("none"), |entry| entry.path());
    shiftboss_store::remove_worktree(dirs, &worktree, &branch(id))
}

/// Where a Python project keeps its packages.
pub fn python_path(root: &Path) -> Option<PathBuf> {
    ["pyproject.toml", "setup.py", "setup.cfg"].iter().find(|name| root.join(name).exists())?;
    Some(
        Some(root.join("src"))
            .filter(|src| src.is_dir() && !src.join("__init__.py").exists())
            .unwrap_or_else(|| root.to_owned()),
    )
}

impl Engine {
    /// Returns the engine that works there, and the branch if the checkout is a repository with a commit.
    pub(crate) fn add_worktree(&self, id: &str, task: &Task) -> Result<(Self, Option<String>), EngineError> {
        // An earlier try under the same id may have been killed here.
        remove(&self.dirs, id)?;
        let place = folder(&self.dirs).join(id);
        Dirs::create_private(&place).map_err(StoreError::from)?;
        let worktree =
            place.canonicalize().map_err(StoreError::from)?.join(self.origin.file_name().unwrap_or_default());
        let patterns = &self.config.workspace.include;
        let filters = patterns
            .iter()
            .map(|pattern| shiftboss_index::glob_filter(pattern.trim_end_matches('/')))
            .collect::<Result<Vec<_>, _>>()?;
        let included = |path: &Path| {
            let leads_to_one = patterns
                .iter()
                .any(|pattern| Path::new(pattern.trim_start_matches("./").trim_start_matches('/')).starts_with(path));
            leads_to_one || filters.iter().any(|selects| selects(&path.to_string_lossy()))
        };
        let on_branch = match &task.charter {
            None => shiftboss_store::add_worktree(&self.dirs, &self.origin, &worktree, &branch(id), included)?,
            Some(charter) => {
                let included = (!patterns.is_empty()).then_some(included);
                shiftboss_store::check_out_worktree(&self.dirs, &self.origin, &worktree, &charter.base, included)?;
                false
            }
        };
        let directory = self.directory.strip_prefix(&self.workspace).unwrap_or(Path::new(""));
        Ok((self.moved_to(&worktree, directory).under(task), on_branch.then(|| branch(id))))
    }

    pub(crate) fn moved_to(&self, workspace: &Path, directory: impl AsRef<Path>) -> Self {
        let mut moved = Self {
            workspace: workspace.to_owned(),
            directory: workspace.components().chain(directory.as_ref().components()).collect(),
            git_controls: Default::default(),
            ..self.clone()
        };
        moved.config.sandbox.read.extend(venv::of(&self.origin).filter(|_| workspace != self.origin));
        moved
    }
}
