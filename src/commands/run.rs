//! `run`.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, PoisonError};

use shiftboss_core::{CancellationToken, Event, Status};
use shiftboss_engine::{Audience, Engine, Task};
use shiftboss_tools::Approver;
use tokio::signal::unix::{SignalKind, signal};

use super::Outcome;
use crate::approver::Terminal;
use crate::cli::RunArgs;
use crate::failure::Failure;
use crate::render::progress::Progress;
use crate::render::style;
use crate::surroundings::{Surroundings, text_argument};

pub async fn run(here: &Surroundings, arguments: RunArgs) -> Outcome {
    let mut engine = here.engine()?;
    if arguments.verify.iter().any(|line| line.trim().is_empty()) {
        return Err(Failure::new(
            "--verify is empty, and an empty check always passes",
            "give it a command, or leave it out",
        ));
    }
    if !arguments.verify.is_empty() {
        engine.config.verify.run = arguments.verify;
    }
    let task = Task {
        text: text_argument(arguments.task.as_deref().unwrap_or("-"), "task")?,
        providers: arguments.provider,
        model: arguments.model.filter(|model| !model.is_empty()),
        labels: arguments.label,
        read_only: arguments.read_only,
        tests_may_change: arguments.tests_may_change,
    };
    follow(engine, task, here.json).await
}

/// Runs a task in front of the user, and returns the exit code of its status.
pub async fn follow(engine: Engine, task: Task, json: bool) -> Outcome {
    let progress = Mutex::new(Progress::default());
    let observer = move |event: &Event| {
        if json {
            return style::print_json(event);
        }
        // On a terminal the answer has just streamed past.
        if let Event::Result(result) = event
            && !(io::stdout().is_terminal() && io::stderr().is_terminal())
        {
            style::print(style::indented(style::PLAIN, &result.answer, ""));
        }
        style::say(progress.lock().unwrap_or_else(PoisonError::into_inner).render(event));
    };
    let approver = Terminal::if_present(&engine.scrubber)
        .filter(|_| !json)
        .map(|terminal| Arc::new(terminal) as Arc<dyn Approver>);
    let audience = Audience { observer: Box::new(observer), approver, cancel: cancel_on_signal()? };
    Ok(Arc::new(engine).run(task, audience).await?.exit_code())
}

/// The first signal stops the run in order. The second exits at once, which kills what is in the sandboxes too.
fn cancel_on_signal() -> io::Result<CancellationToken> {
    let cancel = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        // `nohup` asks for the run to go on.
        if kind == SignalKind::hangup() && !io::stderr().is_terminal() {
            continue;
        }
        let (mut signals, cancel) = (signal(kind)?, cancel.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                if cancel.is_cancelled() {
                    std::process::exit(Status::Interrupted.exit_code().into());
                }
                cancel.cancel();
            }
        });
    }
    Ok(cancel)
}
