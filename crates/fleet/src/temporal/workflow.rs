//! One leg of a task. Temporal replays this code, so it does nothing but call the activity.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, WorkflowContext, WorkflowResult,
};

use super::worker::Hands;

/// Each may pay a model again.
pub const MOST_ATTEMPTS: u32 = 3;
/// The run's own limits end it much sooner, unless it waits for quota.
const LONGEST_LEG: Duration = Duration::from_secs(40 * 24 * 3600);

#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    /// A blob.
    pub order: String,
    /// The task queue of the worker that has the run's journal.
    pub first_choice: Option<String>,
    /// After so long without a heartbeat, a worker is taken for dead.
    pub patience: Duration,
}

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    /// A blob.
    Report(String),
    Cancelled,
    Failed(String),
}

#[workflow]
#[derive(Default)]
pub struct Leg;

#[workflow_methods]
impl Leg {
    #[run(name = "shiftboss-task")]
    pub async fn run(context: &mut WorkflowContext<Self>, ticket: Ticket) -> WorkflowResult<Outcome> {
        let mut outcome = Outcome::Cancelled;
        for queue in ticket.first_choice.clone().into_iter().map(Some).chain([None]) {
            let options = ActivityOptions::with_start_to_close_timeout(LONGEST_LEG)
                .heartbeat_timeout(ticket.patience)
                .maybe_schedule_to_start_timeout(queue.as_ref().map(|_| ticket.patience))
                .retry_policy(
                    RetryPolicy::builder().maximum_attempts(if queue.is_some() { 1 } else { MOST_ATTEMPTS }).build(),
                )
                .maybe_task_queue(queue)
                .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
                .do_not_eagerly_execute(true)
                .build();
            outcome = match context.execute_activity(Hands::perform, ticket.order.clone(), options).await {
                Ok(report) => return Ok(Outcome::Report(report)),
                Err(ActivityExecutionError::Cancelled(_)) => return Ok(Outcome::Cancelled),
                Err(_) if context.cancellation_token().is_cancelled() => return Ok(Outcome::Cancelled),
                Err(error) => Outcome::Failed(
                    error.cause().map_or_else(|| error.to_string(), |cause| cause.failure().message.clone()),
                ),
            };
        }
        Ok(outcome)
    }
}
