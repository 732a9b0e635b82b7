//! One task in one repository, and where it stands.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use shiftboss_config::{JobSpec, Work};
use shiftboss_core::{RunResult, Status};
use shiftboss_engine::is_skipped;
use shiftboss_store::StoredJob;
use strum::VariantNames;
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};

pub type Job = StoredJob<JobSpec, Progress>;

/// It is stored, so a field may only be added, with a default.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub base: Option<Base>,
    /// As the file had it when the task was begun.
    pub work: Option<Work>,
    /// The commits of earlier attempts.
    pub replaces: Vec<String>,
    /// It was named by `fleet retry`, with these providers instead of its own, if any.
    pub retry: Option<Vec<String>>,
    pub abroad: Abroad,
    pub publication: Publication,
}

/// What a task starts from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Base {
    /// The local repository, or our clone.
    pub checkout: PathBuf,
    pub commit: String,
    /// What a pull request is to be merged into. Empty if the checkout was on no branch.
    pub branch: String,
}

/// Its course on Temporal.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Abroad {
    /// How many workflows have ended.
    pub legs: u32,
    /// The task queue and the order of the one that has not.
    pub out: Option<(String, String)>,
    /// The worker that has its journal, and how many events of that are known here.
    pub worker: Option<(String, usize)>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Publication {
    /// Noted before each push.
    pub pushed: Vec<String>,
    pub url: Option<String>,
    /// The hash of the title and body that it was last given.
    pub told: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Pending,
    /// The task that it needs has not ended well.
    Blocked,
    Skipped,
    Running,
    #[serde(untagged)]
    Ended(Status),
}

/// One task in one repository.
#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
#[schema(as = CampaignTask)]
pub struct Row {
    pub repo: String,
    /// Its id.
    pub task: String,
    pub status: Standing,
    pub run: Option<String>,
    /// Once its work is committed.
    pub branch: Option<String>,
    pub commit: Option<String>,
    /// The repository that has the branch: `repo` itself, or a clone of it.
    pub checkout: Option<String>,
    /// Null if no model was called.
    pub provider: Option<String>,
    pub reason: String,
    pub hint: Option<String>,
    pub accepted: bool,
    pub files: Vec<String>,
    pub cost_usd: Option<f64>,
    pub duration_ms: u64,
    pub pull_request: Option<String>,
}

impl Row {
    /// `need` is the row of the task that it starts from.
    pub(crate) fn of(job: &Job, need: Option<&Self>) -> Self {
        let result = job.result.clone().filter(|_| !job.is_taken && job.progress.abroad.out.is_none());
        let (status, reason) = match (&result, need) {
            (Some(result), _) if is_skipped(result) => (Standing::Skipped, result.reason.clone()),
            (Some(result), _) => (Standing::Ended(result.status), result.reason.clone()),
            _ if job.is_taken => (Standing::Running, String::new()),
            _ if job.progress.abroad.out.is_some() => {
                (Standing::Running, "it is on Temporal, and `fleet run` collects it".into())
            }
            _ if job.run.is_some() => (Standing::Ended(Status::Interrupted), "it was killed".into()),
            (_, need) => need.map_or((Standing::Pending, String::new()), Self::for_dependant),
        };
        let RunResult { branch, commit, provider, hint, accepted, files, cost_usd, duration_ms, .. } =
            result.unwrap_or_default();
        Self {
            repo: job.spec.repo.clone(),
            task: job.spec.task.clone(),
            run: job.run.clone(),
            checkout: job.progress.base.as_ref().map(|base| base.checkout.to_string_lossy().into_owned()),
            pull_request: job.progress.publication.url.clone(),
            status,
            reason,
            branch,
            commit,
            provider,
            hint,
            accepted,
            files,
            cost_usd,
            duration_ms,
        }
    }

    /// How a task stands that needs this one and has not begun.
    pub(crate) fn for_dependant(&self) -> (Standing, String) {
        match self.status {
            Standing::Skipped => (Standing::Skipped, format!("{} was skipped", self.task)),
            _ if self.is_bad() => (Standing::Blocked, format!("it needs {}", self.task)),
            _ => (Standing::Pending, String::new()),
        }
    }

    /// It has been done, and another task can start from it.
    pub fn is_good(&self) -> bool {
        matches!(self.status, Standing::Ended(status) if status.exit_code() == 0 || self.accepted)
    }

    /// It stays as it is until a person does something.
    fn is_bad(&self) -> bool {
        matches!(self.status, Standing::Blocked | Standing::Ended(Status::Failed | Status::Limit | Status::NeedsReview))
            && !self.accepted
    }

    pub fn exit_code(&self) -> u8 {
        match self.status {
            _ if self.is_good() => 0,
            Standing::Skipped | Standing::Blocked => 0,
            Standing::Pending | Standing::Running | Standing::Ended(Status::Interrupted) => Status::Limit.exit_code(),
            Standing::Ended(status) => status.exit_code(),
        }
    }
}

/// The lowest above 0, which is the gravest: a failure, then no provider, then a question, then what is unfinished.
pub fn exit_code(rows: &[Row]) -> u8 {
    rows.iter().map(Row::exit_code).filter(|code| *code > 0).min().unwrap_or_default()
}

impl Standing {
    fn names() -> impl Iterator<Item = &'static str> {
        Status::VARIANTS.iter().copied().chain(["skipped", "blocked", "running", "pending"])
    }

    /// How many there are of each, the best first.
    pub fn tally(standings: impl Iterator<Item = Self>) -> Vec<(Self, usize)> {
        let mut tally: Vec<(Self, usize)> = Self::names().filter_map(|name| Some((name.parse().ok()?, 0))).collect();
        for standing in standings {
            tally.iter_mut().filter(|(known, _)| *known == standing).for_each(|(_, number)| *number += 1);
        }
        tally.retain(|(_, number)| *number > 0);
        tally
    }
}

impl FromStr for Standing {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        shiftboss_core::text::status_among(text, Self::names())
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

impl utoipa::PartialSchema for Standing {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new().schema_type(Type::String).enum_values(Some(Self::names())).into()
    }
}

impl utoipa::ToSchema for Standing {}
