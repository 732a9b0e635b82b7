use std::ffi::OsString;
use std::path::PathBuf;

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{Action, Courier, Event, HostPattern, ProviderError, Secret, ToolCall, ToolOutput, ToolSpec, Usage};

/// All that a provider can do to the world.
#[async_trait]
pub trait Host: Vault {
    /// Reports text, usage, notices and calls that are still being written. The host reports tool calls itself.
    fn emit(&self, event: Event);

    /// What has been used since the last usage event, for an agent that tells exactly only later. It counts against the
    /// limits until the next such event.
    fn foresee(&self, model: Option<&str>, usage: Usage);

    /// The tools to offer the model. The list does not change during a session.
    fn tools(&self) -> &[ToolSpec];

    /// Runs one of [`Host::tools`] under the policy. A refusal or a failure is output for the model to read.
    async fn call_tool(&self, call: ToolCall) -> ToolOutput;

    /// Puts the action of a built-in tool that cannot be replaced to the policy. An `Err` is the reason for refusal.
    async fn authorize(&self, action: Action) -> Result<(), String>;

    /// Starts a vendor's program in the agent sandbox. It ends when the returned process is dropped.
    async fn spawn(&self, launch: Launch) -> Result<AgentProcess, ProviderError>;

    fn courier(&self) -> &dyn Courier;
}

/// Reads credentials for providers. Whatever it hands out is scrubbed from output, journals and model requests.
#[async_trait]
pub trait Vault: Send + Sync {
    /// `None` when the source is absent, empty or cannot be read.
    async fn credential(&self, lookup: Lookup<'_>) -> Option<Secret>;
}

#[derive(Debug, Clone, Copy)]
pub enum Lookup<'a> {
    Env(&'a str),
    /// The unlocked Secret Service item with these attributes.
    Keychain(&'a [(&'a str, &'a str)]),
    /// What a program of the user's prints, such as `gh auth token`.
    Command {
        program: &'a std::path::Path,
        args: &'a [&'a str],
    },
    /// A value that the provider found itself, in its vendor's login file.
    Found(&'a str),
}

/// A program for the agent sandbox. It gets an empty home and a lasting `XDG_CACHE_HOME`, and besides the system's
/// own folders sees only what is named here. The workspace looks empty to it.
#[derive(Debug, Clone, Default)]
pub struct Launch {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub env: Vec<(String, OsString)>,
    pub secrets: Vec<(String, Secret)>,
    /// Where the program is installed.
    pub read: Vec<PathBuf>,
    /// Files to put in its home first: a relative path and the content.
    pub home_files: Vec<(PathBuf, String)>,
    /// Its vendor's hosts, and those that the user named.
    pub hosts: Vec<HostPattern>,
    /// A sign-in of the user's, in JSON: where in its home it gets a copy, and the file. Each follows the other, since
    /// a refreshed token makes the old one worthless.
    pub login: Option<(PathBuf, PathBuf)>,
    /// It gets a [`Callback`].
    pub calls_back: bool,
    /// It gets what commands get too, the workspace included, and no `home_files`.
    pub in_workspace: bool,
}

/// A way for a program in the sandbox to reach us, beside its stdin and stdout.
pub struct Callback {
    /// Started in the sandbox, it connects its own stdin and stdout to `listener`.
    pub command: Vec<String>,
    pub listener: tokio::net::UnixListener,
}

impl Callback {
    /// The program finds the command in this variable too, quoted for a shell.
    pub const VARIABLE: &str = "SHIFTBOSS_CALLBACK";
}

pub struct AgentProcess {
    pub stdin: Box<dyn AsyncWrite + Send + Unpin>,
    pub stdout: Box<dyn AsyncRead + Send + Unpin>,
    pub handle: Box<dyn ProcessHandle>,
    pub callback: Option<Callback>,
    /// Where it was started: the workspace, or an empty folder in its place.
    pub folder: PathBuf,
}

#[async_trait]
pub trait ProcessHandle: Send + Sync {
    /// Waits for the program's own end, which its stdout does not show while a child of it holds that open.
    async fn exited(&self);

    /// Gives the program a moment to exit by itself, then ends it and all that it started.
    async fn finish(self: Box<Self>) -> AgentExit;

    /// The same without the moment, for a program that has nothing more to say.
    async fn end(self: Box<Self>);
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AgentExit {
    /// `None` when it had to be ended.
    pub code: Option<i32>,
    pub stderr: String,
}
