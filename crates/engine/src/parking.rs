//! `unattended: park`: a question is stored and the run ends, to be continued once a person has answered.

use std::sync::Arc;

use shiftboss_core::{Action, Event, Scrubber, Status};
use shiftboss_store::Approval;
use shiftboss_tools::{Inbox, Parked, Question};

use crate::budget::Budget;
use crate::reporter::Reporter;
use crate::verdict::Verdict;

pub struct Parking {
    pub reporter: Arc<Reporter>,
    pub budget: Arc<Budget>,
    pub scrubber: Scrubber,
}

impl Inbox for Parking {
    fn put(&self, Question { action, reason, diff, .. }: Question<'_>) -> Parked {
        // What is stored has no secrets, but what is approved is the action with them.
        let mut shown = serde_json::json!([action, reason, diff]);
        let fingerprint = blake3::hash(shown.to_string().as_bytes()).to_hex();
        self.scrubber.scrub_json(&mut shown);
        let journal = &self.reporter.journal;
        let claimed = serde_json::from_value(shown).map_err(Into::into).and_then(
            |(action, reason, diff): (Action, String, Option<String>)| {
                journal.with_store(|store| {
                    let approval = store.ask(&journal.run, &fingerprint, (&action, &reason, diff.as_deref()))?;
                    store.use_approval(&approval).map(|()| approval)
                })
            },
        );
        match claimed {
            Ok(Approval { approved: Some(true), .. }) => return Parked::Approved,
            Ok(Approval { approved: Some(false), message, .. }) => return Parked::Denied(message),
            Ok(approval) => {
                self.budget.halt(waiting_for(&approval));
                let Approval { id, action, reason, diff, .. } = approval;
                self.reporter.emit(Event::Parked { id, action, reason, diff });
            }
            Err(error) => self.budget.halt(Verdict::from_error(Status::Interrupted, &error)),
        }
        Parked::Waiting
    }
}

pub fn waiting_for(Approval { id, reason, .. }: &Approval) -> Verdict {
    Verdict::new(Status::Waiting, format!("{reason}, and that waits for approval"))
        .with_hint(format!("`shiftboss inbox` shows it; answer with `shiftboss approve {id}` or `shiftboss deny {id}`"))
}
