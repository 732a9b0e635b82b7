//! Every request here can be repeated without harm, and is, for as long as the server seems only to be away.

use std::io;
use std::path::Path;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use reqwest::{Method, RequestBuilder, Response, StatusCode, header};
use serde::Serialize;
use serde::de::DeserializeOwned;
use shiftboss_core::{Event, HostPattern, Secret};
use tokio::io::AsyncWriteExt;
use url::Url;

use crate::{
    AcceptedTurn, Answer, ApprovalView, BLOB_TYPE, CreatedRun, IDEMPOTENCY_KEY, LAST_EVENT_ID, NewRun, NewTurn,
    Problem, StoredBlob, TurnView,
};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
/// Copying a large checkout takes a while. A stream of events has a sign of life every few seconds.
const READ_PATIENCE: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: Secret,
    patience: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The request may or may not have been carried out.
    #[error("{0}")]
    Unreachable(String),
    #[error("the server answered {status}: {}{}", problem.error, problem.hint.iter().map(|hint| format!("; {hint}")).collect::<String>())]
    Refused { status: u16, problem: Problem },
    #[error("the answer is not one of a shiftboss server: {0}")]
    Garbled(String),
    #[error("{0}")]
    File(#[from] io::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum SubmitError {
    /// No work has been started.
    #[error(transparent)]
    NotAccepted(ClientError),
    /// The run exists, and may be at work on the turn. The same submission finds both again.
    #[error("the run {} was made, but whether its turn was accepted is not known: {source}", run.id)]
    Unconfirmed { run: CreatedRun, source: ClientError },
}

#[derive(Debug)]
pub struct Submitted {
    pub run: CreatedRun,
    pub turn: String,
}

pub struct Followed {
    /// `None` for part of a text or an edit, which is not stored.
    pub number: Option<i64>,
    /// `None` for a kind that only a newer server knows.
    pub event: Option<Event>,
}

impl ClientError {
    pub fn status(&self) -> Option<u16> {
        if let Self::Refused { status, .. } = self { Some(*status) } else { None }
    }

    /// Whether the request may have been carried out nonetheless.
    pub fn is_inconclusive(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Garbled(_) | Self::Refused { status: 500.., .. })
    }
}

impl From<reqwest::Error> for ClientError {
    fn from(error: reqwest::Error) -> Self {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let server = error.url().map_or("the server".into(), |url| url.origin().ascii_serialization());
        Self::Unreachable(format!("{server} cannot be reached: {}", causes.last().unwrap_or(&error)))
    }
}

impl Client {
    /// A request is tried again for about `patience`.
    pub fn new(base: Url, token: Secret, patience: Duration) -> Result<Self, ClientError> {
        // A redirect would carry the workspace to a host that nobody configured.
        let mut http = reqwest::Client::builder()
            .connect_timeout(CONNECT_PATIENCE)
            .read_timeout(READ_PATIENCE)
            .redirect(reqwest::redirect::Policy::none());
        if HostPattern::of(&base).is_some_and(|host| host.loopback().is_some()) {
            http = http.no_proxy();
        }
        if base.scheme() == "http" {
            http = http.tls_certs_only([]);
        }
        Ok(Self { http: http.build()?, base, token, patience })
    }

