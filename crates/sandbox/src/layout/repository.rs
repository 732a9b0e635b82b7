//! Finds the folders that hold a workspace's git data.

use std::fs;
use std::path::{Path, PathBuf};

/// `.git` itself and, for a linked worktree or a submodule, the folders that it points to.
pub fn git_paths(workspace: &Path) -> Vec<PathBuf> {
    let dot_git = workspace.join(".git");
    if !dot_git.symlink_metadata().is_ok_and(|found| found.is_dir() || found.is_file()) {
        return Vec::new();
    }
    let linked = linked_folders(workspace, &dot_git).unwrap_or_default();
    [dot_git].into_iter().chain(linked).collect()
}

/// An unpacked archive can bring a `.git` file that points anywhere, so the target must claim this workspace too.
fn linked_folders(workspace: &Path, dot_git: &Path) -> Option<Vec<PathBuf>> {
    let follow = |base: &Path, pointer: &Path| {
        let text = fs::read_to_string(pointer).ok()?;
        base.join(text.trim_start_matches("gitdir:").trim()).canonicalize().ok()
    };
    let own = follow(workspace, dot_git)?;
    if follow(&own, &own.join("gitdir")).is_some_and(|back| back == dot_git) {
        let common =
            follow(&own, &own.join("commondir")).filter(|common| own.parent() == Some(&common.join("worktrees")))?;
        return Some(vec![common]);
    }
    workspace.ancestors().skip(1).any(|outer| own.starts_with(outer.join(".git/modules"))).then(|| vec![own])
}
