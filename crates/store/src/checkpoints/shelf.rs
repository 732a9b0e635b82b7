//! A set of the workspace's files, in a git index of ours that remembers which of them need not be read again.

use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Checkpoints, NOT_STORED, Tree};
use crate::StoreError;
use crate::git::{self, path_list, paths};

/// Git knows it without having it.
pub const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

#[derive(Clone)]
pub struct Shelf {
    pub checkpoints: Checkpoints,
    pub workspace: PathBuf,
    pub index: PathBuf,
    /// A larger file is recorded by its size and time only, which still shows that it changed.
    pub largest_file: u64,
    /// What the index holds, if that is known.
    pub tree: Option<Tree>,
}

impl Shelf {
    /// Only a killed run can have left git's lock, when the caller holds the run's.
    pub fn unlock(&self) {
        let _ = std::fs::remove_file(self.index.with_added_extension("lock"));
    }

    pub fn empty(&mut self) {
        self.unlock();
        let _ = std::fs::remove_file(&self.index);
        self.tree = None;
    }

    pub fn list(&self, arguments: &[&str]) -> Result<Vec<PathBuf>, StoreError> {
        Ok(paths(&git::run(self.git(), arguments, &[])?).map(Path::to_owned).collect())
    }

    /// Brings these paths up to date, and returns the whole. `seen` is told of each that is stored.
    pub fn store(
        &mut self,
        candidates: BTreeSet<PathBuf>,
        mut seen: impl FnMut(&Path, &Metadata),
    ) -> Result<Tree, StoreError> {
        let (mut present, mut gone, mut stand_ins) = (Vec::new(), Vec::new(), Vec::new());
        let mut folder = (PathBuf::new(), false);
        for path in candidates {
            let file = self.workspace.join(&path);
            if let Some(parent) = file.parent().filter(|parent| *parent != folder.0) {
                folder = (parent.to_owned(), parent.canonicalize().is_ok_and(|real| real == parent));
            }
            match file.symlink_metadata().ok().filter(|found| (found.is_file() || found.is_symlink()) && folder.1) {
                None => gone.push(path),
                Some(found) if found.is_file() && (found.len() > self.largest_file || File::open(&file).is_err()) => {
                    stand_ins.extend(entry(NOT_STORED, &stamp(&found), &path));
                }
                Some(found) => {
                    seen(&path, &found);
                    present.push(path);
                }
            }
        }
        self.forget(&gone)?;
        self.update(&["--add", "--remove", "--replace", "--stdin"], &path_list(&present))?;
        self.update(&["--index-info"], &stand_ins)?;
        self.whole()
    }

    pub fn whole(&mut self) -> Result<Tree, StoreError> {
        let empty = || (!self.index.exists()).then(|| Tree(EMPTY_TREE.into()));
        let tree = self
            .tree
            .take()
            .or_else(empty)
            .map_or_else(|| git::line(self.git(), &["write-tree"], &[]).map(Tree), Ok)?;
        Ok(self.tree.insert(tree).clone())
    }

    pub fn forget(&mut self, files: &[PathBuf]) -> Result<(), StoreError> {
        self.update(&["--force-remove", "--stdin"], &path_list(files))
    }

    pub fn git(&self) -> Command {
        let mut command = self.checkpoints.git(&self.workspace);
        command.env("GIT_INDEX_FILE", &self.index);
        command
    }

    pub fn update(&mut self, options: &[&str], input: &[u8]) -> Result<(), StoreError> {
        if !input.is_empty() {
            self.tree = None;
            git::run(self.git(), &[&["update-index", "-z"], options].concat(), input)?;
        }
        Ok(())
    }
}

/// For `--index-info`.
pub fn entry(mode: &str, hash: &str, path: &Path) -> Vec<u8> {
    [format!("{mode} {hash}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()
}

/// A file's size and the time of its last change, in the shape of a hash.
pub fn stamp(file: &Metadata) -> String {
    format!("{:016x}{:016x}{:08x}", file.len(), file.ctime(), file.ctime_nsec())
}
