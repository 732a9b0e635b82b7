//! Tries each sandbox back end and each provider, without running a task.

use std::time::Duration;

use jiff::Timestamp;
use shiftboss_config::Provider;
use shiftboss_core::{AgentProcess, Backend, CancellationToken, Launch, Level, Probe, ProviderError, SandboxSettings};
use shiftboss_sandbox::{AgentPlan, Invocation, SandboxError};
use shiftboss_store::Store;
use tokio::io::AsyncReadExt;

use crate::capacity::{account, cooling};
use crate::vault::Credentials;
use crate::{Engine, Task};

pub struct BackendHealth {
    pub backend: Backend,
    /// Runs would use it.
    pub chosen: bool,
    pub outcome: Result<(), SandboxError>,
}

pub struct ProviderHealth {
    pub name: String,
    pub level: Option<Level>,
    /// `None` if it has no program, or that is not installed.
    pub program: Option<Launch>,
    /// Known if it is signed in.
    pub probe: Option<Probe>,
    pub problem: Option<ProviderError>,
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
        let (mut all, store) = (Vec::new(), Store::open(&self.dirs).ok());
        for Provider { settings, .. } in &self.config.providers {
            let mut health =
                ProviderHealth { name: settings.name.clone(), level: None, program: None, probe: None, problem: None };
            let cool_down = store.as_ref().and_then(|store| store.cool_down(&account(settings, None)).ok()?);
            let examining = async {
                let provider = (self.registry)(settings)?;
                health.level = Some(provider.level());
                health.program = provider.program(&self.workspace)?;
                let probe = provider.probe(&self.workspace, &Credentials(self.scrubber.clone())).await?;
                health.probe.insert(probe).obstacle.clone().map_or(Ok(()), Err)?;
                cool_down.map(cooling).map_or(Ok(()), Err)
            };
            health.problem = examining.await.err();
            all.push(health);
        }
        all
    }

    /// When the first of the task's providers comes back, if all are out of quota.
    pub fn cooling_until(&self, task: &Task, store: &Store) -> Option<Timestamp> {
        let choice = self.choose(task).ok()?;
        let ends = choice.providers.iter().map(|provider| {
            let account = account(&provider.settings, choice.model_for(provider, task.model.as_deref()));
            Some(store.cool_down(&account).ok()??.until)
        });
        if choice.automatic { ends.flatten().min() } else { ends.min()? }
    }

    /// Asks the program itself, in the agent sandbox and without a network.
    pub async fn version_of(&self, program: Launch) -> Option<String> {
        let (home, mut said) = (tempfile::tempdir().ok()?, String::new());
        let plan = AgentPlan {
            workspace: &self.workspace,
            dirs: &self.dirs,
            backend: self.config.sandbox.backend,
            vendor: "version",
            home: home.path(),
        };
        let launch = Launch { args: vec!["--version".into()], hosts: Vec::new(), ..program };
        let AgentProcess { stdout, handle, .. } = plan.launch(launch).await.ok()?;
        let _ = tokio::time::timeout(Duration::from_secs(30), stdout.take(4096).read_to_string(&mut said)).await;
        handle.end().await;
        let version = said
            .split_whitespace()
            .map(|word| word.trim_matches(['v', '.', ',']))
            .find(|word| word.starts_with(|first: char| first.is_ascii_digit()));
        version.map(str::to_owned)
    }
}
