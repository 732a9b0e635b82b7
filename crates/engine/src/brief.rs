//! What an agent that takes over is told of where the work stands. The steps that led there come as its history.

use std::fmt::Write;

use shiftboss_core::text::{clip_middle, headline, listed};
use shiftboss_core::{Action, Decision, is_secret_file};
use shiftboss_store::{Change, StoreError};
use shiftboss_tools::unified_diff;

use crate::prompts;
use crate::replay::Replay;
use crate::run::Run;
use crate::tracking::{Tracker, names};
use crate::turns::Turn;

const MOST_FILES: usize = 40;
const MOST_REFUSALS: usize = 10;

impl Run {
    /// Of at most about half a byte for each token of `window`, which is an eighth of it.
    pub(crate) async fn brief(&self, replay: &Replay, turn: &Turn, window: usize) -> Result<String, StoreError> {
        let (mut brief, room) = (String::new(), (window / 4).min(32_000));
        if let Some(tracker) = &self.tracker {
            let (work, mut diff) = (tracker.work().await?, String::new());
            let may_read = |change: &&Change| {
                self.tools.gate.judge(&Action::Read { path: change.path.clone() }).decision == Decision::Allow
            };
            for change in work.iter().take(MOST_FILES).filter(may_read) {
                diff.extend(
                    patch(tracker, change)
                        .await?
                        .map(|patch| clip_middle(&patch, room / work.len().min(4)).into_owned()),
                );
            }
            if !work.is_empty() {
                let _ = writeln!(
                    brief,
                    "It changed: {}\n<diff>\n{}</diff>",
                    listed(&names(&work), MOST_FILES),
                    clip_middle(&diff, room)
                );
            }
        }
        if !replay.refused.is_empty() {
            brief += "These were refused, and will be again:\n";
            let latest = &replay.refused[replay.refused.len().saturating_sub(MOST_REFUSALS)..];
            latest.iter().for_each(|refusal| brief += &format!("- {}\n", headline(refusal, 300)));
        }
        let failures = prompts::failed(&replay.checks);
        if !turn.text.contains(failures.trim()) {
            let _ = write!(brief, "The checks last gave:{}", clip_middle(&failures, room / 2));
        }
        Ok(if brief.is_empty() {
            brief
        } else {
            format!("\n\nThe work is under way: go on from there, and do not repeat it. {brief}")
        })
    }
}

/// `None` for a file that must not or cannot be shown.
pub async fn patch(tracker: &Tracker, change: &Change) -> Result<Option<String>, StoreError> {
    if !change.stored || is_secret_file(&change.path) {
        return Ok(None);
    }
    let [before, after] = tracker.versions(change).await?;
    Ok(Some(unified_diff(&change.path, before.as_deref().map(str::as_bytes), after.as_deref().map(str::as_bytes))))
}
