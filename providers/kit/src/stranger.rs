//! A program of which only the configuration knows. It keeps its own tools, so it works where commands do.

use std::path::Path;

use shiftboss_core::{
    Billing, HostPattern, Launch, Lookup, Probe, ProviderError, ProviderSettings, SessionSpec, Vault,
};

use crate::{Variables, Vendor};

pub fn program(settings: &ProviderSettings, workspace: &Path) -> Result<Launch, ProviderError> {
    Vendor::default().launch(settings, workspace)
}

pub async fn probe(settings: &ProviderSettings, workspace: &Path, vault: &dyn Vault) -> Result<Probe, ProviderError> {
    program(settings, workspace)?;
    if let Some(name) = &settings.api_key_env {
        vault.credential(Lookup::Env(name)).await.ok_or_else(|| ProviderError::key_missing(name))?;
    }
    Ok(Probe::new(settings.api_key_env.clone().unwrap_or_else(|| "its own".into()), Billing::Metered))
}

pub async fn launch(
    settings: &ProviderSettings,
    spec: &SessionSpec,
    vault: &dyn Vault,
) -> Result<Launch, ProviderError> {
    let mut launch = Launch { in_workspace: true, ..program(settings, &spec.workspace)? };
    Variables(settings).pass_configured(&mut launch, &[], vault).await;
    if let Some(name) = &settings.api_key_env {
        launch.secrets.extend(vault.credential(Lookup::Env(name)).await.map(|key| (name.clone(), key)));
    }
    let url = settings.base_url.as_ref().map(|url| url.as_str().trim_end_matches('/'));
    let told = [("SHIFTBOSS_MODEL", spec.model.as_deref()), ("SHIFTBOSS_BASE_URL", url)];
    launch.env.extend(told.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))));
    launch.hosts.extend(settings.base_url.as_ref().and_then(HostPattern::of));
    Ok(launch)
}
