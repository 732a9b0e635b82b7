//! `doctor --conformance`: these programs change weekly, so the promises are tried on the versions that are installed.

mod project;
mod promises;

use serde_json::json;
use shiftboss_core::ProviderType;

use self::promises::Finding;
use super::Outcome;
use super::doctor::{engine_for, with_versions};
use crate::failure::Failure;
use crate::render::style::{self, paint};
use crate::surroundings::Surroundings;

const VENDORS: [ProviderType; 5] =
    [ProviderType::Copilot, ProviderType::Claude, ProviderType::Codex, ProviderType::Gemini, ProviderType::Opencode];

/// It needs no account, and spends nothing. Exits 1 if a promise is broken.
pub async fn conformance(here: &Surroundings, only: &[String]) -> Outcome {
    let (engine, mut tried, mut broken) = (engine_for(here, only)?, 0, 0);
    for ((health, version), configured) in with_versions(&engine).await.into_iter().zip(&engine.config.providers) {
        let Some(program) = health.program.filter(|_| VENDORS.contains(&configured.settings.kind)) else { continue };
        if !here.json {
            let title = format!("{} {}", health.name, version.as_deref().unwrap_or_default());
            style::print(format!("{}\n", paint(style::STRONG, style::plain(&title))));
        }
        tried += 1;
        for Finding { promise, problem } in
            promises::try_all(&configured.settings, &program.program, engine.config.sandbox.backend, &here.dirs).await?
        {
            broken += usize::from(problem.is_some());
            match problem {
                _ if here.json => style::print_json(
                    &json!({"type": "promise", "provider": health.name, "version": version, "promise": promise, "ok": problem.is_none(), "problem": problem}),
                ),
                None => style::print(format!("  {}  {promise}\n", paint(style::GOOD, "ok"))),
                Some(problem) => {
                    style::print(format!("  {}  {promise}: {}\n", paint(style::BAD, "no"), style::plain(&problem)))
                }
            }
        }
    }
    if tried == 0 {
        return Err(Failure::new("there is no vendor's CLI to try", "`shiftboss doctor` says how to install one"));
    }
    if broken > 0 {
        style::note(
            "take that provider off your routes until its `args` are corrected, or a version that passes is installed",
        );
    }
    Ok(u8::from(broken > 0))
}
