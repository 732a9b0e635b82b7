//! shiftboss's own agent loop, for an API key or a local model.
//!
//! The wire formats are genai's. Its types stay inside `model`, and retries are ours, so that a refused key is never
//! sent twice and a cut stream is never taken for a whole answer.

mod endpoint;
mod failure;
mod model;
mod session;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use shiftboss_core::{
    Billing, Capabilities, Host, Level, Probe, Provider, ProviderError, ProviderSettings, Session, SessionSpec, Vault,
};

use crate::endpoint::Endpoint;
use crate::model::Model;
use crate::session::NativeSession;

pub struct Native {
    settings: ProviderSettings,
}

impl Native {
    pub fn new(settings: ProviderSettings) -> Self {
        Self { settings }
    }
}

#[async_trait]
impl Provider for Native {
    fn name(&self) -> &str {
        &self.settings.name
    }

    fn default_model(&self) -> Option<&str> {
        self.settings.model.as_deref().or_else(|| endpoint::default_model(&self.settings))
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { level: Level::AllTools, billing: Billing::Metered }
    }

    async fn probe(&self, _workspace: &Path, vault: &dyn Vault) -> Result<Probe, ProviderError> {
        let endpoint = Endpoint::find(&self.settings, vault).await?;
        endpoint.check_local_server().await?;
        Ok(Probe { binary: None, credential: endpoint.key.map_or_else(|| "no key".into(), |(variable, _)| variable) })
    }

    async fn open(&self, spec: SessionSpec, host: Arc<dyn Host>) -> Result<Box<dyn Session>, ProviderError> {
        let endpoint = Endpoint::find(&self.settings, &*host).await?;
        let name = spec.model.ok_or_else(|| ProviderError::model_missing(&self.settings.name, &endpoint.url))?;
        let model = Model::new(endpoint, name, spec.instructions, host.tools())?;
        Ok(Box::new(NativeSession::new(model, host)))
    }
}
