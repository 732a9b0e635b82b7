//! Picks the one credential that a vendor's program gets. A subscription comes before any key that is merely exported.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use json_comments::StripComments;
use serde_json::Value;
use shiftboss_core::{
    Billing, HostPattern, Launch, Lookup, Probe, ProviderError, ProviderSettings, Secret, Vault, is_secret_name,
};
use url::Url;

use crate::{Variables, by_status, first_credential};

/// Shorter values in a login file are names and kinds.
const SHORTEST_TOKEN: usize = 16;

/// Where one vendor's users keep their credentials.
pub struct SignIn<'a> {
    /// Variables with a subscription's token.
    pub tokens: &'static [&'static str],
    pub login: Option<Login>,
    /// Variables with an API key.
    pub keys: &'a [&'a str],
    /// Where keys are used, and the variable with which the vendor's program is sent elsewhere.
    pub server: (&'a str, Option<&'a str>),
    /// What a subscription needs.
    pub hosts: &'a [&'a str],
    /// What a person types to sign in.
    pub command: &'static str,
}

pub struct Login {
    pub file: PathBuf,
    /// Where the program looks for it in an empty home.
    pub place: &'static str,
    /// The program's settings say that there is a sign-in, which may be in a keychain.
    pub is_expected: bool,
    /// `None` if the file holds no sign-in.
    pub billing: fn(&Value) -> Option<Billing>,
}

pub struct Credential {
    pub proof: Proof,
    pub server: Url,
    source: String,
    billing: Billing,
    command: &'static str,
    hosts: Vec<HostPattern>,
}

pub enum Proof {
    Key(Secret),
    Token(&'static str, Secret),
    Login {
        place: PathBuf,
        file: PathBuf,
    },
    /// The user's own server needs none.
    Unneeded,
    /// The provider's `env` has what a cloud account needs.
    Configured,
    Unusable(ProviderError),
}

impl SignIn<'_> {
    pub async fn find(&self, settings: &ProviderSettings, vault: &dyn Vault) -> Result<Credential, ProviderError> {
        let exported = self.server.1.and_then(|name| Some((name, Variables(settings).get(name)?)));
        let named = exported.as_ref().map(|(_, url)| url.parse().ok().filter(Url::has_host));
        let server = settings
            .base_url
            .clone()
            .or(named.clone().flatten())
            .unwrap_or_else(|| self.server.0.parse().expect("it is an address"));
        let credential = |mut proof, source: &str, billing| {
            let mut source = source.to_owned();
            match (&proof, &exported) {
                (Proof::Token(..), _) if settings.base_url.is_some() => {
                    proof = Proof::Unusable(ProviderError::Auth {
                        cause: format!("{source} is a sign-in, which is not sent to `base_url`"),
                        fix: "leave out one of the two".into(),
                    });
                }
                (Proof::Token(..) | Proof::Login { .. }, Some((name, _))) => source += &format!(", without {name}"),
                (Proof::Key(_), Some((name, _))) if named == Some(None) && settings.base_url.is_none() => {
                    proof = Proof::Unusable(ProviderError::Protocol(format!(
                        "{name} is not an address such as {}",
                        self.server.0
                    )));
                }
                _ => {}
            }
            let hosts = match proof {
                Proof::Token(..) | Proof::Login { .. } => {
                    self.hosts.iter().filter_map(|host| host.parse().ok()).collect()
                }
                _ => HostPattern::of(&server).into_iter().collect(),
            };
            Ok(Credential { proof, server: server.clone(), source, billing, command: self.command, hosts })
        };
        if let Some(name) = &settings.api_key_env {
            let key = vault.credential(Lookup::Env(name)).await.ok_or_else(|| ProviderError::key_missing(name))?;
            return match self.tokens.iter().find(|token| *token == name) {
                Some(name) => credential(Proof::Token(name, key), name, Billing::Subscription),
                None => credential(Proof::Key(key), name, Billing::Metered),
            };
        }
        // A sign-in is never sent to a server of the user's choosing.
        if settings.base_url.is_some() {
            return credential(Proof::Unneeded, "no key", Billing::Metered);
        }
        if let Some((name, _)) = settings.env.iter().find(|(name, _)| is_secret_name(name) && !self.is_reserved(name)) {
            return credential(Proof::Configured, name, Billing::Metered);
        }
        if let Some((name, token)) = first_credential(vault, self.tokens).await {
            return credential(Proof::Token(name, token), name, Billing::Subscription);
        }
        if let Some(Login { file, place, billing, is_expected }) = &self.login {
            let (saved, source) = (read_json(file, vault).await, format!("`{}`", self.command));
            match saved.as_ref().and_then(billing) {
                Some(billing) => {
                    return credential(Proof::Login { place: place.into(), file: file.clone() }, &source, billing);
                }
                None if *is_expected || saved.is_none() && file.exists() => {
                    let cause = format!("the sign-in cannot be read from {}", file.display());
                    let fix = format!(
                        "run {source} again, saving to that file and not to a keychain; or set the provider's `api_key_env`"
                    );
                    return credential(
                        Proof::Unusable(ProviderError::Auth { cause, fix }),
                        &source,
                        Billing::Subscription,
                    );
                }
                None => {}
            }
        }
        match first_credential(vault, self.keys).await {
            Some((name, key)) => credential(Proof::Key(key), name, Billing::Metered),
            None => {
                let or_key = self.keys.first().map(|name| format!(", or export {name}")).unwrap_or_default();
                Err(ProviderError::Auth {
                    cause: "not signed in".into(),
                    fix: format!("run `{}`{or_key}", self.command),
                })
            }
        }
    }

