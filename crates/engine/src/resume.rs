//! `continue`: picks a run up where its journal ends, or follows it up with a new message.

use std::sync::Arc;

use shiftboss_core::{CancellationToken, Event, Prompt, RunResult, Status, TurnKind};
use shiftboss_store::Approval;

use crate::budget::Spending;
use crate::conversation::Conversation;
use crate::courier::Errands;
use crate::replay::{Position, Replay};
use crate::run::Next;
use crate::turns::{Step, Turn};
use crate::verdict::Verdict;
use crate::{Audience, Engine, EngineError, Record, Task, blocking, parking, prompts};

/// What to do differently from here on. All that is left empty stays as it was.
#[derive(Debug, Clone, Default)]
pub struct Sequel {
    pub message: Option<String>,
    pub providers: Vec<String>,
    pub model: Option<String>,
    pub verify: Vec<String>,
    pub tests_may_change: bool,
    pub commit: bool,
    /// The API's turn that this serves, for the result.
    pub turn: Option<String>,
}

struct Reopened {
    conversation: Conversation,
    replay: Replay,
    /// Unless the journal has it already.
    message: Option<String>,
    /// How it ended last time.
    ending: RunResult,
    /// The question that it was parked on has not been answered.
    still_waiting: Option<Verdict>,
}

impl Engine {
    /// For the engine of the run's checkout. An error means that the run is as it was.
    pub async fn resume(
        &self,
        record: Record,
        sequel: Sequel,
        audience: Audience,
        cancel: &CancellationToken,
    ) -> Result<Status, EngineError> {
        let Reopened { mut conversation, replay, message, ending, still_waiting } =
            self.reopen_run(record, sequel, audience, cancel).await?;
        let (run, news) = (conversation.run.clone(), std::mem::take(&mut conversation.progress.news));
        if let Some(verdict) = still_waiting {
            return Ok(conversation.end(verdict).await);
        }
        let mut step = first_step(&replay, message.as_deref(), ending.status, &run.task);
        if let Step::Turn(turn) = &mut step {
            // Through the API, a message comes only after the one before it has ended for good.
            if conversation.turn.is_some() && message.is_some() && !matches!(replay.position, Position::After(_)) {
                turn.text = prompts::STOPPED.into();
            }
            turn.text += &news;
        }
        let is_wish = matches!(&step, Step::Turn(turn) if turn.with_wish);
        let message = message.filter(|_| is_wish).inspect(|text| run.emit(Event::UserMessage { text: text.clone() }));
        let wish = message.or(replay.wish).unwrap_or_else(|| run.task.text.clone());
        let verdict = conversation.serve(Prompt::from(wish), step, false).await;
        Ok(conversation.end(verdict).await)
    }

    /// For more messages of a chat.
    pub async fn reopen(
        &self,
        record: Record,
        audience: Audience,
        cancel: &CancellationToken,
    ) -> Result<Conversation, EngineError> {
        let sequel = Sequel { message: Some(String::new()), ..Sequel::default() };
        let Reopened { mut conversation, replay, ending, .. } =
            self.reopen_run(record, sequel, audience, cancel).await?;
        if matches!(replay.position, Position::InTurn(..)) {
            conversation.progress.news += prompts::STOPPED;
        }
        conversation.take_up(ending).await;
        Ok(conversation)
    }

