//! Finds the folders that hold a workspace's git data.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

const DEEPEST_SUBMODULE: usize = 4;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GitFolders {
    /// Holds the objects, the branches, the hooks and the configuration.
    pub shared: PathBuf,
    /// Holds this checkout's HEAD and index. It is `shared` or, for a linked worktree, inside it.
    pub own: PathBuf,
}

impl GitFolders {
    pub fn of(workspace: &Path) -> Option<Self> {
        let dot_git = workspace.join(".git");
        let whole = |folder: PathBuf| Self { shared: folder.clone(), own: folder };
        if dot_git.symlink_metadata().ok()?.is_dir() {
            return Some(whole(dot_git));
        }
        // An unpacked archive can bring a `.git` that points anywhere, so the target must claim this workspace too.
        let own = pointed_to(workspace, &dot_git)?;
        if pointed_to(&own, &own.join("gitdir")).is_some_and(|back| back == dot_git) {
            let shared = pointed_to(&own, &own.join("commondir"))?;
            return (own.parent() == Some(&shared.join("worktrees"))).then_some(Self { shared, own });
        }
        workspace.ancestors().skip(1).any(|outer| own.starts_with(outer.join(".git/modules"))).then(|| whole(own))
    }
}

fn pointed_to(base: &Path, pointer: &Path) -> Option<PathBuf> {
    base.join(small_text(pointer)?.trim_start_matches("gitdir:").trim()).canonicalize().ok()
}

/// The `.git` of `workspace` and of each submodule. The user's own git follows them all, and obeys what it finds.
pub fn entry_points(workspace: &Path) -> Vec<PathBuf> {
    let mut checkouts = vec![workspace.to_owned()];
    let mut found = Vec::new();
    for _ in 0..=DEEPEST_SUBMODULE {
        found.extend(checkouts.iter().map(|checkout| checkout.join(".git")));
        checkouts = checkouts.iter().flat_map(|checkout| submodules(checkout)).collect();
        checkouts.sort();
        checkouts.dedup();
    }
    found
}

fn submodules(checkout: &Path) -> Vec<PathBuf> {
    let listing = small_text(&checkout.join(".gitmodules")).unwrap_or_default();
    let settings = listing.lines().filter_map(|line| line.split_once('='));
    let paths =
        settings.filter(|(key, _)| key.trim() == "path").map(|(_, path)| checkout.join(path.trim().trim_matches('"')));
    paths
        .filter_map(|path| path.canonicalize().ok())
        .filter(|real| real.starts_with(checkout) && real != checkout)
        .collect()
}

/// Never a device or a pipe, which the repository could have linked to.
fn small_text(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|found| found.is_file() && found.len() < 1 << 20)?;
    fs::read_to_string(path).ok()
}
