//! The foreman's side: hands a task to the workers, and takes in what comes back.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use shiftboss_config::{Attachments, JobSpec, Unattended};
use shiftboss_core::{CancellationToken, RunResult, Status};
use shiftboss_engine::{Import, Record};
use shiftboss_store::{Dock, Store, StoreError};
use shiftboss_tools::blocking;
use temporalio_client::errors::{WorkflowGetResultError, WorkflowStartError};
use temporalio_client::tonic::Request;
use temporalio_client::{NamespacedClient, WorkflowIdReusePolicy, WorkflowStartOptions};
use temporalio_common::protos::temporal::api::enums::v1::TaskQueueType;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeTaskQueueRequest;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::link::{Answer, Link, Order, Question, Report, provider_queue, worker_queue};
use super::workflow::{Leg, MOST_ATTEMPTS, Outcome, Ticket};
use crate::job::Job;
use crate::perform::{Assignment, Crew};
use crate::{Fleet, FleetError};

const PAUSE: Duration = Duration::from_secs(1);
/// A worker polls anew each minute, and Temporal lists a dead one for five.
const LONGEST_POLL_SECONDS: i64 = 90;
/// Of packing and importing, which use this machine.
const CHORES_AT_ONCE: usize = 8;

pub struct Workers {
    fleet: Arc<Fleet>,
    link: Link,
    patience: Duration,
    chores: Semaphore,
    /// Whether each task queue had a worker, and when that was asked.
    manned: Mutex<HashMap<String, (bool, Instant)>>,
    has_warned: AtomicBool,
}

#[async_trait]
impl Crew for Workers {
    async fn perform(&self, mut assignment: Assignment) -> Result<(), FleetError> {
        let choice =
            assignment.job.spec.work.text.as_ref().map(|_| assignment.engine.choose(&assignment.task)).transpose()?;
        let mut route: Vec<String> =
            choice.into_iter().flat_map(|choice| choice.providers).map(|provider| provider.settings.name).collect();
        loop {
            let (queue, order) = match assignment.job.progress.abroad.out.clone() {
                Some(out) => out,
                None => assignment
                    .cancel
                    .run_until_cancelled(self.send_out(&assignment, &route))
                    .await
                    .ok_or(FleetError::Cancelled)??,
            };
            let abroad = &assignment.job.progress.abroad;
            let leg = format!("shiftboss/{}/{}", assignment.task.id.as_deref().unwrap_or_default(), abroad.legs + 1);
            let ticket = Ticket {
                order,
                first_choice: abroad.worker.as_ref().map(|(worker, _)| worker_queue(worker)),
                patience: self.patience,
            };
            let outcome = self.follow(&leg, &queue, ticket, &assignment.cancel).await?;
            let mut unfit = None;
            let report = match &outcome {
                Outcome::Report(id) => {
                    match async { self.take_in(&assignment, &leg, self.link.get(id).await?).await }.await {
                        // The next command collects it.
                        Err(away @ FleetError::Away(_)) => return Err(away),
                        taken => taken.map_err(|error| unfit = Some(error)).ok(),
                    }
                }
                Outcome::Cancelled | Outcome::Failed(_) => None,
            };
            // The route may go on with a provider that this worker does not have.
            route.retain(|name| {
                report.as_ref().is_none_or(|(status, _, tried)| *status != Status::Unavailable || !tried.contains(name))
            });
            let moves_on =
                report.as_ref().is_some_and(|(status, ..)| *status == Status::Unavailable) && !route.is_empty();
            let come_home = move |job: &mut Job| {
                let abroad = &mut job.progress.abroad;
                (abroad.legs, abroad.out) = (abroad.legs + 1, None);
                abroad.worker = report.map(|(_, worker, _)| worker).or(abroad.worker.take()).filter(|_| !moves_on);
            };
            assignment.job = assignment.books.note(assignment.job.number, come_home).await?;
            match outcome {
                Outcome::Report(_) if moves_on => {}
                Outcome::Report(_) => return unfit.map_or(Ok(()), Err),
                Outcome::Cancelled => return Err(FleetError::Cancelled),
                Outcome::Failed(cause) => {
                    return Err(format!("{MOST_ATTEMPTS} attempts on Temporal failed; the last: {cause}").into());
                }
            }
        }
    }
}

