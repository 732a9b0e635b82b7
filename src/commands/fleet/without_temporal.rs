//! What a build without the `temporal` feature says instead.

use std::sync::Arc;

use shiftboss_fleet::{Crew, Fleet};

use super::cli::{Hub, Pace};
use crate::commands::Outcome;
use crate::failure::Failure;

pub async fn crew(_: Arc<Fleet>, _: &Pace) -> Result<Arc<dyn Crew>, Failure> {
    Err(missing())
}

pub async fn work(_: Arc<Fleet>, _: &Hub, _: &[String], _: usize) -> Outcome {
    Err(missing())
}

fn missing() -> Failure {
    Failure::new("this shiftboss was built without Temporal", "install it with `--features temporal`")
}
