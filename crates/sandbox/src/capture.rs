//! Running a command for its output, of which only the head and the tail are kept.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use shiftboss_core::CancellationToken;
use shiftboss_core::text::with_gap;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::{Invocation, Sandbox, SandboxError};

const KEPT_AT_EACH_END: usize = 512 * 1024;
/// How long to go on reading when something that the command left running holds its pipe open.
const DRAIN: Duration = Duration::from_millis(25);
/// The pipe ends with its last writer, unless that one handed it to a process of another command.
const LAST_WORDS: Duration = Duration::from_secs(1);
/// As `timeout(1)` has it.
const TIMED_OUT: i32 = 124;

#[derive(Debug, Clone)]
pub struct Captured {
    pub code: i32,
    pub ending: Ending,
    /// stdout and stderr, in the order they were written.
    pub output: String,
    pub duration: Duration,
    pub left_running: bool,
    pub refused_hosts: Vec<String>,
}

impl Captured {
    /// When the sandbox seems to be why it failed: what stopped it, and the setting that would allow it.
    pub fn sandbox_hint(&self) -> Option<String> {
        const NO_NETWORK: &[&str] = &[
            "Could not resolve host",
            "Couldn't resolve host",
            "Temporary failure in name resolution",
            "Network is unreachable",
            "network is unreachable",
            "EAI_AGAIN",
            "ENETUNREACH",
            "dial tcp: lookup",
        ];
        if !self.refused_hosts.is_empty() {
            let hosts = self.refused_hosts.join(", ");
            return Some(format!(
                "the sandbox refused a connection; the user can allow it with `sandbox.network: [{hosts}]`"
            ));
        }
        let says = |signs: &[&str]| self.code != 0 && signs.iter().any(|sign| self.output.contains(sign));
        if says(NO_NETWORK) {
            return Some("the sandbox has no network; the user can open hosts with `sandbox.network`".into());
        }
        says(&["Read-only file system", "read-only file system"])
            .then(|| "the sandbox keeps that path read-only; the user can open paths with `sandbox.write`".into())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exited,
    TimedOut,
    Cancelled,
}

impl Sandbox {
    /// Runs a command with no input, until it exits. What it leaves running goes on until [`Sandbox::settle`].
    pub async fn capture(
        &self,
        invocation: Invocation,
        limit: Duration,
        cancel: &CancellationToken,
    ) -> Result<Captured, SandboxError> {
        let started = Instant::now();
        let (reader, writer) = io::pipe()?;
        let process =
            self.spawn(invocation, [File::open("/dev/null")?.as_fd(), writer.as_fd(), writer.as_fd()]).await?;
        drop(writer);
        let mut output = Output::read(reader)?;

        let ending = tokio::select! {
            _ = process.exited() => Ending::Exited,
            () = sleep(limit) => Ending::TimedOut,
            () = cancel.cancelled() => Ending::Cancelled,
        };
        if ending != Ending::Exited {
            process.terminate(self.kill_after).await;
        }
        let code = if ending == Ending::TimedOut { TIMED_OUT } else { process.exited().await };
        output.wait_for_end(if process.is_gone() { LAST_WORDS } else { DRAIN }).await;

        let (left_running, refused_hosts) = (!process.is_gone(), process.refused_hosts());
        if left_running {
            self.keep(process);
        }
        Ok(Captured { code, ending, output: output.text(), duration: started.elapsed(), left_running, refused_hosts })
    }
}

/// Reads a pipe to its end, also after this handle is dropped, so that no writer ever blocks or gets SIGPIPE.
pub(crate) struct Output {
    ends: Arc<Mutex<Ends>>,
    reading: JoinHandle<()>,
}

impl Output {
    pub fn read(pipe: io::PipeReader) -> io::Result<Self> {
        let mut pipe = pipe::Receiver::from_owned_fd(pipe.into())?;
        let ends = Arc::<Mutex<Ends>>::default();
        let shared = ends.clone();
        let reading = tokio::spawn(async move {
            let mut buffer = Vec::with_capacity(64 * 1024);
            while let Ok(1..) = pipe.read_buf(&mut buffer).await {
                lock(&shared).push(&buffer);
                buffer.clear();
            }
        });
        Ok(Self { ends, reading })
    }

    pub async fn wait_for_end(&mut self, patience: Duration) {
        if !self.reading.is_finished() {
            let _ = timeout(patience, &mut self.reading).await;
        }
    }

    pub fn text(&self) -> String {
        lock(&self.ends).text()
    }
}

fn lock(ends: &Mutex<Ends>) -> MutexGuard<'_, Ends> {
    ends.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
struct Ends {
    head: Vec<u8>,
    missing: u64,
    tail: VecDeque<u8>,
}

impl Ends {
    fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(KEPT_AT_EACH_END - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(KEPT_AT_EACH_END);
        self.tail.drain(..excess);
        self.missing += excess as u64;
    }

    fn text(&mut self) -> String {
        let tail = self.tail.make_contiguous();
        match self.missing {
            0 => String::from_utf8_lossy(&[&self.head[..], tail].concat()).into_owned(),
            missing => with_gap(&String::from_utf8_lossy(&self.head), missing, &String::from_utf8_lossy(tail)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_its_first_and_last_lines_in_bounded_memory() {
        let mut ends = Ends::default();
        ends.push(b"first\n");
        for _ in 0..2000 {
            ends.push("middle\n".repeat(1000).as_bytes());
        }
        ends.push(b"last\n");
        let text = ends.text();
        assert!(text.starts_with("first\nmiddle\n") && text.ends_with("middle\nlast\n"));
        assert!(text.contains("bytes left out") && text.len() < 2 * KEPT_AT_EACH_END + 100);
    }
}
