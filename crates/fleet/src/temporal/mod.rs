//! Many machines, on Temporal.
//!
//! The command that runs the campaign stays its foreman and keeps its books. It hands each task over as a workflow on
//! the task queue of a provider, and makes the commit itself from what comes back, so a task that two workers have done
//! still gets one. A workflow is one leg: it ends where the run does, at a question too, and the next goes to the worker
//! that has the journal. Temporal sees only the ids of blobs on a shiftboss server.

mod link;
mod submit;
mod worker;
mod workflow;

pub use link::Link;
pub use submit::Workers;
pub use worker::Worker;
