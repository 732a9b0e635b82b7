//! The environment as one provider sees it: its `env` setting over ours.

use std::ffi::OsString;
use std::path::PathBuf;

use shiftboss_core::{Launch, Lookup, ProviderSettings, Secret, Vault, is_secret_name};

#[derive(Clone, Copy)]
pub struct Variables<'a>(pub &'a ProviderSettings);

impl Variables<'_> {
    /// For values that are not secret. An empty one counts as unset.
    pub fn get(self, name: &str) -> Option<String> {
        let configured = self.0.env.iter().rev().find(|(known, _)| known == name).and_then(|(_, value)| value.clone());
        let value = configured.or_else(|| std::env::var(name).ok())?;
        Some(value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The folder that the variable names, or else `usual` in the user's home.
    pub fn folder(self, name: &str, usual: &str) -> PathBuf {
        self.get(name).map_or_else(|| std::env::home_dir().unwrap_or_default().join(usual), PathBuf::from)
    }

    /// Gives `launch` the variables that the configuration names, except those that the adapter decides itself.
    pub async fn pass_configured(self, launch: &mut Launch, reserved: &[&str], vault: &dyn Vault) {
        for (name, _) in self.0.env.iter().filter(|(name, _)| !reserved.contains(&name.as_str())) {
            if is_secret_name(name) {
                launch.secrets.extend(vault.credential(Lookup::Env(name)).await.map(|secret| (name.clone(), secret)));
            } else {
                launch.env.extend(self.get(name).map(|value| (name.clone(), OsString::from(value))));
            }
        }
    }
}

/// The first of `names` that is set, with its value.
pub async fn first_credential<'a>(vault: &dyn Vault, names: &[&'a str]) -> Option<(&'a str, Secret)> {
    for name in names {
        if let Some(secret) = vault.credential(Lookup::Env(name)).await {
            return Some((name, secret));
        }
    }
    None
}
