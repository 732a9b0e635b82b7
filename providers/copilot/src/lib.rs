//! The GitHub Copilot CLI as a provider, over the server mode that GitHub's own SDK uses.
//!
//! None of its built-in tools is offered to the model: it gets ours, with `run_command` under the name `bash`.
//! Flags, fields and error texts were checked against CLI 1.0.102, protocol 3.

mod account;
mod errors;
mod own_model;
mod saved;
mod session;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use shiftboss_core::{
    Billing, Capabilities, Host, Level, Probe, Provider, ProviderError, ProviderSettings, Session, SessionSpec, Vault,
};
use shiftboss_kit::{Finder, NativeBuild, Peer, Variables, launch_for};

use crate::account::{Account, TOKEN_VARIABLES};
use crate::own_model::OwnModel;
use crate::saved::Saved;
use crate::session::CopilotSession;

const NAME: &str = "the Copilot CLI";
const ARGUMENTS: [&str; 4] = ["--headless", "--stdio", "--no-auto-update", "--disable-builtin-mcps"];

pub struct Copilot {
    settings: ProviderSettings,
}

/// Who answers the CLI's model requests.
enum Backing {
    GitHub(Account),
    OwnModel(OwnModel),
}

impl Copilot {
    pub fn new(settings: ProviderSettings) -> Self {
        Self { settings }
    }

    fn find(&self, finder: &Finder) -> Result<PathBuf, ProviderError> {
        let wanted = self.settings.binary.as_deref();
        finder.find(wanted.unwrap_or(Path::new("copilot"))).ok_or_else(|| match wanted {
            Some(path) => ProviderError::NotInstalled {
                cause: format!("{} is not a program that can be run", path.display()),
                fix: format!("correct `providers.{}.binary`", self.settings.name),
            },
            None => ProviderError::NotInstalled {
                cause: format!("{NAME} is not installed"),
                fix: "install it with `npm install -g @github/copilot`, or give its path as the provider's `binary`"
                    .into(),
            },
        })
    }

    async fn backing(&self, finder: &Finder, vault: &dyn Vault) -> Result<Backing, ProviderError> {
        match OwnModel::find(&self.settings, vault).await? {
            Some(own) => Ok(Backing::OwnModel(own)),
            None => Account::find(&self.settings, finder, vault).await.map(Backing::GitHub),
        }
    }
}

#[async_trait]
impl Provider for Copilot {
    fn name(&self) -> &str {
        &self.settings.name
    }

    fn default_model(&self) -> Option<&str> {
        self.settings.model.as_deref()
    }

    fn capabilities(&self) -> Capabilities {
        let billing = if OwnModel::is_configured(&self.settings) { Billing::Metered } else { Billing::Subscription };
        Capabilities { level: Level::AllTools, billing }
    }

    async fn probe(&self, workspace: &Path, vault: &dyn Vault) -> Result<Probe, ProviderError> {
        let finder = Finder::new(workspace);
        let binary = Some(self.find(&finder)?);
        let credential = match self.backing(&finder, vault).await? {
            Backing::GitHub(account) => account.source.to_string(),
            Backing::OwnModel(own) => own.key_source.unwrap_or_else(|| "no key".into()),
        };
        Ok(Probe { binary, credential })
    }

    async fn open(&self, mut spec: SessionSpec, host: Arc<dyn Host>) -> Result<Box<dyn Session>, ProviderError> {
        let (finder, variables) = (Finder::new(&spec.workspace), Variables(&self.settings));
        let mut launch = launch_for(&self.find(&finder)?, &native_build(), &self.settings, &finder)?;
        launch.args.splice(..0, ARGUMENTS.map(String::from));
        let reserved = [&TOKEN_VARIABLES[..], &["COPILOT_HOME"]].concat();
        variables.pass_configured(&mut launch, &reserved, &*host).await;

        // The CLI chooses between these two and its own default. The user's settings file is out of its sight.
        let (exported, saved) = (variables.get("COPILOT_MODEL"), Saved::read(variables).model());
        launch.env.extend(exported.iter().map(|model| ("COPILOT_MODEL".into(), model.into())));
        launch
            .home_files
            .extend(saved.iter().map(|model| (".copilot/settings.json".into(), json!({"model": model}).to_string())));

        let mut backing = self.backing(&finder, &*host).await?;
        match &mut backing {
            Backing::GitHub(account) => account.equip(&mut launch),
            Backing::OwnModel(own) => {
                let model = spec.model.take().or(exported).or(saved).ok_or_else(|| own.needs_model(&self.settings))?;
                own.equip(&mut launch, &model);
                own.make_room_for(spec.task_bytes);
                spec.model = Some(model);
            }
        }
        let peer = Peer::new(NAME, host.spawn(launch).await?);
        Ok(Box::new(CopilotSession::create(peer, spec, backing, host).await?))
    }
}

fn native_build() -> NativeBuild {
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let mut systems = ["linux", "linuxmusl"];
    if Path::new("/etc/alpine-release").exists() {
        systems.reverse();
    }
    let programs = systems.map(|system| format!("@github/copilot-{system}-{arch}/copilot")).into();
    NativeBuild { launcher: "@github/copilot", programs }
}
