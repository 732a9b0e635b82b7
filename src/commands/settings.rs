//! `config check`, `config schema`, `policy check` and `trust`.

use serde_json::json;
use shiftboss_core::{Action, Decision};

use shiftboss_policy::Policy;

use super::Outcome;
use crate::render::style::{self, paint};
use crate::surroundings::{Surroundings, text_argument};

pub fn config_check(here: &Surroundings) -> Outcome {
    let engine = here.engine()?;
    let config = &engine.config;
    let files: Vec<_> = config.files.iter().map(|file| file.to_string_lossy()).collect();
    let providers: Vec<&str> = config.providers.iter().map(|provider| provider.settings.name.as_str()).collect();
    let checks = engine.check_commands()?;
    if here.json {
        style::print_json(
            &json!({"ok": true, "files": files, "providers": providers, "checks": checks, "ignored": config.ignored}),
        );
        return Ok(0);
    }
    let or = |text: String, none: &str| if text.is_empty() { none.to_owned() } else { text };
    let report = format!(
        "{}\nproviders: {}\nchecks: {}\n",
        or(files.join(", "), "there is no file, so the defaults apply"),
        providers.join(", "),
        or(checks.join("; "), "none configured or detected"),
    );
    style::print(format!("{} {}", paint(style::GOOD, "ok:"), style::plain(&report)));
    if let Some(notice) = config.untrusted_notice() {
        style::note(&notice);
    }
    Ok(0)
}

pub fn config_schema(one_line: bool) -> u8 {
    style::print_document(&shiftboss_config::schema(), one_line);
    0
}

pub fn policy_check(here: &Surroundings, command: &str) -> Outcome {
    let engine = here.engine()?;
    let command = if command == "-" { text_argument(command, "command")? } else { command.to_owned() };
    let judgement = Policy::new(engine.policy(engine.check_commands()?, false)).judge(&Action::Command { command });
    if here.json {
        style::print_json(
            &json!({"decision": judgement.decision, "reason": judgement.reason, "setting": judgement.setting}),
        );
        return Ok(0);
    }
    let colour = match judgement.decision {
        Decision::Allow => style::GOOD,
        Decision::Ask => style::NOTE,
        Decision::Deny => style::BAD,
    };
    let setting = judgement.setting.map(|setting| format!("setting: {setting}\n")).unwrap_or_default();
    let rest = format!("reason: {}\n{setting}", judgement.reason);
    style::print(format!("decision: {}\n{}", paint(colour, judgement.decision), style::plain(&rest)));
    Ok(0)
}

pub fn trust(here: &Surroundings) -> Outcome {
    let file = here.loader().trust()?;
    if here.json {
        style::print_json(&json!({"trusted": file.to_string_lossy()}));
    } else {
        style::say(style::plain(&format!("{} is trusted until it changes.\n", file.display())));
    }
    Ok(0)
}
