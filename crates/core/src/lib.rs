//! The vocabulary that every part of shiftboss shares.
//!
//! The agent thinks; shiftboss acts and judges. A [`Provider`] only decides what to do next, and everything it wants
//! done goes through the [`Host`]. Providers see this crate and nothing of the index, the policy or the store, so no
//! provider can have rules of its own.

mod action;
mod address;
mod courier;
mod dirs;
mod embedder;
mod error;
mod event;
mod host;
mod host_pattern;
mod outcome;
mod past;
mod phase;
mod provider;
mod scrub;
mod secret;
mod settings;
pub mod text;
mod tool;

pub use action::{Action, Decision};
pub use address::Address;
pub use courier::{Courier, Memo, Parcel, Relayed};
pub use dirs::Dirs;
pub use embedder::Embedder;
pub use error::{Hinted, ProviderError};
pub use event::{BackgroundState, Event, TurnKind};
pub use host::{AgentExit, AgentProcess, Callback, Host, Launch, Lookup, ProcessHandle, Vault};
pub use host_pattern::HostPattern;
pub use outcome::{CheckOutcome, CheckReport, RunResult, Status, TestChanges, Usage};
pub use past::Past;
pub use phase::Phase;
pub use provider::{Billing, Level, Probe, Prompt, Provider, Session, SessionSpec, TurnEnd};
pub use scrub::{ScrubbedStream, Scrubber};
pub use secret::{Secret, is_secret_file, is_secret_name};
pub use settings::{Api, Backend, BackgroundSettings, ProviderSettings, ProviderType, SandboxSettings};
pub use tokio_util::sync::CancellationToken;
pub use tool::{ToolCall, ToolOutput, ToolSpec, subject_of};
