//! What a provider needs of the host when its agent works on another machine.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde_json::Value;

use crate::{Action, Address, ProviderError};

/// The two machines share no disk, so files travel as git bundles.
#[async_trait]
pub trait Courier: Send + Sync {
    /// What this provider last kept in this run, even before a kill.
    fn memo(&self) -> Option<Memo>;

    /// Durable once it returns. `address` becomes the run's. While work `is_out`, no other provider gets the task.
    async fn keep(&self, address: Option<&Address>, is_out: bool, value: Value) -> Result<(), ProviderError>;

    /// The workspace as it is now, without the files that the policy keeps from being read.
    async fn pack(&self) -> Result<Parcel, ProviderError>;

    /// Where to put a bundle for [`Courier::unpack`].
    fn inbox(&self) -> PathBuf;

    /// Makes in the workspace the changes from the tree `from` to the one in `bundle`, and returns that tree.
    /// The bundle's prerequisite is the commit of a parcel.
    async fn unpack(&self, from: &str, bundle: &Path) -> Result<String, ProviderError>;

    /// Puts another machine's question to whoever answers this run's.
    async fn relay(&self, action: Action, reason: &str, diff: Option<&str>) -> Relayed;
}

pub struct Memo {
    pub value: Value,
    /// The user has sent no message since.
    pub is_current: bool,
}

pub struct Parcel {
    pub tree: String,
    pub bundle: PathBuf,
}

pub enum Relayed {
    Approved,
    /// With the reason, for the agent.
    Denied(String),
    /// The run is about to end, and the question still stands.
    Waiting,
}
