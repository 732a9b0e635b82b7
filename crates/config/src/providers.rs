//! The built-in providers, and how a file's entries change them or add to them.

use std::path::Path;

use shiftboss_core::{Api, ProviderSettings, ProviderType, is_secret_name};
use strum::VariantNames;

use crate::file::{BackgroundEntry, PriceEntry, ProviderEntry};
use crate::settings::BackgroundChanges;
use crate::source::Source;
use crate::values::{Entries, ListOr, Optional, Readable, Value, Variable};
use crate::{ConfigError, Price, Provider};

/// In the order they are tried with no file: subscriptions before API keys.
pub fn built_in() -> Vec<Provider> {
    let vendor = |kind: ProviderType| ProviderSettings::new(&kind.to_string(), kind);
    let native = |name, api, key: Option<&str>| ProviderSettings {
        api,
        api_key_env: key.map(str::to_owned),
        ..ProviderSettings::new(name, ProviderType::Native)
    };
    let settings = [
        vendor(ProviderType::Copilot),
        vendor(ProviderType::Claude),
        vendor(ProviderType::Codex),
        vendor(ProviderType::Gemini),
        vendor(ProviderType::Opencode),
        native("anthropic", Some(Api::Anthropic), Some("ANTHROPIC_API_KEY")),
        native("openai", None, Some("OPENAI_API_KEY")),
        ProviderSettings {
            base_url: "http://localhost:11434/v1".parse().ok(),
            model: Some("qwen3-coder".into()),
            ..native("ollama", None, None)
        },
    ];
    settings.into_iter().map(Provider::from).collect()
}

impl From<ProviderSettings> for Provider {
    fn from(settings: ProviderSettings) -> Self {
        Self {
            settings,
            context_window: None,
            price: None,
            max_parallel: None,
            background: BackgroundChanges::default(),
            configured: false,
        }
    }
}

/// Lays `entry` over the provider of that name, unless it gives another type.
pub fn apply(
    providers: &mut Vec<Provider>,
    key: &Value<String>,
    entry: &ProviderEntry,
    (base, home): (&Path, &Path),
) -> Result<(), ConfigError> {
    let name = key.get()?;
    if name.is_empty() || name.contains([',', '/']) {
        return Err(ConfigError::at(key.line, "a provider's name cannot be empty or hold `,` or `/`"));
    }
    let known = providers.iter().position(|provider| provider.settings.name.eq_ignore_ascii_case(&name));
    let mut provider = match (known.map(|at| providers.remove(at)), entry.r#type.get()?) {
        (Some(known), kind) if kind.is_none_or(|kind| kind == known.settings.kind) => known,
        (_, Some(kind)) => ProviderSettings::new(&name, kind).into(),
        (_, None) => {
            let hint = format!("add `type:` with one of {}", ProviderType::VARIANTS.join(", "));
            return Err(ConfigError::at(key.line, format!("the provider `{name}` has no type")).with_hint(hint));
        }
    };
    provider.configured = true;
    entry.context_window.assign(&mut provider.context_window)?;
    entry.max_parallel.assign(&mut provider.max_parallel)?;
    if let Some(entry) = &entry.price {
        provider.price = price(entry, key.line)?.or(provider.price);
    }
    if let Some(background) = &entry.background {
        provider.background = background_changes(background)?;
    }

    let settings = &mut provider.settings;
    settings.name = name;
    entry.api.assign(&mut settings.api)?;
    entry.model.assign(&mut settings.model)?;
    entry.base_url.assign(&mut settings.base_url)?;
    entry.max_output_tokens.assign(&mut settings.max_output_tokens)?;
    entry.provider.assign(&mut settings.provider)?;
    entry.reconnect.assign(&mut settings.reconnect)?;
    entry.tool_calling.assign(&mut settings.tool_calling)?;
    settings.effort = entry.effort.get()?.map(|word| word.to_lowercase()).or(settings.effort.take());
    if let Some(Variable(variable)) = entry.api_key_env.get()? {
        settings.api_key_env = Some(variable);
    }
    if let Some(binary) = entry.binary.get()? {
        // A bare name is looked up on PATH.
        settings.binary = Some(if binary.contains('/') { Source::path(&binary, base, home) } else { binary.into() });
    }
    settings.args.extend(entry.args.get()?);
    settings.hosts.extend(entry.hosts.get()?);
    settings.read.extend(entry.read.get()?.iter().map(|path| Source::path(path, base, home)));
    settings.env.extend(variables(&entry.env)?);
    if settings.binary.is_none() && matches!(settings.kind, ProviderType::Acp | ProviderType::Command) {
        let cause = format!("the provider `{}` names no program", settings.name);
        return Err(ConfigError::at(key.line, cause).with_hint("add `binary:`, and its arguments as `args:`"));
    }
    if settings.base_url.is_none() && settings.kind == ProviderType::Remote {
        let cause = format!("the provider `{}` names no server", settings.name);
        return Err(
            ConfigError::at(key.line, cause).with_hint("add `base_url:`, with the address of `shiftboss serve`")
        );
    }
    providers.push(provider);
    Ok(())
}

fn price(entry: &PriceEntry, line: u64) -> Result<Option<Price>, ConfigError> {
    let [input, output, cache_read, cache_write] = [&entry.input, &entry.output, &entry.cache_read, &entry.cache_write]
        .map(|given| Ok(given.get()?.map(f64::from)));
    match (input?, output?, cache_read?, cache_write?) {
        (Some(input), Some(output), read, write) => {
            Ok(Some(Price { input, output, cache_read: read.unwrap_or(input), cache_write: write.unwrap_or(input) }))
        }
        (None, None, None, None) => Ok(None),
        _ => Err(ConfigError::at(line, "this provider's `price` needs both `input` and `output`")),
    }
}

/// Each with its value, or `None` for one to pass on.
pub fn variables(
    given: &ListOr<Variable, Entries<Optional<String>>>,
) -> Result<Vec<(String, Option<String>)>, ConfigError> {
    let entries = match given {
        ListOr::List(names) => return Ok(names.get()?.into_iter().map(|Variable(name)| (name, None)).collect()),
        ListOr::Map(entries) => &entries.0,
    };
    let mut variables = Vec::new();
    for (key, value) in entries {
        let Variable(name) = Variable::read(&key.get()?).map_err(|message| ConfigError::at(key.line, message))?;
        let value = value.get()?;
        if value.is_some() && is_secret_name(&name) {
            return Err(ConfigError::at(
                key.line,
                format!("`{name}` looks like a credential, which the configuration never holds"),
            )
            .with_hint(format!("export it, and write `env: [{name}]` to pass it on")));
        }
        variables.push((name, value));
    }
    Ok(variables)
}

pub fn background_changes(entry: &BackgroundEntry) -> Result<BackgroundChanges, ConfigError> {
    Ok(BackgroundChanges { grace: entry.grace.get()?, wait: entry.wait.get()?, kill_after: entry.kill_after.get()? })
}
