//! Sorts the CLI's failures by what to do next. It has already retried what is worth retrying.

use serde_json::Value;
use shiftboss_core::ProviderError;
use shiftboss_kit::by_status;

use crate::{Backing, NAME};

impl Backing {
    fn refused(&self, detail: &str) -> ProviderError {
        match self {
            Self::GitHub(account) => account.refused(detail),
            Self::OwnModel(own) => own.refused(detail),
        }
    }

    /// For a `session.error` event.
    pub fn session_error(&self, error: &Value) -> ProviderError {
        let message = error["message"].as_str().unwrap_or("no reason given");
        // What follows the first line is advice about the CLI's own settings.
        let summary = message.lines().next().unwrap_or_default();
        let cause = format!("{NAME} failed: {summary}");
        match (error["errorType"].as_str().unwrap_or_default(), error["statusCode"].as_u64()) {
            ("quota" | "rate_limit", _) => ProviderError::Quota { cause, resets_at: None },
            ("authentication" | "authorization", _) => self.refused(summary),
            _ if message.contains("No GitHub OAuth token") => self.refused(summary),
            (_, None) if !is_outage(message) => ProviderError::Protocol(cause),
            (_, status) => by_status(status, cause, None, || self.refused(summary)),
        }
    }

    /// For a request that was answered with an error, which comes as text only.
    pub fn request_error(&self, message: &str) -> ProviderError {
        match message.split_once("Authentication failed: ") {
            // It gives the same heading when GitHub cannot be reached.
            Some((_, detail)) if is_outage(detail) => {
                ProviderError::Transient(format!("{NAME} could not reach GitHub: {detail}"))
            }
            Some((_, detail)) => self.refused(detail),
            None => ProviderError::Protocol(format!("{NAME} failed: {message}")),
        }
    }
}

fn is_outage(message: &str) -> bool {
    const SIGNS: &[&str] =
        &["(50", "(429)", "retried", "could not connect", "error sending request", "network", "timed out"];
    let message = message.to_lowercase();
    SIGNS.iter().any(|sign| message.contains(sign))
}
