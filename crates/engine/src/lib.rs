//! Takes a task from routing to verdict.
//!
//! ```text
//! task ─ route ─ checkpoint ─ context ─ provider turn ─ settle background work ─ checks ─ verdict
//!                                            ▲                                     │
//!                                            └─────────────── repair ◄─────────────┘
//! ```
//!
//! The verdict comes from the checkpoints and the checks. Nothing that the agent says has a part in it.

mod asking;
mod budget;
mod checks;
mod context;
mod conversation;
mod doctor;
mod dotenv;
mod error;
mod history;
mod host;
mod plan;
mod price;
mod prompts;
mod reporter;
mod review;
mod routing;
mod run;
mod servers;
mod setup;
mod tracker;
mod turns;
mod vault;
mod verdict;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pub use conversation::Conversation;
pub use doctor::{BackendHealth, ProviderHealth};
pub use error::EngineError;
pub use setup::workspace_of;
use shiftboss_config::Config;
use shiftboss_core::{Dirs, Event, Provider, ProviderError, ProviderSettings, Scrubber};
use shiftboss_tools::{Approver, blocking, lock};

/// Makes the provider for some settings. The engine itself knows none.
pub type Registry = fn(&ProviderSettings) -> Result<Box<dyn Provider>, ProviderError>;

/// One workspace under one configuration.
pub struct Engine {
    pub dirs: Dirs,
    /// A real path.
    pub workspace: PathBuf,
    /// Where in the workspace the user is.
    pub directory: PathBuf,
    pub config: Config,
    pub registry: Registry,
    pub scrubber: Scrubber,
    /// Starts empty. The workspace's files that the user's git runs or obeys.
    pub git_controls: OnceLock<Vec<PathBuf>>,
}

#[derive(Debug, Clone, Default)]
pub struct Task {
    pub text: String,
    /// Instead of the routes.
    pub providers: Vec<String>,
    pub model: Option<String>,
    pub labels: Vec<String>,
    /// A question: the workspace cannot be written, and no checks run.
    pub read_only: bool,
    pub tests_may_change: bool,
    /// Nothing is changed until a person has approved the agent's plan.
    pub plan: bool,
}

/// Whoever follows a run.
pub struct Audience {
    /// Gets every event in order, with secrets scrubbed.
    pub observer: Box<dyn Fn(&Event) + Send + Sync>,
    /// `None` for an unattended run.
    pub approver: Option<Arc<dyn Approver>>,
}
