//! What the parts of a run share.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use shiftboss_config::{Choice, Provider};
use shiftboss_core::{Billing, Event, Level, Prompt, Session};
use shiftboss_sandbox::Sandbox;
use shiftboss_store::Tree;
use shiftboss_tools::Toolbox;

use crate::budget::Budget;
use crate::checks::{Baseline, Checks, Recent};
use crate::context::LastFailures;
use crate::reporter::Reporter;
use crate::tracking::Tracker;
use crate::turns::Tries;
use crate::vault::Credentials;
use crate::verdict::{Remedy, Verdict};
use crate::{Engine, Task};

pub struct Run {
    pub engine: Arc<Engine>,
    pub task: Task,
    pub branch: Option<String>,
    pub checks: Checks,
    pub tools: Toolbox,
    /// That of an agent that keeps its own tools, during its turn.
    pub agent_sandbox: Mutex<Option<Arc<Sandbox>>>,
    /// `None` in a read-only run.
    pub tracker: Option<Arc<Tracker>>,
    /// The tool calls that may have changed something, ignored files included.
    pub writes: AtomicU64,
    /// Locked while it is taken.
    pub baseline: tokio::sync::Mutex<Option<Arc<Baseline>>>,
    pub recent: Mutex<Recent>,
    pub reporter: Arc<Reporter>,
    pub budget: Arc<Budget>,
    pub credentials: Credentials,
    pub last_failures: Option<LastFailures>,
}

/// One message of the user's, and how to serve it.
pub struct Request<'a> {
    pub prompt: Prompt,
    pub choice: &'a Choice,
    pub model: Option<&'a str>,
    /// It may be a mere question, which needs no checks.
    pub is_chat: bool,
    pub writes_before: u64,
}

impl Request<'_> {
    pub fn model_for(&self, provider: &Provider) -> Option<&str> {
        self.choice.model_for(provider, self.model)
    }
}

/// What has happened so far, whichever way the run ends.
#[derive(Default)]
pub struct Progress {
    pub agent: Option<Agent>,
    pub provider: Option<String>,
    /// `None` until a provider has been engaged.
    pub level: Option<Level>,
    pub turns: u32,
    pub tries: Tries,
    /// Who gets the next turn.
    pub next: Next,
    /// That of the provider that is serving.
    pub billing: Option<Billing>,
    /// For the agent, with the next message.
    pub news: String,
    /// The files as the last diffs showed them.
    pub tree: Option<Tree>,
    /// The last verdict from the checks, and the [`Run::state`] that it holds for.
    pub judged: Option<((u64, Tree), Verdict, Remedy)>,
    pub answer: String,
    pub files: Vec<String>,
    pub too_large: Vec<String>,
    /// Ignored files that the file tools changed.
    pub ignored_edits: BTreeSet<String>,
    pub terminated: Vec<String>,
    pub commit: Option<String>,
}

#[derive(Default, PartialEq, Eq)]
pub enum Next {
    #[default]
    Same,
    /// The provider after this one.
    Following,
    /// None could serve, so all are tried again.
    First,
}

pub struct Agent {
    /// Its provider's.
    pub name: String,
    pub session: Box<dyn Session>,
    /// It has been given its first prompt.
    pub has_listened: bool,
}

impl Progress {
    pub async fn dismiss_agent(&mut self) {
        if let Some(agent) = self.agent.take() {
            agent.session.close().await;
        }
    }
}

impl Run {
    pub(crate) fn id(&self) -> &str {
        &self.reporter.journal.run.id
    }

    pub(crate) fn emit(&self, event: Event) {
        self.reporter.emit(event);
    }

    pub(crate) fn state(&self, progress: &Progress) -> Option<(u64, Tree)> {
        Some((self.writes.load(Ordering::Relaxed), progress.tree.clone()?))
    }

    /// From now on a change is the user's, unless a command has left something running.
    pub(crate) fn rest(&self) {
        if let Some(tracker) = self.tracker.as_ref().filter(|tracker| tracker.is_behind()) {
            let edited = self.reporter.take_edited();
            self.note_approved_edits(&edited);
            tracker.rest(edited, self.may_be_writing());
        }
    }

    /// Whether something is running that could change the workspace without a call to a tool.
    pub(crate) fn may_be_writing(&self) -> bool {
        self.tools.sandbox.has_leftovers() || crate::lock(&self.agent_sandbox).is_some()
    }

    pub(crate) fn keep_spending(&self) {
        self.reporter.journal.keep(&self.budget.spending());
    }
}
