//! What shiftboss remembers: runs and their journals in SQLite, and checkpoints of workspaces in git's object format.
//!
//! All of it lives in the user's state folder, out of every sandbox's reach. Calls block.

mod approvals;
mod checkpoints;
mod commit;
mod cool_downs;
mod error;
mod git;
mod journal;
mod lock;
mod merge;
mod repository;
mod runs;
mod schema;
mod worktree;

pub use approvals::Approval;
pub use checkpoints::{Change, ChangeKind, Checkpoint, Checkpointer, Checkpoints, Memory, Tree};
pub use commit::commit;
pub use cool_downs::CoolDown;
pub use error::StoreError;
pub use journal::{Journal, Note};
pub use lock::Lock;
pub use repository::{
    git_controls, git_home_files, git_references, is_ignored, is_merged, lost_from_index, lost_references,
    new_repositories, only_staged,
};
pub use runs::{Place, Run, Store, new_id};
pub use worktree::{add_worktree, remove_worktree};
