use std::io;
use std::path::PathBuf;

use shiftboss_config::ConfigError;
use shiftboss_core::Hinted;
use shiftboss_index::IndexError;
use shiftboss_sandbox::SandboxError;
use shiftboss_store::StoreError;

/// A failure of shiftboss's own machinery, not of a provider or of the work.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Index(#[from] IndexError),
    #[error("cannot open the folder {}: {source}", path.display())]
    Workspace { path: PathBuf, source: io::Error },
    /// What was asked for does not fit the state of things.
    #[error("{cause}")]
    Refused { cause: String, fix: String },
}

impl EngineError {
    pub(crate) fn refused(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Refused { cause: cause.into(), fix: fix.into() }
    }
}

impl Hinted for EngineError {
    fn is_conflict(&self) -> bool {
        matches!(self, Self::Store(error) if error.is_conflict())
    }

    fn hint(&self) -> Option<String> {
        match self {
            Self::Config(error) => error.hint(),
            Self::Sandbox(error) => error.hint(),
            Self::Store(error) => error.hint(),
            Self::Index(error) => error.hint(),
            Self::Refused { fix, .. } => Some(fix.clone()),
            Self::Workspace { .. } => Some("name a project's folder with -C".into()),
        }
    }
}
