//! A program that has a sandbox to itself, and is spoken to on its stdin and stdout.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use shiftboss_core::text::clip_middle;
use shiftboss_core::{AgentExit, AgentProcess, Backend, Launch, ProcessHandle, SandboxSettings};
use tokio::net::unix::pipe;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::output::Output;
use crate::{AgentPlan, Invocation, Process, Sandbox, SandboxError, login, open_callback};

/// Enough for a program that has already failed to finish saying why.
const TIME_TO_EXIT: Duration = Duration::from_millis(500);

impl AgentPlan<'_> {
    pub async fn launch(&self, mut launch: Launch) -> Result<AgentProcess, SandboxError> {
        let callback = open_callback(&mut launch, self.home)?;
        let settings =
            SandboxSettings { backend: Sandbox::backend_for_agents(self.backend), ..SandboxSettings::default() };
        let sandbox = Sandbox::start(&settings, self.layout(&launch)?, TIME_TO_EXIT).await?;
        let login =
            launch.login.as_ref().map(|(copy, original)| login::lend(original, &self.home.join(copy))).transpose()?;
        let process = Arc::new(sandbox).start_agent(invocation_of(launch), true, login.unwrap_or_default()).await?;
        Ok(AgentProcess { callback, ..process })
    }
}

fn invocation_of(launch: Launch) -> Invocation {
    let mut invocation = Invocation::new([launch.program].into_iter().chain(launch.args.into_iter().map(Into::into)));
    invocation.env.extend(launch.secrets.iter().map(|(name, secret)| (name.into(), secret.expose().into())));
    invocation
}

impl Sandbox {
    /// An agent's program is installed on this machine, not in the commands' image.
    pub fn backend_for_agents(for_commands: Backend) -> Backend {
        if for_commands == Backend::Container { Backend::Auto } else { for_commands }
    }

    /// The sandbox ends with the program.
    pub async fn attach(self, invocation: Invocation) -> Result<AgentProcess, SandboxError> {
        Arc::new(self).start_agent(invocation, true, JoinSet::new()).await
    }

    /// For an agent that works as commands do. What it leaves running is for [`Sandbox::settle`].
    pub async fn admit(self: Arc<Self>, mut launch: Launch) -> Result<AgentProcess, SandboxError> {
        let mut env = std::mem::take(&mut launch.env);
        // The project's toolchains come first.
        for ((_, own), known) in env.iter_mut().filter(|(name, _)| name == "PATH").zip(self.layout.get_env("PATH")) {
            *own = [known.as_os_str(), own].join(":".as_ref());
        }
        let mut invocation = invocation_of(launch);
        invocation.env.extend(env.into_iter().map(|(name, value)| (name.into(), value)));
        self.start_agent(invocation, false, JoinSet::new()).await
    }

    async fn start_agent(
        self: Arc<Self>,
        invocation: Invocation,
        ends_sandbox: bool,
        login: JoinSet<()>,
    ) -> Result<AgentProcess, SandboxError> {
        let ((their_stdin, stdin), (stdout, their_stdout), (stderr, their_stderr)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let folder = self.layout.directory.clone();
        let process = self.spawn(invocation, [their_stdin.as_fd(), their_stdout.as_fd(), their_stderr.as_fd()]).await?;
        Ok(AgentProcess {
            stdin: Box::new(pipe::Sender::from_owned_fd(stdin.into())?),
            stdout: Box::new(pipe::Receiver::from_owned_fd(stdout.into())?),
            handle: Box::new(Agent {
                sandbox: self,
                ends_sandbox,
                process: process.into(),
                stderr: Output::read(stderr)?,
                login,
            }),
            callback: None,
            folder,
        })
    }
}

struct Agent {
    sandbox: Arc<Sandbox>,
    ends_sandbox: bool,
    process: Arc<Process>,
    stderr: Output,
    login: JoinSet<()>,
}

#[async_trait]
impl ProcessHandle for Agent {
    async fn exited(&self) {
        self.process.exited().await;
    }

    async fn finish(mut self: Box<Self>) -> AgentExit {
        let code = timeout(TIME_TO_EXIT, self.process.exited()).await.ok();
        if code.is_some() && !self.ends_sandbox {
            self.sandbox.keep(self.process.clone());
        } else {
            self.process.terminate(TIME_TO_EXIT).await;
        }
        if self.ends_sandbox {
            self.sandbox.stop().await;
        }
        self.login.shutdown().await;
        self.stderr.wait_for_end(TIME_TO_EXIT).await;
        let mut stderr = clip_middle(self.stderr.text().trim(), 2000).into_owned();
        for host in self.process.refused_hosts() {
            stderr += &format!("\n(the sandbox refused {host}; its `hosts` setting can allow it)");
        }
        AgentExit { code, stderr }
    }

    async fn end(mut self: Box<Self>) {
        if !self.ends_sandbox {
            return drop(self.finish().await);
        }
        self.sandbox.stop().await;
        self.login.shutdown().await;
    }
}
