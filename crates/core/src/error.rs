use jiff::Timestamp;
use url::Url;

use crate::Address;

/// An error that can say how to fix it. The binary prints the fix after the cause.
pub trait Hinted: std::error::Error {
    fn hint(&self) -> Option<String>;

    /// The request was sound, but the files are in its way.
    fn is_conflict(&self) -> bool {
        false
    }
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
    /// Another machine has a run for the task and may be at work on it, so no other provider is to be tried. Trying
    /// this one again finds the same run and turn.
    #[error("{cause}; the run is {address}, in {worktree}")]
    Unconfirmed { cause: String, address: Address, worktree: String },
    /// The provider broke, or refused the request itself. Trying again would not help.
    #[error("{0}")]
    Protocol(String),
}

/// The same words, whichever provider talks to the model's server.
impl ProviderError {
    pub fn key_missing(variable: &str) -> Self {
        Self::Auth { cause: format!("{variable} is not set"), fix: format!("export {variable} with your API key") }
    }

    pub fn key_refused(server: &Url, variable: Option<&str>, detail: &str) -> Self {
        let server = server.origin().ascii_serialization();
        match variable {
            Some(variable) => Self::Auth {
                cause: format!("{server} refused the key in {variable}: {detail}"),
                fix: format!("set {variable} to a valid key"),
            },
            None => Self::Auth {
                cause: format!("{server} wants a key, and none is configured: {detail}"),
                fix: "export one, and name its variable as the provider's `api_key_env`".into(),
            },
        }
    }

    pub fn model_missing(provider: &str, server: &Url) -> Self {
        Self::NotInstalled {
            cause: format!("no model is named for {}", server.origin().ascii_serialization()),
            fix: format!("set `providers.{provider}.model`, or pass --model"),
        }
    }
}

impl Hinted for ProviderError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::NotInstalled { fix, .. } | Self::Auth { fix, .. } => Some(fix.clone()),
            Self::Quota { resets_at: Some(time), .. } => {
                Some(format!("try again after {time:.0}, or sooner after `shiftboss doctor --end-cool-downs`"))
            }
            Self::Quota { .. } | Self::Transient(_) => Some("try again later, or use another provider".into()),
            Self::Unconfirmed { .. } => Some("`shiftboss continue` finds it again, and nothing is done twice".into()),
            Self::Protocol(_) => None,
        }
    }
}

impl Hinted for std::io::Error {
    fn hint(&self) -> Option<String> {
        None
    }
}
