//! What happens to processes that commands left running, once a turn is over.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use shiftboss_core::{BackgroundSettings, BackgroundState, CancellationToken};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::wire::Job;
use crate::{Process, Sandbox};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// A quarter of a core between two looks. A test run may listen too, but it is busy; a server at rest is not.
const BUSY_TICKS: u64 = 5;

impl Sandbox {
    pub(crate) fn keep(&self, process: Arc<Process>) {
        let mut kept = self.leftovers.lock().unwrap_or_else(PoisonError::into_inner);
        kept.retain(|process| !process.is_gone());
        kept.push(process);
    }

    /// Whether something that an earlier command started is still running.
    pub fn has_leftovers(&self) -> bool {
        self.leftovers.lock().unwrap_or_else(PoisonError::into_inner).iter().any(|process| !process.is_gone())
    }

    /// Waits for what commands left running, then ends what remains, and returns the command lines of those.
    /// Afterwards nothing is running that could change the workspace.
    pub async fn settle(
        &self,
        settings: BackgroundSettings,
        cancel: &CancellationToken,
        mut report: impl FnMut(BackgroundState, Vec<String>),
    ) -> Vec<String> {
        let leftovers = std::mem::take(&mut *self.leftovers.lock().unwrap_or_else(PoisonError::into_inner));
        let started = Instant::now();
        let mut announced = false;
        let mut cpu_times = HashMap::new();
        let remaining = loop {
            let jobs = jobs_of(&leftovers).await;
            let at_rest = |job: &Job| {
                job.listens && cpu_times.get(&job.pid).is_some_and(|&before| job.cpu_time < before + BUSY_TICKS)
            };
            let working: Vec<String> = jobs.iter().filter(|job| !at_rest(job)).map(|job| job.command.clone()).collect();
            let past_grace = started.elapsed().checked_sub(settings.grace);
            if working.is_empty() || cancel.is_cancelled() {
                break jobs;
            }
            if past_grace.is_some() && !std::mem::replace(&mut announced, true) {
                report(BackgroundState::Waiting, working);
            }
            if past_grace.is_some_and(|waited| waited >= settings.wait) {
                break jobs;
            }
            cpu_times = jobs.iter().map(|job| (job.pid, job.cpu_time)).collect();
            tokio::select! {
                () = sleep(LOOK_EVERY) => {}
                () = cancel.cancelled() => {}
                () = async { for process in &leftovers { process.gone().await } } => {}
            }
        };

        let mut endings = JoinSet::new();
        for process in leftovers {
            endings.spawn(async move { process.terminate(settings.kill_after).await });
        }
        endings.join_all().await;

        let terminated: Vec<String> = remaining.into_iter().map(|job| job.command).collect();
        if !terminated.is_empty() {
            report(BackgroundState::Terminated, terminated.clone());
        } else if announced {
            report(BackgroundState::Finished, Vec::new());
        }
        terminated
    }
}

async fn jobs_of(leftovers: &[Arc<Process>]) -> Vec<Job> {
    let mut jobs = Vec::new();
    for process in leftovers.iter().filter(|process| !process.is_gone()) {
        jobs.extend(process.jobs().await);
    }
    jobs
}
