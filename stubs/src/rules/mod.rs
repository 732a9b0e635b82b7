//! What each vendor refuses with a 400.

/// Ends the check with that reason unless the condition holds.
macro_rules! require {
    ($condition:expr, $($reason:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($reason)+));
        }
    };
}

mod anthropic;
mod chat;
mod gemini;
mod gemini_schema;
mod responses;

use axum::http::HeaderMap;
pub use gemini::IssuedCalls;

use crate::Request;
use crate::request::Format;

type Verdict = Result<(), String>;

pub fn check(format: Format, request: &Request, headers: &HeaderMap, issued: &IssuedCalls) -> Verdict {
    require!(request.body.is_object(), "The request body is not a JSON object.");
    require!(!request.model().is_empty(), "model: Field required");
    match format {
        Format::Anthropic => anthropic::check(request, headers),
        Format::Chat => chat::check(request),
        Format::Responses => responses::check(request),
        Format::Gemini => gemini::check(request, issued),
    }
}

/// Letters, digits and the given signs.
fn is_name(name: &str, signs: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
}

/// Takes one of the open calls off the list, if it is there.
fn settle(open: &mut Vec<&str>, id: &str) -> bool {
    open.iter().position(|call| *call == id).map(|index| open.remove(index)).is_some()
}
