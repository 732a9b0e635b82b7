//! `fleet worker`: serves the task queues of the providers that this machine has.
//!
//! Stopping it and killing it are the same: its tasks go to other workers once their heartbeats are missed.

use std::sync::Arc;
use std::time::Duration;

use shiftboss_core::{CancellationToken, Dirs, Event, ProviderError, RunResult, Status};
use shiftboss_engine::{Engine, EngineError, Record, Task};
use shiftboss_store::{Run, Store, StoreError};
use shiftboss_tools::blocking;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::link::{Answer, Link, Order, Question, Report, provider_queue, worker_queue};
use super::workflow::Leg;
use crate::books::Books;
use crate::perform::perform;
use crate::{Fleet, FleetError};

/// A cancellation arrives only as the answer to one.
const HEARTBEAT: Duration = Duration::from_secs(1);
const WORKFLOWS_AT_ONCE: usize = 8;

pub struct Worker {
    fleet: Arc<Fleet>,
    link: Link,
    books: Books,
    /// It is kept, so that after a restart it gets the runs whose journals it has.
    pub id: String,
    /// With how many tasks each can take.
    pub providers: Vec<(String, usize)>,
    at_once: usize,
    places: Semaphore,
}

pub struct Hands(Arc<Worker>);

#[activities]
impl Hands {
    #[activity(name = "shiftboss-perform")]
    pub async fn perform(self: Arc<Self>, context: ActivityContext, order: String) -> Result<String, ActivityError> {
        let cancel = CancellationToken::new();
        let beating = async {
            loop {
                let _ = context.record_heartbeat(()).await;
                sleep(HEARTBEAT).await;
                if context.is_cancelled() {
                    cancel.cancel();
                }
            }
        };
        let served = tokio::select! { served = self.0.serve(&order, &cancel) => served, never = beating => never };
        match served {
            Ok(Some(report)) => Ok(report),
            Ok(None) => Err(ActivityError::cancelled()),
            Err(error) => {
                let cause =
                    format!("on the worker {}: {}", self.0.id, self.0.fleet.engine.scrubber.scrub(&error.to_string()));
                self.0.fleet.notice(&cause);
                Err(std::io::Error::other(cause).into())
            }
        }
    }
}

impl Worker {
    /// With no `wanted` providers, it takes all that are installed and signed in.
    pub async fn new(fleet: Arc<Fleet>, link: Link, wanted: &[String], at_once: usize) -> Result<Self, FleetError> {
        let (config, mut providers) = (&fleet.engine.config, Vec::new());
        let wanted = wanted
            .iter()
            .map(|name| Ok(&config.provider(name)?.settings.name))
            .collect::<Result<Vec<_>, FleetError>>()?;
        for (configured, health) in config.providers.iter().zip(fleet.engine.provider_health().await) {
            match health.problem.filter(|problem| !matches!(problem, ProviderError::Quota { .. })) {
                Some(problem) if wanted.contains(&&health.name) => {
                    return Err(format!("{}: {problem}", health.name).into());
                }
                None if wanted.is_empty() || wanted.contains(&&health.name) => {
                    providers.push((
                        health.name,
                        configured.max_parallel.map_or(at_once, |most| at_once.min(most.get() as usize)),
                    ));
                }
                _ => {}
            }
        }
        let (books, file) = (Books::open(fleet.dirs())?, fleet.dirs().state.join("worker"));
        let kept = std::fs::read_to_string(&file).ok().filter(|id| !id.is_empty());
        let id = kept.map_or_else(
            || {
                let id = Task::new_id();
                std::fs::write(&file, &id).map(|()| id)
            },
            Ok,
        )?;
        Ok(Self { fleet, link, books, id, providers, at_once, places: Semaphore::new(at_once) })
    }

    /// Serves until it is dropped.
    pub async fn run(self) -> Result<(), FleetError> {
        let broken = |error: &dyn std::error::Error| FleetError::from(format!("Temporal's worker failed: {error}"));
        let (worker, runtime) =
            (Arc::new(self), Runtime::from_current_tokio(Default::default()).map_err(|error| broken(&error))?);
        let named = worker.providers.iter().map(|(name, places)| (provider_queue(Some(name)), *places));
        // Its own queue takes all that is sent, since a task that is left there goes to a worker without its journal.
        let queues = named.chain([(provider_queue(None), worker.at_once), (worker_queue(&worker.id), 1000)]);
        let serving = queues.map(async |(queue, places)| {
            let [few, activities] = [WORKFLOWS_AT_ONCE, places].map(FixedSizeSlotSupplier::new);
            let tuner = TunerHolder::builder()
                .workflow_task_slot_supplier(few)
                .activity_task_slot_supplier(activities)
                .local_activity_task_slot_supplier(few)
                .nexus_task_slot_supplier(few)
                .build();
            // With no workflow cached, none waits for a worker that has died.
            let options = WorkerOptions::new(queue)
                .tuner(tuner)
                .max_cached_workflows(0)
                .max_heartbeat_throttle_interval(2 * HEARTBEAT);
            let options = options
                .register_activities(Hands(worker.clone()))
                .register_workflow::<Leg>()
                .map_err(|error| broken(&error))?;
            let mut polling = temporalio_sdk::Worker::new(&runtime, worker.link.temporal.clone(), options.build())
                .map_err(|error| broken(&error))?;
            polling.run().await.map_err(|error| broken(&error))
        });
        futures::future::try_join_all(serving).await.map(drop)
    }

