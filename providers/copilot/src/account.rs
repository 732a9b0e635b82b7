//! Finds the one GitHub token that the CLI gets. Given two, it would try the second when the first is refused.

use std::fmt;
use std::path::Path;

use shiftboss_core::{Launch, Lookup, ProviderError, ProviderSettings, Secret, Vault};
use shiftboss_kit::{Finder, Variables, first_credential};

use crate::saved::Saved;

pub const TOKEN_VARIABLES: [&str; 3] = ["COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];
const GITHUB: &str = "github.com";

pub struct Account {
    pub source: Source,
    token: Secret,
    host: String,
}

pub enum Source {
    Variable(String),
    CopilotLogin { user: String },
    GitHubCli,
}

impl Account {
    pub async fn find(settings: &ProviderSettings, finder: &Finder, vault: &dyn Vault) -> Result<Self, ProviderError> {
        let account = Self::first(settings, finder, vault).await.ok_or_else(|| match &settings.api_key_env {
            Some(name) => ProviderError::Auth {
                cause: format!("{name} is not set"),
                fix: format!("export {name} with a GitHub token"),
            },
            None => ProviderError::Auth {
                cause: format!(
                    "not signed in: none of {} is set, and neither `copilot` nor `gh` has a login",
                    TOKEN_VARIABLES.join(", ")
                ),
                fix: "run `copilot login`, or export COPILOT_GITHUB_TOKEN".into(),
            },
        })?;
        if account.token.expose().starts_with("ghp_") {
            return Err(account.refused("Copilot does not take classic personal access tokens"));
        }
        Ok(account)
    }

    async fn first(settings: &ProviderSettings, finder: &Finder, vault: &dyn Vault) -> Option<Self> {
        let variables = Variables(settings);
        let named_host = variables.get("COPILOT_GH_HOST").or_else(|| variables.get("GH_HOST")).map(|host| bare(&host));
        let host = named_host.clone().unwrap_or_else(|| GITHUB.into());

        let names = settings.api_key_env.as_deref().map_or(TOKEN_VARIABLES.to_vec(), |name| vec![name]);
        if let Some((name, token)) = first_credential(vault, &names).await {
            return Some(Self { source: Source::Variable(name.into()), token, host });
        }
        if settings.api_key_env.is_some() {
            return None;
        }

        let saved = Saved::read(variables);
        if let Some(login) =
            saved.login().filter(|login| named_host.as_ref().is_none_or(|host| *host == bare(login.host)))
        {
            for key in login.keys() {
                let in_keychain =
                    vault.credential(Lookup::Keychain(&[("service", "copilot-cli"), ("username", &key)])).await;
                let in_file = vault.credential(Lookup::Found(saved.token(&key).unwrap_or_default())).await;
                if let Some(token) = in_keychain.or(in_file) {
                    return Some(Self {
                        source: Source::CopilotLogin { user: login.user.into() },
                        token,
                        host: bare(login.host),
                    });
                }
            }
        }

        let program = &finder.find(Path::new("gh"))?;
        let token =
            vault.credential(Lookup::Command { program, args: &["auth", "token", "--hostname", &host] }).await?;
        Some(Self { source: Source::GitHubCli, token, host })
    }

    pub fn equip(&self, launch: &mut Launch) {
        launch.secrets.push((TOKEN_VARIABLES[0].into(), self.token.clone()));
        // GitHub's answer names the model host for the user's plan, which is always below githubcopilot.com.
        let mut hosts = vec![format!("api.{}", self.host), "*.githubcopilot.com".into()];
        if self.host != GITHUB {
            launch.env.push(("COPILOT_GH_HOST".into(), self.host.clone().into()));
            hosts.extend([self.host.clone(), format!("*.{}", self.host)]);
        }
        launch.hosts.extend(hosts.iter().filter_map(|host| host.parse().ok()));
    }

    pub fn refused(&self, detail: &str) -> ProviderError {
        let fix = match &self.source {
            Source::Variable(name) => format!(
                "set {name} to a fine-grained token with the \"Copilot Requests\" permission, or unset it and run `copilot login`"
            ),
            Source::CopilotLogin { .. } => "run `copilot login` again".into(),
            Source::GitHubCli => "run `copilot login`, or `gh auth login` again".into(),
        };
        ProviderError::Auth { cause: format!("the token from {} was refused: {detail}", self.source), fix }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => f.write_str(name),
            Self::CopilotLogin { user } => write!(f, "`copilot login` ({user})"),
            Self::GitHubCli => f.write_str("the GitHub CLI (`gh auth token`)"),
        }
    }
}

fn bare(host: &str) -> String {
    host.trim_start_matches("https://").trim_end_matches('/').to_lowercase()
}
