use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use url::Url;

use crate::HostPattern;

/// One entry of the configuration's `providers`, checked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProviderSettings {
    pub name: String,
    pub kind: ProviderType,
    /// The wire format of `base_url`.
    pub api: Option<Api>,
    pub model: Option<String>,
    pub base_url: Option<Url>,
    pub api_key_env: Option<String>,
    /// How hard the model thinks, in its vendor's word.
    pub effort: Option<String>,
    pub max_output_tokens: Option<NonZeroU32>,
    /// Without it, the model is asked for SEARCH/REPLACE blocks.
    pub tool_calling: bool,
    pub binary: Option<PathBuf>,
    pub args: Vec<String>,
    /// Variables for the vendor's program. One without a value is copied from our environment.
    pub env: Vec<(String, Option<String>)>,
    pub hosts: Vec<HostPattern>,
    /// More paths for its program to read.
    pub read: Vec<PathBuf>,
    /// For `remote`: the provider that the server is to use, and for how long a lost connection is tried again.
    pub provider: Option<String>,
    pub reconnect: Option<Duration>,
}

impl ProviderSettings {
    pub fn new(name: &str, kind: ProviderType) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            api: None,
            model: None,
            base_url: None,
            api_key_env: None,
            effort: None,
            max_output_tokens: None,
            tool_calling: true,
            binary: None,
            args: Vec::new(),
            env: Vec::new(),
            hosts: Vec::new(),
            read: Vec::new(),
            provider: None,
            reconnect: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum ProviderType {
    Native,
    Copilot,
    Claude,
    Codex,
    Gemini,
    Opencode,
    Acp,
    Command,
    Remote,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Api {
    Anthropic,
    OpenaiChat,
    OpenaiResponses,
    Gemini,
}

/// The configuration's `sandbox`: what commands get beyond the defaults.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SandboxSettings {
    pub backend: Backend,
    pub network: Vec<HostPattern>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Names of variables to pass on.
    pub env: Vec<String>,
    /// More variables, with their values.
    pub values: Vec<(String, String)>,
    /// For the container back end: the image, `docker` or `podman`, and more options for its `run`.
    pub image: Option<String>,
    pub engine: Option<String>,
    pub engine_args: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Backend {
    #[default]
    Auto,
    Bubblewrap,
    Landlock,
    Container,
    None,
}

/// What happens to processes that are still running at the end of a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BackgroundSettings {
    /// How long they may take before the wait is announced.
    pub grace: Duration,
    /// How much longer they are waited for.
    pub wait: Duration,
    /// The time between TERM and KILL.
    pub kill_after: Duration,
}

impl Default for BackgroundSettings {
    fn default() -> Self {
        Self { grace: Duration::from_secs(2), wait: Duration::from_secs(600), kill_after: Duration::from_secs(5) }
    }
}
