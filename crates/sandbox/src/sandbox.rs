//! One running sandbox, seen from outside.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use shiftboss_core::Backend;
use tokio::process::Child;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::backend::{self, Launcher};
use crate::capture::Output;
use crate::layout::Layout;
use crate::wire::{self, Channel, FromInit, Start, ToInit};
use crate::{CommandPlan, Invocation, Process, SandboxError, egress};

const START_PATIENCE: Duration = Duration::from_secs(60);
const STOP_PATIENCE: Duration = Duration::from_secs(5);

/// Dropping it kills everything inside, as does this process's death.
pub struct Sandbox {
    backend: Backend,
    layout: Layout,
    control: Channel,
    init: tokio::sync::Mutex<Child>,
    pub(crate) kill_after: Duration,
    pub(crate) leftovers: Mutex<Vec<Arc<Process>>>,
    forwards: JoinSet<()>,
    _scratch: Option<tempfile::TempDir>,
}

impl Sandbox {
    /// Starts the sandbox in which an agent's commands and the project's checks run.
    pub async fn for_commands(plan: &CommandPlan<'_>) -> Result<Self, SandboxError> {
        Self::start(plan.settings.backend, plan.layout()?, plan.kill_after).await
    }

    pub(crate) async fn start(
        backend: Backend,
        mut layout: Layout,
        kill_after: Duration,
    ) -> Result<Self, SandboxError> {
        let Launcher { backend, mut command, scratch, fix } = backend::launcher(backend, &mut layout)?;
        let (ours, theirs) = wire::pair()?;
        let (complaints, stderr) = io::pipe()?;
        // Its own process group keeps the terminal's Ctrl-C from reaching it before we have stopped things in order.
        command.env_clear().current_dir("/").stdin(theirs).stdout(Stdio::null()).stderr(stderr).process_group(0);
        tracing::debug!(command = ?command.as_std(), "starting a sandbox");
        let init = command.spawn()?;
        drop(command);
        let mut complaints = Output::read(complaints)?;
        let control = Channel::new(ours)?;

        if !matches!(timeout(START_PATIENCE, control.receive()).await, Ok(Ok(Some((FromInit::Ready, _))))) {
            complaints.wait_for_end(STOP_PATIENCE).await;
            let cause = format!("the {backend} sandbox did not start: {}", complaints.text().trim());
            return Err(SandboxError::unavailable(cause, fix));
        }
        let mut sandbox = Self {
            backend,
            layout,
            control,
            init: init.into(),
            kill_after,
            leftovers: Mutex::default(),
            forwards: JoinSet::new(),
            _scratch: scratch,
        };
        if backend != Backend::None {
            sandbox.forward_loopback_ports().await?;
        }
        Ok(sandbox)
    }

    /// The sandbox has a loopback of its own, so each port of ours that it may use has to be brought in.
    async fn forward_loopback_ports(&mut self) -> Result<(), SandboxError> {
        for (inside, outside) in self.layout.hosts.loopback_ports() {
            self.control.send(&ToInit::Listen(inside), &[]).await?;
            match self.control.receive().await? {
                Some((FromInit::Listening, mut listener)) if !listener.is_empty() => {
                    self.forwards.spawn(egress::forward(listener.remove(0), outside));
                }
                Some((FromInit::Failed(cause), _)) => {
                    let cause = format!("{inside} cannot be opened to the sandbox: {cause}");
                    return Err(SandboxError::unavailable(cause, "use a port from 1024 up"));
                }
                _ => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
            }
        }
        Ok(())
    }

    /// Never `Auto`.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// Starts a program with the given stdin, stdout and stderr.
    pub async fn spawn(&self, invocation: Invocation, stdio: [BorrowedFd<'_>; 3]) -> Result<Process, SandboxError> {
        let hosts = self.layout.hosts.clone().and(invocation.hosts);
        let start = wire::parcel(&Start {
            argv: invocation.argv,
            env: self.layout.env.iter().cloned().chain(invocation.env).collect(),
            directory: invocation.directory.unwrap_or_else(|| self.layout.directory.clone()),
            proxy: self.backend != Backend::None && hosts.need_proxy(),
        })?;
        let (ours, theirs) = wire::pair()?;
        let [stdin, stdout, stderr] = stdio;
        self.control.send(&ToInit::Spawn, &[theirs.as_fd(), start.as_fd(), stdin, stdout, stderr]).await?;
        Ok(Process::watch(Channel::new(ours)?, hosts, self.layout.hosts.clone()))
    }

    /// Kills everything inside, and waits until it is gone.
    pub async fn stop(&self) {
        self.control.hang_up();
        let _ = timeout(STOP_PATIENCE, self.init.lock().await.wait()).await;
    }
}
