//! Running a command for its output.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use shiftboss_core::CancellationToken;
use tokio::time::sleep;

use crate::output::Output;
use crate::{Invocation, Process, Sandbox, SandboxError};

/// How long to go on reading when something that the command left running holds its pipe open.
const DRAIN: Duration = Duration::from_millis(25);
/// The pipe ends with its last writer, unless that one handed it to a process of another command.
const LAST_WORDS: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct Captured {
    pub code: i32,
    pub ending: Ending,
    /// stdout and stderr, in the order they were written.
    pub output: String,
    /// A nameless file with all of an `output` that had to be cut, or with its first 32 MB and its tail.
    pub log: Option<Arc<File>>,
    pub duration: Duration,
    pub left_running: bool,
    /// When the sandbox seems to be why it failed: what stopped it, and the setting that would allow it.
    pub hint: Option<String>,
}

impl Captured {
    /// As `timeout(1)` has it.
    pub const TIMED_OUT: i32 = 124;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exited,
    TimedOut,
    Cancelled,
}

/// A command with no input. It goes on when this is dropped, until [`Sandbox::settle`].
pub struct Running {
    process: Arc<Process>,
    output: Output,
    kill_after: Duration,
}

impl Sandbox {
    pub async fn begin(&self, invocation: Invocation) -> Result<Running, SandboxError> {
        let ((reader, writer), may_outlast) = (io::pipe()?, !invocation.leaves_nothing);
        let process =
            Arc::new(self.spawn(invocation, [File::open("/dev/null")?.as_fd(), writer.as_fd(), writer.as_fd()]).await?);
        if may_outlast {
            self.keep(process.clone());
        }
        Ok(Running {
            process,
            output: Output::read_all(reader, self.layout.cache.parent().map(Into::into))?,
            kill_after: self.kill_after,
        })
    }

    /// Runs a command until it exits, not until its pipe closes. At the limit it is ended, with all that it started.
    pub async fn capture(
        &self,
        invocation: Invocation,
        limit: Duration,
        cancel: &CancellationToken,
    ) -> Result<Captured, SandboxError> {
        let (started, leaves_nothing) = (Instant::now(), invocation.leaves_nothing);
        let mut running = self.begin(invocation).await?;
        let ending = running.wait(limit, cancel).await;
        if ending != Ending::Exited || leaves_nothing && !running.is_gone() {
            running.stop().await;
        }
        let Running { process, output, .. } = running;
        let code = if ending == Ending::TimedOut { Captured::TIMED_OUT } else { process.exited().await };
        let (output, log) = (output.text(), output.take_log().map(Arc::new));
        let hint = self.hint(code, &output, &process.refused_hosts());
        Ok(Captured { code, ending, output, log, duration: started.elapsed(), left_running: !process.is_gone(), hint })
    }
}

impl Running {
    /// Waits for the command itself. Running out of time does not end it.
    pub async fn wait(&mut self, limit: Duration, cancel: &CancellationToken) -> Ending {
        tokio::select! {
            biased;
            _ = self.process.exited() => {}
            () = cancel.cancelled() => return Ending::Cancelled,
            () = sleep(limit) => return Ending::TimedOut,
        }
        self.drain().await;
        Ending::Exited
    }

    /// Ends the command and all that it started: TERM, then KILL.
    pub async fn stop(&mut self) {
        self.process.terminate(self.kill_after).await;
        self.drain().await;
    }

    /// `None` while it runs.
    pub fn code(&self) -> Option<i32> {
        self.process.code()
    }

    pub fn is_gone(&self) -> bool {
        self.process.is_gone()
    }

    /// What it has printed since the last call.
    pub fn new_output(&self) -> String {
        self.output.take_new()
    }

    async fn drain(&mut self) {
        self.output.wait_for_end(if self.process.is_gone() { LAST_WORDS } else { DRAIN }).await;
    }
}
