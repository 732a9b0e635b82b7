use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Address, Level};

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display, strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// The tree changed, the checks pass on exactly that tree, and they were not weakened.
    Verified,
    /// Nothing changed and no check fails.
    Unchanged,
    /// The tree changed and the project has no check.
    Unverified,
    /// The checks pass, but a person should look at why; or only earlier failures remain.
    NeedsReview,
    /// Checks fail or cannot start, or the provider broke.
    Failed,
    /// No provider could serve.
    Unavailable,
    /// It goes on once a person has agreed.
    Waiting,
    /// Out of time, turns or money.
    Limit,
    /// Cancelled or killed.
    #[default]
    Interrupted,
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Verified | Self::Unchanged | Self::Unverified => 0,
            Self::NeedsReview | Self::Failed => 1,
            Self::Unavailable => 3,
            Self::Waiting => 4,
            Self::Limit => 5,
            Self::Interrupted => 130,
        }
    }
}

/// How a run ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct RunResult {
    pub run: String,
    /// Where the agent worked. `None` if no provider was engaged.
    pub address: Option<Address>,
    /// The API's turn that this is the result of.
    pub turn: Option<String>,
    pub status: Status,
    pub reason: String,
    /// What the user can do about it.
    pub hint: Option<String>,
    /// The configured name.
    pub provider: Option<String>,
    pub level: Option<Level>,
    /// The agent's last words. They have no say in `status`.
    pub answer: String,
    pub files: Vec<String>,
    /// Changed files of which no copy was kept, for their size.
    pub too_large: Vec<String>,
    /// The hash of the files that `status` holds for.
    pub tree: Option<String>,
    /// Why a person should look.
    pub doubts: Vec<String>,
    /// The files of existing tests that were changed.
    pub tests_changed: Vec<String>,
    /// A person has looked, and found it good.
    pub accepted: bool,
    pub worktree: Option<String>,
    pub branch: Option<String>,
    /// The worktree's work is in the checkout.
    pub applied: bool,
    pub commit: Option<String>,
    /// The last round of checks.
    pub checks: Vec<CheckReport>,
    /// Background processes that had to be ended.
    pub terminated: Vec<String>,
    pub usage: Usage,
    /// `None` when any request's price is unknown.
    pub cost_usd: Option<f64>,
    pub duration_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CheckReport {
    /// `test` or `lint`; in an event also `rerun`, `original` or `control`.
    pub name: String,
    pub command: String,
    pub outcome: CheckOutcome,
    pub exit_code: i32,
    pub duration_ms: u64,
    /// Its head and tail, when long.
    pub output: String,
    #[serde(flatten)]
    pub tests: TestChanges,
}

/// A check's tests by name, or a linter's findings, against what the check gave before the run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct TestChanges {
    pub fixed: Vec<String>,
    pub newly_failing: Vec<String>,
    pub still_failing: Vec<String>,
    /// They failed, and then passed when run alone.
    pub flaky: Vec<String>,
    pub no_longer_run: Vec<String>,
}

impl TestChanges {
    /// Each list that is not empty, after its name in words.
    pub fn lists(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        [
            ("fixed", &self.fixed[..]),
            ("newly failing", &self.newly_failing),
            ("still failing", &self.still_failing),
            ("flaky", &self.flaky),
            ("no longer run", &self.no_longer_run),
        ]
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckOutcome {
    Passed,
    Failed,
    TimedOut,
    CannotStart,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    /// Answered model requests, which is what `limits.turns` counts.
    pub requests: u32,
    /// Cached tokens included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
}

impl Usage {
    pub fn tokens(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.requests = self.requests.saturating_add(other.requests);
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cache_read_tokens = self.cache_read_tokens.saturating_add(other.cache_read_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
    }
}
