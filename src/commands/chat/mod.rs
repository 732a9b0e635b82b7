//! `chat`: one run, with a verdict after each message that changes something.

mod editor;

use std::io::{self, IsTerminal};
use std::sync::Arc;

use shiftboss_core::CancellationToken;
use shiftboss_core::text::{count, nearest};
use shiftboss_engine::{Conversation, Engine, Task};

use self::editor::Editor;
use super::{Outcome, run};
use crate::cli::RunArgs;
use crate::failure::Failure;
use crate::render::style::{self, paint};
use crate::render::summary;
use crate::signals;
use crate::surroundings::{Surroundings, text_argument};

/// A name, its argument, and what it does.
const COMMANDS: [(&str, &str, &str); 8] = [
    ("/provider", "[NAME]", "list the providers, or go on with another"),
    ("/model", "[NAME]", "show the model, or go on with another"),
    ("/plan", "TASK", "plan first, and change nothing until you approve"),
    ("/diff", "", "all that the agent has changed"),
    ("/undo", "", "take back the last message's changes"),
    ("/cost", "", "requests, tokens and dollars so far"),
    ("/help", "", "this list"),
    ("/exit", "", "end the chat, as Ctrl-D does"),
];
const KEYS: &str =
    "@path sends a file along, and Tab completes it.\nAlt-Enter starts a new line.\nCtrl-C stops the agent's turn.";

struct Chat {
    engine: Arc<Engine>,
    /// Its text is the first message.
    task: Task,
    /// From the first message on. A chat without any leaves no run behind.
    conversation: Option<Conversation>,
    json: bool,
    quit: CancellationToken,
}

pub async fn chat(here: &Surroundings, first: Option<String>, how: RunArgs) -> Outcome {
    let (engine, task) = run::prepare(here, how)?;
    engine.choose(&task)?;
    engine.learn_secrets();
    let mut next = first.map(|text| text_argument(&text, "message")).transpose()?;
    let (editor, quit, mut endings) = (Editor::open(&engine)?, CancellationToken::new(), signals::endings());
    if io::stdin().is_terminal() {
        let greeting = format!(
            "shiftboss {} in {}\n/help lists the commands.",
            env!("CARGO_PKG_VERSION"),
            engine.workspace.display()
        );
        style::say(style::indented(style::FAINT, &greeting, ""));
    } else {
        endings.push(signals::INTERRUPT);
    }
    let _listening = signals::cancel_on(&endings, &quit)?;
    let mut chat = Chat { engine: Arc::new(engine), task, conversation: None, json: here.json, quit: quit.clone() };
    let mut ending = Ok(0);
    while !quit.is_cancelled() {
        let line = match next.take() {
            Some(line) => Ok(Some(line)),
            None => quit.run_until_cancelled(editor.read()).await.unwrap_or(Ok(None)),
        };
        match line {
            Ok(Some(line)) => {
                if let Err(failure) = chat.obey(line.trim()).await {
                    failure.report(&chat.engine.scrubber);
                }
            }
            Ok(None) => break,
            Err(error) => {
                ending = Err(error.into());
                break;
            }
        }
    }
    drop(editor);
    match chat.conversation {
        Some(conversation) => {
            let code = conversation.finish().await.exit_code();
            ending.map(|_| code)
        }
        None => ending,
    }
}

impl Chat {
    async fn obey(&mut self, line: &str) -> Result<(), Failure> {
        let (word, rest) = line.split_once(char::is_whitespace).map_or((line, ""), |(word, rest)| (word, rest.trim()));
        // `/usr/bin/env` is a path, which a message may well start with.
        if !word.strip_prefix('/').is_some_and(|name| name.chars().all(char::is_alphabetic)) {
            return self.send(line, self.task.plan).await;
        }
        match (word.to_lowercase().as_str(), rest) {
            ("/provider", "") => self.list_providers().await,
            ("/provider", names) => {
                let providers = names.split([',', ' ']).filter(|name| !name.is_empty()).map(String::from).collect();
                self.switch_to(Task { providers, model: None, ..self.task.clone() }).await?;
            }
            ("/model", "") => tell(&self.current().1.unwrap_or("The provider chooses its own model.".into())),
            ("/model", model) => {
                let providers = self.current().0.map_or(self.task.providers.clone(), |name| vec![name]);
                self.switch_to(Task { providers, model: Some(model.into()), ..self.task.clone() }).await?;
            }
            ("/plan", "") => return Err(Failure::new("there is nothing to plan", "type the task after /plan")),
            ("/plan", task) => self.send(task, !self.task.read_only).await?,
            ("/diff", _) => self.show_diff().await?,
            ("/undo", _) => self.undo().await?,
            ("/cost", _) => {
                let (usage, cost_usd) = self.conversation.as_ref().map(Conversation::spent).unwrap_or_default();
                tell(&summary::cost(usage, cost_usd));
            }
            ("/help" | "/", _) => help(),
            ("/exit" | "/quit", _) => self.quit.cancel(),
            (unknown, _) => {
                let likely = nearest(unknown, COMMANDS.map(|(name, ..)| name)).unwrap_or_default();
                return Err(Failure::new(
                    format!("there is no command {unknown}"),
                    format!("did you mean {likely}? /help lists them"),
                ));
            }
        }
        Ok(())
    }

