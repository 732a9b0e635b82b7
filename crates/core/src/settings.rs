use std::path::PathBuf;

use url::Url;

/// One entry of the configuration's `providers`, checked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProviderSettings {
    pub name: String,
    pub kind: ProviderType,
    /// The wire format of `base_url`. Always set for the native type.
    pub api: Option<Api>,
    pub model: Option<String>,
    pub base_url: Option<Url>,
    pub api_key_env: Option<String>,
    pub binary: Option<PathBuf>,
    pub args: Vec<String>,
    /// Variables for the vendor's program. One without a value is copied from our environment.
    pub env: Vec<(String, Option<String>)>,
    pub hosts: Vec<String>,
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
            binary: None,
            args: Vec::new(),
            env: Vec::new(),
            hosts: Vec::new(),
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
