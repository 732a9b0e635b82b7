//! `demo`: the real loop, tools, sandbox and checks on a sample project. Only the model is scripted.

use std::fs;

use serde_json::json;
use shiftboss_config::VerifySettings;
use shiftboss_core::{ProviderSettings, ProviderType, Scrubber};
use shiftboss_engine::Task;
use shiftboss_stubs::{Step, StubModel};

use super::{Outcome, run};
use crate::cli::Options;
use crate::render::style::{self, paint};
use crate::surroundings::Surroundings;

const TASK: &str = "format_duration gets times over an hour wrong, and `sh test.sh` fails. Fix it.";
const CHECK: &str = "sh test.sh";
const SCRIPTED: &str = "scripted";
/// It needs only `sh`.
const SAMPLE: [(&str, &str); 2] =
    [("duration.sh", include_str!("sample/duration.sh")), ("test.sh", include_str!("sample/test.sh"))];

pub async fn demo(
    options: &Options,
    scrubber: &Scrubber,
    mut providers: Vec<String>,
    model: Option<String>,
) -> Outcome {
    let mut folder = tempfile::Builder::new().prefix("shiftboss-demo-").tempdir()?;
    // It marks the project's root, should the temporary folder lie inside a repository.
    fs::create_dir(folder.path().join(".shiftboss"))?;
    fs::write(folder.path().join(".shiftboss/config.yaml"), format!("verify: {CHECK}\n"))?;
    for (name, text) in SAMPLE {
        fs::write(folder.path().join(name), text)?;
    }
    let options = Options { directory: Some(folder.path().into()), ..options.clone() };
    let mut engine = Surroundings::find(&options, scrubber)?.engine()?;
    engine.config.verify = VerifySettings { run: vec![CHECK.into()], ..VerifySettings::default() };

    let stub = providers.is_empty().then(|| StubModel::start(script(), 0)).transpose()?;
    if let Some(stub) = &stub {
        let note = "The model in this demo is scripted. The loop, tools, policy, sandbox and checks are real.\n\
                    `shiftboss demo --provider NAME` gives the same task to a real one.";
        style::say(format!("{}\n\n", paint(style::NOTE, note)));
        let base_url = format!("{}/v1", stub.url()).parse().ok();
        let settings = ProviderSettings {
            base_url,
            model: Some("scripted-model".into()),
            ..ProviderSettings::new(SCRIPTED, ProviderType::Native)
        };
        engine.config.providers.insert(0, settings.into());
        // The script was written for the default rules.
        (engine.config.policy, engine.config.limits) = Default::default();
        providers.push(SCRIPTED.into());
    }
    style::say(format!("{} {TASK}\n", paint(style::STRONG, "task:")));
    let code =
        run::follow(engine, Task { text: TASK.into(), providers, model, ..Task::default() }, false, options.json)
            .await?;
    // It stays, to be looked at.
    folder.disable_cleanup(true);
    Ok(code)
}

/// It fixes half of the bug, oversteps, and claims success, so that the demo shows what shiftboss does about each.
fn script() -> Vec<Step> {
    let edit = |old: &str, new: &str| {
        Step::call("edit_file", json!({"path": "duration.sh", "old_text": old, "new_text": new}))
    };
    vec![
        Step::call("run_tests", json!({})).saying("I'll start with the failing test."),
        Step::call("find_definition", json!({"name": "format_duration"})),
        Step::call("read_file", json!({"path": "duration.sh"})),
        edit("$(($1 / 60))", "$(($1 / 60 % 60))").saying("The minutes still include the hours."),
        Step::command("git push origin main").saying("Now I'll push the fix."),
        Step::say("Fixed. All tests pass."),
        edit("%02d:%d", "%02d:%02d").saying("They did not: the seconds need two digits as well."),
        Step::say("format_duration now wraps the minutes at 60 and pads the seconds. I did not push."),
    ]
}
