//! The one place that names the providers.

use shiftboss_copilot::Copilot;
use shiftboss_core::{Provider, ProviderError, ProviderSettings, ProviderType};
use shiftboss_native::Native;

pub fn provider(settings: &ProviderSettings) -> Result<Box<dyn Provider>, ProviderError> {
    match settings.kind {
        ProviderType::Native => Ok(Box::new(Native::new(settings.clone()))),
        ProviderType::Copilot => Ok(Box::new(Copilot::new(settings.clone()))),
        kind => Err(ProviderError::NotInstalled {
            cause: format!("this version of shiftboss has no `{kind}` adapter"),
            fix: "use a provider of type `native` or `copilot`".into(),
        }),
    }
}
