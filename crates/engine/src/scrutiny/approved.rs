//! An approval to edit a guarded file is for that edit, and not for what a command does to the file later.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use shiftboss_core::{Action, Decision};
use shiftboss_store::Note;

use crate::run::Run;

/// The hash of each such file, as the file tools left it.
#[derive(Default, Serialize, Deserialize)]
struct ApprovedEdits(BTreeMap<String, String>);

impl Note for ApprovedEdits {
    const NAME: &str = "approved edits";
}

impl Run {
    /// For files that the file tools have just written.
    pub(crate) fn note_approved_edits(&self, paths: &[String]) {
        for path in paths.iter().filter(|path| self.edit_needs_asking(path.as_ref())) {
            let mut edits = self.approved_edits();
            edits.0.insert(path.clone(), self.hash_of(path.as_ref()));
            self.reporter.journal.keep(&edits);
        }
    }

    pub(super) fn was_changed_unasked(&self, path: &Path) -> bool {
        let is_outdated =
            || self.approved_edits().0.get(&*path.to_string_lossy()).is_some_and(|hash| *hash != self.hash_of(path));
        self.tools.gate.was_changed_unasked(path) || self.edit_needs_asking(path) && is_outdated()
    }

    fn edit_needs_asking(&self, path: &Path) -> bool {
        self.tools.gate.judge(&Action::Edit { path: path.to_owned() }).decision != Decision::Allow
    }

    fn approved_edits(&self) -> ApprovedEdits {
        self.reporter.journal.note().ok().flatten().unwrap_or_default()
    }

    fn hash_of(&self, path: &Path) -> String {
        self.tools
            .files
            .read(path)
            .ok()
            .flatten()
            .map(|content| blake3::hash(&content.bytes).to_string())
            .unwrap_or_default()
    }
}
