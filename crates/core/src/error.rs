use jiff::Timestamp;

/// An error that can say how to fix it. The binary prints the fix after the cause.
pub trait Hinted: std::error::Error {
    fn hint(&self) -> Option<String>;
}

/// Why a provider could not go on, split by what the caller should do next.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ProviderError {
    /// Try another provider.
    #[error("{cause}")]
    NotInstalled { cause: String, fix: String },
    /// A missing or refused credential. Never retried.
    #[error("{cause}")]
    Auth { cause: String, fix: String },
    /// Try another provider, or this one after `resets_at`.
    #[error("{cause}")]
    Quota { cause: String, resets_at: Option<Timestamp> },
    /// An outage that outlasted the provider's own retries.
    #[error("{0}")]
    Transient(String),
    /// The provider broke, or refused the request itself. Trying again would not help.
    #[error("{0}")]
    Protocol(String),
}

impl Hinted for ProviderError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::NotInstalled { fix, .. } | Self::Auth { fix, .. } => Some(fix.clone()),
            Self::Quota { resets_at: Some(time), .. } => Some(format!("try again after {time:.0}")),
            Self::Quota { .. } | Self::Transient(_) => Some("try again later, or use another provider".into()),
            Self::Protocol(_) => None,
        }
    }
}
