//! shiftboss's own agent loop, for an API key or a local model.
//!
//! The wire formats are written here, not taken from a client library, because a reply must go back exactly as it came:
//! vendors sign their models' thinking, in order and on the part that carried it, and cache only an unchanged prefix.

mod conversation;
mod draft;
mod endpoint;
mod failure;
mod model;
mod plain;
mod session;
mod summary;
mod transcript;
mod window;
mod wire;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use shiftboss_core::{
    Billing, Host, Launch, Level, Probe, Provider, ProviderError, ProviderSettings, Session, SessionSpec, Vault,
};

use crate::conversation::Conversation;
use crate::endpoint::Endpoint;
use crate::model::Model;
use crate::session::NativeSession;
use crate::wire::Options;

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

    fn level(&self) -> Level {
        Level::AllTools
    }

    fn program(&self, _workspace: &Path) -> Result<Option<Launch>, ProviderError> {
        Ok(None)
    }

    async fn probe(&self, _workspace: &Path, vault: &dyn Vault) -> Result<Probe, ProviderError> {
        let endpoint = Endpoint::find(&self.settings, vault).await?;
        endpoint.check_local_server().await?;
        Ok(Probe::new(endpoint.key.map_or_else(|| "no key".into(), |(variable, _)| variable), Billing::Metered))
    }

    async fn open(&self, spec: SessionSpec, host: Arc<dyn Host>) -> Result<Box<dyn Session>, ProviderError> {
        let endpoint = Endpoint::find(&self.settings, &*host).await?;
        let name = spec.model.ok_or_else(|| ProviderError::model_missing(&self.settings.name, &endpoint.url))?;
        let options = Options {
            model: name,
            host: endpoint.url.host_str().unwrap_or_default().to_owned(),
            effort: self.settings.effort.clone(),
            max_output_tokens: self.settings.max_output_tokens.map(u32::from),
            cache_key: draft::new_id(),
        };
        let mut conversation =
            Conversation::new(Model::new(endpoint, options)?, spec.instructions, spec.window, host.clone());
        if !self.settings.tool_calling {
            conversation.drop_tools();
        }
        conversation.recall(spec.history);
        Ok(Box::new(NativeSession::new(conversation, host)))
    }
}
