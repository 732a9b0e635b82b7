//! A run that a worker on another machine has done, kept here so that it can be shown, answered and accepted.

use std::path::Path;

use serde::{Deserialize, Serialize};
use shiftboss_core::{Dirs, Event, Hinted, RunResult, Status};
use shiftboss_store::{Note, Run, Store, StoreError, Tree};

use super::committing::commit_to_branch;
use super::{Record, commit_message};
use crate::Task;
use crate::assignment::Assignment;

/// Its files, among the objects of the checkout.
#[derive(Serialize, Deserialize)]
pub(super) struct Imported(pub Tree);

impl Note for Imported {
    const NAME: &str = "imported";
}

/// What a worker did since it last reported.
pub struct Import {
    pub events: Vec<Event>,
    pub result: RunResult,
    pub tree: Option<Tree>,
}

impl Record {
    /// Commits the work if it has ended well. `place` says where the worktree is, and `ask` stores its questions.
    pub fn import(
        dirs: &Dirs,
        [origin, place]: [&Path; 2],
        task: &Task,
        import: Import,
        ask: impl FnOnce(&Store, &Run) -> Result<(), StoreError>,
    ) -> Result<RunResult, StoreError> {
        let (Import { events, mut result, tree }, store) = (import, Store::open(dirs)?);
        let journal = match store.get(&result.run)? {
            Some(run) => store.reopen(&run)?,
            None => {
                let (held, assignment) =
                    (store.hold(&result.run)?, Assignment { task: task.clone(), ..Assignment::default() });
                store.start(held, [origin, place], (&task.text, None), &assignment)?
            }
        };
        events.iter().for_each(|event| journal.append(event));
        (result.worktree, result.branch, result.commit) = Default::default();
        if let Some((tree, charter)) = tree.zip(task.charter.as_ref()) {
            if matches!(result.status, Status::Verified | Status::Unverified) {
                match commit_to_branch(&journal, charter, &tree, &commit_message(&task.text, &result)) {
                    Ok(commit) => (result.commit, result.branch) = (Some(commit), Some(charter.branch.clone())),
                    Err(error) => {
                        (result.status, result.reason, result.hint) =
                            (Status::NeedsReview, format!("{}, but {error}", result.reason), error.hint());
                    }
                }
            }
            journal.keep(&Imported(tree));
        }
        journal.with_store(|store| ask(store, &journal.run))?;
        journal.append(&Event::Result(result.clone().into()));
        journal.close().map(|()| result)
    }
}
