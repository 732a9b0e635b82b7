//! Reads credentials. Only the supervisor does, and every value it reads is scrubbed from then on.

use std::collections::HashMap;
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use secret_service::{EncryptionType, SecretService};
use shiftboss_core::{Lookup, Scrubber, Secret, Vault, is_secret_name};
use tokio::process::Command;
use tokio::time::timeout;

use crate::{Engine, dotenv};

const PATIENCE: Duration = Duration::from_secs(10);

/// Scrubbed whichever provider runs, in case the workspace holds a copy.
const VENDOR_VARIABLES: &[&str] = &[
    "COPILOT_GITHUB_TOKEN",
    "COPILOT_PROVIDER_API_KEY",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "OPENAI_API_KEY",
    "CODEX_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "SHIFTBOSS_TOKEN",
];

impl Engine {
    /// Tells the scrubber the credentials that are in our environment and in the workspace.
    pub fn learn_secrets(&self) {
        for secret in dotenv::secrets_in(&self.workspace) {
            self.scrubber.add(&secret);
        }
        let configured = self.config.providers.iter().filter_map(|provider| provider.settings.api_key_env.as_deref());
        let for_servers =
            self.config.mcp_servers.iter().flat_map(|server| server.variables()).filter(|name| is_secret_name(name));
        for value in configured
            .chain(for_servers)
            .chain(VENDOR_VARIABLES.iter().copied())
            .filter_map(|name| std::env::var(name).ok())
        {
            self.scrubber.add(value.trim());
        }
    }
}

pub struct Credentials(pub Scrubber);

#[async_trait]
impl Vault for Credentials {
    async fn credential(&self, lookup: Lookup<'_>) -> Option<Secret> {
        let value = match lookup {
            Lookup::Env(name) => std::env::var(name).ok()?,
            Lookup::Found(value) => value.to_owned(),
            Lookup::Keychain(attributes) => timeout(PATIENCE, from_keychain(attributes)).await.ok()??,
            Lookup::Command { program, args } => {
                let mut command = Command::new(program);
                command.args(args).current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
                let output = timeout(PATIENCE, command.output()).await.ok()?.ok()?;
                String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?
            }
        };
        let value = Some(value.trim()).filter(|value| !value.is_empty())?;
        self.0.add(value);
        Some(Secret::new(value))
    }
}

/// A locked keychain is left locked: unlocking it would put up a dialog that nobody may be there to see.
async fn from_keychain(attributes: &[(&str, &str)]) -> Option<String> {
    let service = SecretService::connect(EncryptionType::Dh)
        .await
        .inspect_err(|error| tracing::debug!(%error, "no keychain"))
        .ok()?;
    let found = service.search_items(HashMap::from_iter(attributes.iter().copied())).await.ok()?;
    String::from_utf8(found.unlocked.first()?.get_secret().await.ok()?).ok()
}
