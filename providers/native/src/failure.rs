//! Sorts a failed model request by what to do about it.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::Value;
use shiftboss_core::ProviderError;
use shiftboss_core::text::{clip_middle, headline};

use crate::endpoint::Endpoint;

/// A longer wait is a quota that has run out, not a passing limit.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// No server has a status of its own for these, only words.
const TOO_LONG: &[&str] = &[
    "prompt is too long",
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "context limit",
    "maximum model length",
    "input token count",
    "request_too_large",
];
/// What stands before the window's size in those messages.
const BEFORE_WINDOW: &[&str] = &[
    "context length is ",
    "tokens > ",
    "context size (",
    "\"n_ctx\":",
    "tokens allowed (",
    "tokens allowed ",
    "configured limit of ",
    "model length of ",
];
const NO_TOOLS: &[&str] = &[
    "does not support tools",
    "requires --jinja",
    "--enable-auto-tool-choice",
    "support tool use",
    "function calling is not enabled",
];

#[derive(Debug)]
pub struct Failure {
    /// What to report if the remedy does not help.
    pub error: ProviderError,
    pub remedy: Remedy,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Remedy {
    None,
    /// After this long, if the server says.
    Wait(Option<Duration>),
    /// With the window's size, if the server says.
    Shorten(Option<usize>),
    DropTools,
    DropThoughts,
}

impl Failure {
    pub fn outage(cause: String) -> Self {
        Self { error: ProviderError::Transient(cause), remedy: Remedy::Wait(None) }
    }

    pub fn broken(cause: String) -> Self {
        Self { error: ProviderError::Protocol(cause), remedy: Remedy::None }
    }

    pub fn of_connection(error: &dyn std::error::Error, endpoint: &Endpoint) -> Self {
        let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Self::outage(format!("the connection to {} failed: {cause}", endpoint.origin()))
    }

    pub fn in_stream(body: &Value, endpoint: &Endpoint) -> Self {
        let details = body.get("error").unwrap_or(body);
        let by_name = ["type", "code"].into_iter().find_map(|field| match details[field].as_str()? {
            "authentication_error" => Some(401),
            "rate_limit_error" | "rate_limit_exceeded" => Some(429),
            "invalid_request_error" | "invalid_prompt" | "context_length_exceeded" => Some(400),
            _ => None,
        });
        let status =
            by_name.or_else(|| details["code"].as_u64()?.try_into().ok().filter(|status| (400..600).contains(status)));
        Self::of_response(status.unwrap_or(500), &HeaderMap::new(), &body.to_string(), endpoint)
    }

    pub fn of_response(status: u16, headers: &HeaderMap, body: &str, endpoint: &Endpoint) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini can wrap its error in a list.
        let json = json.get(0).unwrap_or(&json);
        let details = json.get("error").unwrap_or(json);
        let message = details["message"]
            .as_str()
            .or(details.as_str())
            .map_or_else(|| headline(body, 300), |text| clip_middle(text.trim(), 2000).into());
        let cause = format!("{} answered {status}: {message}", endpoint.origin());
        let wait = retry_after(headers).or_else(|| retry_delay(details));
        let resets_at = wait.and_then(|wait| Timestamp::now().checked_add(wait).ok());
        let words = body.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));

        let (error, remedy) = match status {
            // Gemini reports a bad key as a 400.
            _ if matches!(status, 401 | 403) || says(&["api_key_invalid"]) => {
                let variable = endpoint.key.as_ref().map(|(variable, _)| variable.as_str());
                (ProviderError::key_refused(&endpoint.url, variable, &message), Remedy::None)
            }
            // OpenAI reports an empty account as a 429, and Anthropic as a 400. Gemini's daily quota names a short wait.
            _ if status == 402
                || says(&["insufficient_quota", "credit balance is too low", "perday"])
                || wait > Some(LONGEST_WAIT) =>
            {
                (ProviderError::Quota { cause, resets_at }, Remedy::None)
            }
            429 => (ProviderError::Quota { cause, resets_at }, Remedy::Wait(wait)),
            _ if status == 413 || says(TOO_LONG) => {
                let advice = "give a shorter task, or use a model with a larger window";
                (ProviderError::Protocol(format!("{cause} ({advice})")), Remedy::Shorten(window_named_in(&words)))
            }
            _ if says(NO_TOOLS) => (ProviderError::Protocol(cause), Remedy::DropTools),
            400 if says(&["thinking"]) && says(&["`signature`", "different conversation"]) => {
                (ProviderError::Protocol(cause), Remedy::DropThoughts)
            }
            408 | 409 | 500.. => (ProviderError::Transient(cause), Remedy::Wait(wait)),
            404 | 405 | 300..400 => (
                ProviderError::Protocol(format!("{cause} (check the provider's `model` and `base_url`)")),
                Remedy::None,
            ),
            ..300 => (
                ProviderError::Protocol(format!(
                    "{cause} (that is no event stream: check the provider's `api` and `base_url`)"
                )),
                Remedy::None,
            ),
            _ => (ProviderError::Protocol(cause), Remedy::None),
        };
        Self { error, remedy }
    }
}

fn window_named_in(message: &str) -> Option<usize> {
    BEFORE_WINDOW.iter().find_map(|before| {
        message.split_once(before)?.1.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
    })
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

/// Gemini says it in the body, as in `"retryDelay": "17s"`.
fn retry_delay(error: &Value) -> Option<Duration> {
    let delay = error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}
