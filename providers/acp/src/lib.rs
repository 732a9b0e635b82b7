//! Any agent that speaks version 1 of the Agent Client Protocol, as a provider.
//!
//! Every agent is offered our tools over MCP. The protocol has no way to take away its own, so an unknown agent works
//! inside one sandbox. A preset knows how to, and its agent never sees the workspace.

mod calls;
mod client;
mod gemini;
mod opencode;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use shiftboss_core::{
    Host, Launch, Level, Probe, Provider, ProviderError, ProviderSettings, ProviderType, Session, SessionSpec, Vault,
};
use shiftboss_kit::{Framing, Link, stranger};

use crate::client::{Client, Unknown};

pub struct Acp(pub ProviderSettings);

#[async_trait]
impl Provider for Acp {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn default_model(&self) -> Option<&str> {
        self.0.model.as_deref()
    }

    fn level(&self) -> Level {
        if self.0.kind == ProviderType::Acp { Level::SandboxOnly } else { Level::AllTools }
    }

    fn program(&self, workspace: &Path) -> Result<Option<Launch>, ProviderError> {
        Ok(Some(match self.0.kind {
            ProviderType::Gemini => gemini::vendor().launch(&self.0, workspace)?,
            ProviderType::Opencode => opencode::vendor().launch(&self.0, workspace)?,
            _ => stranger::program(&self.0, workspace)?,
        }))
    }

    async fn probe(&self, workspace: &Path, vault: &dyn Vault) -> Result<Probe, ProviderError> {
        self.program(workspace)?;
        match self.0.kind {
            ProviderType::Gemini => gemini::probe(&self.0, vault).await,
            ProviderType::Opencode => opencode::probe(&self.0, vault).await,
            _ => stranger::probe(&self.0, workspace, vault).await,
        }
    }

    async fn open(&self, spec: SessionSpec, host: Arc<dyn Host>) -> Result<Box<dyn Session>, ProviderError> {
        let (launch, preset) = match self.0.kind {
            ProviderType::Gemini => gemini::prepare(&self.0, &spec, &*host).await?,
            ProviderType::Opencode => opencode::prepare(&self.0, &spec, &*host).await?,
            _ => (stranger::launch(&self.0, &spec, &*host).await?, Box::new(Unknown) as _),
        };
        let (name, client) = (preset.name(), Client::new(preset, launch.in_workspace));
        Link::open((name, Framing::Lines), Launch { calls_back: true, ..launch }, client, spec, host).await
    }
}
