//! Takes one turn as far as it can go. How far it has come before is read from the journal, so no step is taken twice.

use std::sync::Arc;
use std::time::Duration;

use shiftboss_core::{CancellationToken, Event, Hinted, RunResult, Status};
use shiftboss_engine::{Audience, Engine, EngineError, Record, Sequel};
use shiftboss_store::{Store, StoreError, Turn};
use shiftboss_tools::blocking;

use super::service::Service;
use super::webhook;

const RETRY_PAUSE: Duration = Duration::from_millis(500);
pub const ABORTED: &str = "it was aborted";

/// How far the journal has the turn.
enum Standing {
    Unsent,
    Unfinished,
    Ended(Box<RunResult>),
}

pub async fn work(service: Arc<Service>, turn: Turn, cancel: CancellationToken) {
    match advance(&service, &turn, &cancel).await {
        Ok(result) => conclude(&service, &turn, result).await,
        // Someone at a terminal has the run, or the last server is still dying.
        Err(EngineError::Store(StoreError::StillRunning(_) | StoreError::WorkspaceBusy(_))) => {
            tokio::time::sleep(RETRY_PAUSE).await;
            conclude(&service, &turn, None).await;
        }
        Err(error) => fail(service, turn, error.to_string(), error.hint()).await,
    }
}

/// Ends a turn that the engine could not serve.
pub async fn fail(service: Arc<Service>, turn: Turn, cause: String, hint: Option<String>) {
    let reason = service.engine.scrubber.scrub(&cause).into_owned();
    let result = RunResult { status: Status::Failed, reason, hint, ..unserved(&turn) };
    let (dirs, unrecorded) = (service.dirs().clone(), result.clone());
    let recording = move || Record::open(&dirs, &result.run, "/".as_ref())?.settled()?.end_unserved(result);
    conclude(&service, &turn, Some(blocking(recording).await.unwrap_or(unrecorded))).await;
}

/// The result of a turn that was aborted while no agent had it.
pub fn unserved(turn: &Turn) -> RunResult {
    RunResult { run: turn.run.clone(), turn: Some(turn.id.clone()), reason: ABORTED.into(), ..RunResult::default() }
}

/// Ends the turn, and announces that.
pub fn end(service: &Service, store: &Store, turn: &Turn, result: &RunResult) -> Result<(), StoreError> {
    store.end_turn(&turn.id, result)?;
    webhook::announce_result(service, store, turn, result)
}

/// `None` if it is parked.
async fn advance(
    service: &Arc<Service>,
    turn: &Turn,
    cancel: &CancellationToken,
) -> Result<Option<RunResult>, EngineError> {
    let (shared, own) = (service.clone(), turn.clone());
    let (record, engine) = blocking(move || open(&shared, &own)).await?;
    let (id, prompt) = (
        turn.id.clone(),
        engine.as_ref().map_or(&service.engine, |engine| engine).scrubber.scrub(&turn.prompt).into_owned(),
    );
    let (run, kept) = (record.run.clone(), prompt.clone());
    let (first, last) = service
        .tend(move |_, store| Ok::<_, StoreError>((store.begin_turn(&id, &kept)?, store.last_event(&run)?)))
        .await?;
    let (record, standing) = blocking(move || standing(&record, first).map(|standing| (record, standing))).await?;
    let message = match standing {
        Standing::Ended(result) => return Ok(Some(*result)),
        _ if turn.aborted => {
            let result = unserved(turn);
            return Ok(Some(blocking(move || record.end_unserved(result)).await?));
        }
        Standing::Unfinished => None,
        Standing::Unsent => Some(prompt),
    };
    let (herald, (keep, mut kept)) = (service.feeds.herald(&turn.run, last), tokio::sync::mpsc::unbounded_channel());
    let observer = move |event: &Event| match event {
        // Whoever hears of the result must find the turn ended too, so it is told afterwards.
        Event::Result(result) => drop(keep.send((**result).clone())),
        _ => herald(event),
    };
    let sequel = Sequel { message, turn: Some(turn.id.clone()), ..Sequel::default() };
    engine?.resume(record, sequel, Audience { observer: Box::new(observer), approver: None }, cancel).await?;
    Ok(kept.try_recv().ok().filter(|result| result.status != Status::Waiting))
}

/// A turn can be aborted even if its configuration is broken.
fn open(service: &Service, turn: &Turn) -> Result<(Record, Result<Engine, EngineError>), StoreError> {
    let record = Record::open(service.dirs(), &turn.run, "/".as_ref())?.settled()?;
    if record.run.running {
        return Err(StoreError::StillRunning(turn.run.clone()));
    }
    let engine = service.engine_in(&record.run.origin).inspect(Engine::learn_secrets);
    Ok((record, engine.map_err(|cause| EngineError::Refused { cause, fix: "mend it, and send the turn again".into() })))
}

fn standing(record: &Record, first_event: i64) -> Result<Standing, StoreError> {
    let mut events = record.events_from(first_event)?;
    Ok(match events.pop() {
        Some(Event::Result(result)) if result.status != Status::Waiting => Standing::Ended(result),
        last if events.iter().chain(&last).any(|event| matches!(event, Event::TurnStarted { .. })) => {
            Standing::Unfinished
        }
        _ => Standing::Unsent,
    })
}

/// Without a result the turn goes back to the queue. It is tried until the store takes it, or the run would be stuck.
async fn conclude(service: &Arc<Service>, turn: &Turn, result: Option<RunResult>) {
    let record = |turn: Turn, result: Option<RunResult>| {
        move |service: &Service, store: &Store| {
            let Some(run) = store.get(&turn.run)? else { return Ok(0) };
            store.atomically(|| match &result {
                Some(result) => store.withdraw_approvals(&run).and_then(|()| end(service, store, &turn, result)),
                None => store.release_turn(&turn.id).and_then(|()| webhook::announce_asks(service, store, &run)),
            })?;
            store.last_event(&run)
        }
    };
    loop {
        match service.tend(record(turn.clone(), result.clone())).await {
            Ok(stored) => return service.feeds.tell(&turn.run, stored),
            Err(error) => tracing::warn!(%error, turn = turn.id, "the end of a turn cannot be stored"),
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}
