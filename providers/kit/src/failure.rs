//! Sorts failures by what to do next. Only what a program reports in fields counts, never what a model wrote.

use std::time::Duration;

use jiff::Timestamp;
use shiftboss_core::{Event, ProviderError};
use tokio::time::Instant;

use crate::Link;

const LONGEST_RETRY: Duration = Duration::from_secs(60);
const LONGEST_SILENT_RETRY: Duration = Duration::from_secs(15);

/// For the HTTP status with which the model's server answered. `None` if it did not.
pub fn by_status(
    status: Option<u64>,
    cause: String,
    resets_at: Option<Timestamp>,
    refused: impl FnOnce() -> ProviderError,
) -> ProviderError {
    match status {
        Some(401 | 403) => refused(),
        Some(402 | 429) => ProviderError::Quota { cause, resets_at },
        None | Some(408 | 500..) => ProviderError::Transient(cause),
        Some(_) => ProviderError::Protocol(cause),
    }
}

impl Link {
    /// The program says that it will try again after `wait`. A long wait means that it is out of quota now.
    pub fn retrying(&mut self, cause: &str, wait: Duration) -> Result<(), ProviderError> {
        let name = self.peer.name;
        if wait > LONGEST_RETRY {
            let resets_at = Timestamp::now().checked_add(wait).ok();
            return Err(ProviderError::Quota { cause: format!("{name} is out of quota: {cause}"), resets_at });
        }
        self.forget_text();
        self.host.emit(Event::notice(format!("{name} is retrying a model request: {cause}")));
        Ok(())
    }

    /// The program will try again after `error`, and does not say when. It may be sleeping until a quota resets.
    pub fn retrying_after(&mut self, error: ProviderError) -> Result<(), ProviderError> {
        match error {
            ProviderError::Auth { .. } => return Err(error),
            ProviderError::Quota { .. } => self.doubt = Some((Instant::now() + LONGEST_SILENT_RETRY, error.clone())),
            _ => {}
        }
        self.forget_text();
        self.host.emit(Event::notice(format!("{error}; it is trying again")));
        Ok(())
    }

    /// The model's server is answering.
    pub fn is_answered(&mut self) {
        self.doubt = None;
    }
}
