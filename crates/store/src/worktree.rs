//! A run's own copy of the checkout.
//!
//! Its files are copied, not checked out. So it has the uncommitted work, submodules and whatever filters made of
//! their files, and no filter has to run.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use shiftboss_core::Dirs;

use crate::git::{self, line};
use crate::{Checkpointer, Checkpoints, Lock, StoreError};

/// `included` picks from the ignored entries. Returns whether it is on `branch`, which takes a repository with a commit.
pub fn add_worktree(
    dirs: &Dirs,
    origin: &Path,
    worktree: &Path,
    branch: &str,
    included: impl Fn(&Path) -> bool,
) -> Result<bool, StoreError> {
    Dirs::create_private(worktree)?;
    let has_commit = origin.join(".git").exists()
        && line(git::git(origin), &["rev-parse", "--verify", "--quiet", "HEAD"], &[]).is_ok();
    if has_commit {
        register(dirs, origin, worktree, &["-B", branch], "HEAD")?;
        git::run(git::without_filters(worktree)?(), &["read-tree", "HEAD"], &[])?;
    }
    let (files, ignored) = Checkpointer::survey_all(&Checkpoints::of(dirs, origin), origin)?;
    for path in files.into_iter().filter(|path| origin.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir()))
    {
        copy(origin, worktree, path, &|_| true)?;
    }
    ignored.into_iter().try_for_each(|path| copy(origin, worktree, path, &included))?;
    Ok(has_commit)
}

/// One that has exactly `commit`, on no branch. Ignored files that are `included` are copied from the checkout.
pub fn check_out_worktree(
    dirs: &Dirs,
    origin: &Path,
    worktree: &Path,
    commit: &str,
    included: Option<impl Fn(&Path) -> bool>,
) -> Result<(), StoreError> {
    Dirs::create_private(worktree)?;
    register(dirs, origin, worktree, &["--detach"], commit)?;
    check_out(&git::without_filters(worktree)?, commit, [origin, worktree])?;
    let Some(included) = included else { return Ok(()) };
    let (_, ignored) = Checkpointer::survey_all(&Checkpoints::of(dirs, origin), origin)?;
    ignored.into_iter().try_for_each(|path| copy(origin, worktree, path, &included))
}

/// All of it, whatever part the user's own checkout shows, and each submodule that this has, at the commit that is named.
fn check_out(git: &dyn Fn() -> Command, commit: &str, [origin, folder]: [&Path; 2]) -> Result<(), StoreError> {
    let reading = ["-c", "core.sparseCheckout=false", "read-tree", "--reset", "-u", "--no-recurse-submodules", commit];
    git::run(git(), &reading, &[])?;
    let staged = folder
        .join(".gitmodules")
        .exists()
        .then(|| git::run(git(), &["ls-files", "-z", "--stage"], &[]))
        .transpose()?;
    for entry in git::paths(&staged.unwrap_or_default()) {
        let link = entry.to_str().and_then(|entry| entry.strip_prefix("160000 ")?.split_once(" 0\t"));
        let Some((commit, path)) = link.filter(|(_, path)| origin.join(path).join(".git").exists()) else { continue };
        let (source, place, scratch) = (origin.join(path), folder.join(path), tempfile::tempdir()?);
        let own = git::without_filters(&source)?;
        let elsewhere = || {
            let mut command = own();
            command.env("GIT_DIR", source.join(".git")).env("GIT_WORK_TREE", &place).current_dir(&place);
            command.env("GIT_INDEX_FILE", scratch.path().join("index"));
            command
        };
        check_out(&elsewhere, commit, [&source, &place])?;
    }
    Ok(())
}

fn register(dirs: &Dirs, origin: &Path, worktree: &Path, options: &[&str], commit: &str) -> Result<(), StoreError> {
    let _alone = lock(dirs, origin)?;
    let in_origin = |words: &[&str], last: &[&str]| {
        let mut command = git::git(origin);
        command.arg("worktree").args(words).args(["--force", "--force"]).arg(worktree);
        git::run(command, last, &[]).map(drop)
    };
    let add = || in_origin(&[&["add", "--quiet", "--no-checkout"], options].concat(), &[commit]);
    // Its names are the run's own, so whatever has them was left by a kill.
    add().or_else(|_| {
        let _ = fs::remove_dir_all(worktree);
        let _ = in_origin(&["remove"], &[]);
        add()
    })
}

/// Git reads the other worktrees, and fails on one that is half made or half removed.
fn lock(dirs: &Dirs, origin: &Path) -> std::io::Result<Lock> {
    Lock::take(&Checkpoints::of(dirs, origin).folder().join("worktrees.lock"))
}

fn copy(origin: &Path, worktree: &Path, path: PathBuf, wanted: &dyn Fn(&Path) -> bool) -> Result<(), StoreError> {
    let path = path.components().as_path();
    let (from, to) = (origin.join(path), worktree.join(path));
    let Ok(kind) = from.symlink_metadata().map(|found| found.file_type()) else { return Ok(()) };
    let behind_link = || path.ancestors().skip(1).any(|folder| worktree.join(folder).is_symlink());
    if !wanted(path) || behind_link() || to.symlink_metadata().is_ok() && !kind.is_dir() {
        return Ok(());
    }
    if kind.is_dir() {
        return from.read_dir()?.try_for_each(|entry| copy(origin, worktree, path.join(entry?.file_name()), wanted));
    }
    fs::create_dir_all(to.parent().unwrap_or(worktree))?;
    let copied = match kind {
        _ if kind.is_symlink() => symlink(from.read_link()?, to),
        _ if kind.is_file() => fs::copy(&from, to).map(drop),
        _ => Ok(()),
    };
    Ok(copied.map_err(|error| std::io::Error::new(error.kind(), format!("cannot copy {}: {error}", from.display())))?)
}

/// The folder around it goes too, and so does its branch, unless that has commits which no other has.
pub fn remove_worktree(dirs: &Dirs, worktree: &Path, branch: &str) -> Result<(), StoreError> {
    let pointer = fs::read_to_string(worktree.join(".git")).unwrap_or_default();
    let own = Path::new(pointer.trim_start_matches("gitdir:").trim());
    // Not `git worktree prune`, which would also forget the user's own worktrees on disks that are not mounted.
    let is_ours =
        fs::read_to_string(own.join("gitdir")).is_ok_and(|back| Path::new(back.trim()) == worktree.join(".git"));
    fs::remove_dir_all(worktree.parent().unwrap_or(worktree))?;
    if let Some(origin) = own.ancestors().nth(2).filter(|_| is_ours) {
        let is_detached = fs::read_to_string(own.join("HEAD")).is_ok_and(|head| !head.starts_with("ref:"));
        let checkout = origin.parent().unwrap_or(origin);
        Checkpoints::of(dirs, checkout).forget_workspace(worktree);
        let alone = lock(dirs, checkout)?;
        fs::remove_dir_all(own)?;
        drop(alone);
        let others = format!("--exclude={branch}");
        if !is_detached
            && line(git::git(origin), &["rev-list", "-1", branch, "--not", &others, "--branches", "HEAD", "--"], &[])
                .is_ok_and(|unique| unique.is_empty())
        {
            // It refuses a branch that is checked out.
            let _ = git::run(git::git(origin), &["branch", "-D", branch], &[]);
        }
    }
    Ok(())
}