    /// Returns the report's blob, or `None` if it was cancelled before it began.
    async fn serve(&self, order: &str, cancel: &CancellationToken) -> Result<Option<String>, FleetError> {
        let Some(_place) = cancel.run_until_cancelled(self.places.acquire()).await else { return Ok(None) };
        let Order { run: id, mut spec, attachments, tree, parks, mut answers, known } = self.link.get(order).await?;
        if [&id, &tree].iter().any(|name| name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
            return Err("the order names no run".to_owned().into());
        }
        spec.providers.retain(|name| self.providers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name)));
        if spec.providers.is_empty() && spec.work.text.is_some() {
            return Err("it has none of the task's providers".to_owned().into());
        }
        spec.work.files = attachments.hash();
        self.fleet.keep_attachments(&attachments)?;
        let engine = self.check_out(&tree).await?;
        let mut task =
            Task { id: Some(id.clone()), commit: false, is_guest: true, parks, ..self.fleet.task_for(&spec) };
        task.charter.iter_mut().for_each(|charter| charter.base = "main".into());
        self.fleet.notice(&format!("run {id}: {} ({})", spec.repo, spec.task));

        let result = loop {
            let (run, given) = (id.clone(), std::mem::take(&mut answers));
            let is_parked;
            (answers, is_parked) = self.books.with(move |store| answer(store, &run, given)).await?;
            match perform(&self.books, engine.clone(), task.clone(), Arc::new(|_: &Event| {}), cancel).await {
                // An attempt that Temporal has given up on is still winding down.
                Err(EngineError::Store(StoreError::StillRunning(_))) => sleep(HEARTBEAT).await,
                // It had to start again here, and has come to a question that may have its answer already.
                Ok(result) if result.status == Status::Waiting && !answers.is_empty() && !is_parked => {}
                ended => break ended?,
            }
        };
        self.fleet.notice(&format!("run {id}: {}: {}", result.status, result.reason));
        let seen = known.filter(|(worker, _)| *worker == self.id).map_or(0, |(_, events)| events);
        self.report(&engine.dirs, result, seen, spec.providers).await.map(Some)
    }

    async fn check_out(&self, tree: &str) -> Result<Engine, FleetError> {
        let checkout = self.fleet.dirs().guest(tree).join("guest");
        if !checkout.exists() {
            let (bundle, folder) = (self.link.fetch(tree).await?, checkout.clone());
            blocking(move || shiftboss_store::check_out_bundle(&bundle, &folder)).await?;
        }
        self.fleet.engine_in(&checkout).await
    }

    async fn report(
        &self,
        dirs: &Dirs,
        result: RunResult,
        seen: usize,
        providers: Vec<String>,
    ) -> Result<String, FleetError> {
        let (file, dirs, id) = (tempfile::NamedTempFile::new()?.into_temp_path(), dirs.clone(), result.run.clone());
        let (bundle, has_work, is_over) =
            (file.to_path_buf(), !result.files.is_empty(), result.status.exit_code() == 0);
        let gathering = move || {
            let record = Record::open(&dirs, &id, "/".as_ref())?;
            has_work.then(|| record.bundle(&bundle)).transpose()?;
            is_over.then(|| Record::discard_worktree(&dirs, &id)).transpose()?;
            Ok::<_, StoreError>((record.events()?, Store::open(&dirs)?.pending_approvals_of(&record.run)?))
        };
        let (mut events, asked) = blocking(gathering).await?;
        let worker = (self.id.clone(), events.len());
        events.pop_if(|event| matches!(event, Event::Result(_)));
        let work = if has_work { Some(self.link.hub.upload(&file).await?) } else { None };
        let questions = asked.into_iter().map(|asked| Question {
            fingerprint: asked.fingerprint,
            action: asked.action,
            reason: asked.reason,
            diff: asked.diff,
        });
        let events = events.split_off(seen.min(events.len()));
        self.link.put(&Report { worker, providers, events, result, work, questions: questions.collect() }).await
    }
}

/// Gives each answer to its question, once. Returns those that are left, and whether a question is.
fn answer(store: &Store, id: &str, mut answers: Vec<Answer>) -> Result<(Vec<Answer>, bool), StoreError> {
    let (run, mut is_parked): (Option<Run>, _) = (store.get(id)?, false);
    for asked in run.map(|run| store.pending_approvals_of(&run)).transpose()?.unwrap_or_default() {
        match answers.iter().position(|answer| answer.fingerprint == asked.fingerprint).map(|at| answers.remove(at)) {
            Some(Answer { approved, message, .. }) => drop(store.decide(&asked.id, approved, &message)?),
            None => is_parked = true,
        }
    }
    Ok((answers, is_parked))
}
