//! A campaign's work as one commit on a branch of its own, which no checkout has out.

use std::path::Path;

use crate::commit::{commit_tree, require_no_filter};
use crate::git::{self, git, line, path_list};
use crate::{Change, ChangeKind, StoreError, Tree};

/// `base`, with the changed files as the worktree has them now. Its own index is left alone.
pub fn tree_of(worktree: &Path, base: &str, changes: &[Change]) -> Result<Tree, StoreError> {
    let files = || changes.iter().map(|change| &change.path);
    require_no_filter(worktree, files())?;
    if let Some(inner) = files().find(|path| crate::commit::is_in_another_repository(worktree, path)) {
        return Err(StoreError::conflict("committed", inner, "belongs to another repository"));
    }
    let scratch = tempfile::tempdir()?;
    // This index has no times, so git has no cause to read, and so to filter, any other file.
    let spare = || {
        let mut command = git(worktree);
        command.env("GIT_INDEX_FILE", scratch.path().join("index")).args([
            "-c",
            "core.splitIndex=false",
            "-c",
            "core.sparseCheckout=false",
        ]);
        command
    };
    git::run(spare(), &["read-tree", base], &[])?;
    for (option, is_gone) in [("--force-remove", true), ("--add", false)] {
        let listed = path_list(
            changes.iter().filter(|change| (change.kind == ChangeKind::Deleted) == is_gone).map(|change| &change.path),
        );
        if !listed.is_empty() {
            git::run(spare(), &["update-index", "-z", option, "--replace", "--stdin"], &listed)?;
        }
    }
    line(spare(), &["write-tree"], &[]).map(Tree)
}

pub fn commit_on(repository: &Path, base: &str, tree: &Tree, message: &str) -> Result<String, StoreError> {
    commit_tree(&|| git(repository), &tree.0, Some(base), message)
}

/// Makes the branch, or moves it from a commit that it `replaces`. Anything else on it is somebody's work.
pub fn set_branch(repository: &Path, branch: &str, commit: &str, replaces: &[String]) -> Result<(), StoreError> {
    let name = format!("refs/heads/{branch}");
    let Err(refusal) = git::run(git(repository), &["update-ref", &name, commit, ""], &[]) else { return Ok(()) };
    match line(git(repository), &["rev-parse", "--verify", "--quiet", &name], &[]) {
        Err(_) => Err(refusal),
        // Unlike `update-ref`, it refuses a branch that is checked out.
        Ok(tip) if replaces.contains(&tip) => {
            git::run(git(repository), &["branch", "--force", branch, commit], &[]).map(drop)
        }
        Ok(_) => Err(StoreError::conflict("committed", branch, "has commits that are not this campaign's")),
    }
}

pub fn patch_between(repository: &Path, from: &str, to: &Tree) -> Result<Vec<u8>, StoreError> {
    git::run(git(repository), &["diff-tree", "-p", "--binary", from, &to.0], &[])
}

/// Each local branch with its commit, after HEAD's commit with the name of its branch, which may be empty.
pub fn branches(repository: &Path) -> Result<Vec<(String, String)>, StoreError> {
    let listed = line(
        git(repository),
        &["for-each-ref", "--format=%(objectname)%(HEAD)%(refname:lstrip=2)", "refs/heads"],
        &[],
    )?;
    let parsed = |mark| {
        listed.lines().filter_map(move |row| row.split_once(mark)).map(|(commit, name)| (name.into(), commit.into()))
    };
    let head = match parsed('*').next() {
        Some(current) => current,
        None => (
            String::new(),
            line(git(repository), &["rev-parse", "--verify", "--quiet", "HEAD"], &[]).unwrap_or_default(),
        ),
    };
    Ok([head].into_iter().chain(parsed('*')).chain(parsed(' ')).collect())
}
