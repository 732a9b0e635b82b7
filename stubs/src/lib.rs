//! A model server that follows a script, for the demo, the tests and the benchmarks.
//!
//! It speaks Anthropic Messages and OpenAI chat, so the real loop and the real vendor CLIs run against it unchanged.

mod script;
mod server;
mod wire;

pub use script::{Call, Step};
pub use server::{Request, StubModel};
