//! `inbox`, `approve` and `deny`.

use shiftboss_core::text::count;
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
    // A campaign asks the same in many repositories.
    let mut groups: Vec<Vec<&Approval>> = Vec::new();
    for approval in &pending {
        let is_same = |other: &Approval| {
            other.campaign.is_some()
                && (&other.campaign, &other.fingerprint) == (&approval.campaign, &approval.fingerprint)
        };
        match groups.iter_mut().find(|group| is_same(group[0])) {
            Some(group) => group.push(approval),
            None => groups.push(vec![approval]),
        }
    }
    for group in groups {
        let Approval { id, run, action, reason, diff, campaign, .. } = group[0];
        let run = store.find(run, &here.workspace)?;
        style::print(format!("{}  {}\n", paint(STRONG, id), style::plain(reason)));
        style::print(indented(FAINT, &format!("run {} in {}: {}", run.id, run.origin.display(), run.title), "  "));
        if let Some(campaign) = campaign.as_ref().filter(|_| group.len() > 1) {
            let more = format!("and {} more in {campaign}; --campaign answers for all", group.len() - 1);
            style::print(indented(FAINT, &more, "  "));
        }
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

pub fn decide(here: &Surroundings, id: &str, approves: bool, message: Option<String>, for_campaign: bool) -> Outcome {
    let message = message.map(|text| text_argument(&text, "message")).transpose()?.unwrap_or_default();
    let store = Store::open(&here.dirs)?;
    let (approval, others) = match for_campaign {
        true => store.decide_for_campaign(id, approves, &message)?,
        false => (store.decide(id, approves, &message)?, 0),
    };
    let next = match store.find(&approval.run, &here.workspace)?.has_queue {
        true => "The server goes on with it".into(),
        false if approval.campaign.is_some() => "If `shiftboss fleet run` has ended, run it again to go on".into(),
        false => format!("`shiftboss continue {}` goes on", approval.run),
    };
    let reach = if for_campaign {
        format!(" for the campaign, where {} waited", count(others + 1, "task"))
    } else {
        String::new()
    };
    if here.json {
        style::print_json(&approval);
    } else {
        style::print(format!("{}{reach}. {next}.\n", if approves { "Approved" } else { "Denied" }));
    }
    Ok(0)
}
