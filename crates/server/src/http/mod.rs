//! `serve`: the HTTP API and the dashboard.
//!
//! A request only writes to the store, and the dispatcher works from there. So there is nothing to save at the end:
//! stopping and being killed are the same, and the next server goes on from the journal.

mod assets;
mod clerk;
mod dispatcher;
mod feeds;
mod guard;
mod listener;
mod problem;
mod roots;
mod routes;
mod service;
mod webhook;
mod worker;

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use axum::middleware::from_fn_with_state;
pub use routes::openapi;
use shiftboss_core::{Hinted, Secret};
use shiftboss_engine::Engine;
use shiftboss_store::StoreError;

use self::guard::Guard;
use self::listener::Listener;
use self::roots::Roots;
use self::service::Service;
use self::webhook::Webhook;
use shiftboss_engine::Engines;

/// About what a vendor's CLI takes.
const MEMORY_FOR_A_WORKER: u64 = 200 << 20;

pub struct Setup {
    /// That of the folder in which the server is started. Its configuration has the server's settings.
    pub engine: Engine,
    pub engines: Engines,
    pub address: SocketAddr,
    pub config_file: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("{cause}")]
    Refused { cause: String, fix: String },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// It is listening, but answers nobody yet.
pub struct Server {
    listener: Listener,
    guard: Arc<Guard>,
    service: Arc<Service>,
}

impl Server {
    pub async fn bind(setup: Setup) -> Result<Self, ServeError> {
        let (settings, dirs) = (&setup.engine.config.serve, &setup.engine.dirs);
        let roots = Roots::new(&setup.engine.directory, &settings.roots, dirs)?;
        let listener = Listener::bind(setup.address, settings).await?;
        let (guard, webhook) = (Guard::new(listener.address, settings, dirs)?, Webhook::of(settings)?);
        setup.engine.scrubber.add(guard.token.expose());
        setup.engine.learn_secrets();
        shiftboss_engine::prepare_for_many_runs();
        let service = Service::new(setup, roots, webhook, guard.token.clone())?;
        Ok(Self { listener, guard: guard.into(), service: service.into() })
    }

    pub fn url(&self) -> String {
        self.listener.url()
    }

    /// With the file that holds it, if it was generated.
    pub fn token(&self) -> (&Secret, Option<&PathBuf>) {
        (&self.guard.token, self.guard.token_file.as_ref())
    }

    pub fn roots(&self) -> &[PathBuf] {
        self.service.roots.open()
    }

    /// Serves until it is dropped.
    pub async fn run(self) -> io::Result<()> {
        let Self { listener, guard, service } = self;
        let api = routes::router().layer(from_fn_with_state(guard.clone(), guard::require_token));
        let app = api.merge(assets::router()).layer(from_fn_with_state(guard, guard::screen));
        let app = app.layer(axum::Extension(listener.port()));
        tokio::select! {
            () = listener.serve(app.with_state(service.clone())) => Ok(()),
            () = webhook::deliver(service.clone()) => Ok(()),
            stopped = dispatcher::dispatch(service.clone()) => stopped,
        }
    }
}

fn workers(configured: Option<NonZeroU32>) -> usize {
    let affordable = || nix::sys::sysinfo::sysinfo().map_or(0, |system| system.ram_total()) / MEMORY_FOR_A_WORKER;
    configured.map_or_else(|| affordable().clamp(2, 256) as usize, |workers| workers.get() as usize)
}

impl ServeError {
    fn refused(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::Refused { cause: cause.into(), fix: fix.into() }
    }
}

impl Hinted for ServeError {
    fn hint(&self) -> Option<String> {
        match self {
            Self::Refused { fix, .. } => Some(fix.clone()),
            Self::Store(error) => error.hint(),
            Self::Io(_) => None,
        }
    }
}
