//! Moves changes from one checkpoint to another, or back into the workspace.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::shelf::Shelf;
use super::{Change, ChangeKind, Checkpoint, Checkpointer, Tree};
use crate::StoreError;
use crate::git::{self, path_list};

impl Checkpointer {
    /// `base`, with what changed between `last` and `now`, except in files that `last` had changed already.
    pub fn carry_over(&self, base: &Checkpoint, last: &Checkpoint, now: &Checkpoint) -> Result<Checkpoint, StoreError> {
        let carry = |base: &Tree, last: &Tree, now: &Tree| {
            if last == now || last == base {
                return Ok::<_, StoreError>(if last == now { base } else { now }.clone());
            }
            let (taken, mut entries) = (self.paths_changed(base, last)?, Vec::new());
            for change in self.checkpoints().changes(last, now)?.iter().filter(|change| !taken.contains(&change.path)) {
                entries.extend([change.entry.as_bytes(), b"\t", change.path.as_os_str().as_bytes(), b"\0"].concat());
            }
            let spare = self.spare_shelf(base)?;
            git::run(spare.git(), &["update-index", "-z", "--index-info"], &entries)?;
            spare.store(Default::default())
        };
        Ok(Checkpoint {
            work: carry(&base.work, &last.work, &now.work)?,
            ignored: carry(&base.ignored, &last.ignored, &now.ignored)?,
        })
    }

    /// Takes back what changed between `before` and `after`, in a workspace that is as `now` shows it. If any of
    /// those files has changed again, nothing is touched. Returns the files.
    pub fn revert(
        &self,
        before: &Checkpoint,
        after: &Checkpoint,
        now: &Checkpoint,
    ) -> Result<Vec<PathBuf>, StoreError> {
        let work = self.checkpoints().changes(&after.work, &before.work)?;
        let since = self.paths_changed(&after.work, &now.work)?;
        let above: HashSet<&Path> = since.iter().flat_map(|path| path.ancestors()).collect();
        for Change { path, stored, .. } in &work {
            // A file may have taken a folder's place, or the other way round.
            let is_changed = above.contains(&**path) || path.ancestors().any(|folder| since.contains(folder));
            if is_changed || !stored {
                let why = if is_changed { "has been changed since" } else { "was too large to keep" };
                return Err(StoreError::CannotRestore { path: path.clone(), why });
            }
        }
        // Only some ignored files are kept, so one that seems new may have been there all along, and it stays.
        let since = self.paths_changed(&after.ignored, &now.ignored)?;
        let mut ignored = self.checkpoints().changes(&after.ignored, &before.ignored)?;
        ignored.retain(|change| change.stored && change.kind != ChangeKind::Deleted && !since.contains(&change.path));

        self.put_back(&work, &before.work, None)?;
        self.put_back(&ignored, &before.ignored, Some(0o600))?;
        Ok(work.into_iter().chain(ignored).map(|change| change.path).collect())
    }

    /// Git knows only whether a file can be run, so one that is there keeps the rest of its mode.
    fn put_back(&self, changes: &[Change], tree: &Tree, new_mode: Option<u32>) -> Result<(), StoreError> {
        let workspace = &self.work.workspace;
        let (gone, kept): (Vec<_>, Vec<_>) = changes.iter().partition(|change| change.kind == ChangeKind::Deleted);
        for Change { path, .. } in gone {
            fs::remove_file(workspace.join(path))?;
            let mut folders = path.ancestors().skip(1).filter(|folder| *folder != "");
            let _ = folders.try_for_each(|folder| fs::remove_dir(workspace.join(folder)));
        }
        if kept.is_empty() {
            return Ok(());
        }
        let mode_of = |change: &Change| {
            let found = workspace.join(&change.path).symlink_metadata().ok();
            found.filter(fs::Metadata::is_file).map(|found| found.permissions().mode() & 0o777)
        };
        let modes: Vec<_> = kept.iter().map(|change| mode_of(change).or(new_mode)).collect();
        let paths = path_list(kept.iter().map(|change| &change.path));
        git::run(self.spare_shelf(tree)?.git(), &["checkout-index", "--force", "-z", "--stdin"], &paths)?;
        for (change, mode) in kept.into_iter().zip(modes) {
            if let Some((mode, restored)) = mode.zip(mode_of(change)) {
                let runs = if restored & 0o100 == 0 { 0 } else { (mode & 0o444) >> 2 };
                fs::set_permissions(workspace.join(&change.path), Permissions::from_mode(mode & 0o666 | runs))?;
            }
        }
        Ok(())
    }

    fn paths_changed(&self, from: &Tree, to: &Tree) -> Result<HashSet<PathBuf>, StoreError> {
        Ok(self.checkpoints().changes(from, to)?.into_iter().map(|change| change.path).collect())
    }

    /// An index that holds `tree`, beside those that remember the workspace.
    fn spare_shelf(&self, tree: &Tree) -> Result<Shelf, StoreError> {
        let spare = Shelf { index: "spare-index", ..self.work.clone() };
        spare.unlock();
        git::run(spare.git(), &["read-tree", &tree.0], &[])?;
        Ok(spare)
    }
}