impl Workers {
    /// A worker is taken for dead after `patience` without a heartbeat.
    pub fn new(fleet: Arc<Fleet>, link: Link, patience: Duration) -> Self {
        Self {
            fleet,
            link,
            patience,
            chores: Semaphore::new(CHORES_AT_ONCE),
            manned: Mutex::default(),
            has_warned: false.into(),
        }
    }

    /// Stores the order and notes it, so that whoever goes on after a kill starts the very same workflow.
    async fn send_out(
        &self,
        Assignment { books, job, engine, task, .. }: &Assignment,
        route: &[String],
    ) -> Result<(String, String), FleetError> {
        let (queue, _place) = (self.queue_for(route).await, self.chores.acquire().await);
        let (run, charter) = (task.id.clone().unwrap_or_default(), task.charter.clone().unwrap_or_default());
        let (bundle, checkout) = (tempfile::NamedTempFile::new()?.into_temp_path(), engine.origin.clone());
        let packing = move || {
            Dock::of_repository(&checkout)?.pack(&charter.base, &bundle)?;
            Ok::<_, StoreError>((bundle, charter.files.as_deref().map(attachments_in).transpose()?.unwrap_or_default()))
        };
        let ((bundle, attachments), id) = (blocking(packing).await?, run.clone());
        let answers = books.with(move |store| store.get(&id)?.map(|run| store.answers_for(&run)).transpose()).await?;
        let answers = answers.into_iter().flatten().map(|given| Answer {
            fingerprint: given.fingerprint,
            approved: given.approved == Some(true),
            message: given.message,
        });
        let order = Order {
            spec: JobSpec { providers: route.to_vec(), model: task.model.clone(), ..job.spec.clone() },
            tree: self.link.hub.upload(&bundle).await?,
            parks: engine.config.policy.unattended != Unattended::Confine,
            answers: answers.collect(),
            known: job.progress.abroad.worker.clone(),
            attachments,
            run,
        };
        let out = (queue, self.link.put(&order).await?);
        let noted = out.clone();
        books.note(job.number, |job| job.progress.abroad.out = Some(noted)).await?;
        Ok(out)
    }

    /// That of the first provider for which there is a worker. With no choice, the task can as well wait there.
    async fn queue_for(&self, route: &[String]) -> String {
        let mut queues: Vec<String> = route.iter().map(|name| provider_queue(Some(name))).collect();
        queues.extend(route.is_empty().then(|| provider_queue(None)));
        loop {
            for queue in &queues {
                if self.is_manned(queue).await || queues.len() == 1 {
                    return queue.clone();
                }
            }
            sleep(PAUSE).await;
        }
    }

    async fn is_manned(&self, queue: &str) -> bool {
        let mut known = self.manned.lock().await;
        if let Some((is_manned, _)) = known.get(queue).filter(|(_, asked)| asked.elapsed() < PAUSE) {
            return *is_manned;
        }
        // A worker that is busy asks for no more activities, but it always asks for workflows.
        let question = DescribeTaskQueueRequest {
            namespace: self.link.temporal.namespace(),
            task_queue: Some(TaskQueue { name: queue.into(), ..TaskQueue::default() }),
            task_queue_type: TaskQueueType::Workflow.into(),
            ..DescribeTaskQueueRequest::default()
        };
        let described =
            self.link.temporal.connection().workflow_service().describe_task_queue(Request::new(question)).await;
        let polls = described
            .into_iter()
            .flat_map(|described| described.into_inner().pollers)
            .filter_map(|poller| poller.last_access_time);
        let is_manned =
            polls.map(|time| time.seconds).any(|time| time + LONGEST_POLL_SECONDS > jiff::Timestamp::now().as_second());
        if known.insert(queue.into(), (is_manned, Instant::now())).is_none() && !is_manned {
            self.fleet.notice(&format!("no worker serves {queue} yet; `shiftboss fleet worker` starts one"));
        }
        is_manned
    }

