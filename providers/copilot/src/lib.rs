//! The GitHub Copilot CLI as a provider, over the server mode that GitHub's own SDK uses.
//!
//! None of its built-in tools is offered to the model: it gets ours, with `run_command` under the name `bash`.
//! Flags, fields and error texts were checked against CLI 1.0.102, protocol 3.

mod account;
mod errors;
mod own_model;
mod saved;
mod session;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use shiftboss_core::{
    Billing, Host, Launch, Level, Probe, Provider, ProviderError, ProviderSettings, Session, SessionSpec, Vault,
};
use shiftboss_kit::{Finder, Framing, Link, Variables, Vendor, processor};

use crate::account::{Account, TOKEN_VARIABLES};
use crate::own_model::OwnModel;
use crate::saved::Saved;
use crate::session::ServerMode;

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

    fn level(&self) -> Level {
        Level::AllTools
    }

    fn program(&self, workspace: &Path) -> Result<Option<Launch>, ProviderError> {
        vendor().launch(&self.settings, workspace).map(Some)
    }

    async fn probe(&self, workspace: &Path, vault: &dyn Vault) -> Result<Probe, ProviderError> {
        self.program(workspace)?;
        Ok(match self.backing(&Finder::new(workspace), vault).await? {
            Backing::GitHub(account) => Probe::new(account.source.to_string(), Billing::Subscription),
            Backing::OwnModel(own) => Probe::new(own.key_source.unwrap_or_else(|| "no key".into()), Billing::Metered),
        })
    }

    async fn open(&self, mut spec: SessionSpec, host: Arc<dyn Host>) -> Result<Box<dyn Session>, ProviderError> {
        let (finder, variables) = (Finder::new(&spec.workspace), Variables(&self.settings));
        let mut launch = vendor().launch(&self.settings, &spec.workspace)?;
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
        Link::open((NAME, Framing::Headers), launch, ServerMode::new(backing), spec, host).await
    }
}

fn vendor() -> Vendor {
    let (processor, is_musl) = processor();
    let systems = if is_musl { ["linuxmusl", "linux"] } else { ["linux", "linuxmusl"] };
    let builds = systems.map(|system| format!("@github/copilot-{system}-{processor}/copilot")).into();
    Vendor { title: NAME, command: "copilot", package: "@github/copilot", builds }
}
