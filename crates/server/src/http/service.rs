//! What the requests and the workers share.

use std::path::Path;
use std::sync::Arc;

use shiftboss_core::{Dirs, Secret};
use shiftboss_engine::Engine;
use shiftboss_store::{Run, Shift, Store, StoreError};
use shiftboss_tools::blocking;
use tokio::sync::{Notify, Semaphore};

use super::Setup;
use super::clerk::Clerk;
use super::feeds::Feeds;
use super::problem::{Refusal, Reply};
use super::roots::Roots;
use super::webhook::Webhook;
use shiftboss_engine::Engines;

/// Of requests that copy a checkout, start git or read many rows.
const CHORES_AT_ONCE: usize = 8;

pub struct Service {
    /// That of the folder in which the server was started.
    pub engine: Engine,
    pub config_file: Option<String>,
    pub roots: Roots,
    pub shift: Shift,
    pub feeds: Feeds,
    pub webhook: Option<Webhook>,
    /// Tells the dispatcher that a turn may be due.
    pub wake: Notify,
    engines: Engines,
    token: Secret,
    /// Apart, so that neither subscribers nor workers delay the acceptance of a turn.
    reader: Clerk,
    writer: Clerk,
    steward: Clerk,
    chores: Arc<Semaphore>,
}

impl Service {
    pub fn new(setup: Setup, roots: Roots, webhook: Option<Webhook>, token: Secret) -> Result<Self, StoreError> {
        let Setup { engine, engines, config_file, .. } = setup;
        Ok(Self {
            shift: Store::open(&engine.dirs)?.start_shift()?,
            feeds: Feeds::default(),
            wake: Notify::new(),
            reader: Clerk::start(&engine.dirs)?,
            writer: Clerk::start(&engine.dirs)?,
            steward: Clerk::start(&engine.dirs)?,
            chores: Arc::new(Semaphore::new(CHORES_AT_ONCE)),
            engine,
            engines,
            config_file,
            roots,
            webhook,
            token,
        })
    }

    pub fn dirs(&self) -> &Dirs {
        &self.engine.dirs
    }

    /// With the configuration as it is now. Blocks.
    pub fn engine_in(&self, folder: &Path) -> Result<Engine, String> {
        let engine = (self.engines)(folder)?;
        engine.scrubber.add(self.token.expose());
        Ok(engine)
    }

    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &Store) -> T + Send + 'static,
    ) -> T {
        self.give(&self.reader, work).await
    }

    /// For a request.
    pub async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &Store) -> T + Send + 'static,
    ) -> T {
        self.give(&self.writer, work).await
    }

    /// For the dispatcher, the workers and the webhook.
    pub async fn tend<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &Store) -> T + Send + 'static,
    ) -> T {
        self.give(&self.steward, work).await
    }

    async fn give<T: Send + 'static>(
        self: &Arc<Self>,
        clerk: &Clerk,
        work: impl FnOnce(&Self, &Store) -> T + Send + 'static,
    ) -> T {
        let service = self.clone();
        clerk.ask(move |store| work(&service, store)).await
    }

    pub async fn chore<T: Send + 'static>(self: &Arc<Self>, work: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        let (service, permit) = (self.clone(), self.chores.clone().acquire_owned().await);
        blocking(move || (work(&service), drop(permit)).0).await
    }

    /// Comes between a write and the answer that promises it.
    pub async fn secure(&self) -> Result<(), StoreError> {
        self.wake.notify_one();
        let dirs = self.dirs().clone();
        blocking(move || Store::secure(&dirs)).await
    }

    /// A run from outside the roots is not known here.
    pub fn run_in(&self, store: &Store, id: &str) -> Reply<Run> {
        store.get(id)?.filter(|run| self.roots.shows(run)).ok_or_else(|| Refusal::missing("run", "GET /v1/runs"))
    }
}
