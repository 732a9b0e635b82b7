//! `doctor`.

use std::sync::Arc;

use serde_json::{Value, json};
use shiftboss_core::{Billing, Hinted, Probe};
use shiftboss_engine::{BackendHealth, Engine, ProviderHealth};
use shiftboss_store::Store;

use super::Outcome;
use crate::failure::Failure;
use crate::render::style::{self, paint};
use crate::surroundings::Surroundings;

const INDENT: usize = 26;

/// Exits 1 when runs would have no sandbox. A provider that is not set up may be one that nobody wants.
pub async fn doctor(here: &Surroundings, only: &[String], ends_cool_downs: bool) -> Outcome {
    if ends_cool_downs {
        Store::open(&here.dirs)?.end_cool_downs()?;
    }
    let engine = engine_for(here, only)?;
    let (backends, providers) = tokio::join!(engine.backend_health(), with_versions(&engine));
    for BackendHealth { backend, chosen, outcome } in &backends {
        let lacks = shiftboss_sandbox::lacks(*backend);
        let object = json!({"type": "sandbox", "name": backend.to_string(), "chosen": chosen, "lacks": lacks});
        let mut lines = vec![if *chosen { "in use" } else { "works" }.to_owned()];
        lines.extend(lacks.iter().map(|what| format!("lacks {what}")));
        lines.retain(|_| outcome.is_ok());
        report(here, &engine, object, outcome.as_ref().err().map(|error| error as _), lines);
    }
    for (ProviderHealth { name, level, program, probe, problem }, version) in &providers {
        let binary = program.as_ref().map(|launch| launch.program.display().to_string());
        let mut lines = Vec::from_iter(
            binary.iter().map(|path| format!("{} {path}", version.as_deref().unwrap_or("an unknown version,"))),
        );
        if let Some((Probe { credential, billing, .. }, level)) = probe.as_ref().zip(*level) {
            let payer =
                if *billing == Billing::Subscription { "to your subscription" } else { "by the token, if at all" };
            lines.insert(0, format!("credential: {credential}; billed {payer}; level {level}"));
        }
        let (credential, billing) = probe.as_ref().map(|probe| (&probe.credential, probe.billing.to_string())).unzip();
        let object = json!({
            "type": "provider", "name": name, "binary": binary, "version": version, "credential": credential, "billing": billing, "level": level,
        });
        report(here, &engine, object, problem.as_ref().map(|error| error as _), lines);
    }
    Ok(u8::from(!backends.iter().any(|health| health.chosen && health.outcome.is_ok())))
}

/// With `only` those providers, if any are named.
pub fn engine_for(here: &Surroundings, only: &[String]) -> Result<Arc<Engine>, Failure> {
    let mut engine = here.engine()?;
    engine.learn_secrets();
    if !only.is_empty() {
        engine.config.providers =
            only.iter().map(|name| engine.config.provider(name).cloned()).collect::<Result<_, _>>()?;
    }
    Ok(engine.into())
}

pub async fn with_versions(engine: &Arc<Engine>) -> Vec<(ProviderHealth, Option<String>)> {
    let ask = |health: ProviderHealth| {
        let (engine, program) = (engine.clone(), health.program.clone());
        (health, tokio::spawn(async move { engine.version_of(program?).await }))
    };
    let mut all = Vec::new();
    for (health, version) in engine.provider_health().await.into_iter().map(ask).collect::<Vec<_>>() {
        all.push((health, version.await.ok().flatten()));
    }
    all
}

fn report(here: &Surroundings, engine: &Engine, mut object: Value, failure: Option<&dyn Hinted>, lines: Vec<String>) {
    let (problem, fix) = (failure.map(ToString::to_string), failure.and_then(Hinted::hint));
    if here.json {
        (object["ok"], object["problem"], object["fix"]) = (failure.is_none().into(), problem.into(), fix.into());
        engine.scrubber.scrub_json(&mut object);
        return style::print_json(&object);
    }
    let mark = if failure.is_none() { paint(style::GOOD, "ok") } else { paint(style::FAINT, "no") };
    let lines: Vec<String> = problem.into_iter().chain(lines).chain(fix.map(|fix| format!("fix: {fix}"))).collect();
    let [kind, name] = ["type", "name"].map(|field| object[field].as_str().unwrap_or_default());
    let rest = format!("{kind:8} {name:12} {}\n", lines.join(&format!("\n{:INDENT$}", "")));
    style::print(format!("{mark}  {}", style::plain(&engine.scrubber.scrub(&rest))));
}
