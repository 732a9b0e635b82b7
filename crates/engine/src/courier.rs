//! The host's side of a provider that works on another machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shiftboss_core::text::listed;
use shiftboss_core::{Action, Address, Courier, Decision, Event, Memo, Parcel, ProviderError, Relayed, Status};
use shiftboss_policy::Policy;
use shiftboss_store::{Checkpointer, Dock, Journal, Note, StoreError, Tree};

use crate::blocking;
use crate::host::ProviderHost;
use crate::scrutiny::MOST_NAMED;

/// What such providers have kept, by their names.
#[derive(Default, Serialize, Deserialize)]
pub struct Errands(BTreeMap<String, Errand>);

#[derive(Serialize, Deserialize)]
struct Errand {
    /// How many messages the user had sent.
    messages: usize,
    address: Option<Address>,
    is_out: bool,
    value: Value,
}

impl Note for Errands {
    const NAME: &str = "errands";
}

/// The objects that went out or came back, which `gc` must keep for what comes back next.
#[derive(Default, Serialize, Deserialize)]
pub struct Shipped(pub Vec<Tree>);

impl Note for Shipped {
    const NAME: &str = "shipped";
}

impl Shipped {
    fn add(journal: &Journal, object: Tree) {
        let Self(mut objects) = journal.note().ok().flatten().unwrap_or_default();
        objects.push(object);
        journal.keep(&Self(objects));
    }
}

impl Errands {
    pub fn of(journal: &Journal) -> Self {
        journal.note().ok().flatten().unwrap_or_default()
    }

    pub fn address(&self, provider: &str) -> Option<Address> {
        self.0.get(provider)?.address.clone()
    }

    /// The providers whose machines may be at work.
    pub fn out(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|(_, errand)| errand.is_out).map(|(provider, _)| provider)
    }
}

#[async_trait]
impl Courier for ProviderHost {
    fn memo(&self) -> Option<Memo> {
        let Errand { messages, value, .. } = Errands::of(&self.run.reporter.journal).0.remove(&self.name)?;
        Some(Memo { value, is_current: messages == self.messages })
    }

    async fn keep(&self, address: Option<&Address>, is_out: bool, mut value: Value) -> Result<(), ProviderError> {
        let journal = self.run.reporter.journal.clone();
        let mut errands = Errands::of(&journal);
        self.run.engine.scrubber.scrub_json(&mut value);
        errands
            .0
            .insert(self.name.clone(), Errand { messages: self.messages, address: address.cloned(), is_out, value });
        journal.keep(&errands);
        blocking(move || journal.secure()).await.map_err(broken)
    }

    async fn pack(&self) -> Result<Parcel, ProviderError> {
        let (engine, bundle) = (self.run.engine.clone(), self.run.reporter.journal.scratch().join("sent.bundle"));
        let (policy, journal) = (Policy::new(engine.policy(Vec::new(), true)), self.run.reporter.journal.clone());
        let pack = move |checkpointer: &Checkpointer, tree: &Tree| {
            let is_unreadable =
                |path: &Path| policy.judge(&Action::Read { path: path.into() }).decision != Decision::Allow;
            let tree = checkpointer.sendable(tree, is_unreadable)?;
            Shipped::add(&journal, Tree(Dock::of_checkpoints(checkpointer.checkpoints())?.pack(&tree.0, &bundle)?));
            Ok(Parcel { tree: tree.0, bundle })
        };
        let Some(tracker) = &self.run.tracker else {
            let looking = move || {
                let mut checkpointer = Checkpointer::claim(&engine.dirs, &engine.origin, &engine.workspace)?;
                let tree = checkpointer.take_base()?.work;
                pack(&checkpointer, &tree)
            };
            return blocking(looking).await.map_err(broken);
        };
        // Until the work comes back, whatever changes here is the user's doing.
        tracker.rest([], false);
        tracker.take().await.map_err(broken)?;
        tracker.with_ledger(move |ledger| pack(&ledger.checkpointer, &ledger.marks.last.work)).await.map_err(broken)
    }

    fn inbox(&self) -> PathBuf {
        self.run.reporter.journal.scratch().join("received.bundle")
    }

    async fn unpack(&self, from: &str, bundle: &Path) -> Result<String, ProviderError> {
        let Some(tracker) = self.run.tracker.as_ref().filter(|_| !self.read_only) else { return Ok(from.to_owned()) };
        let (checkpoints, bundle, from) = (tracker.checkpoints.clone(), bundle.to_owned(), Tree(from.to_owned()));
        let to = blocking(move || Dock::of_checkpoints(&checkpoints)?.unpack(&bundle)).await.map_err(broken)?;
        // These are the files that no command here could write either.
        for change in tracker.changes(&from, &to).await.map_err(broken)? {
            let judged = self.run.tools.gate.judge(&Action::Edit { path: change.path.clone() });
            if judged.decision == Decision::Deny || self.run.engine.is_git_control(&change.path) {
                let cause = format!(
                    "the work that came back was not taken, as it changes {}: {}",
                    change.name(),
                    judged.reason
                );
                return Err(ProviderError::Protocol(cause));
            }
        }
        Shipped::add(&self.run.reporter.journal, to.clone());
        let left_out = tracker.merge(from, to.clone()).await.map_err(broken)?;
        if !left_out.is_empty() {
            self.run.emit(Event::notice(format!(
                "not taken, since they are ignored here: {}",
                listed(&left_out, MOST_NAMED)
            )));
        }
        Ok(to.0)
    }

    async fn relay(&self, action: Action, reason: &str, diff: Option<&str>) -> Relayed {
        let (answer, budget) = (self.run.tools.gate.relay(action, reason, diff).await, &self.run.budget);
        match answer {
            Ok(()) => Relayed::Approved,
            Err(_) if budget.stop().is_cancelled() && budget.stopped().status == Status::Waiting => Relayed::Waiting,
            Err(refusal) => Relayed::Denied(
                refusal
                    .split_once(reason)
                    .map_or(&*refusal, |(_, rest)| rest.trim_start_matches([',', ' ']).trim_start_matches("and "))
                    .into(),
            ),
        }
    }
}

fn broken(error: StoreError) -> ProviderError {
    ProviderError::Protocol(error.to_string())
}
