//! A model server that follows a script, for the demo, the tests and the benchmarks.
//!
//! It speaks Anthropic Messages, OpenAI chat and Responses, and Gemini, and refuses what those vendors refuse, so the
//! real loop and the real vendor CLIs run against it unchanged.

mod answer;
mod errors;
mod request;
mod rules;
mod script;
mod server;
mod signature;
#[cfg(test)]
mod tests;
mod wire;

pub use request::Request;
pub use script::{Call, Step, Twist};
pub use server::StubModel;
