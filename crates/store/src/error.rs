use std::io;
use std::path::PathBuf;

use shiftboss_core::Hinted;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("no run matches `{0}`")]
    NoSuchRun(String),
    #[error("`{typed}` matches several runs: {}", matches.join(", "))]
    AmbiguousRun { typed: String, matches: Vec<String> },
    #[error("`{0}` does not name exactly one question")]
    NoSuchApproval(String),
    #[error("{id} has been {decision} already")]
    AlreadyDecided { id: String, decision: &'static str },
    #[error("the run {0} belongs to no campaign")]
    NotInCampaign(String),
    #[error("this idempotency key was used with another body")]
    KeyReused,
    #[error("{whose} has {most} turns that have not ended, which is the limit")]
    QueueFull { most: usize, whose: &'static str },
    #[error("the git bundle cannot be used: {0}")]
    BadBundle(String),
    #[error("another run is already working in {}", .0.display())]
    WorkspaceBusy(PathBuf),
    #[error("{} was written by a newer shiftboss", .0.display())]
    TooNew(PathBuf),
    #[error("the run {0} is still going on")]
    StillRunning(String),
    #[error("nothing was {done}, because {} {why}", path.display())]
    Conflict { done: &'static str, path: PathBuf, why: String },
    #[error("the run's journal cannot be written: {0}")]
    Incomplete(String),
    #[error("git is not installed")]
    NoGit,
    #[error("git {command} failed: {message}")]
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

impl StoreError {
    pub fn conflict(done: &'static str, path: impl Into<PathBuf>, why: impl Into<String>) -> Self {
        Self::Conflict { done, path: path.into(), why: why.into() }
    }
}

impl Hinted for StoreError {
    fn is_conflict(&self) -> bool {
        matches!(self, Self::Conflict { .. } | Self::AlreadyDecided { .. })
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::NoSuchRun(_) => "`shiftboss list` shows the runs",
            Self::AmbiguousRun { .. } => "type more of the id",
            Self::NoSuchApproval(_) => "`shiftboss inbox` shows those that wait",
            Self::AlreadyDecided { .. } => "say what you want now with `shiftboss continue RUN MESSAGE`",
            Self::NotInCampaign(_) => "answer for that run alone",
            Self::KeyReused => "send the same body again, or use a new key for a new request",
            Self::QueueFull { .. } => "send it again once some have ended, or abort some",
            Self::BadBundle(_) => "make it with `git bundle create FILE HEAD`",
            Self::WorkspaceBusy(_) => "wait for it to end, or pass --worktree to work beside it",
            Self::TooNew(_) | Self::Record(_) => "upgrade shiftboss",
            Self::Conflict { .. } => "do it by hand; `shiftboss diff` shows the run's changes",
            Self::StillRunning(_) => "wait for it to end, or stop it",
            Self::NoGit => "install git, which shiftboss needs for its checkpoints",
            Self::Git { .. } | Self::Database(_) | Self::Migration(_) | Self::Io(_) | Self::Incomplete(_) => {
                "check that $XDG_STATE_HOME/shiftboss (~/.local/state/shiftboss) can be written and that its disk has room"
            }
        };
        Some(hint.into())
    }
}
