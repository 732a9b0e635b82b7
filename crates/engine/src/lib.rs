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
mod assignment;
mod brief;
mod budget;
mod capacity;
mod charter;
mod checks;
mod context;
mod conversation;
mod courier;
mod creating;
mod crowd;
mod doctor;
mod dotenv;
mod engaging;
mod error;
mod host;
mod opening;
mod parking;
mod plan;
mod price;
mod prompts;
mod race;
mod records;
mod replay;
mod reporter;
mod resume;
mod routing;
mod run;
mod scrutiny;
mod servers;
mod setup;
mod tracking;
mod turns;
mod vault;
mod verdict;
mod worktree;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pub use assignment::Task;
pub use charter::{Charter, is_skipped};
pub use conversation::Conversation;
pub use crowd::prepare_for_many_runs;
pub use doctor::{BackendHealth, ProviderHealth};
pub use error::EngineError;
pub use records::{Import, Litter, Record, Stats, Undone, collect_litter, stats};
pub use resume::Sequel;
pub use setup::workspace_of;
use shiftboss_config::Config;
use shiftboss_core::{Dirs, Event, Provider, ProviderError, ProviderSettings, Scrubber};
use shiftboss_tools::{Approver, blocking, lock};

/// Makes the provider for some settings. The engine itself knows none.
pub type Registry = fn(&ProviderSettings) -> Result<Box<dyn Provider>, ProviderError>;

/// Gives the engine for a folder, with a scrubber of its own, or the cause and the fix. Blocks.
pub type Engines = Box<dyn Fn(&std::path::Path) -> Result<Engine, String> + Send + Sync>;

/// One workspace under one configuration.
#[derive(Clone)]
pub struct Engine {
    pub dirs: Dirs,
    /// A real path.
    pub workspace: PathBuf,
    /// The user's checkout: the same, unless the workspace is a run's worktree.
    pub origin: PathBuf,
    /// Where in the workspace the user is.
    pub directory: PathBuf,
    pub config: Config,
    pub registry: Registry,
    pub scrubber: Scrubber,
    /// Starts empty. The workspace's files that the user's git runs or obeys.
    pub git_controls: OnceLock<Vec<PathBuf>>,
}

/// Whoever follows a run.
pub struct Audience {
    /// Gets every event in order, with secrets scrubbed.
    pub observer: Box<dyn Fn(&Event) + Send + Sync>,
    /// `None` for an unattended run.
    pub approver: Option<Arc<dyn Approver>>,
}
