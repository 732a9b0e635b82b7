//! `inbox`, `approve` and `deny`.

use shiftboss_store::{Approval, Store};

use super::Outcome;
use crate::render::style::{self, FAINT, PLAIN, STRONG, indented, paint};
use crate::surroundings::{Surroundings, text_argument};

pub fn inbox(here: &Surroundings) -> Outcome {
    let store = Store::open(&here.dirs)?;
    let pending = store.pending_approvals()?;
    if here.json {
        pending.iter().for_each(style::print_json);
        return Ok(0);
    }
    for Approval { id, run, action, reason, diff, .. } in &pending {
        let run = store.find(run, &here.workspace)?;
        style::print(format!("{}  {}\n", paint(STRONG, id), style::plain(reason)));
        style::print(indented(FAINT, &format!("run {} in {}: {}", run.id, run.origin.display(), run.title), "  "));
        // All of it, since all of it is what is approved.
        style::print(diff.as_ref().map_or_else(
            || indented(PLAIN, &action.to_string(), "    "),
            |diff| style::diff(diff, "    ", usize::MAX),
        ));
    }
    style::say(if pending.is_empty() {
        "Nothing waits for approval.\n"
    } else {
        "Answer with `shiftboss approve ID` or `shiftboss deny ID [MESSAGE]`.\n"
    });
    Ok(0)
}

pub fn decide(here: &Surroundings, id: &str, approves: bool, message: Option<String>) -> Outcome {
    let message = message.map(|text| text_argument(&text, "message")).transpose()?.unwrap_or_default();
    let store = Store::open(&here.dirs)?;
    let approval = store.decide(id, approves, &message)?;
    let next = match store.find(&approval.run, &here.workspace)?.has_queue {
        true => "The server goes on with it".into(),
        false => format!("`shiftboss continue {}` goes on", approval.run),
    };
    if here.json {
        style::print_json(&approval);
    } else {
        style::print(format!("{}. {next}.\n", if approves { "Approved" } else { "Denied" }));
    }
    Ok(0)
}
