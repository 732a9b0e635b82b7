//! A program that has a sandbox to itself, and is spoken to on its stdin and stdout.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use async_trait::async_trait;
use shiftboss_core::text::clip_middle;
use shiftboss_core::{AgentExit, AgentProcess, Backend, Launch, ProcessHandle, SandboxSettings};
use tokio::net::unix::pipe;
use tokio::time::timeout;

use crate::output::Output;
use crate::{AgentPlan, Invocation, Process, Sandbox, SandboxError};

/// Enough for a program that has already failed to finish saying why.
const TIME_TO_EXIT: Duration = Duration::from_millis(500);

impl AgentPlan<'_> {
    pub async fn launch(&self, launch: Launch) -> Result<AgentProcess, SandboxError> {
        // The vendor's program is installed on this machine, not in the commands' image.
        let backend = if self.backend == Backend::Container { Backend::Auto } else { self.backend };
        let settings = SandboxSettings { backend, ..SandboxSettings::default() };
        let sandbox = Sandbox::start(&settings, self.layout(&launch)?, TIME_TO_EXIT).await?;
        let mut invocation =
            Invocation::new([launch.program].into_iter().chain(launch.args.into_iter().map(Into::into)));
        invocation.env.extend(launch.secrets.iter().map(|(name, secret)| (name.into(), secret.expose().into())));
        sandbox.attach(invocation).await
    }
}

impl Sandbox {
    /// The sandbox ends with the program.
    pub async fn attach(self, invocation: Invocation) -> Result<AgentProcess, SandboxError> {
        let ((their_stdin, stdin), (stdout, their_stdout), (stderr, their_stderr)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let process = self.spawn(invocation, [their_stdin.as_fd(), their_stdout.as_fd(), their_stderr.as_fd()]).await?;
        Ok(AgentProcess {
            stdin: Box::new(pipe::Sender::from_owned_fd(stdin.into())?),
            stdout: Box::new(pipe::Receiver::from_owned_fd(stdout.into())?),
            handle: Box::new(Agent { sandbox: self, process, stderr: Output::read(stderr)? }),
        })
    }
}

struct Agent {
    sandbox: Sandbox,
    process: Process,
    stderr: Output,
}

#[async_trait]
impl ProcessHandle for Agent {
    async fn exited(&self) {
        self.process.exited().await;
    }

    async fn finish(mut self: Box<Self>) -> AgentExit {
        let code = timeout(TIME_TO_EXIT, self.process.exited()).await.ok();
        self.process.terminate(TIME_TO_EXIT).await;
        self.sandbox.stop().await;
        self.stderr.wait_for_end(TIME_TO_EXIT).await;
        let mut stderr = clip_middle(self.stderr.text().trim(), 2000).into_owned();
        for host in self.process.refused_hosts() {
            stderr += &format!("\n(the sandbox refused {host}; its `hosts` setting can allow it)");
        }
        AgentExit { code, stderr }
    }
}
