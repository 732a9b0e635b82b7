//! `run`, and what `chat` shares with it.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex};

use shiftboss_core::{CancellationToken, Event, RunResult};
use shiftboss_engine::{Audience, Engine, Task};
use shiftboss_tools::{Approver, lock};

use super::Outcome;
use crate::approver::Terminal;
use crate::cli::RunArgs;
use crate::failure::Failure;
use crate::render::screen::Screen;
use crate::render::style;
use crate::signals;
use crate::surroundings::{Surroundings, text_argument};

pub async fn run(here: &Surroundings, text: Option<String>, how: RunArgs) -> Outcome {
    let (engine, task) = prepare(here, how)?;
    follow(engine, Task { text: text_argument(text.as_deref().unwrap_or("-"), "task")?, ..task }, here.json).await
}

/// The task has no text yet.
pub fn prepare(here: &Surroundings, how: RunArgs) -> Result<(Engine, Task), Failure> {
    let RunArgs { provider, model, label, verify, read_only, plan, tests_may_change } = how;
    let mut engine = here.engine()?;
    if verify.iter().any(|line| line.trim().is_empty()) {
        return Err(Failure::new(
            "--verify is empty, and an empty check always passes",
            "give it a command, or leave it out",
        ));
    }
    if !verify.is_empty() {
        engine.config.verify.run = verify;
    }
    let model = model.filter(|model| !model.is_empty());
    Ok((
        engine,
        Task { text: String::new(), providers: provider, model, labels: label, read_only, tests_may_change, plan },
    ))
}

/// Runs a task in front of the user, and returns the exit code of its status.
pub async fn follow(engine: Engine, task: Task, json: bool) -> Outcome {
    let (audience, cancel) = (audience(&engine, json), CancellationToken::new());
    let _listening = signals::cancel_on(&[&signals::endings()[..], &[signals::INTERRUPT]].concat(), &cancel)?;
    Ok(Arc::new(engine).run(task, audience, &cancel).await?.exit_code())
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
            Event::Result(RunResult { answer, .. }) if !*was_seen && !*is_chat => {
                style::print(style::indented(style::PLAIN, answer, ""))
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
