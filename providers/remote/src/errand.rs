//! What is kept of the work on the server, so that it is found again after a lost connection or a kill.

use serde::{Deserialize, Serialize};
use shiftboss_api::{CreatedRun, NewRun};

#[derive(Serialize, Deserialize)]
pub struct Errand {
    /// `HOST:PORT`.
    pub server: String,
    pub terms: NewRun,
    pub run: Option<CreatedRun>,
    /// The run's files, as they were last brought here.
    pub tree: String,
    /// The number of the last event that was passed on.
    pub cursor: i64,
    /// Until its work has been brought here.
    pub turn: Option<Pending>,
}

/// Kept before it is sent, since a retry must send the very same.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pending {
    pub key: String,
    pub prompt: String,
    pub id: Option<String>,
    /// One that is read back may have been.
    #[serde(skip, default = "yes")]
    pub was_sent: bool,
}

impl Pending {
    pub fn new(prompt: String) -> Self {
        Self { key: format!("{:032x}", fastrand::u128(..)), prompt, id: None, was_sent: false }
    }
}

impl Errand {
    /// The run's id and the turn's, once the turn is known to have been accepted.
    pub fn ids(&self) -> Option<(String, String)> {
        Some((self.run.as_ref()?.id.clone(), self.turn.as_ref()?.id.clone()?))
    }
}

fn yes() -> bool {
    true
}
