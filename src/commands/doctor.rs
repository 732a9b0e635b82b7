//! `doctor`.

use serde_json::json;
use shiftboss_core::Hinted;
use shiftboss_engine::{BackendHealth, ProviderHealth};

use super::Outcome;
use crate::render::style::{self, paint};
use crate::surroundings::Surroundings;

/// Exits 1 when runs would have no sandbox. A provider that is not set up may be one that nobody wants.
pub async fn doctor(here: &Surroundings) -> Outcome {
    let engine = here.engine()?;
    engine.learn_secrets();
    let (backends, providers) = tokio::join!(engine.backend_health(), engine.provider_health());
    let show = |mut object: serde_json::Value, failure: Option<&dyn Hinted>, summary: String| {
        let (problem, fix) = (failure.map(ToString::to_string), failure.and_then(Hinted::hint));
        if here.json {
            (object["ok"], object["problem"], object["fix"]) = (failure.is_none().into(), problem.into(), fix.into());
            engine.scrubber.scrub_json(&mut object);
            return style::print_json(&object);
        }
        let mark = if failure.is_none() { paint(style::GOOD, "ok") } else { paint(style::FAINT, "no") };
        let fix = fix.map(|fix| format!("\n{:26}fix: {fix}", "")).unwrap_or_default();
        let [kind, name] = ["type", "name"].map(|field| object[field].as_str().unwrap_or_default());
        let rest = format!("{kind:8} {name:12} {}{fix}\n", problem.unwrap_or(summary));
        style::print(format!("{mark}  {}", style::plain(&engine.scrubber.scrub(&rest))));
    };

    for BackendHealth { backend, chosen, outcome } in &backends {
        let lacks = shiftboss_sandbox::lacks(*backend);
        let lacking: String = lacks.iter().map(|what| format!("\n{:26}lacks {what}", "")).collect();
        let object = json!({"type": "sandbox", "name": backend.to_string(), "chosen": chosen, "lacks": lacks});
        show(
            object,
            outcome.as_ref().err().map(|error| error as _),
            format!("{}{lacking}", if *chosen { "in use" } else { "works" }),
        );
    }
    for ProviderHealth { name, outcome } in &providers {
        let mut object = json!({"type": "provider", "name": name});
        let mut summary = String::new();
        if let Ok((probe, level)) = outcome {
            let binary = probe.binary.as_ref().map(|path| path.display().to_string());
            summary = format!(
                "{}credential: {}; level {level}",
                binary.as_ref().map(|path| format!("{path}; ")).unwrap_or_default(),
                probe.credential
            );
            (object["binary"], object["credential"], object["level"]) =
                (binary.into(), json!(probe.credential), json!(level));
        }
        show(object, outcome.as_ref().err().map(|error| error as _), summary);
    }
    Ok(u8::from(!backends.iter().any(|health| health.chosen && health.outcome.is_ok())))
}
