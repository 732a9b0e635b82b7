//! config.yaml: reading it, checking it, laying a project's file over the user's, and choosing a route.
//!
//! Every mistake is reported with its file and line before anything runs. A project's file comes from a repository
//! that may be a stranger's, so until it is trusted it can only tighten what the user's file says.

mod campaign;
mod error;
mod file;
mod layers;
mod mcp;
mod providers;
mod route;
mod saved_rules;
mod serve;
mod settings;
mod source;
mod values;

pub use campaign::{
    Attachments, Campaign, FILES_VARIABLE, JobSpec, PublishSettings, Work, campaign_schema, is_url, repository_name,
};
pub use error::ConfigError;
pub use layers::Loader;
pub use mcp::{McpProgram, McpServer, McpTransport};
pub use route::{Choice, RouteRequest};
pub use saved_rules::save_rules;
pub use serve::ServeSettings;
pub use settings::{
    Config, IndexSettings, Limits, OnQuota, PolicySettings, Price, Provider, Unattended, VerifySettings,
    WorkspaceSettings,
};

/// A duration as the file takes it, for flags.
pub fn parse_duration(text: &str) -> Result<std::time::Duration, String> {
    values::Readable::read(text)
}

/// An amount of dollars as the file takes it, for flags.
pub fn parse_dollars(text: &str) -> Result<f64, String> {
    <values::Dollars as values::Readable>::read(text).map(Into::into)
}

/// The JSON Schema of config.yaml, for editors.
pub fn schema() -> serde_json::Value {
    schemars::schema_for!(file::File).to_value()
}

#[cfg(test)]
mod tests;
