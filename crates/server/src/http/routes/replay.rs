//! The `Idempotency-Key` header.

use axum::http::{HeaderMap, StatusCode};
use serde::Serialize;
use shiftboss_api::IDEMPOTENCY_KEY;
use shiftboss_store::Request;
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::{ObjectBuilder, Required, Type};

use crate::http::problem::{Refusal, Reply};

const LONGEST_KEY: usize = 255;

pub struct Key;

/// `None` without a key. Bodies are the same if they mean the same.
pub fn request(headers: &HeaderMap, scope: &str, body: &impl Serialize) -> Reply<Option<Request>> {
    let Some(key) = headers.get(IDEMPOTENCY_KEY).filter(|key| !key.is_empty()) else { return Ok(None) };
    if key.len() > LONGEST_KEY {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, format!("the idempotency key is over {LONGEST_KEY} bytes")));
    }
    let hash = |bytes: &[u8]| blake3::hash(bytes).to_string();
    let fingerprint = hash(serde_json::json!(body).to_string().as_bytes());
    Ok(Some(Request { scope: scope.to_owned(), key: hash(key.as_bytes()), fingerprint }))
}

impl utoipa::IntoParams for Key {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let parameter = ParameterBuilder::new().name("Idempotency-Key").parameter_in(ParameterIn::Header);
        let promise =
            "With the same key and body the answer is the same, and nothing is made twice. Another body is 409.";
        let schema = ObjectBuilder::new().schema_type(Type::String).max_length(Some(LONGEST_KEY));
        vec![parameter.required(Required::False).description(Some(promise)).schema(Some(schema)).build()]
    }
}
