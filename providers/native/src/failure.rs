//! Sorts a failed model request by whether to try it again.

use std::time::Duration;

use genai::Error;
use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::Value;
use shiftboss_core::ProviderError;
use shiftboss_core::text::{clip_middle, headline};

use crate::endpoint::Endpoint;

/// A longer wait is a quota that has run out, not a passing limit.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub enum Failure {
    /// `error` is what to report if the retries run out.
    Passing {
        error: ProviderError,
        wait: Option<Duration>,
    },
    Final(ProviderError),
}

impl Failure {
    pub fn outage(cause: String) -> Self {
        Self::Passing { error: ProviderError::Transient(cause), wait: None }
    }

    pub fn of(error: &Error, endpoint: &Endpoint) -> Self {
        let server = endpoint.url.origin().ascii_serialization();
        match error {
            Error::HttpError { status, body, headers, .. } => {
                of_status(status.as_u16(), body, retry_after(headers), endpoint)
            }
            Error::WebStream { error: inner, .. } => match inner.downcast_ref::<Error>() {
                Some(inner) => Self::of(inner, endpoint),
                None => Self::outage(format!("the connection to {server} failed: {}", root_cause(&**inner))),
            },
            // An error inside a stream that began well.
            Error::ChatResponse { body, .. } => {
                let details = body.get("error").unwrap_or(body);
                let status = match details["type"].as_str().unwrap_or_default() {
                    "authentication_error" => 401,
                    "rate_limit_error" => 429,
                    "invalid_request_error" => 400,
                    _ => details["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(500),
                };
                of_status(status, &body.to_string(), None, endpoint)
            }
            Error::StreamParse { serde_error, .. } => {
                Self::outage(format!("{server} sent a broken event: {serde_error}"))
            }
            Error::WebModelCall { webc_error, .. } => {
                Self::outage(format!("the request to {server} failed: {webc_error}"))
            }
            other => Self::Final(ProviderError::Protocol(format!(
                "the request to {server} failed: {}",
                headline(&other.to_string(), 400)
            ))),
        }
    }
}

fn of_status(status: u16, body: &str, wait: Option<Duration>, endpoint: &Endpoint) -> Failure {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let details = json.get("error").unwrap_or(&json);
    let message = details["message"].as_str().or(details.as_str()).unwrap_or(body);
    let message = clip_middle(message.trim(), 2000);
    let cause = format!("{} answered {status}: {message}", endpoint.url.origin().ascii_serialization());
    let resets_at = wait.and_then(|wait| Timestamp::now().checked_add(wait).ok());
    // OpenAI reports an empty account as a 429, and Anthropic as a 400.
    let out_of_credit = details["code"] == "insufficient_quota" || message.contains("credit balance is too low");
    // Gemini reports a bad key as a 400.
    if matches!(status, 401 | 403) || body.contains("API_KEY_INVALID") {
        let variable = endpoint.key.as_ref().map(|(variable, _)| variable.as_str());
        return Failure::Final(ProviderError::key_refused(&endpoint.url, variable, &message));
    }
    match status {
        _ if status == 402 || out_of_credit || wait > Some(LONGEST_WAIT) => {
            Failure::Final(ProviderError::Quota { cause, resets_at })
        }
        429 => Failure::Passing { error: ProviderError::Quota { cause, resets_at }, wait },
        408 | 409 | 500.. => Failure::Passing { error: ProviderError::Transient(cause), wait },
        404 => {
            Failure::Final(ProviderError::Protocol(format!("{cause} (check the provider's `model` and `base_url`)")))
        }
        _ => Failure::Final(ProviderError::Protocol(cause)),
    }
}

/// In seconds or as a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get("retry-after")?.to_str().ok()?.trim();
    let seconds = text.parse::<f64>().ok().or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(date.duration_since(Timestamp::now()).as_secs_f64())
    })?;
    Duration::try_from_secs_f64(seconds.max(0.0)).ok()
}

fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
