//! What a run did to the user's repository, which the checkpoints do not cover.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use shiftboss_store::{Journal, Note};

/// The repository when the run last began.
#[derive(Clone, Serialize, Deserialize)]
pub struct History {
    existed: bool,
    at: SystemTime,
    references: Vec<(String, String)>,
    /// Files with staged content that is nowhere else, and its hash.
    staged: Vec<(String, String)>,
    /// From the times that the run was at work before.
    doubts: Vec<String>,
}

impl Note for History {
    const NAME: &str = "history";
}

impl History {
    pub fn of(journal: &Journal) -> Self {
        let workspace = &journal.run.workspace;
        let history = Self {
            existed: workspace.join(".git").exists(),
            at: SystemTime::now(),
            references: shiftboss_store::git_references(workspace),
            // A worktree's index is the run's own.
            staged: if *workspace == journal.run.origin { shiftboss_store::only_staged(workspace) } else { Vec::new() },
            doubts: journal.note::<Self>().ok().flatten().map(|earlier| earlier.doubts).unwrap_or_default(),
        };
        journal.keep(&history);
        history
    }

    /// What a person should know. Unless a command was let write to the repository, changes to it are the user's own.
    pub fn close(mut self, journal: &Journal, was_written: bool) -> Vec<String> {
        if self.existed && !was_written {
            return self.doubts;
        }
        let workspace = &journal.run.workspace;
        let lost = shiftboss_store::lost_references(workspace, &self.references).into_iter();
        self.doubts
            .extend(lost.map(|(name, object)| format!("{name} was at {object}, to which nothing leads any more")));
        let unstaged = shiftboss_store::lost_from_index(workspace, &self.staged).into_iter();
        self.doubts.extend(
            unstaged
                .map(|(path, hash)| format!("what was staged of {path} was replaced; `git show {hash:.12}` has it")),
        );
        let planted = shiftboss_store::new_repositories(workspace, self.existed, self.at).into_iter();
        self.doubts.extend(planted.map(|path| {
            format!("{} is a new repository, whose hooks and settings your git would obey", path.display())
        }));
        if !self.doubts.is_empty() {
            journal.keep(&self);
        }
        self.doubts
    }
}
