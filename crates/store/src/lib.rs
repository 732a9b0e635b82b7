//! What shiftboss remembers: runs and their journals in SQLite, and checkpoints of workspaces in git's object format.
//!
//! All of it lives in the user's state folder, out of every sandbox's reach. Calls block.

mod checkpoints;
mod error;
mod git;
mod journal;
mod lock;
mod repository;
mod runs;
mod schema;

pub use checkpoints::{Change, ChangeKind, Checkpoint, Checkpointer, Checkpoints, Tree};
pub use error::StoreError;
pub use journal::Journal;
pub use lock::Lock;
pub use repository::{git_controls, git_home_files, git_references, is_ignored, lost_references, new_repositories};
pub use runs::{Run, Store};
