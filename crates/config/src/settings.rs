//! The configuration once it is checked and its defaults are filled in.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use shiftboss_core::{BackgroundSettings, ProviderSettings, SandboxSettings};
use url::Url;

use crate::route::Route;
use crate::{McpServer, ServeSettings};

#[derive(Debug, Clone, Default)]
pub struct Config {
    pub providers: Vec<Provider>,
    pub on_quota: OnQuota,
    pub mcp_servers: Vec<McpServer>,
    pub policy: PolicySettings,
    pub sandbox: SandboxSettings,
    pub verify: VerifySettings,
    pub background: BackgroundSettings,
    pub limits: Limits,
    pub index: IndexSettings,
    pub workspace: WorkspaceSettings,
    pub serve: ServeSettings,
    /// The files that were read, the user's first.
    pub files: Vec<PathBuf>,
    /// Keys of an untrusted project file that would have loosened something.
    pub ignored: Vec<&'static str>,
    pub(crate) default_providers: Vec<String>,
    pub(crate) routes: Vec<Route>,
}

#[derive(Debug, Clone)]
pub struct Provider {
    pub settings: ProviderSettings,
    pub context_window: Option<NonZeroU32>,
    pub price: Option<Price>,
    pub max_parallel: Option<NonZeroU32>,
    pub(crate) background: BackgroundChanges,
    /// Whether a file has an entry for it.
    pub(crate) configured: bool,
}

/// Dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl Config {
    /// What to tell the user when part of the project's file was ignored.
    pub fn untrusted_notice(&self) -> Option<String> {
        let keys = self.ignored.join(", ");
        (!keys.is_empty())
            .then(|| format!("ignored in .shiftboss/config.yaml until you read it and run `shiftboss trust`: {keys}"))
    }

    pub fn background_for(&self, provider: &Provider) -> BackgroundSettings {
        provider.background.over(self.background)
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct BackgroundChanges {
    pub grace: Option<Duration>,
    pub wait: Option<Duration>,
    pub kill_after: Option<Duration>,
}

impl BackgroundChanges {
    pub fn over(self, base: BackgroundSettings) -> BackgroundSettings {
        BackgroundSettings {
            grace: self.grace.unwrap_or(base.grace),
            wait: self.wait.unwrap_or(base.wait),
            kill_after: self.kill_after.unwrap_or(base.kill_after),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum OnQuota {
    #[default]
    Next,
    Wait,
    Fail,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PolicySettings {
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    /// Kept apart, because an ask rule of the user's may soften a default denial and these must not.
    pub untrusted_ask: Vec<String>,
    pub deny: Vec<String>,
    pub unattended: Unattended,
}

/// Ordered by strictness.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Unattended {
    #[default]
    Confine,
    Park,
    Deny,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VerifySettings {
    /// Detected when empty.
    pub run: Vec<String>,
    pub lint: Vec<String>,
    pub protect: Vec<String>,
    pub repairs: u32,
    pub baseline: bool,
    pub timeout: Duration,
}

impl Default for VerifySettings {
    fn default() -> Self {
        let timeout = Duration::from_secs(30 * 60);
        Self { run: Vec::new(), lint: Vec::new(), protect: Vec::new(), repairs: 3, baseline: true, timeout }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limits {
    pub time: Duration,
    pub turns: u32,
    pub tokens: u64,
    pub usd: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(3600), turns: 200, tokens: u64::MAX, usd: 10.0 }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct WorkspaceSettings {
    pub include: Vec<String>,
    pub setup: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct IndexSettings {
    pub model: Option<String>,
    pub base_url: Option<Url>,
    pub api_key_env: Option<String>,
}
