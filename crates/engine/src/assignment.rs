//! What a run is to do, kept from its start so that it can be continued under the same terms.

use serde::{Deserialize, Serialize};
use shiftboss_core::Scrubber;
use shiftboss_store::Note;

use crate::Charter;
use crate::checks::Checks;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub text: String,
    /// For a caller that must know the run's id before it starts. From [`Task::new_id`].
    #[serde(skip)]
    pub id: Option<String>,
    /// Instead of the routes.
    pub providers: Vec<String>,
    pub model: Option<String>,
    pub labels: Vec<String>,
    /// Instead of the configured or detected tests.
    pub verify: Vec<String>,
    /// A question: the workspace cannot be written, and no checks run.
    pub read_only: bool,
    pub tests_may_change: bool,
    /// Nothing is changed until a person has approved the agent's plan.
    pub plan: bool,
    /// The work is done in a copy of the checkout, on a branch of its own.
    pub worktree: bool,
    /// Work that ends well is committed.
    pub commit: bool,
    /// With nobody to ask, a question is parked, unless the configuration is stricter.
    pub parks: bool,
    /// It came from another machine, and is not passed on again.
    pub is_guest: bool,
    pub charter: Option<Charter>,
    /// The configuration file that was named for it, if any.
    pub config_file: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Assignment {
    pub task: Task,
    /// Where in the workspace the user was.
    pub directory: String,
    pub branch: Option<String>,
    /// `None` until the workspace is set up.
    pub checks: Option<Checks>,
    /// Those that the set-up has downloaded from.
    pub registries: Vec<String>,
}

impl Task {
    pub fn new_id() -> String {
        shiftboss_store::new_id()
    }
}

impl Note for Assignment {
    const NAME: &str = "assignment";
}

impl Assignment {
    pub fn scrubbed(&self, scrubber: &Scrubber) -> Self {
        let mut json = serde_json::to_value(self).unwrap_or_default();
        scrubber.scrub_json(&mut json);
        serde_json::from_value(json).unwrap_or_default()
    }
}
