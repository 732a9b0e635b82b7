//! The task function, which is the same on one machine and on a worker.

use std::sync::Arc;

use async_trait::async_trait;
use shiftboss_core::{CancellationToken, Event, RunResult, Status};
use shiftboss_engine::{Audience, Engine, EngineError, Record, Sequel, Task};
use shiftboss_store::StoreError;
use shiftboss_tools::blocking;

use crate::FleetError;
use crate::books::Books;
use crate::job::Job;

pub type Observer = Arc<dyn Fn(&Event) + Send + Sync>;

/// Where tasks are performed.
#[async_trait]
pub trait Crew: Send + Sync {
    /// Takes the task as far as it can go. Afterwards the store has a run with the task's id, and its result.
    async fn perform(&self, assignment: Assignment) -> Result<(), FleetError>;
}

pub struct Assignment {
    pub books: Books,
    pub job: Job,
    /// That of the job's checkout.
    pub engine: Engine,
    pub task: Task,
    pub observer: Observer,
    pub cancel: CancellationToken,
}

pub struct ThisMachine;

#[async_trait]
impl Crew for ThisMachine {
    async fn perform(
        &self,
        Assignment { books, engine, task, observer, cancel, .. }: Assignment,
    ) -> Result<(), FleetError> {
        let (dirs, id) = (engine.dirs.clone(), task.id.clone().unwrap_or_default());
        let result = perform(&books, engine, task, observer, &cancel).await?;
        if result.status.exit_code() == 0 {
            // Its work is on the branch. If this fails, `gc` does it.
            let _ = blocking(move || Record::discard_worktree(&dirs, &id)).await;
        }
        Ok(())
    }
}

/// Whether the same command goes on with a run that has ended so.
pub fn is_unfinished(status: Status) -> bool {
    matches!(status, Status::Interrupted | Status::Unavailable | Status::Waiting)
}

/// Starts the run with the task's id, or continues it from its journal. One that has finished is left alone.
pub async fn perform(
    books: &Books,
    engine: Engine,
    task: Task,
    observer: Observer,
    cancel: &CancellationToken,
) -> Result<RunResult, EngineError> {
    let id = task.id.clone().unwrap_or_default();
    let look = || {
        let id = id.clone();
        books.with(move |store| store.get(&id))
    };
    let audience = Audience { observer: Box::new(move |event| observer(event)), approver: None };
    match look().await? {
        None => drop(Arc::new(engine).run(task, audience, cancel).await?),
        Some(run) if run.result.as_ref().is_none_or(|result| is_unfinished(result.status)) => {
            let dirs = engine.dirs.clone();
            let record = blocking(move || Record::open(&dirs, &run.id, &run.origin)).await?;
            // The file's providers may have been changed, which is no reason to start again.
            let providers =
                Some(task.providers).filter(|providers| *providers != record.task().providers).unwrap_or_default();
            engine.resume(record, Sequel { providers, ..Sequel::default() }, audience, cancel).await?;
        }
        Some(_) => {}
    }
    let result = look().await?.and_then(|run| run.result);
    Ok(result.ok_or_else(|| StoreError::Incomplete("its result is missing".into()))?)
}