    async fn reopen_run(
        &self,
        record: Record,
        sequel: Sequel,
        audience: Audience,
        cancel: &CancellationToken,
    ) -> Result<Reopened, EngineError> {
        let record = blocking(move || record.settled()).await?;
        record.require_workspace()?;
        if record.run.has_queue && sequel.turn.is_none() && sequel.message.is_some() {
            let fix = "send the message to the server, or abort its turns there";
            return Err(EngineError::refused("a server has turns for this run that have not ended", fix));
        }
        let (mut assignment, was_undone) = (record.assignment.clone(), record.is_undone()?);
        let engine = Arc::new(self.moved_to(&record.run.workspace, &assignment.directory).under(&assignment.task));
        engine.learn_secrets();
        let Sequel { message, providers, model, verify, tests_may_change, commit, turn } = sequel;
        let mut message = message.map(|text| engine.scrubber.scrub(&text).into_owned());
        let (task, is_rerouted) = (&mut assignment.task, !providers.is_empty());
        if record.run.title.is_empty() {
            task.text = message.take().filter(|text| !text.is_empty()).ok_or_else(|| {
                let fix = format!("give it one with `shiftboss continue {} TASK`", record.run.id);
                EngineError::refused("the run has no task yet", fix)
            })?;
        }
        if is_rerouted {
            (task.providers, task.model) = (providers, None);
        } else if let Some(serving) =
            record.run.result.as_ref().and_then(|result| result.provider.clone()).filter(|_| model.is_some())
        {
            task.providers = vec![serving];
        }
        *task = Task {
            model: model.or(task.model.take()),
            tests_may_change: task.tests_may_change || tests_may_change,
            commit: task.commit || commit,
            ..task.clone()
        };
        if !verify.is_empty() {
            task.verify = verify;
            assignment.checks = assignment.checks.as_ref().map(|_| engine.checks_for(task)).transpose()?;
        }
        let (choice, equipment) = (engine.choose(task)?, engine.equip(task.read_only).await?);
        let (journal, heartbeat) = record.reopen()?;
        journal.keep(&assignment.scrubbed(&engine.scrubber));
        let (ending, spending) =
            (journal.run.result.clone().unwrap_or_default(), journal.note::<Spending>()?.unwrap_or_default());
        let approval = journal
            .with_store(|store| store.latest_approval(&journal.run))?
            .filter(|_| ending.status == Status::Waiting);
        let mut replay = Replay::of(journal.events()?.into_iter().map(|(_, event)| event));
        message.take_if(|text| matches!(replay.position, Position::Unsent) && replay.wish.as_ref() == Some(text));

        let is_unanswered =
            |approval: &&Approval| approval.approved.is_none() && message.is_none() && audience.approver.is_none();
        let still_waiting = approval.as_ref().filter(is_unanswered).map(parking::waiting_for);
        if still_waiting.is_none() {
            journal.with_store(|store| store.withdraw_approvals(&journal.run))?;
        }

        let opened = engine.open_run((journal, heartbeat), assignment, equipment, None, audience, cancel).await?;
        let (run, mut conversation) = (opened.run.clone(), Conversation::new(opened, choice));
        run.budget.begin(cancel);
        let is_unfinished =
            matches!(ending.status, Status::Interrupted | Status::Limit | Status::Unavailable | Status::Waiting);
        run.budget.restore(spending, is_unfinished && message.is_none());
        conversation.turn = turn;
        std::mem::take(&mut replay.allowed).into_iter().for_each(|action| run.tools.gate.remember(action));
        let progress = &mut conversation.progress;
        (progress.provider, progress.level) = replay.provider.take().filter(|_| !is_rerouted).unzip();
        (progress.turns, progress.answer, progress.commit) =
            (replay.turns, replay.answer.clone(), ending.commit.clone());
        progress.tree = ending.tree.clone().map(shiftboss_store::Tree);
        // Another machine may still be at work, and no provider before it must start the same.
        let errands = Errands::of(&run.reporter.journal);
        for address in errands.out().filter(|_| is_rerouted).filter_map(|name| errands.address(name)) {
            run.emit(Event::notice(format!(
                "{address} may still be at work; only its own provider can stop it from here"
            )));
        }
        if ending.status == Status::Unavailable && errands.out().next().is_none() {
            progress.next = Next::First;
        }
        if message.is_none() {
            progress.tries = replay.tries.clone();
        }

        (progress.files, progress.too_large) = (ending.files.clone(), ending.too_large.clone());
        progress.news.extend(
            was_undone
                .then(|| prompts::undone(&ending.files))
                .into_iter()
                .chain(approval.as_ref().map(prompts::answered)),
        );
        Ok(Reopened { conversation, replay, message, ending, still_waiting })
    }
}

fn first_step(replay: &Replay, message: Option<&str>, status: Status, task: &Task) -> Step {
    let wish = |kind, text: &str| Step::Turn(Turn { kind, with_wish: true, text: text.to_owned() });
    match (&replay.position, message) {
        (Position::After(TurnKind::Plan), Some(message)) if status == Status::Waiting => {
            Step::turn(TurnKind::Plan, prompts::plan_again(message))
        }
        (Position::After(TurnKind::Plan), None) if status == Status::Waiting => {
            Step::turn(TurnKind::Task, prompts::plan_approved(&replay.answer))
        }
        (Position::After(TurnKind::Plan), None) => Step::Approve,
        (Position::InTurn(TurnKind::Plan, _), Some(_)) => wish(TurnKind::Plan, prompts::PLAN_FIRST),
        (Position::Unsent, None) if task.script().is_some() && replay.messages <= 1 => Step::Script,
        (Position::Unsent, _) if task.plan && replay.turns == 0 => wish(TurnKind::Plan, prompts::PLAN_FIRST),
        (Position::InTurn(..), Some(_)) => wish(TurnKind::Task, &prompts::resume("", &replay.unknown)),
        (Position::InTurn(kind, told), None) => Step::turn(*kind, prompts::resume(told, &replay.unknown)),
        (Position::After(_), None) => Step::Judge,
        (Position::Unsent | Position::After(_), _) => wish(TurnKind::Task, ""),
    }
}
