//! Tries each sandbox back end and each provider, without running a task.

use std::time::Duration;

use shiftboss_core::{Backend, CancellationToken, Level, Probe, ProviderError, SandboxSettings};
use shiftboss_sandbox::{Invocation, SandboxError};

use crate::Engine;
use crate::vault::Credentials;

pub struct BackendHealth {
    pub backend: Backend,
    /// Runs would use it.
    pub chosen: bool,
    pub outcome: Result<(), SandboxError>,
}

pub struct ProviderHealth {
    pub name: String,
    pub outcome: Result<(Probe, Level), ProviderError>,
}

impl Engine {
    pub async fn backend_health(&self) -> Vec<BackendHealth> {
        let setting = self.config.sandbox.backend;
        let named = [Backend::Container, Backend::None].into_iter().filter(|backend| *backend == setting);
        let mut all: Vec<BackendHealth> = Vec::new();
        for backend in [Backend::Bubblewrap, Backend::Landlock].into_iter().chain(named) {
            let outcome = self.try_backend(backend).await;
            let first_that_works = outcome.is_ok() && !all.iter().any(|health| health.chosen);
            all.push(BackendHealth {
                backend,
                chosen: backend == setting || setting == Backend::Auto && first_that_works,
                outcome,
            });
        }
        all
    }

    async fn try_backend(&self, backend: Backend) -> Result<(), SandboxError> {
        let sandbox =
            self.sandbox_with(&SandboxSettings { backend, ..self.config.sandbox.clone() }, false, None).await?;
        // Opening a file for writing also tries the broker.
        let tried = sandbox
            .capture(Invocation::shell(": > /dev/null"), Duration::from_secs(30), &CancellationToken::new())
            .await;
        sandbox.stop().await;
        match tried? {
            captured if captured.code == 0 => Ok(()),
            captured => {
                Err(std::io::Error::other(format!("a command cannot run in it: {}", captured.output.trim())).into())
            }
        }
    }

    pub async fn provider_health(&self) -> Vec<ProviderHealth> {
        let mut all = Vec::new();
        for configured in &self.config.providers {
            let probing = async {
                let provider = (self.registry)(&configured.settings)?;
                Ok((
                    provider.probe(&self.workspace, &Credentials(self.scrubber.clone())).await?,
                    provider.capabilities().level,
                ))
            };
            all.push(ProviderHealth { name: configured.settings.name.clone(), outcome: probing.await });
        }
        all
    }
}
