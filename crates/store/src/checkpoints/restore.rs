//! Moves changes from one checkpoint to another, or into a folder.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::checkpointer::text;
use super::shelf::{Shelf, entry};
use super::survey::inside;
use super::{ABSENT, Change, ChangeKind, Checkpoint, Checkpointer, NOT_STORED, Tree};
use crate::StoreError;
use crate::git::{self, path_list, paths};
use crate::merge::{self, Version};

impl Checkpointer {
    /// `tree`, with each of these files as its change leaves it.
    pub fn graft<'a>(&self, tree: &Tree, changes: impl IntoIterator<Item = &'a Change>) -> Result<Tree, StoreError> {
        self.with_entries(
            tree,
            &changes
                .into_iter()
                .flat_map(|change| entry(&change.modes[1], &change.hashes[1], &change.path))
                .collect::<Vec<_>>(),
        )
    }

    /// `tree` without the files that were too large to keep, and those that are `left_out`.
    pub fn sendable(&self, tree: &Tree, left_out: impl Fn(&Path) -> bool) -> Result<Tree, StoreError> {
        let (listed, mut removals) = (self.checkpoints().ask(&["ls-tree", "-r", "-z", &tree.0])?, Vec::new());
        for row in listed.split(|&byte| byte == 0) {
            let path = row.splitn(2, |&byte| byte == b'\t').nth(1).and_then(|path| paths(path).next());
            if let Some(path) = path.filter(|path| row.starts_with(NOT_STORED.as_bytes()) || left_out(path)) {
                removals.extend(entry(ABSENT, &"0".repeat(tree.0.len()), path));
            }
        }
        self.with_entries(tree, &removals)
    }

    /// `to`, without its changes to files that `now` does not have and would ignore, and those changes.
    pub fn without_ignored(&self, [from, to, now]: [&Tree; 3]) -> Result<(Tree, Vec<Change>), StoreError> {
        let (mut changes, missing) = (self.checkpoints().changes(from, to)?, self.checkpoints().changes(now, to)?);
        let new = missing.into_iter().filter(|change| change.kind == ChangeKind::Added).map(|change| change.path);
        let mut ignored = HashSet::new();
        self.checkpoints().survey(&self.work.workspace, new.collect(), &mut ignored)?;
        let left_out = changes.extract_if(.., |change| ignored.contains(&change.path)).collect();
        Ok((self.graft(from, &changes)?, left_out))
    }

    /// `tree` with new text in one of its files.
    pub fn rewrite(&self, tree: &Tree, file: &Change, text: &str) -> Result<Tree, StoreError> {
        let hash = git::line(self.work.git(), &["hash-object", "-w", "--no-filters", "--stdin"], text.as_bytes())?;
        self.with_entries(tree, &entry(&file.modes[1], &hash, &file.path))
    }

    /// `tree` with these `changes` to `last` made in it too, and the files in which they meet what sets the two apart.
    pub fn carry(&self, tree: &Tree, last: &Tree, changes: &[Change]) -> Result<(Tree, Vec<PathBuf>), StoreError> {
        let apart = if changes.is_empty() { Vec::new() } else { self.checkpoints().changes(last, tree)? };
        let (mut entries, mut conflicts) = (Vec::new(), Vec::new());
        for change in changes {
            match self.merged(change, &apart)? {
                Some(merged) => entries.extend(entry(&merged.mode, &merged.hash, &change.path)),
                None => conflicts.push(change.path.clone()),
            }
        }
        Ok((self.with_entries(tree, &entries)?, conflicts))
    }

    /// The file after both `change` and whichever of `others` is to the same file. `None` on a conflict.
    fn merged(&self, change: &Change, others: &[Change]) -> Result<Option<Version>, StoreError> {
        let Some(other) = change.among(others) else { return Ok(Some(change.version(1))) };
        merge::files(
            &|| self.work.git(),
            &self.checkpoints().repository,
            [&other.version(1), &change.version(0), &change.version(1)],
        )
    }

    /// Takes back what changed between `before` and `after`, in a workspace that is as `now` shows it. If any of those
    /// files has changed again, nothing is touched. One that is back already, after a crash in here, is passed over.
    /// An ignored file is deleted only if it was made after `started`. Returns the files.
    pub fn revert(
        &self,
        [before, after, now]: [&Checkpoint; 3],
        started: SystemTime,
    ) -> Result<Vec<PathBuf>, StoreError> {
        let mut plans = Vec::new();
        for (before, after, now, is_work) in
            [(&before.work, &after.work, &now.work, true), (&before.ignored, &after.ignored, &now.ignored, false)]
        {
            let (since, due) = (self.paths_changed(after, now)?, self.paths_changed(now, before)?);
            let mut changes = self.checkpoints().changes(after, before)?;
            let is_own: HashSet<PathBuf> = changes.iter().map(|change| change.path.clone()).collect();
            let foreign: HashSet<&Path> = since
                .iter()
                .filter(|path| due.contains(*path) || !is_own.contains(*path))
                .map(PathBuf::as_path)
                .collect();
            let above: HashSet<&Path> = foreign.iter().flat_map(|path| path.ancestors()).collect();
            // A file may have taken a folder's place, or the other way round.
            let is_changed =
                |path: &Path| above.contains(path) || path.ancestors().any(|folder| foreign.contains(folder));
            changes.retain(|change| due.contains(&change.path) || is_changed(&change.path));
            // Only some ignored files are kept, so one that seems new may have been there all along.
            let is_old = |path: &Path| {
                self.work
                    .workspace
                    .join(path)
                    .symlink_metadata()
                    .and_then(|found| found.created())
                    .map_or(true, |made| made < started)
            };
            changes.retain(|change| {
                is_work
                    || change.stored
                        && !is_changed(&change.path)
                        && !(change.kind == ChangeKind::Deleted && is_old(&change.path))
            });
            if let Some(change) = changes.iter().find(|change| is_changed(&change.path) || !change.stored) {
                let why = if is_changed(&change.path) { "has been changed since" } else { "was too large to keep" };
                return Err(StoreError::conflict("undone", &change.path, why));
            }
            plans.push((changes, before));
        }
        plans.iter().try_for_each(|(changes, tree)| self.put(changes, tree))?;
        Ok(plans.into_iter().flat_map(|(changes, _)| changes).map(|change| change.path).collect())
    }

    /// Brings what changed between `from` and `to`, in the folder `source`, into a workspace that is as `now` shows
    /// it. Changes to other lines of the same files are kept. On a conflict nothing is touched.
    pub fn merge(&self, [from, to, now]: [&Tree; 3], source: &Path) -> Result<Vec<PathBuf>, StoreError> {
        let (checkpoints, workspace) = (self.checkpoints(), &self.work.workspace);
        let (theirs, ours) = (checkpoints.changes(from, to)?, checkpoints.changes(from, now)?);
        let leaves =
            |path: &Path| theirs.iter().any(|change| change.kind == ChangeKind::Deleted && change.path == path);
        let mut entries = Vec::new();
        for change in &theirs {
            let conflict = |why: &str| StoreError::conflict("applied", &change.path, why);
            let found = workspace.join(&change.path).symlink_metadata().ok();
            let is_blocked = change.path.ancestors().skip(1).any(|above| {
                workspace.join(above).symlink_metadata().is_ok_and(|found| !found.is_dir()) && !leaves(above)
            });
            if !change.stored {
                return Err(conflict(&format!("was too large to keep; it is in {}", source.display())));
            } else if change.kind == ChangeKind::Added
                && change.among(&ours).is_none()
                && (is_blocked
                    || found.is_some_and(|found| !found.is_dir() || !only_holds(workspace, &change.path, &leaves)))
            {
                return Err(conflict("is new in the run, and something else is in its place"));
            }
            let merged = self
                .merged(change, &ours)?
                .ok_or_else(|| conflict("was changed in the same place both by the run and in your checkout"))?;
            entries.extend(entry(&merged.mode, &merged.hash, &change.path));
        }
        let merged = self.with_entries(now, &entries)?;
        let changes = checkpoints.changes(now, &merged)?;
        self.put(&changes, &merged)?;
        Ok(changes.into_iter().map(|change| change.path).collect())
    }

    /// Makes a copy of the workspace as `tree` has it. Unless `left_out`, ignored files are copied, and
    /// ignored folders and large files are linked to.
    pub fn lay_out(&self, tree: &Tree, folder: &Path, left_out: impl Fn(&Path) -> bool) -> Result<(), StoreError> {
        let spare = self.spare_shelf(tree)?;
        let mut command = spare.git();
        command.env("GIT_WORK_TREE", folder).current_dir(folder);
        git::run(command, &["checkout-index", "--all", "--force"], &[])?;

        let staged = git::run(spare.git(), &["ls-files", "-z", "--stage"], &[])?;
        let large = paths(&staged)
            .filter_map(|entry| Some(PathBuf::from(entry.to_str()?.strip_prefix(NOT_STORED)?.split_once('\t')?.1)));
        let is_cache = |path: &&PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().contains("cache"));
        for path in self.ignored_now.iter().filter(|path| !is_cache(path) && !left_out(path)).cloned().chain(large) {
            // Test runners write their caches into this one.
            let parts = if path.ends_with("node_modules") { inside(&self.work.workspace, &path) } else { vec![path] };
            for part in parts.iter().map(|part| part.components().as_path()).filter(|part| {
                !["vite", "cache"].iter().any(|name| text(part).contains(&format!("node_modules/.{name}")))
            }) {
                let place = folder.join(part);
                let parent = place.parent().unwrap_or(folder);
                // No link is followed on the way, since the tree may have one where the workspace has a folder.
                if parent.ancestors().take_while(|above| *above != folder).all(|above| !above.is_symlink()) {
                    let _ = (fs::remove_dir(&place), fs::create_dir_all(parent), self.lend(part, &place));
                }
            }
        }
        Ok(())
    }

    fn lend(&self, path: &Path, place: &Path) -> std::io::Result<()> {
        let source = self.work.workspace.join(path);
        if !source.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() <= self.work.largest_file) {
            return symlink(source, place);
        }
        let mut copy = fs::File::create_new(place)?;
        std::io::copy(&mut fs::File::open(&source)?, &mut copy)?;
        copy.set_permissions(source.metadata()?.permissions())?;
        // It may have been built from other sources, so it must not pass for up to date.
        copy.set_modified(SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(1 << 29))
    }

    /// A file gets the mode that it had at the start if that was unusual, and otherwise keeps what git cannot say of it.
    fn put(&self, changes: &[Change], tree: &Tree) -> Result<(), StoreError> {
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
        let modes: Vec<_> = kept
            .iter()
            .map(|change| self.memory.modes.get(&text(&change.path)).copied().or_else(|| mode_of(change)))
            .collect();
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

    fn with_entries(&self, tree: &Tree, entries: &[u8]) -> Result<Tree, StoreError> {
        if entries.is_empty() {
            return Ok(tree.clone());
        }
        let mut spare = self.spare_shelf(tree)?;
        spare.update(&["--index-info"], entries)?;
        spare.whole()
    }

    /// An index that holds `tree`, beside those that remember the workspace.
    fn spare_shelf(&self, tree: &Tree) -> Result<Shelf, StoreError> {
        let mut spare = Shelf { index: self.work.index.with_extension("spare-index"), ..self.work.clone() };
        spare.empty();
        git::run(spare.git(), &["read-tree", &tree.0], &[])?;
        Ok(spare)
    }
}

/// Whether every file below `folder` passes `test`.
fn only_holds(workspace: &Path, folder: &Path, test: &dyn Fn(&Path) -> bool) -> bool {
    inside(workspace, folder)
        .iter()
        .all(|entry| if super::ignored::is_folder(entry) { only_holds(workspace, entry, test) } else { test(entry) })
}
