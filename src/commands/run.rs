//! `run`, `continue` and `acp`, and what `chat` shares with them.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex};

use shiftboss_core::{CancellationToken, Event};
use shiftboss_engine::{Audience, Engine, Sequel, Task};
use shiftboss_tools::{Approver, lock};

use super::Outcome;
use crate::approver::Terminal;
use crate::cli::{RunArgs, Terms};
use crate::failure::Failure;
use crate::render::screen::Screen;
use crate::render::style;
use crate::signals;
use crate::surroundings::{Surroundings, text_argument};

pub async fn run(here: &Surroundings, text: Option<String>, race: bool, how: RunArgs) -> Outcome {
    let (engine, task) = prepare(here, how)?;
    follow(engine, Task { text: text_argument(text.as_deref().unwrap_or("-"), "task")?, ..task }, race, here.json).await
}

pub async fn resume(here: &Surroundings, name: &str, message: Option<String>, terms: Terms) -> Outcome {
    let message = message.map(|text| text_argument(&text, "message")).transpose()?;
    let (sequel, record) = (Sequel { message, ..sequel(terms)? }, here.record(name)?);
    let (engine, cancel) = (here.of_run(&record).engine()?, CancellationToken::new());
    let _listening = signals::cancel_on_any(&cancel)?;
    Ok(engine.resume(record, sequel, audience(&engine, here.json), &cancel).await?.exit_code())
}

/// The task has no text yet.
pub fn prepare(here: &Surroundings, how: RunArgs) -> Result<(Engine, Task), Failure> {
    let task = terms_of(here, how)?;
    Ok((here.engine()?, task))
}

/// An editor names the folder of each session.
pub async fn acp(here: &Surroundings, how: RunArgs) -> Outcome {
    let (task, ending) = (terms_of(here, how)?, CancellationToken::new());
    let _listening = signals::cancel_on_any(&ending)?;
    let served = shiftboss_server::acp::serve(here.engines(), task, ending).await;
    served.map(|()| 0).map_err(|cause| Failure::new(cause, "this command is for an editor to start"))
}

fn terms_of(here: &Surroundings, how: RunArgs) -> Result<Task, Failure> {
    let RunArgs { terms, label: labels, read_only, plan, worktree } = how;
    let Sequel { providers, model, verify, tests_may_change, commit, .. } = sequel(terms)?;
    let (config_file, rest) = (here.config_name(), Task::default());
    Ok(Task {
        providers,
        model,
        labels,
        verify,
        read_only,
        tests_may_change,
        plan,
        worktree,
        commit,
        config_file,
        ..rest
    })
}

fn sequel(Terms { provider: providers, model, verify, tests_may_change, commit }: Terms) -> Result<Sequel, Failure> {
    if verify.iter().any(|line| line.trim().is_empty()) {
        return Err(Failure::new(
            "--verify is empty, and an empty check always passes",
            "give it a command, or leave it out",
        ));
    }
    Ok(Sequel {
        providers,
        model: model.filter(|model| !model.is_empty()),
        verify,
        tests_may_change,
        commit,
        ..Sequel::default()
    })
}

/// Runs a task in front of the user, and returns the exit code of its status.
pub async fn follow(engine: Engine, task: Task, race: bool, json: bool) -> Outcome {
    let (audience, cancel) = (audience(&engine, json), CancellationToken::new());
    let _listening = signals::cancel_on_any(&cancel)?;
    let engine = Arc::new(engine);
    let status =
        if race { engine.race(task, audience, &cancel).await? } else { engine.run(task, audience, &cancel).await? };
    Ok(status.exit_code())
}

pub fn audience(engine: &Engine, json: bool) -> Audience {
    // On a terminal the answer has just streamed past.
    let state = Mutex::new((Screen::new(), io::stdout().is_terminal() && io::stderr().is_terminal(), false));
    let observer = move |event: &Event| {
        if json {
            return style::print_json(event);
        }
        let (screen, was_seen, is_chat) = &mut *lock(&state);
        match event {
            Event::Answered { answer, .. } if !*was_seen => {
                *is_chat = true;
                style::print(style::indented(style::PLAIN, answer, ""));
            }
            Event::Result(result) if !*was_seen && !*is_chat => {
                style::print(style::indented(style::PLAIN, &result.answer, ""))
            }
            _ => {}
        }
        screen.show(event);
    };
    let approver = Terminal::if_present(&engine.scrubber)
        .filter(|_| !json)
        .map(|terminal| Arc::new(terminal) as Arc<dyn Approver>);
    Audience { observer: Box::new(observer), approver }
}
