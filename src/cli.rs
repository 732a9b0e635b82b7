//! The command line. The comments here are the help text.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand};

/// One harness for coding agents: shared tools, policy and sandbox, and the project's checks decide.
#[derive(Parser)]
#[command(
    name = "shiftboss",
    version,
    after_help = "Without a command, at a terminal, it starts a chat. Try `shiftboss demo` first, which needs no account."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    /// Work as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// Read this file [default: $SHIFTBOSS_CONFIG, else ~/.config/shiftboss/config.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print one JSON object per line
    #[arg(long, global = true)]
    pub json: bool,
    /// Log to stderr; twice for more
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Subcommand)]
pub enum Command {
    /// Give a task to an agent, and let the project's checks judge the work
    Run {
        /// What to do. Read from stdin when omitted or `-`
        task: Option<String>,
        /// Give it to all the providers at once, each in a worktree, and keep the first work that is verified
        #[arg(long, conflicts_with_all = ["read_only", "plan"])]
        race: bool,
        #[command(flatten)]
        how: RunArgs,
    },
    /// Talk with an agent, under the same policy, sandbox and checks
    Chat {
        /// The first message
        message: Option<String>,
        #[command(flatten)]
        how: RunArgs,
    },
    /// Pick up a run that was interrupted, follow up a finished one, or check its files again
    Continue {
        #[command(flatten)]
        run: RunName,
        /// What else to do. Read from stdin when `-`
        message: Option<String>,
        #[command(flatten)]
        terms: Terms,
    },
    /// Fix a sample project's failing test, with a scripted model
    Demo {
        /// Use this real provider instead of the scripted model
        #[arg(long, value_name = "NAME[,NAME...]", value_delimiter = ',')]
        provider: Vec<String>,
        /// The model to ask that provider for
        #[arg(long, requires = "provider")]
        model: Option<String>,
    },
    /// List runs, newest first
    List {
        /// How many
        #[arg(short = 'n', value_name = "N", default_value_t = 50)]
        limit: u32,
        /// All of them
        #[arg(long, conflicts_with = "limit")]
        all: bool,
    },
    /// Explain a run
    Show {
        #[command(flatten)]
        run: RunName,
        /// Replay all of its events
        #[arg(long)]
        events: bool,
    },
    /// Print what a run changed, as a patch
    Diff(RunName),
    /// Merge the work of a run with --worktree into your checkout
    Apply(RunName),
    /// Mark a run that you have reviewed as good
    Accept {
        #[command(flatten)]
        run: RunName,
        /// Commit its changes too. A run that was started with --commit is committed in any case
        #[arg(long)]
        commit: bool,
    },
    /// Take back a run's changes; again, to get them back
    Undo(RunName),
    /// List the questions that parked runs are waiting on
    Inbox,
    /// Allow exactly what a parked run has asked for, once
    Approve {
        /// As `inbox` shows it, or a prefix of that
        id: String,
        /// Wherever this very question is asked in the run's campaign, now or later
        #[arg(long)]
        campaign: bool,
    },
    /// Refuse what a parked run has asked for
    Deny {
        /// As `inbox` shows it, or a prefix of that
        id: String,
        /// What to tell the agent
        message: Option<String>,
        /// Wherever this very question is asked in the run's campaign, now or later
        #[arg(long)]
        campaign: bool,
    },
    /// Show how often work is verified and what that costs, by provider and label
    Stats,
    /// Report and free the disk that runs use. Work that has not been applied stays
    Gc {
        /// Forget the runs that are older than this
        #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = shiftboss_config::parse_duration)]
        older_than: std::time::Duration,
        /// Only report
        #[arg(long)]
        dry_run: bool,
    },
    #[command(flatten)]
    Lookup(Lookup),
    /// Serve the index's tools to another agent, over MCP on stdin and stdout
    Mcp,
    /// Be an editor's agent, over the Agent Client Protocol on stdin and stdout
    Acp(RunArgs),
    /// Serve the HTTP API and the dashboard
    Serve(ServeArgs),
    /// Run one campaign over many repositories
    #[command(subcommand)]
    Fleet(crate::commands::FleetCommand),
    /// Ask the policy
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// Run a program in the command sandbox, without the policy
    Exec {
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        argv: Vec<OsString>,
        /// End it, and all that it started, after this long (90s, 10m), and exit with 124
        #[arg(long, value_name = "DURATION", value_parser = shiftboss_config::parse_duration)]
        timeout: Option<std::time::Duration>,
    },
    /// Try the sandbox back ends and the providers, and say how to fix what does not work
    Doctor {
        /// Drive each installed vendor's CLI against a scripted model, and check that it is under control
        #[arg(long)]
        conformance: bool,
        /// Only these
        #[arg(long, value_name = "NAME[,NAME...]", value_delimiter = ',')]
        provider: Vec<String>,
        /// Forget which providers are out of quota
        #[arg(long)]
        end_cool_downs: bool,
    },
    /// Write a short configuration from the providers that are set up here
    Init {
        /// Print it instead
        #[arg(long)]
        print: bool,
    },
    /// Let this project's .shiftboss/config.yaml, as it is now, loosen your settings
    Trust,
    /// Check the configuration, or print its schema
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Args, Default)]
pub struct RunArgs {
    #[command(flatten)]
    pub terms: Terms,
    /// A label for the routes to match; may be repeated
    #[arg(long, value_delimiter = ',')]
    pub label: Vec<String>,
    /// Ask a question: the workspace cannot be written, and no checks run
    #[arg(long, conflicts_with_all = ["verify", "plan", "worktree", "commit"])]
    pub read_only: bool,
    /// Have the agent make a plan without changing anything, and carry it out once you approve
    #[arg(long)]
    pub plan: bool,
    /// Work in a copy of the checkout, on a branch of its own; `apply` brings the work back
    #[arg(long)]
    pub worktree: bool,
}

