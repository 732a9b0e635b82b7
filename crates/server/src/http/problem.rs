//! Errors as the API gives them, and the extractors that refuse in that form.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use shiftboss_api::Problem;
use shiftboss_core::Hinted;
use shiftboss_core::text::headline;
use shiftboss_engine::EngineError;
use shiftboss_store::StoreError;

pub const LARGEST_BODY: usize = 1 << 20;
const BODY_PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);
/// A message may quote the request.
const LONGEST_MESSAGE: usize = 1000;

pub type Reply<T> = Result<T, Refusal>;

#[derive(Debug)]
pub struct Refusal(StatusCode, Problem);

impl Refusal {
    pub fn new(status: StatusCode, cause: impl AsRef<str>) -> Self {
        Self(status, Problem { error: headline(cause.as_ref(), LONGEST_MESSAGE), hint: None })
    }

    pub fn missing(what: &str, listing: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no such {what}"))
            .with_hint(format!("`{listing}` lists them"))
    }

    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.1.hint = Some(hint.into());
        self
    }

    pub fn of(status: StatusCode, error: &dyn Hinted) -> Self {
        Self(status, Problem { hint: error.hint(), ..Self::new(status, error.to_string()).1 })
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let advice = match self.0 {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::TOO_MANY_REQUESTS => Some([(header::RETRY_AFTER, "5")]),
            _ => None,
        };
        (self.0, advice, Json(self.1)).into_response()
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        let status = match error {
            StoreError::KeyReused
            | StoreError::NotInCampaign(_)
            | StoreError::AlreadyDecided { .. }
            | StoreError::StillRunning(_)
            | StoreError::WorkspaceBusy(_) => StatusCode::CONFLICT,
            StoreError::NoSuchRun(_) | StoreError::NoSuchApproval(_) => StatusCode::NOT_FOUND,
            StoreError::QueueFull { .. } => StatusCode::TOO_MANY_REQUESTS,
            StoreError::BadBundle(_) => StatusCode::UNPROCESSABLE_ENTITY,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::of(status, &error)
    }
}

impl From<EngineError> for Refusal {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::Store(error) => error.into(),
            EngineError::Config(_) | EngineError::Refused { .. } => Self::of(StatusCode::UNPROCESSABLE_ENTITY, &error),
            _ => Self::of(StatusCode::INTERNAL_SERVER_ERROR, &error),
        }
    }
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        StoreError::from(error).into()
    }
}

/// A JSON object, whatever `Content-Type` says: `curl -d` sends another, and it is the token that keeps forms out.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Reply<Self> {
        let bytes = tokio::time::timeout(BODY_PATIENCE, Bytes::from_request(request, state)).await;
        let bytes = bytes.map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time"))?;
        let bytes = bytes.map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => Refusal::new(status, "the body is over the limit of 1 MB")
                .with_hint("put the bulk in a file of the repository, and name it"),
            status => Refusal::new(status, rejection.body_text()),
        })?;
        let json: Value = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
            .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, format!("the body is not JSON: {error}")))?;
        let unfit = |cause: String| {
            Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, cause).with_hint("/openapi.json describes the body")
        };
        match json.is_object() {
            true => serde_path_to_error::deserialize(json).map(Self).map_err(|error| unfit(error.to_string())),
            false => Err(unfit("the body is not a JSON object".into())),
        }
    }
}

/// One of axum's extractors for a path or a query.
pub struct Given<T>(pub T);

impl<T: FromRequestParts<S, Rejection: ToString>, S: Send + Sync> FromRequestParts<S> for Given<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Reply<Self> {
        let found = T::from_request_parts(parts, state).await;
        found.map(Self).map_err(|rejection| Refusal::new(StatusCode::BAD_REQUEST, rejection.to_string()))
    }
}
