//! `serve`, and the `remote` provider that talks to it.

mod approvals;
mod events;
mod guards;
#[cfg(feature = "full-suite")]
mod openapi;
mod recovery;
mod remote;
mod turns;
#[cfg(feature = "full-suite")]
mod webhook;

use shiftboss_stubs::Step;

use crate::support::Rig;

/// The project is a repository, with a script that the policy asks about.
fn project(script: impl Into<Vec<Step>>) -> Rig {
    let rig = Rig::native(script);
    rig.write("count.sh", "echo >> count\n");
    rig.commit_all();
    rig
}

fn count() -> Step {
    Step::command("sh count.sh")
}