// What can also be changed when a run is continued.
#[derive(Args, Default)]
pub struct Terms {
    /// Use these providers, in order of preference, instead of the routes
    #[arg(long, value_name = "NAME[,NAME...]", value_delimiter = ',')]
    pub provider: Vec<String>,
    /// Ask for this model instead of the provider's own
    #[arg(long)]
    pub model: Option<String>,
    /// The check that decides, instead of `verify.run`; may be repeated
    #[arg(long, value_name = "CMD")]
    pub verify: Vec<String>,
    /// The task is meant to change existing tests
    #[arg(long)]
    pub tests_may_change: bool,
    /// Commit the run's changes, and no others, if it ends well
    #[arg(long)]
    pub commit: bool,
}

#[derive(Args)]
pub struct ServeArgs {
    /// Beyond loopback it needs `serve.tls_cert` or `serve.allow_http`
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7878", value_parser = crate::commands::parse_address)]
    pub listen: std::net::SocketAddr,
    /// Also work on the repositories under DIR; may be repeated
    #[arg(long, value_name = "DIR")]
    pub root: Vec<PathBuf>,
    /// How many turns to work on at once [default: one for each 200 MB of memory]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<std::num::NonZeroU32>,
    /// Print the OpenAPI document instead
    #[arg(long)]
    pub openapi: bool,
}

#[derive(Args)]
pub struct RunName {
    /// An id, a prefix of one, an address, or `last`
    #[arg(default_value = "last")]
    pub run: String,
}

#[derive(Subcommand)]
pub enum Lookup {
    /// Build or update the code index
    Index,
    /// Find the code most relevant to some words, a question or a whole issue
    Search {
        /// Read from stdin when `-`
        query: String,
        /// How many hits
        #[arg(short = 'n', value_name = "N", default_value_t = 10)]
        limit: usize,
        /// One hit for each file
        #[arg(long)]
        files: bool,
    },
    /// Find where a symbol is defined
    Def { name: String },
    /// Find where a symbol is used
    Refs {
        name: String,
        /// How many lines
        #[arg(short = 'n', value_name = "N", default_value_t = 200)]
        limit: usize,
    },
    /// Find the lines that match a regular expression
    Grep {
        pattern: String,
        /// A file or folder; all of the workspace by default
        path: Option<PathBuf>,
        /// Only in files that match, such as `*.py`
        #[arg(long)]
        glob: Option<String>,
        /// Match any letter case
        #[arg(short, long)]
        ignore_case: bool,
        /// How many lines
        #[arg(short = 'n', value_name = "N", default_value_t = 200)]
        limit: usize,
    },
    /// List the workspace's files
    Files {
        /// As in .gitignore, such as `*.py` or `src/**`
        glob: Option<String>,
    },
    /// List a file's imports and symbols
    Outline { file: PathBuf },
    /// Show the most important files and their symbols
    Map {
        /// Lean toward this task
        task: Option<String>,
        /// Its size
        #[arg(long, default_value_t = 2000)]
        tokens: usize,
    },
}

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Say whether a command line is allowed, asked about or denied, without running it
    Check {
        /// Read from stdin when `-`
        #[arg(allow_hyphen_values = true)]
        command: String,
    },
}

#[derive(Subcommand)]
pub enum ConfigCommand {
    /// Check the user's and the project's file, and say what they come to
    Check,
    /// Print the JSON Schema of config.yaml
    Schema,
}
