//! The supervisor's handle on one command.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use nix::sys::signal::Signal;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::egress::{self, Hosts};
use crate::wire::{Channel, FromWarden, Job, Program, ToWarden};

/// What a command's exit code is taken to be when its warden was killed.
const KILLED: i32 = 128 + Signal::SIGKILL as i32;
/// A warden answers in milliseconds, unless the processes that it is killing are stuck in the kernel.
const WARDEN_PATIENCE: Duration = Duration::from_secs(5);

/// A program to run in a sandbox.
#[derive(Debug, Clone)]
pub struct Invocation {
    pub(crate) program: Program,
    /// On top of the sandbox's own environment.
    pub env: Vec<(OsString, OsString)>,
    /// Where it starts, if not in the workspace's root.
    pub directory: Option<std::path::PathBuf>,
    /// What it may reach until it exits, on top of what the whole sandbox may.
    pub hosts: Hosts,
    /// It may stage, commit and branch. Hooks and configuration stay read-only, and no object can be removed.
    pub writes_git: bool,
    /// When it is captured, what it leaves running is ended with it.
    pub(crate) leaves_nothing: bool,
}

impl Invocation {
    pub fn new(argv: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self::of(Program::Argv(argv.into_iter().map(Into::into).collect()))
    }

    pub fn shell(line: &str) -> Self {
        Self::of(Program::Shell(line.to_owned()))
    }

    /// A line whose exit code is a verdict, so that `tests | tail` must not pass because `tail` does.
    pub fn check(line: &str) -> Self {
        match line.replace("||", "").contains('|') {
            true => Self::job(&format!("(set -o pipefail) 2>/dev/null && set -o pipefail\n{line}")),
            false => Self::job(line),
        }
    }

    /// A line that is done when it exits.
    pub fn job(line: &str) -> Self {
        Self { leaves_nothing: true, ..Self::shell(line) }
    }

    fn of(program: Program) -> Self {
        Self {
            program,
            env: Vec::new(),
            directory: None,
            hosts: Hosts::default(),
            writes_git: false,
            leaves_nothing: false,
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct State {
    code: Option<i32>,
    /// Nothing that it started is running.
    gone: bool,
}

/// A running command. Dropping it kills the command and all that it started.
pub struct Process {
    channel: Arc<Channel>,
    state: watch::Receiver<State>,
    jobs: tokio::sync::Mutex<mpsc::Receiver<Vec<Job>>>,
    refused: Arc<Mutex<BTreeSet<String>>>,
}

impl Process {
    /// `lasting` is what its leftovers may still reach after it exits.
    pub(crate) fn watch(channel: Channel, hosts: Hosts, lasting: Hosts) -> Self {
        let channel = Arc::new(channel);
        let (state_sender, state) = watch::channel(State::default());
        let (job_sender, jobs) = mpsc::channel(1);
        let refused = Arc::<Mutex<BTreeSet<String>>>::default();
        let process = Self { channel: channel.clone(), state, jobs: jobs.into(), refused: refused.clone() };
        tokio::spawn(async move {
            let mut hosts = Arc::new(hosts);
            let mut connections = JoinSet::new();
            while let Ok(Some((message, mut descriptors))) = channel.receive().await {
                match message {
                    FromWarden::Exited { code, alone } => {
                        if *hosts != lasting {
                            hosts = Arc::new(lasting.clone());
                            connections.abort_all();
                        }
                        state_sender.send_replace(State { code: Some(code), gone: alone });
                    }
                    FromWarden::Jobs(list) => drop(job_sender.try_send(list)),
                    FromWarden::Connection => {
                        while connections.try_join_next().is_some() {}
                        if let Some(connection) = descriptors.pop() {
                            connections.spawn(egress::serve(connection, hosts.clone(), refused.clone()));
                        }
                    }
                }
            }
            state_sender.send_modify(|state| *state = State { code: state.code.or(Some(KILLED)), gone: true });
        });
        process
    }

    /// Waits for the command itself, not for what it left running. A signal gives 128 plus its number.
    pub async fn exited(&self) -> i32 {
        let mut state = self.state.clone();
        state.wait_for(|state| state.code.is_some()).await.ok().and_then(|state| state.code).unwrap_or(KILLED)
    }

    /// `None` while it runs.
    pub(crate) fn code(&self) -> Option<i32> {
        self.state.borrow().code
    }

    pub async fn signal(&self, signal: i32) {
        // It fails only when there is nothing left to signal.
        let _ = self.channel.send(&ToWarden::Signal(signal), &[]).await;
    }

    /// Ends the command and all that it started: TERM, then KILL.
    pub async fn terminate(&self, kill_after: Duration) {
        self.signal(Signal::SIGTERM as i32).await;
        if timeout(kill_after, self.gone()).await.is_err() {
            self.channel.hang_up();
            let _ = timeout(WARDEN_PATIENCE, self.gone()).await;
        }
    }

    /// The hosts that its proxy turned down.
    pub fn refused_hosts(&self) -> Vec<String> {
        self.refused.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    pub(crate) async fn gone(&self) {
        let _ = self.state.clone().wait_for(|state| state.gone).await;
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.state.borrow().gone
    }

    pub(crate) async fn jobs(&self) -> Vec<Job> {
        let mut answers = self.jobs.lock().await;
        let _ = self.channel.send(&ToWarden::List, &[]).await;
        timeout(WARDEN_PATIENCE, answers.recv()).await.ok().flatten().unwrap_or_default()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.channel.hang_up();
    }
}
