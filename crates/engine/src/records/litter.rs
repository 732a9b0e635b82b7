//! `gc`: frees what no run needs any more. Work that is only in a worktree stays, with its run, however old.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use shiftboss_core::Dirs;
use shiftboss_store::{Change, ChangeKind, Checkpoints, Run, Store, StoreError, Tree};

use super::Record;
use super::undoing::Applied;
use crate::courier::Shipped;
use crate::scrutiny::is_built;
use crate::tracking::Marks;
use crate::worktree;

#[derive(Debug, Default, Serialize)]
pub struct Litter {
    /// The runs whose worktrees were removed.
    pub worktrees_removed: Vec<String>,
    /// Those whose worktrees have work that is nowhere else, or are in use.
    pub worktrees_kept: Vec<String>,
    pub runs_forgotten: usize,
    /// In a dry run, without what forgetting runs would free.
    pub bytes_freed: u64,
    /// What is left, by kind.
    pub bytes_used: BTreeMap<&'static str, u64>,
}

/// Runs that started more than `age` ago are forgotten.
pub fn collect_litter(dirs: &Dirs, age: Duration, dry_run: bool) -> Result<Litter, StoreError> {
    let (mut store, mut litter, before) = (Store::open(dirs)?, Litter::default(), usage(dirs));
    let (runs, mut would_free) = (store.list(None)?, 0);
    let cut_off = Timestamp::now().checked_sub(age).unwrap_or(Timestamp::UNIX_EPOCH);
    for (id, folder) in entries(&worktree::folder(dirs)) {
        let is_spare = !store.is_held(&id)
            && match Record::open(dirs, &id, &folder).and_then(Record::settled) {
                // A server may be sent another turn for it at any time.
                Ok(Record { run, .. }) if run.has_queue || run.served && run.started_at > cut_off => false,
                // Its work has gone back to the machine that it came from.
                Ok(record) if record.task().is_guest && record.run.started_at <= cut_off => true,
                Ok(record) => record.worktree_is_spare().unwrap_or(false),
                // It was killed while the copy was made, unless the list of runs has been lost.
                Err(StoreError::NoSuchRun(_)) => dirs.state.join("live").join(&id).exists(),
                Err(_) => false,
            };
        if is_spare && dry_run {
            would_free += size(&folder);
        } else if is_spare {
            worktree::remove(dirs, &id)?;
        }
        if is_spare { &mut litter.worktrees_removed } else { &mut litter.worktrees_kept }.push(id);
    }
    let is_needed = |run: &&Run| {
        run.running || run.has_queue || run.started_at > cut_off || litter.worktrees_kept.contains(&run.id)
    };
    let (kept, old): (Vec<&Run>, Vec<&Run>) = runs.iter().partition(is_needed);
    litter.runs_forgotten = old.len();
    let busy: Vec<String> = kept.iter().filter(|run| run.running).map(|run| Dirs::key_for(&run.workspace)).collect();
    let killed: Vec<&str> = kept.iter().filter(|run| run.result.is_none()).map(|run| run.id.as_str()).collect();
    let trials = entries(&dirs.cache.join("trials")).into_iter().filter(|(key, _)| !busy.contains(key));
    let scratch = entries(&dirs.state.join("live"))
        .into_iter()
        .filter(|(id, _)| !killed.contains(&id.as_str()) && !store.is_held(id));
    let is_old = |path: &Path| {
        path.metadata().and_then(|found| found.modified()).is_ok_and(|time| time.elapsed().is_ok_and(|past| past > age))
    };
    let origins: BTreeSet<&Path> = kept.iter().filter_map(|run| run.origin.parent()).collect();
    let guests = entries(&dirs.guests()).into_iter();
    let guests = guests
        .filter(|(_, folder)| is_old(folder) && !folder.canonicalize().is_ok_and(|real| origins.contains(&*real)));
    for (_, folder) in trials.chain(scratch).chain(guests).collect::<Vec<_>>() {
        if dry_run {
            would_free += size(&folder)
        } else {
            fs::remove_dir_all(&folder).or_else(|_| fs::remove_file(&folder))?
        }
    }
    if !dry_run {
        store.forget(&old, cut_off)?;
        prune(dirs, &store, runs.iter().map(|run| run.origin.as_path()).collect())?;
    }
    litter.bytes_used = usage(dirs);
    litter.bytes_freed = would_free + before.values().sum::<u64>().saturating_sub(litter.bytes_used.values().sum());
    Ok(litter)
}

fn prune(dirs: &Dirs, store: &Store, origins: BTreeSet<&Path>) -> Result<(), StoreError> {
    for origin in origins {
        Checkpoints::of(dirs, origin).prune(|| {
            let mut trees: BTreeSet<Tree> = BTreeSet::new();
            for run in store.list_in(origin)? {
                trees.extend(store.note::<Marks>(&run)?.into_iter().flat_map(Marks::trees));
                trees.extend(store.note::<Applied>(&run)?.into_iter().flat_map(Applied::trees));
                trees.extend(store.note::<Shipped>(&run)?.unwrap_or_default().0);
            }
            Ok(trees)
        })?;
    }
    Ok(())
}

impl Record {
    fn worktree_is_spare(&self) -> Result<bool, StoreError> {
        let Some(marks) = self.marks()? else { return Ok(true) };
        let now = if self.run.workspace.is_dir() { self.look(&marks)?.1 } else { marks.last.clone() };
        // Neither `apply` nor a commit takes these along.
        let ignored = self.checkpoints().changes(&marks.base.checkpoint.ignored, &now.ignored)?;
        let is_work = |change: &Change| change.kind != ChangeKind::Deleted && !is_built(change);
        if self.run.workspace.is_dir() && ignored.iter().any(is_work) {
            return Ok(false);
        }
        let is_applied =
            self.store.note::<Applied>(&self.run)?.is_some_and(|applied| !applied.undone && applied.to == now.work);
        let commit = self
            .run
            .result
            .as_ref()
            .and_then(|result| result.commit.as_deref())
            .filter(|_| marks.committed.checkpoint.work == now.work);
        Ok(now.work == marks.base.checkpoint.work
            || is_applied
            || commit.is_some_and(|commit| {
                self.task().charter.is_some() || shiftboss_store::is_merged(&self.run.origin, commit)
            }))
    }
}

fn usage(dirs: &Dirs) -> BTreeMap<&'static str, u64> {
    let journals = ["runs.db", "runs.db-wal", "live"].iter().map(|name| size(&dirs.state.join(name))).sum();
    [
        ("journals", journals),
        ("checkpoints", size(&dirs.state.join("checkpoints"))),
        ("worktrees", size(&worktree::folder(dirs)) + size(&dirs.guests())),
        ("caches", size(&dirs.cache)),
    ]
    .into()
}

fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
        .collect()
}

/// A file that has another name too would free nothing.
fn size(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => {
            found.blocks() * 512 + entries(path).iter().map(|(_, inner)| size(inner)).sum::<u64>()
        }
        Ok(found) if found.nlink() == 1 => found.blocks() * 512,
        _ => 0,
    }
}
