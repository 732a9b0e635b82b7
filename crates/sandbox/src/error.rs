use std::io;

use shiftboss_core::Hinted;

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    /// The sandbox cannot be set up as asked, on this machine.
    #[error("{cause}")]
    Unavailable { cause: String, fix: String },
    #[error("the sandbox failed: {0}")]
    Io(#[from] io::Error),
}

impl SandboxError {
    pub(crate) fn unavailable(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Unavailable { cause: cause.into(), fix: fix.into() }
    }
}

impl Hinted for SandboxError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::Unavailable { fix, .. } => Some(fix.clone()),
            Self::Io(_) => None,
        }
    }
}