    async fn follow(
        &self,
        leg: &str,
        queue: &str,
        ticket: Ticket,
        cancel: &CancellationToken,
    ) -> Result<Outcome, FleetError> {
        let handle = self.link.temporal.get_workflow_handle::<Leg>(leg);
        let ending = async {
            loop {
                // Without the policy, a workflow that has finished would run again.
                let options = WorkflowStartOptions::new(queue, leg)
                    .id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate)
                    .build();
                let trouble = match self.link.temporal.start_workflow(Leg::run, ticket.clone(), options).await {
                    Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. }) => {
                        match handle.get_result(Default::default()).await {
                            Ok(outcome) => return outcome,
                            Err(
                                WorkflowGetResultError::Cancelled { .. } | WorkflowGetResultError::Terminated { .. },
                            ) => return Outcome::Cancelled,
                            Err(error @ (WorkflowGetResultError::Rpc(_) | WorkflowGetResultError::NotFound(_))) => {
                                error.to_string()
                            }
                            Err(error) => return Outcome::Failed(error.to_string()),
                        }
                    }
                    Err(error) => error.to_string(),
                };
                if !self.has_warned.swap(true, Ordering::Relaxed) {
                    self.fleet.notice(&format!("Temporal is tried again: {trouble}"));
                }
                sleep(PAUSE).await;
            }
        };
        let calling_off = async {
            cancel.cancelled().await;
            let asking = async {
                while handle.cancel(Default::default()).await.is_err() {
                    sleep(PAUSE / 5).await;
                }
                std::future::pending::<()>().await;
            };
            let _ = timeout(self.patience, asking).await;
        };
        tokio::select! {
            outcome = ending => Ok(outcome),
            () = calling_off => Err(FleetError::Away("Temporal did not confirm the stop".into())),
        }
    }

    /// Returns how it has ended, the worker, and the providers that this has.
    async fn take_in(
        &self,
        assignment: &Assignment,
        leg: &str,
        report: Report,
    ) -> Result<(Status, (String, usize), Vec<String>), FleetError> {
        let (Assignment { job, engine, task, observer, .. }, _place) = (assignment, self.chores.acquire().await);
        let Report { worker, providers, events, result, work, questions } = report;
        if job.result.as_ref().is_some_and(|known| known.turn.as_deref() == Some(leg)) {
            return Ok((result.status, worker, providers));
        }
        let bundle = match work {
            Some(id) => Some(self.link.fetch(&id).await?),
            None => None,
        };
        events.iter().for_each(|event| observer(event));
        let result = RunResult { run: task.id.clone().unwrap_or_default(), turn: Some(leg.into()), ..result };
        let (dirs, origin, task, place) = (
            engine.dirs.clone(),
            engine.origin.clone(),
            task.clone(),
            PathBuf::from(format!("the worker {}", worker.0)),
        );
        let importing = move || {
            let tree = bundle.map(|bundle| Dock::of_repository(&origin)?.unpack(&bundle)).transpose()?;
            let ask = |store: &Store, run: &shiftboss_store::Run| {
                store.retire_approvals(run)?;
                questions.iter().try_for_each(|Question { fingerprint, action, reason, diff }| {
                    store.ask(run, fingerprint, (action, reason, diff.as_deref())).map(drop)
                })
            };
            Record::import(&dirs, [&origin, &place], &task, Import { events, result, tree }, ask)
        };
        Ok((blocking(importing).await?.status, worker, providers))
    }
}

fn attachments_in(folder: &Path) -> std::io::Result<Attachments> {
    let read =
        |entry: std::fs::DirEntry| Ok((entry.file_name().to_string_lossy().into_owned(), std::fs::read(entry.path())?));
    folder.read_dir()?.map(|entry| read(entry?)).collect::<Result<_, _>>().map(Attachments)
}
