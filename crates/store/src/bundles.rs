//! Trees on their way between machines, as git bundles.
//!
//! A tree travels in a commit with a fixed author and date, and is packed by one thread, so the same tree gives the same
//! bytes and need not be sent again. In what comes from outside, a path such as `.git/config` or `..` never gets in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use shiftboss_core::Dirs;

use crate::checkpoints::ATTRIBUTES;
use crate::checkpoints::shelf::entry;
use crate::git::{self, line};
use crate::{Change, Checkpoints, Lock, StoreError, Tree};

const BRANCH: &str = "refs/heads/main";

/// Some repository's objects, with references and an index of its own, since others use that repository meanwhile.
pub struct Dock {
    objects: PathBuf,
    folder: tempfile::TempDir,
}

impl Dock {
    pub fn of_checkpoints(checkpoints: &Checkpoints) -> Result<Self, StoreError> {
        Self::new(checkpoints.folder().join("objects"))
    }

    pub fn of_repository(checkout: &Path) -> Result<Self, StoreError> {
        Self::new(
            line(git::git(checkout), &["rev-parse", "--path-format=absolute", "--git-path", "objects"], &[])?.into(),
        )
    }

    fn new(objects: PathBuf) -> Result<Self, StoreError> {
        let folder = tempfile::tempdir()?;
        fs::create_dir(folder.path().join("refs"))?;
        fs::write(folder.path().join("HEAD"), format!("ref: {BRANCH}\n"))?;
        Ok(Self { objects, folder })
    }

    /// The files of a tree or a commit, without history. Returns the commit that the answer will build on.
    pub fn pack(&self, files: &str, bundle: &Path) -> Result<String, StoreError> {
        write(&|| self.git(), &format!("{files}^{{tree}}"), None, bundle)
    }

    /// One commit on top of the checkout's HEAD, with these changes. It holds only what that lacks.
    pub fn pack_changes(&self, changes: &[Change], checkout: &Path, bundle: &Path) -> Result<(), StoreError> {
        let (theirs, head) =
            (Self::of_repository(checkout)?, line(git::git(checkout), &["rev-parse", "--verify", "HEAD"], &[])?);
        let git = || {
            let mut command = self.git();
            let quoted = theirs.objects.to_string_lossy().replace('\\', r"\\").replace('"', r#"\""#);
            command.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", format!("\"{quoted}\""));
            command
        };
        let stored = changes.iter().filter(|change| change.stored);
        let entries: Vec<u8> =
            stored.flat_map(|change| entry(&change.modes[1], &change.hashes[1], &change.path)).collect();
        git::run(git(), &["read-tree", &head], &[])?;
        git::run(git(), &["update-index", "-z", "--index-info"], &entries)?;
        write(&git, &line(git(), &["write-tree"], &[])?, Some(&head), bundle).map(drop)
    }

    /// Takes in what another machine has packed.
    pub fn unpack(&self, bundle: &Path) -> Result<Tree, StoreError> {
        receive(&|| self.git(), bundle)?;
        line(self.git(), &["rev-parse", "--verify", "main^{tree}"], &[]).map(Tree)
    }

    fn git(&self) -> Command {
        let mut command = unconfigured(self.folder.path());
        command.env("GIT_DIR", self.folder.path()).env("GIT_OBJECT_DIRECTORY", &self.objects);
        command
    }
}

/// Makes `folder` a repository that has the bundle's first branch checked out, byte for byte. It appears whole or not at all.
pub fn check_out_bundle(bundle: &Path, folder: &Path) -> Result<(), StoreError> {
    let parent = folder.parent().unwrap_or(folder);
    Dirs::create_private(parent)?;
    let _alone = Lock::take(&parent.join("lock"))?;
    if !folder.exists() {
        let draft = tempfile::tempdir_in(parent)?;
        let git = || unconfigured(draft.path());
        git::run(git(), &["init", "--quiet", "--template=", "--initial-branch=main"], &[])?;
        fs::create_dir(draft.path().join(".git/info"))?;
        fs::write(draft.path().join(".git/info/attributes"), ATTRIBUTES)?;
        receive(&git, bundle)?;
        git::run(git(), &["read-tree", "--reset", "-u", "HEAD"], &[])?;
        fs::rename(draft.keep(), folder)?;
    }
    Ok(())
}

fn unconfigured(folder: &Path) -> Command {
    let mut command = git::git(folder);
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    command
}

fn write(git: &dyn Fn() -> Command, tree: &str, parent: Option<&str>, bundle: &Path) -> Result<String, StoreError> {
    let mut committing = git();
    for role in ["AUTHOR", "COMMITTER"] {
        let identity = [("NAME", "shiftboss"), ("EMAIL", "shiftboss@localhost"), ("DATE", "@0 +0000")];
        committing.envs(identity.map(|(part, value)| (format!("GIT_{role}_{part}"), value)));
    }
    committing.args(["commit-tree", "-m", "The workspace"]).args(parent.into_iter().flat_map(|parent| ["-p", parent]));
    let commit = line(committing, &[tree], &[])?;
    git::run(git(), &["update-ref", BRANCH, &commit], &[])?;
    let mut creating = git();
    creating.args(["-c", "pack.threads=1", "-c", "pack.compression=1", "bundle", "create", "--quiet"]).arg(bundle);
    creating.args(parent.map(|parent| format!("^{parent}")));
    git::run(creating, &[BRANCH], &[]).map(|_| commit)
}

/// Not `git fetch`, which checks a bundle's objects only from git 2.46 on.
fn receive(git: &dyn Fn() -> Command, bundle: &Path) -> Result<(), StoreError> {
    let refused = |error: StoreError| match error {
        StoreError::Git { message, .. } => StoreError::BadBundle(message.replace(&*bundle.to_string_lossy(), "it")),
        other => other,
    };
    let mut unbundling = git();
    unbundling.args(["bundle", "unbundle"]).arg(bundle);
    let heads = line(unbundling, &[], &[]).map_err(refused)?;
    let commit = heads.split_whitespace().next().ok_or_else(|| StoreError::BadBundle("it has no branch".into()))?;
    git::run(git(), &["update-ref", BRANCH, &format!("{commit}^{{commit}}")], &[]).map_err(refused)?;
    // Reading a tree into an index refuses such paths, and listing its objects refuses one that is not whole.
    let (scratch, mut reading) = (tempfile::tempdir()?, git());
    reading.env("GIT_INDEX_FILE", scratch.path().join("index"));
    git::run(reading, &["read-tree", BRANCH], &[]).map_err(refused)?;
    git::run(git(), &["rev-list", "--objects", "--quiet", BRANCH], &[]).map(drop).map_err(refused)
}
