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
}

impl Hinted for EngineError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::Config(error) => error.hint(),
            Self::Sandbox(error) => error.hint(),
            Self::Store(error) => error.hint(),
            Self::Index(error) => error.hint(),
            Self::Workspace { .. } => Some("name a project's folder with -C".into()),
        }
    }
}