    /// Whether the adapter alone decides if the program gets this variable.
    fn is_reserved(&self, name: &str) -> bool {
        self.tokens.contains(&name) || self.keys.contains(&name)
    }

    /// Gives `launch` the credential, its hosts and the configured variables. A key goes in `key_variable`.
    pub async fn equip(
        &self,
        launch: &mut Launch,
        key_variable: &str,
        settings: &ProviderSettings,
        vault: &dyn Vault,
    ) -> Result<Credential, ProviderError> {
        let credential = self.find(settings, vault).await?;
        Variables(settings)
            .pass_configured(launch, &[self.tokens, self.keys, self.server.1.as_slice()].concat(), vault)
            .await;
        match &credential.proof {
            Proof::Key(key) => launch.secrets.push((key_variable.into(), key.clone())),
            Proof::Token(name, token) => launch.secrets.push((name.to_string(), token.clone())),
            Proof::Login { place, file } => launch.login = Some((place.clone(), file.clone())),
            // The programs do not start without one.
            Proof::Unneeded => launch.env.push((key_variable.into(), "none".into())),
            Proof::Configured => {}
            Proof::Unusable(error) => return Err(error.clone()),
        }
        launch.hosts.extend(credential.hosts.iter().cloned());
        Ok(credential)
    }
}

impl Credential {
    pub fn probe(&self) -> Probe {
        let obstacle = if let Proof::Unusable(error) = &self.proof { Some(error.clone()) } else { None };
        Probe { obstacle, ..Probe::new(&self.source, self.billing) }
    }

    /// The server's address, if the program has to be told.
    pub fn base_url(&self) -> Option<&str> {
        matches!(self.proof, Proof::Key(_) | Proof::Unneeded).then(|| self.server.as_str().trim_end_matches('/'))
    }

    pub fn refused(&self, detail: &str) -> ProviderError {
        match self.proof {
            Proof::Key(_) => ProviderError::key_refused(&self.server, Some(&self.source), detail),
            Proof::Unneeded => ProviderError::key_refused(&self.server, None, detail),
            _ => ProviderError::Auth {
                cause: format!("the sign-in from {} was refused: {detail}", self.source),
                fix: format!("run `{}` again", self.command),
            },
        }
    }

    pub fn failure(
        &self,
        program: &str,
        status: Option<u64>,
        detail: &str,
        resets_at: Option<Timestamp>,
    ) -> ProviderError {
        by_status(status, format!("{program} failed: {detail}"), resets_at, || self.refused(detail))
    }
}

/// A vendor's settings or sign-in, which may have comments. Its tokens are scrubbed from now on.
pub async fn read_json(file: &Path, vault: &dyn Vault) -> Option<Value> {
    let text = std::fs::read_to_string(file).ok()?;
    let json: Value =
        serde_json::from_reader(StripComments::new(text.trim_start_matches('\u{feff}').as_bytes())).ok()?;
    let mut pending = vec![&json];
    while let Some(value) = pending.pop() {
        for (name, value) in value.as_object().into_iter().flatten() {
            let is_token =
                ["token", "key", "secret", "access", "refresh"].iter().any(|word| name.to_lowercase().ends_with(word));
            match value.as_str() {
                Some(text) if is_token && text.len() >= SHORTEST_TOKEN => {
                    drop(vault.credential(Lookup::Found(text)).await)
                }
                _ => pending.push(value),
            }
        }
    }
    Some(json)
}