    #[must_use]
    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { patience, ..self.clone() }
    }

    /// `HOST:PORT`, as in a run's address.
    pub fn server(&self) -> String {
        let (host, port) = (self.base.host_str(), self.base.port_or_known_default());
        format!("{}:{}", host.unwrap_or_default(), port.unwrap_or_default())
    }

    /// Makes a run and gives it a turn. With the same `key` it does neither twice.
    pub async fn submit(&self, run: &NewRun, turn: &NewTurn, key: &str) -> Result<Submitted, SubmitError> {
        let run: CreatedRun = self.post(&["runs"], run, key).await.map_err(SubmitError::NotAccepted)?;
        self.follow_up(run, turn, key).await
    }

    /// Gives a run another turn.
    pub async fn follow_up(&self, run: CreatedRun, turn: &NewTurn, key: &str) -> Result<Submitted, SubmitError> {
        match self.post(&["runs", &run.id, "turns"], turn, key).await {
            Ok(AcceptedTurn { id }) => Ok(Submitted { run, turn: id }),
            Err(source) if source.is_inconclusive() => Err(SubmitError::Unconfirmed { run, source }),
            Err(refusal) => Err(SubmitError::NotAccepted(refusal)),
        }
    }

    pub async fn turn(&self, run: &str, turn: &str) -> Result<TurnView, ClientError> {
        self.json(|| self.request(Method::GET, &["runs", run, "turns", turn])).await
    }

    pub async fn abort(&self, run: &str, turn: &str) -> Result<TurnView, ClientError> {
        self.json(|| self.request(Method::POST, &["runs", run, "turns", turn, "abort"])).await
    }

    pub async fn approvals(&self, run: &str) -> Result<Vec<ApprovalView>, ClientError> {
        self.json(|| self.request(Method::GET, &["runs", run, "approvals"])).await
    }

    pub async fn decide(&self, approval: &str, answer: &Answer) -> Result<ApprovalView, ClientError> {
        self.json(|| self.request(Method::POST, &["approvals", approval]).json(answer)).await
    }

    /// Those after the one with this number. Unless it `follows`, the stream ends with the last that is stored.
    pub async fn events(
        &self,
        run: &str,
        after: i64,
        follows: bool,
    ) -> Result<BoxStream<'static, Result<Followed, ClientError>>, ClientError> {
        let mut url = self.url(&["runs", run, "events"]);
        url.set_query(Some(if follows { "deltas=true" } else { "follow=false" }));
        let request = || self.http.get(url.clone()).bearer_auth(self.token.expose()).header(LAST_EVENT_ID, after);
        let response = self.persistently(|| async { checked(request().send().await?).await }).await?;
        let events = sse_stream::SseStream::from_bytes_stream(response.bytes_stream()).map_ok(|sent| Followed {
            number: sent.id.and_then(|id| id.parse().ok()),
            event: sent.data.and_then(|json| serde_json::from_str(&json).ok()),
        });
        Ok(events.map_err(|error| ClientError::Unreachable(format!("the events broke off: {error}"))).boxed())
    }

    /// Sends a file, unless the server has it, and returns its id.
    pub async fn upload(&self, file: &Path) -> Result<String, ClientError> {
        let path = file.to_owned();
        let hashing =
            move || io::Result::Ok(blake3::Hasher::new().update_reader(std::fs::File::open(path)?)?.finalize());
        let id = tokio::task::spawn_blocking(hashing).await.map_err(io::Error::other)??.to_string();
        if self.has_blob(&id).await? {
            return Ok(id);
        }
        let sending = || async {
            let body = tokio::fs::File::open(file).await?;
            let request = self.request(Method::PUT, &["blobs", &id]).header(header::CONTENT_TYPE, BLOB_TYPE);
            parsed(request.header(header::CONTENT_LENGTH, body.metadata().await?.len()).body(body).send().await?).await
        };
        self.persistently(sending).await.map(|StoredBlob { id }| id)
    }

    pub async fn has_blob(&self, id: &str) -> Result<bool, ClientError> {
        match self
            .persistently(|| async { checked(self.request(Method::HEAD, &["blobs", id]).send().await?).await })
            .await
        {
            Err(error) if error.status() == Some(404) => Ok(false),
            found => found.map(|_| true),
        }
    }

    pub async fn download_blob(&self, id: &str, file: &Path) -> Result<(), ClientError> {
        self.save(&["blobs", id], file).await
    }

    /// Saves the run's files as they are now, as a git bundle that builds on those it started with.
    pub async fn download(&self, run: &str, file: &Path) -> Result<(), ClientError> {
        self.save(&["runs", run, "bundle"], file).await
    }

    async fn save(&self, path: &[&str], file: &Path) -> Result<(), ClientError> {
        let saving = || async {
            let mut response = checked(self.request(Method::GET, path).send().await?).await?;
            let mut file = tokio::fs::File::create(file).await?;
            while let Some(chunk) = response.chunk().await? {
                file.write_all(&chunk).await?;
            }
            Ok(file.flush().await?)
        };
        self.persistently(saving).await
    }

    async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &impl Serialize,
        key: &str,
    ) -> Result<T, ClientError> {
        self.json(|| self.request(Method::POST, path).header(IDEMPOTENCY_KEY, key).json(body)).await
    }

    async fn json<T: DeserializeOwned>(&self, request: impl Fn() -> RequestBuilder) -> Result<T, ClientError> {
        self.persistently(|| async { parsed(request().send().await?).await }).await
    }

    async fn persistently<T, Attempt: Future<Output = Result<T, ClientError>>>(
        &self,
        attempt: impl FnMut() -> Attempt,
    ) -> Result<T, ClientError> {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(50))
            .with_max_delay(Duration::from_secs(2))
            .with_total_delay(Some(self.patience))
            .without_max_times()
            .with_jitter();
        let deadline = tokio::time::Instant::now() + self.patience;
        let is_passing = |error: &ClientError| {
            matches!(error, ClientError::Unreachable(_) | ClientError::Refused { status: 408 | 429 | 502..=504, .. })
                && tokio::time::Instant::now() < deadline
        };
        attempt.retry(pauses).when(is_passing).await
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.http.request(method, self.url(path)).bearer_auth(self.token.expose())
    }

    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        url.set_path(self.base.path().trim_end_matches('/').trim_end_matches("/v1"));
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        url
    }
}

async fn checked(response: Response) -> Result<Response, ClientError> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let unexplained =
        |status: StatusCode| Problem { error: status.canonical_reason().unwrap_or("?").into(), hint: None };
    Err(ClientError::Refused {
        status: status.as_u16(),
        problem: response.json().await.unwrap_or_else(|_| unexplained(status)),
    })
}

async fn parsed<T: DeserializeOwned>(response: Response) -> Result<T, ClientError> {
    let body = checked(response).await?.bytes().await?;
    serde_json::from_slice(&body).map_err(|error| ClientError::Garbled(error.to_string()))
}
