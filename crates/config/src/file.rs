//! The keys of config.yaml. The comments here become the schema's descriptions.

use std::num::NonZeroU32;
use std::time::Duration;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;
use shiftboss_core::{Api, Backend, HostPattern, Level, ProviderType};
use url::Url;

use crate::values::{Dollars, Entries, List, ListOr, Optional, Variable};
use crate::{OnQuota, Unattended};

/// The configuration of shiftboss. Every key is optional.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "shiftboss config.yaml")]
pub struct File {
    /// The provider to use when no route matches, or several in order of preference.
    pub provider: List<String>,
    /// Providers by name. An entry with a built-in name changes only the keys that it gives.
    pub providers: Option<Entries<Option<ProviderEntry>>>,
    /// The first route that matches a task decides its providers.
    #[schemars(with = "Option<Vec<RouteEntry>>")]
    pub routes: Option<Vec<Spanned<RouteEntry>>>,
    /// What to do when a provider is out of quota. Default: next.
    pub on_quota: Optional<OnQuota>,
    /// Servers of more tools, by name, for every provider. The policy is asked before each call.
    pub mcp_servers: Option<Entries<Option<McpEntry>>>,
    /// What agents may do without asking.
    pub policy: Option<PolicyEntry>,
    /// What commands can see and reach.
    pub sandbox: Option<SandboxEntry>,
    /// The checks that decide whether the work is done. Plain text stands for `run`.
    pub verify: ListOr<String, VerifyEntry>,
    /// Processes that are still running at the end of a turn.
    pub background: Option<BackgroundEntry>,
    /// When a run stops unfinished.
    pub limits: Option<LimitsEntry>,
    /// The code index.
    pub index: Option<IndexEntry>,
    /// How worktrees are prepared.
    pub workspace: Option<WorkspaceEntry>,
    /// The server that `shiftboss serve` starts.
    pub serve: Option<ServeEntry>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderEntry {
    /// Our own model loop (native), or a vendor's CLI.
    pub r#type: Optional<ProviderType>,
    /// The wire format of the model's server. Default: openai-chat.
    pub api: Optional<Api>,
    /// The model to ask for.
    pub model: Optional<String>,
    /// The model's server, as that vendor's SDK takes it: with /v1 for OpenAI formats, without for the others.
    pub base_url: Optional<Url>,
    /// The name of the variable that holds the key.
    pub api_key_env: Optional<Variable>,
    /// The vendor's program. Default: found on PATH and in the usual places.
    pub binary: Optional<String>,
    /// More arguments for that program.
    pub args: List<String>,
    /// More variables for that program: names to pass on, or `NAME: value` for values that are not secret.
    pub env: ListOr<Variable, Entries<Optional<String>>>,
    /// More hosts that the program may reach.
    pub hosts: List<HostPattern>,
    /// More paths that the program may read, such as its own settings.
    pub read: List<String>,
    /// How many tokens of the model's window to use. Default: its published window up to 200000, or else 128000.
    pub context_window: Optional<NonZeroU32>,
    /// Native only: the longest answer, in tokens. Default: the server's, or 32000 for Anthropic.
    pub max_output_tokens: Optional<NonZeroU32>,
    /// For native, claude and codex: how hard the model thinks, in its vendor's word, such as low or high. Default: the vendor's.
    pub effort: Optional<String>,
    /// Native only: false asks the model for SEARCH/REPLACE blocks instead of tool calls. Default: true.
    pub tool_calling: Optional<bool>,
    /// Remote only: the provider that the server is to use. Default: its routes decide.
    pub provider: Optional<String>,
    /// Remote only: for how long a lost connection is tried again. Default: 1m.
    pub reconnect: Optional<Duration>,
    /// Dollars for a million tokens, instead of the list price.
    pub price: Option<PriceEntry>,
    /// How many runs may use this provider at once, across processes. Default: no limit.
    pub max_parallel: Optional<NonZeroU32>,
    /// Replaces the top-level `background` for this provider.
    pub background: Option<BackgroundEntry>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PriceEntry {
    /// For tokens that are sent.
    pub input: Optional<Dollars>,
    /// For tokens that the model writes.
    pub output: Optional<Dollars>,
    /// For those sent that the vendor had cached. Default: as `input`.
    pub cache_read: Optional<Dollars>,
    /// For those that it caches. Default: as `input`.
    pub cache_write: Optional<Dollars>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpEntry {
    /// A program that speaks MCP on stdin and stdout. It runs in a sandbox of its own.
    pub command: List<String>,
    /// More arguments for that program.
    pub args: List<String>,
    /// Variables for it: names to pass on, or `NAME: value` for values that are not secret.
    pub env: ListOr<Variable, Entries<Optional<String>>>,
    /// Hosts that it may reach.
    pub hosts: List<HostPattern>,
    /// More paths that it may read.
    pub read: List<String>,
    /// Instead of a program: the address of a server that speaks streamable HTTP.
    pub url: Optional<Url>,
    /// The name of the variable that holds that server's bearer token.
    pub api_key_env: Optional<Variable>,
    /// Offer only these of its tools. Default: all.
    pub tools: List<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RouteEntry {
    /// Every condition given must hold. Without any, the route always matches.
    pub when: Option<WhenEntry>,
    /// Providers in order of preference. Nothing outside the list is tried.
    pub r#use: List<String>,
    /// Pass over those that give shiftboss less control than this. Default: sandbox_only.
    pub level: Optional<Level>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WhenEntry {
    /// A label given with --label.
    pub label: List<String>,
    /// A glob over the workspace's path. One that is not absolute may match its last parts.
    pub repo: List<String>,
    /// A regular expression to find in the task.
    pub task: List<Regex>,
    /// The language that most of the workspace's files are in.
    pub language: List<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyEntry {
    /// Commands, `edit:PATH`, `read:PATH` or `mcp:SERVER/TOOL` to allow. `*` matches anything within one command.
    pub allow: List<String>,
    /// What to ask about first.
    pub ask: List<String>,
    /// What to refuse.
    pub deny: List<String>,
    /// What becomes of a question when nobody can answer it. Default: confine.
    pub unattended: Optional<Unattended>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxEntry {
    /// How commands are confined. Default: auto.
    pub backend: Optional<Backend>,
    /// Hosts that commands may reach, such as `pypi.org`, `*.example.com` or `localhost:5432`.
    pub network: List<HostPattern>,
    /// More paths that commands may read.
    pub read: List<String>,
    /// More paths that commands may write.
    pub write: List<String>,
    /// More variables to pass on to commands.
    pub env: List<Variable>,
    /// For the container back end: an image that has the project's tools.
    pub image: Optional<String>,
    /// For the container back end: `podman`, `docker` or a path. Default: whichever is installed.
    pub engine: Optional<String>,
    /// For the container back end: more options for the engine's `run`.
    pub engine_args: List<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct VerifyEntry {
    /// The project's tests. Default: detected.
    pub run: List<String>,
    /// The project's linter, which runs after each edit and must pass at the end. A detected one only advises.
    pub lint: List<String>,
    /// Paths that the agent must not change.
    pub protect: List<String>,
    /// How many times failing checks go back to the agent. Default: 3.
    pub repairs: Optional<u32>,
    /// Whether to find out which checks failed before the run. Default: true.
    pub baseline: Optional<bool>,
    /// How long each check may take. Default: 30m.
    pub timeout: Optional<Duration>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BackgroundEntry {
    /// How long they may take before the wait is announced. Default: 2s.
    pub grace: Optional<Duration>,
    /// How much longer they are waited for. One that only listens is not waited for. Default: 10m.
    pub wait: Optional<Duration>,
    /// The time between TERM and KILL. Default: 5s.
    pub kill_after: Optional<Duration>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsEntry {
    /// The agent's time; the checks have their own. Default: 1h.
    pub time: Optional<Duration>,
    /// Model requests. Default: 200.
    pub turns: Optional<NonZeroU32>,
    /// Tokens sent and received, cached ones included. Default: no limit.
    pub tokens: Optional<NonZeroU32>,
    /// US dollars, where the model's price is known. Default: 10.
    pub usd: Optional<Dollars>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorkspaceEntry {
    /// Ignored files to copy into a worktree.
    pub include: List<String>,
    /// The command that installs a worktree's dependencies.
    pub setup: Optional<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IndexEntry {
    /// An embedding model, to match by meaning too: a Hugging Face name, a folder, or a model at `base_url`. Default: none.
    pub model: Optional<String>,
    /// An OpenAI-compatible server, with /v1. The project's code is sent to it. Default: the model runs in-process.
    pub base_url: Optional<Url>,
    /// The name of the variable that holds that server's key.
    pub api_key_env: Optional<Variable>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServeEntry {
    /// Folders whose repositories it may work on, besides the one that it is started in.
    pub roots: List<String>,
    /// Host names that it answers to, besides localhost.
    pub hosts: List<String>,
    /// How many turns it works on at once. Default: one for each 200 MB of memory.
    pub workers: Optional<NonZeroU32>,
    /// A PEM file with its certificate chain, to serve HTTPS.
    pub tls_cert: Optional<String>,
    /// A PEM file with that certificate's private key.
    pub tls_key: Optional<String>,
    /// Serve plain HTTP beyond loopback, behind a proxy or in a private network. Default: false.
    pub allow_http: Optional<bool>,
    /// Where to POST each question and result.
    pub webhook: Optional<Url>,
    /// The name of the variable that holds the secret with which those are signed.
    pub webhook_key_env: Optional<Variable>,
}
