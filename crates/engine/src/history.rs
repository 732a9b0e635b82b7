//! What a run did to the user's repository, which the checkpoints do not cover.

use std::path::PathBuf;
use std::time::SystemTime;

/// The repository before the run.
#[derive(Clone)]
pub struct History {
    workspace: PathBuf,
    existed: bool,
    at: SystemTime,
    references: Vec<(String, String)>,
}

impl History {
    pub fn of(workspace: PathBuf) -> Self {
        let (existed, references) = (workspace.join(".git").exists(), shiftboss_store::git_references(&workspace));
        Self { workspace, existed, at: SystemTime::now(), references }
    }

    /// What a person should know. Unless a command was let write to the repository, changes to it are the user's own.
    pub fn doubts(&self, was_written: bool) -> Vec<String> {
        if self.existed && !was_written {
            return Vec::new();
        }
        let lost = shiftboss_store::lost_references(&self.workspace, &self.references).into_iter();
        let lost = lost.map(|(name, object)| format!("{name} was at {object}, to which nothing leads any more"));
        let planted = shiftboss_store::new_repositories(&self.workspace, self.existed, self.at).into_iter();
        lost.chain(planted.map(|path| {
            format!("{} is a new repository, whose hooks and settings your git would obey", path.display())
        }))
        .collect()
    }
}
