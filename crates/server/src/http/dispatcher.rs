//! Starts the turns that are due, and stops those that are aborted.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use shiftboss_core::CancellationToken;
use shiftboss_store::{Store, StoreError, Turn};
use tokio::runtime::Runtime;
use tokio::task::{self, JoinSet};
use tokio::time::{MissedTickBehavior, interval};

use super::service::Service;
use super::worker;

/// How soon it notices what other processes do: an answer at a terminal, or the death of another server.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Runs write their journals and start programs on threads of their own, so that requests never wait for them.
struct Floor(Option<Runtime>);

pub async fn dispatch(service: Arc<Service>) -> io::Result<()> {
    let floor = Floor(Some(tokio::runtime::Builder::new_multi_thread().thread_name("run").enable_all().build()?));
    let Floor(Some(runtime)) = &floor else { return Ok(()) };
    let (most, mut ticks) = (super::workers(service.engine.config.serve.workers), interval(LOOK_EVERY));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut workers, mut jobs) = (JoinSet::new(), HashMap::<task::Id, (Turn, CancellationToken)>::new());
    loop {
        let mut looks_around = false;
        tokio::select! {
            _ = ticks.tick() => looks_around = true,
            () = service.wake.notified() => {}
            Some(ended) = workers.join_next_with_id() => {
                let job = jobs.remove(&ended.as_ref().map_or_else(task::JoinError::id, |(id, ())| *id));
                if let (Err(panic), Some((turn, _))) = (ended, job) {
                    runtime.spawn(worker::fail(service.clone(), turn, panic.to_string(), None));
                }
            }
        }
        let room = most.saturating_sub(jobs.len());
        match service.tend(move |service, store| survey(service, store, room, looks_around)).await {
            Err(error) => tracing::warn!(%error, "the queue cannot be read"),
            Ok((due, aborted)) => {
                let is_aborted = |(turn, _): &&(Turn, _)| aborted.iter().any(|other| other.id == turn.id);
                jobs.values().filter(is_aborted).for_each(|(_, cancel)| cancel.cancel());
                for turn in due {
                    let cancel = CancellationToken::new();
                    let work = worker::work(service.clone(), turn.clone(), cancel.clone());
                    jobs.insert(workers.spawn_on(work, runtime.handle()).id(), (turn, cancel));
                }
            }
        }
    }
}

fn survey(
    service: &Service,
    store: &Store,
    room: usize,
    looks_around: bool,
) -> Result<(Vec<Turn>, Vec<Turn>), StoreError> {
    if looks_around {
        store.adopt_turns(&service.shift, |run| service.roots.shows(run))?;
        let version = store.version()?;
        service.feeds.store.send_if_modified(|known| std::mem::replace(known, version) != version);
    }
    let aborted = store.aborted_turns(&service.shift)?;
    Ok((store.claim_turns(&service.shift, room)?, aborted))
}

/// The process is about to end, and its runs must be left as a kill would leave them.
impl Drop for Floor {
    fn drop(&mut self) {
        std::mem::forget(self.0.take());
    }
}
