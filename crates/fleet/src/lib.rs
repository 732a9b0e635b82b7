//! One campaign over many repositories.
//!
//! Each task is an ordinary run. The store says which there are and who has taken each, so the same command resumes
//! after any kill, and two copies of it share the work. Only the place where a task is performed differs between one
//! machine and Temporal.

mod books;
mod brakes;
mod error;
mod foreman;
mod git;
mod job;
mod perform;
mod plan;
mod publish;
mod roster;
mod site;
mod sources;
#[cfg(feature = "temporal")]
pub mod temporal;

pub use brakes::Brakes;
pub use error::FleetError;
pub use foreman::{Ending, Orders, run};
pub use job::{Row, Standing, exit_code};
pub use perform::{Crew, ThisMachine};
pub use plan::{Planned, Step, plan};
pub use publish::{Outcome, Published, Publishing, publish};
pub use roster::{Edits, Place, Roster, Terms};
pub use site::{Fleet, News};
pub use sources::clones;
