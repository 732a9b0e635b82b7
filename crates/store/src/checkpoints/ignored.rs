//! What counts as ignored, and which ignored files are worth keeping all the same.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::git::{self, git};

/// What tools leave behind, in a project that has no .gitignore to say so.
const LITTER: &[&str] = &[
    "__pycache__/",
    "*.py[co]",
    ".pytest_cache/",
    ".mypy_cache/",
    ".ruff_cache/",
    ".hypothesis/",
    ".tox/",
    ".venv/",
    ".coverage",
    "*.egg-info/",
    "node_modules/",
    ".gradle/",
    ".DS_Store",
];
const MOST_KEPT: usize = 1000;
/// An ignored folder with more entries is a build's or a package manager's.
const LARGEST_FOLDER: usize = 200;

/// Our own patterns, and those that the user keeps outside the project's .gitignore files.
pub fn patterns(workspace: &Path) -> String {
    let mut patterns = LITTER.join("\n");
    if ["Cargo.toml", "pom.xml"].iter().any(|manifest| workspace.join(manifest).exists()) {
        patterns += "\n/target/";
    }
    if workspace.join(".git").exists() {
        for question in [["config", "--path", "core.excludesFile"], ["rev-parse", "--git-path", "info/exclude"]] {
            let answer = git::run(git(workspace), &question, &[]).unwrap_or_default();
            let file = workspace.join(std::ffi::OsStr::from_bytes(answer.trim_ascii_end()));
            if file.is_file() {
                patterns = format!("{patterns}\n{}", String::from_utf8_lossy(&fs::read(file).unwrap_or_default()));
            }
        }
    }
    patterns
}

pub fn is_folder(entry: &Path) -> bool {
    entry.as_os_str().as_bytes().ends_with(b"/")
}

/// The files among the ignored entries, and in their small folders. Those near the root come first, since that
/// is where settings live.
pub fn worth_keeping(workspace: &Path, entries: &[PathBuf]) -> Vec<PathBuf> {
    let mut entries: Vec<&PathBuf> =
        entries.iter().filter(|entry| !LITTER.iter().any(|litter| entry.ends_with(litter))).collect();
    entries.sort_by_key(|entry| (entry.iter().count(), is_folder(entry)));
    let files = entries.into_iter().flat_map(|entry| {
        if is_folder(entry) { small_folder(workspace, entry).unwrap_or_default() } else { vec![entry.clone()] }
    });
    files.take(MOST_KEPT).collect()
}

fn small_folder(workspace: &Path, folder: &Path) -> Option<Vec<PathBuf>> {
    let (mut files, mut pending, mut budget) = (Vec::new(), vec![folder.to_owned()], LARGEST_FOLDER);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(workspace.join(&folder)).ok()?.flatten().filter(|entry| entry.file_name() != ".git") {
            budget = budget.checked_sub(1)?;
            if entry.file_type().ok()?.is_dir() { &mut pending } else { &mut files }
                .push(folder.join(entry.file_name()));
        }
    }
    Some(files)
}
