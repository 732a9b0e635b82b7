//! Requests and answers. The comments here become the OpenAPI document's descriptions.

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, json};
use shiftboss_core::{Action, Address, Level, Phase, RunResult};
use utoipa::openapi::{Object, RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

/// Nothing here can loosen the server's policy.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRun {
    /// A git checkout under the server's roots, absolute or from the folder it was started in; or `bundle:ID`.
    #[schema(min_length = 1)]
    pub repo: String,
    /// A configured provider, or several with commas in order of preference. Default: the routes decide.
    pub provider: Option<String>,
    /// The model to ask for.
    pub model: Option<String>,
    /// For the routes to match.
    #[serde(default)]
    pub labels: Vec<String>,
    /// Its turns are questions: nothing can be written, and no checks run.
    #[serde(default)]
    pub read_only: bool,
    /// Commit each turn that ends well, on the run's branch.
    #[serde(default)]
    pub commit: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CreatedRun {
    pub id: String,
    pub address: Address,
    /// On the server.
    pub worktree: String,
}

#[derive(Debug, Clone)]
pub struct RunView {
    pub facts: RunFacts,
    pub result: RunResult,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct RunFacts {
    pub id: String,
    pub status: Phase,
    /// Its first line.
    pub task: String,
    pub repo: String,
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
    /// It was made through the API, and so takes turns. Other runs can only be watched.
    pub served: bool,
}

/// One object, in which the wider `status` takes the place of the result's.
impl Serialize for RunView {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let parts = [json!(self.result), json!(self.facts)];
        let fields =
            parts.into_iter().filter_map(|part| if let Value::Object(fields) = part { Some(fields) } else { None });
        fields.flatten().collect::<Map<_, _>>().serialize(serializer)
    }
}

impl PartialSchema for RunView {
    fn schema() -> RefOr<Schema> {
        let mut whole = Object::new();
        for part in [RunResult::schema(), RunFacts::schema()] {
            if let RefOr::T(Schema::Object(part)) = part {
                whole.properties.extend(part.properties);
            }
        }
        whole.required = whole.properties.keys().cloned().collect();
        whole.description = Some("The result object. Until there is a result, its fields are empty.".into());
        whole.into()
    }
}

impl ToSchema for RunView {
    fn schemas(schemas: &mut Vec<(String, RefOr<Schema>)>) {
        RunResult::schemas(schemas);
        RunFacts::schemas(schemas);
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTurn {
    /// The task, or what to do next.
    #[schema(pattern = r"[^\s\u0085\ufeff]")]
    pub prompt: String,
}

/// The turn is stored and queued, which is neither done nor permitted anything.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct AcceptedTurn {
    pub id: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct TurnView {
    pub id: String,
    pub prompt: String,
    pub status: Phase,
    #[schema(value_type = String, format = DateTime)]
    pub accepted_at: Timestamp,
    /// Once it has ended.
    pub result: Option<RunResult>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ApprovalView {
    pub id: String,
    pub run: String,
    pub repo: String,
    /// The first line of the run's task.
    pub task: String,
    #[schema(value_type = String, format = DateTime)]
    pub asked_at: Timestamp,
    /// An approval covers exactly this, with `diff`.
    pub action: Action,
    pub reason: String,
    /// For an edit.
    pub diff: Option<String>,
    /// The one that its run belongs to.
    pub campaign: Option<String>,
    /// Null while it waits.
    pub decision: Option<Choice>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub decision: Choice,
    /// For the agent, with a denial.
    #[serde(default)]
    pub message: String,
    /// The same decision holds wherever this very question is asked in the run's campaign, now or later.
    #[serde(default)]
    pub campaign: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    Approve,
    Deny,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct StoredBlob {
    /// The BLAKE3 hash of its bytes.
    pub id: String,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ProviderView {
    pub name: String,
    pub r#type: String,
    pub model: Option<String>,
    pub level: Option<Level>,
    /// It is installed, has a credential and is not cooling down.
    pub ready: bool,
    pub problem: Option<String>,
    pub hint: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub cool_down_until: Option<Timestamp>,
}

/// The runs that were started on one day (UTC) and answered by one provider.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct DayStats {
    #[schema(format = Date)]
    pub date: String,
    pub provider: String,
    /// Those that came to an end by themselves.
    pub runs: u32,
    pub verified: u32,
    /// The sum of the costs that are known.
    pub cost_usd: f64,
    /// How many runs have an unknown cost.
    pub unpriced: u32,
}

/// The body of every 4xx and 5xx answer.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// The cause.
    pub error: String,
    /// The fix.
    pub hint: Option<String>,
}
