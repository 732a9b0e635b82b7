//! What shiftboss remembers: runs and their journals in SQLite, and checkpoints of workspaces in git's object format.
//!
//! All of it lives in the user's state folder, out of every sandbox's reach. Calls block.

mod checkpoints;
mod error;
mod git;
mod journal;
mod lock;
mod runs;
mod schema;

pub use checkpoints::{Change, ChangeKind, Checkpointer, Checkpoints, Tree};
pub use error::StoreError;
pub use git::is_ignored;
pub use journal::Journal;
pub use lock::Lock;
pub use runs::{Run, Store};
