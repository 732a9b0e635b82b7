//! The tools that every provider is given. This is the one place where an agent's wish becomes an action.
//!
//! A call passes the [`Gate`] first. Commands then run in the command sandbox. File tools run in this process, so they
//! open files only beneath the workspace and never through a link, whatever a command does meanwhile.

mod command;
mod digest;
mod edit;
mod files;
mod gate;
mod lint;
mod logs;
mod lookup;
mod outside;
mod read;
mod ruts;
mod sightings;
mod specs;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use digest::Digest;
pub use edit::{Previews, unified_diff};
pub use files::Files;
pub use gate::{Answer, Approver, Gate, Inbox, Parked, Question, Unanswered};
pub use lint::{Linter, Target, placed_findings};
pub use lookup::{Finder, too_large_to_embed};
pub use outside::Server;
pub use ruts::{MOST_REPEATS, Ruts, fingerprint};
use shiftboss_core::text::clip_middle;
use shiftboss_core::{CancellationToken, Event, Scrubber, ToolCall, ToolOutput, ToolSpec};
use shiftboss_sandbox::Sandbox;
pub use specs::{EDITORS, only_looks, specs};

use crate::specs::Arguments;

const ONLY_PLANNING: &str = "nothing can be changed until the plan is approved; answer with the plan";

/// Where events go.
pub type Emit = Arc<dyn Fn(Event) + Send + Sync>;

/// The error is for the model to read.
type ToolResult<T = String> = Result<T, String>;

pub struct Toolbox {
    pub specs: Vec<ToolSpec>,
    pub files: Files,
    pub gate: Gate,
    pub sandbox: Arc<Sandbox>,
    pub finder: Finder,
    pub linters: Vec<Linter>,
    pub servers: Vec<Server>,
    pub scrubber: Scrubber,
    pub emit: Emit,
    pub memory: Memory,
}

/// What the tools keep from one call to the next.
#[derive(Default)]
pub struct Memory {
    pub ruts: Ruts,
    jobs: command::Jobs,
    lint: lint::LintMemory,
    logs: logs::Logs,
    sightings: sightings::Sightings,
    turn: Mutex<Turn>,
}

#[derive(Default)]
pub struct Turn {
    pub cancel: CancellationToken,
    /// While the agent plans: a sandbox that cannot write the workspace.
    pub planning: Option<Arc<Sandbox>>,
}

impl Memory {
    /// After something else than the editor may have changed a file.
    pub fn forget_findings(&self) {
        self.lint.forget_findings();
    }

    /// What has changed so far is taken for the user's doing, whatever has run.
    pub fn forget_commands(&self) {
        self.sightings.forget_commands();
    }
}

/// Without secrets, and no longer than a model should be sent.
pub fn presentable(output: ToolOutput, scrubber: &Scrubber) -> ToolOutput {
    ToolOutput { text: clip_middle(&scrubber.scrub(&output.text), ToolOutput::LIMIT).into_owned(), ..output }
}

impl Toolbox {
    pub fn begin(&self, turn: Turn) {
        *lock(&self.memory.turn) = turn;
        self.memory.ruts.forget();
        self.memory.lint.forget_findings();
    }

    /// Ends all that the tools started.
    pub async fn stop(&self) {
        tokio::join!(self.sandbox.stop(), futures::future::join_all(self.servers.iter().map(Server::stop)));
    }

    /// Any tool but `run_tests`, which is the engine's, since its result may be the verdict.
    pub async fn call(&self, call: &ToolCall) -> ToolOutput {
        presentable(self.dispatch(call).await.unwrap_or_else(ToolOutput::error), &self.scrubber)
    }

    async fn dispatch(&self, call: &ToolCall) -> ToolResult<ToolOutput> {
        let arguments = Arguments::of(call)?;
        let text = match call.name.as_str() {
            name if EDITORS.contains(&name) && self.is_planning() => Err(ONLY_PLANNING.into()),
            "run_command" => return self.run_command(arguments).await,
            "poll_command" => return self.poll_command(arguments).await,
            "stop_command" => return self.stop_command(arguments).await,
            "read_log" => self.read_log(arguments).await,
            "read_file" => self.read_file(arguments).await,
            "outline" => self.outline(arguments).await,
            "edit_file" => self.edit_file(arguments).await,
            "write_file" => self.write_file(arguments).await,
            "apply_patch" => self.apply_patch(arguments).await,
            name if lookup::is_lookup(name) => self.finder.call(call, &self.cancel()).await,
            name => {
                let unknown = || Err(specs::unknown_tool(name, self.specs.iter().map(|spec| spec.name.as_str())));
                return self.call_outside(call).await.unwrap_or_else(unknown);
            }
        };
        text.map(ToolOutput::ok)
    }

    fn cancel(&self) -> CancellationToken {
        lock(&self.memory.turn).cancel.clone()
    }

    fn sandbox(&self) -> Arc<Sandbox> {
        lock(&self.memory.turn).planning.as_ref().unwrap_or(&self.sandbox).clone()
    }

    pub fn is_planning(&self) -> bool {
        lock(&self.memory.turn).planning.is_some()
    }
}

/// Runs blocking work off the async threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// A panic elsewhere has already ended the run, and is no reason for a second.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
