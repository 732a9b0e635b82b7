//! One running sandbox, seen from outside.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use shiftboss_core::text::clip_middle;
use shiftboss_core::{Backend, SandboxSettings};
use tokio::process::Child;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::backend::{self, Launcher};
use crate::layout::{Layout, private_caches};
use crate::output::Output;
use crate::wire::{self, Channel, FromInit, Setup, Start, ToInit, Walls};
use crate::{CommandPlan, Hosts, Invocation, Process, SandboxError, egress};

const START_PATIENCE: Duration = Duration::from_secs(120);
const STOP_PATIENCE: Duration = Duration::from_secs(10);

/// Dropping it kills everything inside, as does this process's death.
pub struct Sandbox {
    backend: Backend,
    pub(crate) layout: Layout,
    control: Channel,
    init: tokio::sync::Mutex<Child>,
    pub(crate) kill_after: Duration,
    pub(crate) leftovers: Mutex<Vec<Arc<Process>>>,
    /// Where this run's installs have put their downloads, which later commands must find.
    package_caches: Mutex<Vec<(OsString, OsString)>>,
    forwards: JoinSet<()>,
    _scratch: Option<tempfile::TempDir>,
}

impl Sandbox {
    /// Starts the sandbox in which an agent's commands and the project's checks run.
    pub async fn for_commands(plan: &CommandPlan<'_>) -> Result<Self, SandboxError> {
        Self::start(plan.settings, plan.layout()?, plan.kill_after).await
    }

    pub(crate) async fn start(
        settings: &SandboxSettings,
        layout: Layout,
        kill_after: Duration,
    ) -> Result<Self, SandboxError> {
        let (mut causes, mut fixes) = (Vec::new(), Vec::new());
        for backend in backend::candidates(settings.backend) {
            match Self::start_on(backend, settings, layout.clone(), kill_after).await {
                Err(SandboxError::Unavailable { cause, fix }) => {
                    tracing::debug!(%backend, cause);
                    causes.push(cause);
                    fixes.push(fix);
                }
                other => return other,
            }
        }
        if settings.backend == Backend::Auto {
            fixes.push("set `sandbox.backend: none` if this whole machine is a sandbox".into());
        }
        Err(SandboxError::unavailable(causes.join("; "), fixes.join(", or ")))
    }

    async fn start_on(
        backend: Backend,
        settings: &SandboxSettings,
        mut layout: Layout,
        kill_after: Duration,
    ) -> Result<Self, SandboxError> {
        let Launcher { mut command, walls, listener, scratch, fix } =
            backend::launcher(backend, settings, &mut layout)?;
        let (ours, theirs) = wire::pair()?;
        let (complaints, stderr) = io::pipe()?;
        // Its own process group keeps the terminal's Ctrl-C from reaching it before we have stopped things in order.
        command.current_dir("/").stdout(Stdio::null()).stderr(stderr).process_group(0);
        command.stdin(if listener.is_some() { Stdio::null() } else { theirs.into() });
        tracing::trace!(command = ?command.as_std(), "starting a sandbox");
        let did_not_start =
            |why: &str| SandboxError::unavailable(format!("the {backend} sandbox did not start: {why}"), &fix);
        let mut init = command.spawn().map_err(|error| did_not_start(&error.to_string()))?;
        drop(command);
        let mut complaints = Output::read(complaints)?;

        let greeted = async {
            let control = match listener {
                Some(listener) => Channel::accept(listener).await?,
                None => Channel::new(ours)?,
            };
            set_up(&control, walls, &layout).await.map(|()| control)
        };
        let control = tokio::select! {
            greeted = timeout(START_PATIENCE, greeted) => greeted.unwrap_or_else(|elapsed| Err(elapsed.into())),
            _ = init.wait() => Err(io::Error::other("it exited")),
        };
        let control = match control {
            Ok(control) => control,
            Err(error) => {
                complaints.wait_for_end(Duration::from_secs(1)).await;
                let _ = init.kill().await;
                let said =
                    Some(complaints.text()).filter(|text| !text.trim().is_empty()).unwrap_or_else(|| error.to_string());
                return Err(did_not_start(&clip_middle(said.trim(), 2000)));
            }
        };
        tracing::debug!(%backend, "the sandbox is up");
        let mut sandbox = Self {
            backend,
            layout,
            control,
            init: init.into(),
            kill_after,
            leftovers: Mutex::default(),
            package_caches: Mutex::default(),
            forwards: JoinSet::new(),
            _scratch: scratch,
        };
        if matches!(backend, Backend::Bubblewrap | Backend::Container) {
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

    /// From now on, commands find what an install from these registries has downloaded.
    pub fn use_caches_for(&self, registries: &Hosts) {
        self.use_caches(private_caches(registries, &self.layout.cache));
    }

    pub fn use_caches_of(&self, other: &Self) {
        self.use_caches(other.package_caches.lock().unwrap_or_else(PoisonError::into_inner).clone());
    }

    fn use_caches(&self, mut variables: Vec<(OsString, OsString)>) {
        let mut caches = self.package_caches.lock().unwrap_or_else(PoisonError::into_inner);
        variables.retain(|variable| !caches.contains(variable));
        caches.extend(variables);
    }

    /// Starts a program with the given stdin, stdout and stderr.
    pub async fn spawn(&self, invocation: Invocation, stdio: [BorrowedFd<'_>; 3]) -> Result<Process, SandboxError> {
        let walled = self.backend != Backend::None;
        let mut env = self.layout.env.clone();
        if walled {
            self.use_caches_for(&invocation.hosts);
            env.extend_from_slice(&self.package_caches.lock().unwrap_or_else(PoisonError::into_inner));
        }
        env.extend(invocation.env);
        let hosts = self.layout.hosts.clone().and(invocation.hosts);
        let start = wire::parcel(&Start {
            program: invocation.program,
            env,
            directory: invocation.directory.unwrap_or_else(|| self.layout.directory.clone()).into(),
            proxy: walled && hosts.need_proxy(),
            writes_git: invocation.writes_git,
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

async fn set_up(control: &Channel, walls: Walls, layout: &Layout) -> io::Result<()> {
    let home = std::path::Path::new(layout.get_env("HOME").map_or(layout.home.as_os_str(), OsString::as_os_str));
    let files = layout.home_files.iter().map(|(name, content)| (home.join(name).into(), content.clone())).collect();
    // Inside, the same folder is read-only.
    let git_folder = layout.git.as_ref().map(|git| File::open(&git.shared)).transpose()?;
    let setup = wire::parcel(&Setup { walls, files, git: layout.git.clone() })?;
    let descriptors: Vec<_> = [setup.as_fd()].into_iter().chain(git_folder.as_ref().map(AsFd::as_fd)).collect();
    control.send(&ToInit::Setup, &descriptors).await?;
    match control.receive().await? {
        Some((FromInit::Ready, _)) => Ok(()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}
