use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{CancellationToken, Host, Launch, Past, ProviderError, Vault};

/// Something that can decide an agent's next step: our own model loop, or a vendor's CLI.
#[async_trait]
pub trait Provider: Send + Sync {
    /// The name that the configuration gives it.
    fn name(&self) -> &str;

    /// The model used when a run names none. `None` leaves the choice to the vendor.
    fn default_model(&self) -> Option<&str>;

    fn level(&self) -> Level;

    /// How its program is started, without a credential. `None` if it has none. A program inside `workspace` does not
    /// count, since an agent could have put it there.
    fn program(&self, workspace: &Path) -> Result<Option<Launch>, ProviderError>;

    /// Says whether it is installed and has a credential. Quick, and spends nothing: a credential that the vendor
    /// will refuse still passes.
    async fn probe(&self, workspace: &Path, vault: &dyn Vault) -> Result<Probe, ProviderError>;

    async fn open(&self, spec: SessionSpec, host: Arc<dyn Host>) -> Result<Box<dyn Session>, ProviderError>;
}

/// One conversation. Each turn sees the ones before it.
#[async_trait]
pub trait Session: Send {
    /// Works on `prompt` until the model stops calling tools. Returns promptly once `cancel` fires.
    async fn turn(&mut self, prompt: &Prompt, cancel: &CancellationToken) -> Result<TurnEnd, ProviderError>;

    /// Ends whatever the session started.
    async fn close(self: Box<Self>);
}

#[derive(Debug, Clone)]
pub struct SessionSpec {
    pub workspace: PathBuf,
    pub model: Option<String>,
    /// Nothing may be changed.
    pub read_only: bool,
    /// The system prompt, or what to add to the vendor's.
    pub instructions: String,
    /// The size of the task that the first prompt will carry.
    pub task_bytes: usize,
    /// How many tokens a request and its answer may take.
    pub window: usize,
    /// What has happened in the run so far, under an earlier agent.
    pub history: Vec<Past>,
}

/// What a turn starts with. As one text, the excerpts come first.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Prompt {
    /// What the agent could look up again, and so may be dropped from a full window.
    pub excerpts: String,
    pub text: String,
    /// It says what the user wants, so it is never replaced by a summary while it is the latest to do so.
    pub is_wish: bool,
    /// The answer is only to be shown, whatever edits it describes.
    pub is_for_show: bool,
}

impl From<String> for Prompt {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl fmt::Display for Prompt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.excerpts, self.text)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TurnEnd {
    Done {
        answer: String,
    },
    Cancelled,
    /// Cancelled, but the agent did not stop, so the session is of no more use.
    Abandoned,
}

/// How much of what the agent does passes through shiftboss. The strictest comes first.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Level {
    /// It has only our tools.
    AllTools,
    /// It keeps some tools of its own, and asks the policy before using them.
    Asks,
    /// It works on the workspace itself, and only the sandbox bounds it. Its session lasts for one turn.
    SandboxOnly,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Billing {
    /// A plan: tokens have no price that we could know.
    Subscription,
    /// By the token.
    Metered,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Probe {
    /// Where the credential comes from, never its value.
    pub credential: String,
    pub billing: Billing,
    /// It is set up, but what it has cannot be used. So nothing else is to be picked in its place.
    pub obstacle: Option<ProviderError>,
}

impl Probe {
    pub fn new(credential: impl Into<String>, billing: Billing) -> Self {
        Self { credential: credential.into(), billing, obstacle: None }
    }
}
