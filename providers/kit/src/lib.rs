//! What every adapter for a vendor's CLI needs: finding the program and the user's sign-in, talking to it, giving it
//! our tools, and sorting its failures. An adapter adds a [`Dialect`].

mod credential;
mod discovery;
mod failure;
mod framing;
mod installation;
mod mcp;
mod rpc;
mod session;
pub mod stranger;
mod variables;

pub use credential::{Credential, Login, Proof, SignIn, read_json};
pub use discovery::Finder;
pub use failure::by_status;
pub use framing::Framing;
pub use installation::{Vendor, processor};
pub use mcp::SERVER_NAME;
pub use rpc::{Incoming, Peer, RpcError};
pub use session::{Dialect, Flow, Link, START_PATIENCE, instructions};
pub use variables::{Variables, first_credential};
