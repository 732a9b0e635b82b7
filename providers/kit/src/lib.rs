//! What every adapter for a vendor's CLI needs: finding the program, its environment, and talking JSON-RPC to it.

mod discovery;
mod framing;
mod installation;
mod rpc;
mod variables;

pub use discovery::Finder;
pub use installation::{NativeBuild, launch_for};
pub use rpc::{Incoming, Peer};
pub use variables::{Variables, first_credential};
