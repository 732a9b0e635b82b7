//! The one place that names the providers.

use shiftboss_core::{Provider, ProviderError, ProviderSettings, ProviderType};

pub fn provider(settings: &ProviderSettings) -> Result<Box<dyn Provider>, ProviderError> {
    let settings = settings.clone();
    Ok(match settings.kind {
        ProviderType::Native => Box::new(shiftboss_native::Native::new(settings)),
        ProviderType::Copilot => Box::new(shiftboss_copilot::Copilot::new(settings)),
        ProviderType::Claude => Box::new(shiftboss_claude::Claude(settings)),
        ProviderType::Codex => Box::new(shiftboss_codex::Codex(settings)),
        ProviderType::Gemini | ProviderType::Opencode | ProviderType::Acp => Box::new(shiftboss_acp::Acp(settings)),
        ProviderType::Command => Box::new(shiftboss_command::Command(settings)),
        ProviderType::Remote => Box::new(shiftboss_remote::Remote(settings)),
    })
}
