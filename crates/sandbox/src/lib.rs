//! The command sandbox, the agent sandbox, and the supervision of what runs in them.
//!
//! The two are siblings, never nested: commands have the workspace but no token, and a vendor's CLI has a token but no
//! workspace. Each is started once per run with this program as its init, which forks a *warden* for every command.
//! So a command costs a fork rather than a new sandbox, and a server that one command starts is there for the next.
//! A warden is a subreaper: nothing that its command starts can leave its sight, and when the supervisor's end of its
//! socket closes, for whatever reason, it kills them all. Where mounts and Landlock cannot say what is allowed, the
//! warden is also its command's *broker*: the kernel stops certain system calls, and the warden makes them instead.

mod agent;
mod backend;
mod background;
mod callback;
mod capture;
mod egress;
mod error;
mod grants;
mod hints;
mod inside;
mod layout;
mod login;
mod output;
mod process;
mod sandbox;
mod wire;

pub use backend::lacks;
pub use callback::open_callback;
pub use capture::{Captured, Ending, Running};
pub use egress::Hosts;
pub use error::SandboxError;
pub use inside::run_if_inside;
pub use layout::{AgentPlan, CommandPlan};
pub use process::{Invocation, Process};
pub use sandbox::Sandbox;
