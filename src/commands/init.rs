//! `init`.

use std::fs::File;
use std::io::{ErrorKind, Write};

use serde_json::json;
use shiftboss_core::{Billing, Dirs};

use super::Outcome;
use crate::failure::Failure;
use crate::render::style;
use crate::surroundings::Surroundings;

/// Never overwrites a file.
pub async fn init(here: &Surroundings, only_prints: bool) -> Outcome {
    let file = here.config_file.clone().unwrap_or_else(|| here.dirs.config.join("config.yaml"));
    let mut before = here.clone();
    before.config_file.take_if(|file| !file.exists());
    let engine = before.engine()?;
    let found: Vec<_> =
        engine.provider_health().await.into_iter().filter_map(|health| Some((health.name, health.probe?))).collect();
    let has_subscription = found.iter().any(|(_, probe)| probe.billing == Billing::Subscription);
    let (mut text, mut chosen) = (
        String::from("# `shiftboss config check` checks this file, and `shiftboss doctor` the providers.\n\n"),
        Vec::new(),
    );
    text += "# In order of preference. The next takes over when one is out of quota, or cannot get the checks to pass.\nprovider:\n";
    for (name, probe) in &found {
        let is_chosen = probe.billing == Billing::Subscription || !has_subscription;
        let (mark, advice) = if is_chosen { ("", "") } else { ("# ", "; left out, since it is billed by the token") };
        text += &format!("  {mark}- {name:12} # credential: {}{advice}\n", probe.credential);
        chosen.extend(is_chosen.then_some(name));
    }
    text += if found.is_empty() { "  # None is set up yet.\n" } else { "" };
    text += "\non_quota: next   # or wait, fail\nlimits: {time: 1h, turns: 200, usd: 10}\n";
    if only_prints {
        if here.json {
            style::print_json(&json!({"providers": chosen, "text": text}))
        } else {
            style::print(style::plain(&text))
        }
        return Ok(0);
    }
    if !here.dirs.config.exists() {
        Dirs::create_private(&here.dirs.config)?;
    }
    File::create_new(&file).and_then(|mut new| new.write_all(text.as_bytes())).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Failure::new(
            format!("{} exists already", file.display()),
            "`shiftboss init --print` shows what it would hold",
        ),
        _ => Failure::new(format!("cannot write {}: {error}", file.display()), "name another file with --config"),
    })?;
    if here.json {
        style::print_json(&json!({"file": file.to_string_lossy(), "providers": chosen}));
    } else {
        let next = if found.is_empty() {
            "`shiftboss doctor` says how to set up a provider."
        } else {
            "Try `shiftboss run TASK`."
        };
        style::say(style::plain(&format!("{text}\nWrote that to {}. {next}\n", file.display())));
    }
    Ok(0)
}
