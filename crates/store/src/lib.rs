//! What shiftboss remembers: runs and their journals in SQLite, and checkpoints of workspaces in git's object format.
//!
//! All of it lives in the user's state folder, out of every sandbox's reach. Calls block.

mod approvals;
mod branch;
mod browsing;
mod bundles;
mod campaigns;
mod checkpoints;
mod commit;
mod cool_downs;
mod error;
mod git;
mod journal;
mod lock;
mod merge;
mod outbox;
mod repository;
mod requests;
mod runs;
mod schema;
mod turns;
mod worktree;

pub use approvals::Approval;
pub use branch::{branches, commit_on, patch_between, set_branch, tree_of};
pub use browsing::{Cursor, Piece, Selection, Tally};
pub use bundles::{Dock, check_out_bundle};
pub use campaigns::{StoredCampaign, StoredJob};
pub use checkpoints::{Change, ChangeKind, Checkpoint, Checkpointer, Checkpoints, Memory, Tree};
pub use commit::commit;
pub use cool_downs::CoolDown;
pub use error::StoreError;
pub use git::git_program;
pub use journal::{Journal, Note};
pub use lock::Lock;
pub use outbox::Announcement;
pub use repository::{
    git_controls, git_home_files, git_references, is_ignored, is_merged, lost_from_index, lost_references,
    new_repositories, only_staged,
};
pub use requests::Request;
pub use runs::{Place, Run, Store, new_id};
pub use turns::{Shift, Turn};
pub use worktree::{add_worktree, check_out_worktree, remove_worktree};
