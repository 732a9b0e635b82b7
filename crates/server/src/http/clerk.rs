//! A connection to the store on a thread of its own.
//!
//! Behind a lock, each job would wait for two threads to be woken, which takes long when a hundred runs want the cores.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;

use shiftboss_core::Dirs;
use shiftboss_store::{Store, StoreError};
use tokio::sync::oneshot;

type Job = Box<dyn FnOnce(&Store) + Send>;

pub struct Clerk(mpsc::Sender<Job>);

impl Clerk {
    pub fn start(dirs: &Dirs) -> Result<Self, StoreError> {
        let (store, (jobs, queue)) = (Store::open(dirs)?, mpsc::channel::<Job>());
        std::thread::Builder::new().name("clerk".into()).spawn(move || queue.iter().for_each(|job| job(&store)))?;
        Ok(Self(jobs))
    }

    /// Once asked for it is done, even if the caller has gone.
    pub async fn ask<T: Send + 'static>(&self, work: impl FnOnce(&Store) -> T + Send + 'static) -> T {
        let (answer, answered) = oneshot::channel();
        let _ = self.0.send(Box::new(move |store| drop(answer.send(catch_unwind(AssertUnwindSafe(|| work(store)))))));
        answered.await.unwrap_or_else(|error| Err(Box::new(error))).unwrap_or_else(|panic| resume_unwind(panic))
    }
}
