//! HTTP errors, in each vendor's shape and words.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::request::Format;

pub fn scripted(format: Format, status: u16, retry_after: Option<u32>, key: &str) -> Response {
    let message = format!("scripted {} for the key {key}", kind(status));
    if format != Format::Gemini {
        let wait = retry_after.map(|seconds| [(header::RETRY_AFTER, seconds.to_string())]);
        return (wait, reject(format, status, &message)).into_response();
    }
    let detail = |kind: &str| format!("type.googleapis.com/google.rpc.{kind}");
    let (status, message, details) = match (status, retry_after) {
        (401, _) => {
            let reason = json!({"@type": detail("ErrorInfo"), "reason": "API_KEY_INVALID", "domain": "googleapis.com"});
            (400, format!("API key not valid. Please pass a valid API key. ({message})"), vec![reason])
        }
        (_, Some(wait)) => {
            (status, message, vec![json!({"@type": detail("RetryInfo"), "retryDelay": format!("{wait}s")})])
        }
        (_, None) => return reject(format, status, &message),
    };
    let mut body = body(format, status, &message);
    body["error"]["details"] = details.into();
    respond(status, body)
}

pub fn reject(format: Format, status: u16, message: &str) -> Response {
    respond(status, body(format, status, message))
}

pub fn overflow(format: Format, tokens: usize, window: usize) -> Value {
    let message = match format {
        Format::Anthropic => format!("prompt is too long: {tokens} tokens > {window} maximum"),
        Format::Chat => format!(
            "This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} \
             tokens. Please reduce the length of the messages."
        ),
        Format::Responses => {
            "Your input exceeds the context window of this model. Please adjust your input and try again.".into()
        }
        Format::Gemini => {
            format!("The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window}).")
        }
    };
    let mut body = body(format, 400, &message);
    if let Format::Chat | Format::Responses = format {
        body["error"]["param"] = if format == Format::Chat { "messages" } else { "input" }.into();
        body["error"]["code"] = "context_length_exceeded".into();
    }
    body
}

pub fn respond(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST), Json(body)).into_response()
}

pub fn body(format: Format, status: u16, message: &str) -> Value {
    match format {
        Format::Anthropic => {
            let kind = match status {
                403 => "permission_error",
                404 => "not_found_error",
                413 => "request_too_large",
                529 => "overloaded_error",
                _ => kind(status),
            };
            json!({"type": "error", "error": {"type": kind, "message": message}})
        }
        Format::Chat | Format::Responses => {
            let (kind, code) = match status {
                401 => ("invalid_request_error", Some("invalid_api_key")),
                429 => ("requests", Some("rate_limit_exceeded")),
                500.. => ("server_error", None),
                _ => ("invalid_request_error", None),
            };
            json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
        }
        Format::Gemini => {
            let name = match status {
                401 => "UNAUTHENTICATED",
                403 => "PERMISSION_DENIED",
                404 => "NOT_FOUND",
                429 => "RESOURCE_EXHAUSTED",
                503 => "UNAVAILABLE",
                504 => "DEADLINE_EXCEEDED",
                500.. => "INTERNAL",
                _ => "INVALID_ARGUMENT",
            };
            json!({"error": {"code": status, "message": message, "status": name}})
        }
    }
}

fn kind(status: u16) -> &'static str {
    match status {
        401 => "authentication_error",
        429 => "rate_limit_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    }
}
