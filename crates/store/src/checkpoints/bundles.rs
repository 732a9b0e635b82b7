//! Trees on their way between machines, as git bundles.
//!
//! A tree travels in a commit with a fixed author and date, and is packed by one thread, so the same tree gives the same
//! bytes and need not be sent again.
//! What comes from outside is checked as git checks a push: a path such as `.git/config` or `..` never gets in.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::checkpointer::ATTRIBUTES;
use super::shelf::entry;
use super::{ABSENT, Change, Checkpointer, Checkpoints, NOT_STORED, Tree};
use crate::StoreError;
use crate::git::{self, line, paths};

const BRANCH: &str = "refs/heads/main";

impl Checkpointer {
    /// `tree` without the files that were too large to keep, and those that are `left_out`.
    pub fn sendable(&self, tree: &Tree, left_out: impl Fn(&Path) -> bool) -> Result<Tree, StoreError> {
        let listed = self.checkpoints().ask(&["ls-tree", "-r", "-z", &tree.0])?;
        let mut removals = Vec::new();
        for row in listed.split(|&byte| byte == 0) {
            let Some(tab) = row.iter().position(|&byte| byte == b'\t') else { continue };
            let path = paths(&row[tab + 1..]).next().unwrap_or(Path::new(""));
            if row.starts_with(NOT_STORED.as_bytes()) || left_out(path) {
                removals.extend(entry(ABSENT, &"0".repeat(tree.0.len()), path));
            }
        }
        self.with_entries(tree, &removals)
    }
}

impl Checkpoints {
    /// Returns the commit, which the answer will build on.
    pub fn bundle(&self, tree: &Tree, file: &Path) -> Result<String, StoreError> {
        let apart = self.apart()?;
        write(&|| self.git_apart(apart.path()), tree, None, file)
    }

    /// One commit on top of the checkout's HEAD, with these changes. It holds only what that lacks.
    pub fn bundle_changes(&self, changes: &[Change], checkout: &Path, file: &Path) -> Result<(), StoreError> {
        let apart = self.apart()?;
        let objects = line(git::git(checkout), &["rev-parse", "--path-format=absolute", "--git-path", "objects"], &[])?;
        let head = line(git::git(checkout), &["rev-parse", "--verify", "HEAD"], &[])?;
        let git = || {
            let mut command = self.git_apart(apart.path());
            command.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", format!("{objects:?}"));
            command.env("GIT_INDEX_FILE", apart.path().join("index"));
            command
        };
        let changes = changes.iter().filter(|change| change.stored);
        let entries: Vec<u8> =
            changes.flat_map(|change| entry(&change.modes[1], &change.hashes[1], &change.path)).collect();
        git::run(git(), &["read-tree", &head], &[])?;
        git::run(git(), &["update-index", "-z", "--index-info"], &entries)?;
        write(&git, &Tree(line(git(), &["write-tree"], &[])?), Some(&head), file).map(drop)
    }

    /// Takes in what [`Checkpoints::bundle`] wrote on another machine.
    pub fn unbundle(&self, file: &Path) -> Result<Tree, StoreError> {
        let apart = self.apart()?;
        receive(&|| self.git_apart(apart.path()), file)?;
        line(self.git_apart(apart.path()), &["rev-parse", "--verify", "main^{tree}"], &[]).map(Tree)
    }

    /// A repository with references of its own and our objects, since other runs use them at the same time.
    fn apart(&self) -> Result<tempfile::TempDir, StoreError> {
        let folder = tempfile::tempdir_in(&self.repository)?;
        fs::create_dir(folder.path().join("refs"))?;
        fs::write(folder.path().join("HEAD"), format!("ref: {BRANCH}\n"))?;
        Ok(folder)
    }

    fn git_apart(&self, folder: &Path) -> Command {
        let mut command = self.git(&self.repository);
        command.env("GIT_DIR", folder).env("GIT_OBJECT_DIRECTORY", self.repository.join("objects"));
        command.env_remove("GIT_WORK_TREE");
        command
    }
}

/// Makes `folder` a repository that has the bundle's first branch checked out, byte for byte. It appears whole or not at all.
pub fn check_out_bundle(file: &Path, folder: &Path) -> Result<(), StoreError> {
    let parent = folder.parent().unwrap_or(folder);
    shiftboss_core::Dirs::create_private(parent)?;
    let _alone = crate::Lock::take(&parent.join(".lock"))?;
    if !folder.exists() {
        let draft = tempfile::tempdir_in(parent)?;
        let git = || {
            let mut command = git::git(draft.path());
            command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
            command
        };
        git::run(git(), &["init", "--quiet", "--template=", "--initial-branch=main"], &[])?;
        fs::create_dir(draft.path().join(".git/info"))?;
        fs::write(draft.path().join(".git/info/attributes"), ATTRIBUTES)?;
        receive(&git, file)?;
        git::run(git(), &["read-tree", "--reset", "-u", "HEAD"], &[])?;
        fs::rename(draft.keep(), folder)?;
    }
    Ok(())
}

fn write(git: &dyn Fn() -> Command, tree: &Tree, parent: Option<&str>, file: &Path) -> Result<String, StoreError> {
    let mut committing = git();
    for role in ["AUTHOR", "COMMITTER"] {
        let identity = [("NAME", "shiftboss"), ("EMAIL", "shiftboss@localhost"), ("DATE", "@0 +0000")];
        committing.envs(identity.map(|(part, value)| (format!("GIT_{role}_{part}"), value)));
    }
    committing.args(["commit-tree", "-m", "The workspace"]).args(parent.into_iter().flat_map(|parent| ["-p", parent]));
    let commit = line(committing, &[&tree.0], &[])?;
    git::run(git(), &["update-ref", BRANCH, &commit], &[])?;
    let mut creating = git();
    creating.args(["-c", "pack.threads=1", "-c", "pack.compression=1", "bundle", "create", "--quiet"]).arg(file);
    creating.args(parent.map(|parent| format!("^{parent}")));
    git::run(creating, &[BRANCH], &[]).map(|_| commit)
}

/// Not `git fetch`, which checks a bundle's objects only from git 2.46 on.
fn receive(git: &dyn Fn() -> Command, file: &Path) -> Result<(), StoreError> {
    let refused = |error: StoreError| match error {
        StoreError::Git { message, .. } => StoreError::BadBundle(message.replace(&*file.to_string_lossy(), "it")),
        other => other,
    };
    let mut unbundling = git();
    unbundling.args(["bundle", "unbundle"]).arg(file);
    let heads = line(unbundling, &[], &[]).map_err(refused)?;
    let commit = heads.split_whitespace().next().ok_or_else(|| StoreError::BadBundle("it has no branch".into()))?;
    git::run(git(), &["update-ref", BRANCH, &format!("{commit}^{{commit}}")], &[]).map_err(refused)?;
    // Reading a tree into an index refuses such paths, and listing its objects refuses one that is not whole.
    let index = tempfile::tempdir()?;
    let mut reading = git();
    reading.env("GIT_INDEX_FILE", index.path().join("index"));
    git::run(reading, &["read-tree", BRANCH], &[]).map_err(refused)?;
    git::run(git(), &["rev-list", "--objects", "--quiet", BRANCH], &[]).map(drop).map_err(refused)
}
