//! `--engine temporal` and `fleet worker`.

use std::sync::Arc;

use shiftboss_core::{CancellationToken, Secret};
use shiftboss_fleet::temporal::{Link, Worker, Workers};
use shiftboss_fleet::{Crew, Fleet};

use super::cli::{Hub, Pace};
use crate::commands::Outcome;
use crate::failure::Failure;
use crate::render::style;
use crate::signals;

pub async fn crew(fleet: Arc<Fleet>, pace: &Pace) -> Result<Arc<dyn Crew>, Failure> {
    Ok(Arc::new(Workers::new(fleet, link(&pace.hub).await?, pace.worker_timeout)))
}

pub async fn work(fleet: Arc<Fleet>, hub: &Hub, providers: &[String], at_once: usize) -> Outcome {
    let (worker, stop) = (Worker::new(fleet, link(hub).await?, providers, at_once).await?, CancellationToken::new());
    let _listening = signals::cancel_on_any(&stop)?;
    let served: Vec<&str> = worker.providers.iter().map(|(name, _)| name.as_str()).chain(["scripts"]).collect();
    style::say(style::plain(&format!("The worker {} takes tasks for: {}\n", worker.id, served.join(", "))));
    stop.run_until_cancelled(worker.run()).await.transpose()?;
    Ok(0)
}

async fn link(hub: &Hub) -> Result<Link, Failure> {
    let token = std::env::var("SHIFTBOSS_TOKEN").ok().filter(|token| !token.trim().is_empty());
    let token = token.ok_or_else(|| {
        Failure::new("SHIFTBOSS_TOKEN is not set", "export the token of the server that --server names")
    })?;
    Ok(Link::connect(hub.server.clone(), Secret::new(token.trim())).await?)
}
