//! The HTTP API's messages, and a typed client for it.
//!
//! The server and the client share these types, and the OpenAPI document is generated from them, so the three agree.

mod client;
mod messages;

pub use client::{Client, ClientError, Followed, SubmitError, Submitted};
pub use messages::*;

pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
pub const LAST_EVENT_ID: &str = "last-event-id";
pub const BLOB_TYPE: &str = "application/octet-stream";
/// Before a blob's id, in place of a repository's path.
pub const BUNDLE_PREFIX: &str = "bundle:";
