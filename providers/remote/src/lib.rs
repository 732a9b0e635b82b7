//! Another machine's `shiftboss serve` as a provider.
//!
//! The workspace goes there as a git bundle, and the work comes back as one. That server's policy and sandbox bound the
//! agent, its questions are put to whoever answers them here, and the checks here decide.

mod errand;
mod job;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use shiftboss_api::Client;
use shiftboss_core::{
    Billing, Host, Launch, Level, Lookup, Probe, Provider, ProviderError, ProviderSettings, Secret, Session,
    SessionSpec, Vault,
};

const TOKEN_VARIABLE: &str = "SHIFTBOSS_TOKEN";
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Remote(pub ProviderSettings);

impl Remote {
    fn variable(&self) -> &str {
        self.0.api_key_env.as_deref().unwrap_or(TOKEN_VARIABLE)
    }

    async fn token(&self, vault: &dyn Vault) -> Result<Secret, ProviderError> {
        vault.credential(Lookup::Env(self.variable())).await.ok_or_else(|| ProviderError::Auth {
            cause: format!("{} is not set", self.variable()),
            fix: format!("export {} with that server's token", self.variable()),
        })
    }
}

#[async_trait]
impl Provider for Remote {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn default_model(&self) -> Option<&str> {
        self.0.model.as_deref()
    }

    fn level(&self) -> Level {
        Level::SandboxOnly
    }

    fn program(&self, _: &Path) -> Result<Option<Launch>, ProviderError> {
        Ok(None)
    }

    async fn probe(&self, _: &Path, vault: &dyn Vault) -> Result<Probe, ProviderError> {
        self.token(vault).await.map(|_| Probe::new(self.variable(), Billing::Metered))
    }

    async fn open(&self, spec: SessionSpec, host: Arc<dyn Host>) -> Result<Box<dyn Session>, ProviderError> {
        let url = self.0.base_url.clone().ok_or_else(|| ProviderError::Protocol("it has no `base_url`".into()))?;
        let client = Client::new(url, self.token(&*host).await?, self.0.reconnect.unwrap_or(PATIENCE))
            .map_err(|error| ProviderError::Protocol(error.to_string()))?;
        Ok(Box::new(job::Job { client, settings: self.0.clone(), variable: self.variable().to_owned(), spec, host }))
    }
}
