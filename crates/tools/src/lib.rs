//! The tools that every provider is given. This is the one place where an agent's wish becomes an action.
//!
//! A call passes the [`Gate`] first. Commands then run in the command sandbox. File tools run in this process, so they
//! open files only beneath the workspace and never through a link, whatever a command does meanwhile.

mod command;
mod edit;
mod files;
mod gate;
mod lookup;
mod read;
mod specs;

use std::sync::Arc;
use std::time::Duration;

pub use command::Jobs;
pub use edit::unified_diff;
pub use files::Files;
pub use gate::{Answer, Approver, Gate, Question, Unanswered};
pub use lookup::{Finder, too_large_to_embed};
use shiftboss_core::text::clip_middle;
use shiftboss_core::{CancellationToken, Event, Scrubber, ToolCall, ToolOutput, ToolSpec};
use shiftboss_sandbox::Sandbox;
pub use specs::{may_write, specs};

use crate::specs::Arguments;

/// Where events go.
pub type Emit = Arc<dyn Fn(Event) + Send + Sync>;

/// The error is for the model to read.
type ToolResult<T = String> = Result<T, String>;

pub struct Toolbox {
    pub specs: Vec<ToolSpec>,
    pub files: Files,
    pub gate: Gate,
    pub sandbox: Sandbox,
    pub finder: Finder,
    /// The command lines behind `run_tests`, and how long each may take.
    pub tests: (Vec<String>, Duration),
    pub jobs: Jobs,
    pub scrubber: Scrubber,
    pub emit: Emit,
    pub cancel: CancellationToken,
}

/// Without secrets, and no longer than a model should be sent.
pub fn presentable(output: ToolOutput, scrubber: &Scrubber) -> ToolOutput {
    ToolOutput { text: clip_middle(&scrubber.scrub(&output.text), ToolOutput::LIMIT).into_owned(), ..output }
}

impl Toolbox {
    pub async fn call(&self, call: &ToolCall) -> ToolOutput {
        presentable(self.dispatch(call).await.unwrap_or_else(ToolOutput::error), &self.scrubber)
    }

    async fn dispatch(&self, call: &ToolCall) -> ToolResult<ToolOutput> {
        let arguments = Arguments::of(call)?;
        let text = match call.name.as_str() {
            "run_command" => return self.run_command(arguments).await,
            "run_tests" => return self.run_tests().await,
            "poll_command" => return self.poll_command(arguments).await,
            "stop_command" => return self.stop_command(arguments).await,
            "read_file" => self.read_file(arguments).await,
            "outline" => self.outline(arguments).await,
            "edit_file" => self.edit_file(arguments).await,
            "write_file" => self.write_file(arguments).await,
            "apply_patch" => self.apply_patch(arguments).await,
            name if lookup::is_lookup(name) => self.finder.call(call, &self.cancel).await,
            unknown => Err(specs::unknown_tool(unknown, self.specs.iter().map(|spec| spec.name))),
        };
        text.map(ToolOutput::ok)
    }
}
