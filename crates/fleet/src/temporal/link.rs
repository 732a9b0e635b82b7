//! The two servers that the foreman and the workers share, and what travels through them.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shiftboss_api::ClientError;
use shiftboss_config::{Attachments, JobSpec};
use shiftboss_core::{Action, Event, RunResult, Secret};
use temporalio_client::{Client, ClientOptions, Connection};
use url::Url;

use crate::FleetError;

/// For a restart of the shiftboss server.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct Link {
    pub(super) temporal: Client,
    pub(super) hub: shiftboss_api::Client,
}

/// For a worker.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub run: String,
    /// Its `providers` are the whole route.
    pub spec: JobSpec,
    pub attachments: Attachments,
    /// The blob of the files to start from.
    pub tree: String,
    pub parks: bool,
    pub answers: Vec<Answer>,
    /// The worker that has had the run, and how many of its events are known.
    pub known: Option<(String, usize)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    pub fingerprint: String,
    pub approved: bool,
    pub message: String,
}

/// From a worker.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    /// With the number of events that its journal has.
    pub worker: (String, usize),
    /// Those of the route that it has.
    pub providers: Vec<String>,
    pub events: Vec<Event>,
    pub result: RunResult,
    /// The blob of its work.
    pub work: Option<String>,
    pub questions: Vec<Question>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Question {
    pub fingerprint: String,
    pub action: Action,
    pub reason: String,
    pub diff: Option<String>,
}

/// Every worker serves the one without a provider, for tasks that are only a script.
pub(super) fn provider_queue(provider: Option<&str>) -> String {
    provider.map_or("shiftboss/script".into(), |name| format!("shiftboss/provider/{}", name.to_lowercase()))
}

pub(super) fn worker_queue(worker: &str) -> String {
    format!("shiftboss/worker/{worker}")
}

impl Link {
    /// Temporal is found as its own tools find it: by `TEMPORAL_ADDRESS` and its kin, or `temporal.toml`.
    pub async fn connect(hub: Url, token: Secret) -> Result<Self, FleetError> {
        let away = |error: &dyn std::error::Error| {
            let fix = "start it, or set TEMPORAL_ADDRESS; `temporal server start-dev` is enough to try";
            FleetError::refused(format!("Temporal cannot be reached: {error}"), fix)
        };
        let (connection, client) = ClientOptions::load_from_config(Default::default()).map_err(|error| away(&error))?;
        let connection = Connection::connect(connection).await.map_err(|error| away(&error))?;
        let (temporal, hub) = (
            Client::new(connection, client).map_err(|error| away(&error))?,
            shiftboss_api::Client::new(hub, token, PATIENCE)?,
        );
        hub.with_patience(Duration::from_secs(2)).has_blob("none").await.map_err(|error| {
            FleetError::refused(
                error.to_string(),
                "start `shiftboss serve`, name it with --server, and export its SHIFTBOSS_TOKEN",
            )
        })?;
        Ok(Self { temporal, hub })
    }

    pub(super) async fn put(&self, message: &(impl Serialize + Sync)) -> Result<String, FleetError> {
        let file = tempfile::NamedTempFile::new()?;
        tokio::fs::write(&file, serde_json::to_vec(message).map_err(std::io::Error::from)?).await?;
        Ok(self.hub.upload(file.path()).await?)
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, id: &str) -> Result<T, FleetError> {
        let parsed = serde_json::from_slice(&tokio::fs::read(self.fetch(id).await?).await?);
        parsed.map_err(|error| {
            FleetError::refused(format!("a message cannot be read: {error}"), "run one version of shiftboss everywhere")
        })
    }

    pub(super) async fn fetch(&self, id: &str) -> Result<tempfile::TempPath, FleetError> {
        let file = tempfile::NamedTempFile::new()?.into_temp_path();
        self.hub.download_blob(id, &file).await?;
        Ok(file)
    }
}

impl From<ClientError> for FleetError {
    fn from(error: ClientError) -> Self {
        if error.is_inconclusive() { Self::Away(error.to_string()) } else { error.to_string().into() }
    }
}
