use std::io;
use std::path::PathBuf;

use shiftboss_core::Hinted;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("no run matches `{0}`")]
    NoSuchRun(String),
    #[error("`{typed}` matches several runs: {}", matches.join(", "))]
    AmbiguousRun { typed: String, matches: Vec<String> },
    #[error("another run is already working in {}", .0.display())]
    WorkspaceBusy(PathBuf),
    #[error("{} was written by a newer shiftboss", .0.display())]
    TooNew(PathBuf),
    #[error("nothing was undone, because {} {why}", path.display())]
    CannotRestore { path: PathBuf, why: &'static str },
    #[error("git is not installed")]
    NoGit,
    #[error("the checkpoint failed: git {command}: {message}")]
    Git { command: String, message: String },
    #[error("the run store failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("the run store cannot be brought up to date: {0}")]
    Migration(#[from] rusqlite_migration::Error),
    #[error("a stored record cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("{0}")]
    Io(#[from] io::Error),
}

impl Hinted for StoreError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoSuchRun(_) => "`shiftboss list` shows the runs",
            Self::AmbiguousRun { .. } => "type more of the id",
            Self::WorkspaceBusy(_) => "wait for it to end, or work in a second checkout (`git worktree add`)",
            Self::TooNew(_) | Self::Record(_) => "upgrade shiftboss",
            Self::CannotRestore { .. } => "put the files back by hand; the diff shows what was changed",
            Self::NoGit => "install git, which shiftboss needs for its checkpoints",
            Self::Git { .. } | Self::Database(_) | Self::Migration(_) | Self::Io(_) => {
                "check that $XDG_STATE_HOME/shiftboss (~/.local/state/shiftboss) can be written and that its disk has room"
            }
        };
        Some(hint.into())
    }
}