    async fn send(&mut self, text: &str, plan: bool) -> Result<(), Failure> {
        if text.is_empty() {
            return Ok(());
        }
        let (text, cancel) =
            (text_argument(if text == "-" { "- " } else { text }, "message")?, self.quit.child_token());
        let _listening =
            signals::cancel_on(if io::stdin().is_terminal() { &[signals::INTERRUPT] } else { &[] }, &cancel)?;
        let conversation = match &mut self.conversation {
            Some(conversation) => conversation,
            none => {
                self.task.text.clone_from(&text);
                none.insert(self.engine.open(&self.task, run::audience(&self.engine, self.json), &cancel).await?)
            }
        };
        conversation.send(&text, plan, &cancel).await;
        style::say(if self.json { "" } else { "\n" });
        Ok(())
    }

    /// The provider and the model, as far as they are known.
    fn current(&self) -> (Option<String>, Option<String>) {
        let serving = self.conversation.as_ref().and_then(Conversation::provider).map(String::from);
        let name = serving.or_else(|| self.task.providers.first().cloned());
        let default = || {
            let provider = (self.engine.registry)(&self.engine.config.provider(name.as_ref()?).ok()?.settings).ok()?;
            provider.default_model().map(String::from)
        };
        let model = self.task.model.clone().or_else(default);
        (name, model)
    }

    async fn switch_to(&mut self, task: Task) -> Result<(), Failure> {
        self.engine.choose(&task)?;
        if let Some(conversation) = &mut self.conversation {
            conversation.switch_to(&task).await?;
        }
        let names: Vec<&str> = task.providers.first().into_iter().chain(&task.model).map(String::as_str).collect();
        tell(&format!("The next message goes to {}.", names.join(" with ")));
        self.task = task;
        Ok(())
    }

    async fn list_providers(&self) {
        let (current, _) = self.current();
        for health in self.engine.provider_health().await {
            let mark =
                if current.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(&health.name)) { '*' } else { ' ' };
            let (look, state) =
                health.problem.map_or((style::PLAIN, "ready".into()), |error| (style::FAINT, error.to_string()));
            let line = self.engine.scrubber.scrub(&format!("{mark} {:10} {state}", health.name)).into_owned();
            style::say(style::indented(look, &style::fitted(&line, style::width().unwrap_or(200)), ""));
        }
    }

    async fn show_diff(&self) -> Result<(), Failure> {
        let (patch, left_out) = match &self.conversation {
            Some(conversation) => conversation.patch().await?,
            None => Default::default(),
        };
        style::say(style::diff(&self.engine.scrubber.scrub(&String::from_utf8_lossy(&patch)), "", usize::MAX));
        if !left_out.is_empty() {
            style::note(&format!("{} changed too, but too large to keep", count(left_out.len(), "file")));
        } else if patch.is_empty() {
            tell("Nothing has been changed.");
        }
        Ok(())
    }

    async fn undo(&mut self) -> Result<(), Failure> {
        let undone = match &mut self.conversation {
            Some(conversation) => conversation.undo().await?,
            None => false,
        };
        if !undone {
            tell("There is nothing to undo.");
        }
        Ok(())
    }
}

fn tell(text: &str) {
    style::say(style::indented(style::PLAIN, text, ""));
}

fn help() {
    let gap = if style::width().is_some_and(|width| width < 70) { "\n  " } else { " " };
    for (name, argument, what) in COMMANDS {
        style::say(format!("{}{gap}{what}\n", paint(style::ACCENT, format!("{:17}", format!("{name} {argument}")))));
    }
    style::say(style::indented(style::FAINT, KEYS, ""));
}
