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

#[derive(Clone)]
pub struct Shelf {
    pub checkpoints: Checkpoints,
    pub workspace: PathBuf,
    pub index: &'static str,
    /// A larger file is recorded by its size and time only, which still shows that it changed.
    pub largest_file: u64,
}

impl Shelf {
    /// Only a killed run can have left git's lock, when the caller holds the run's.
    pub fn unlock(&self) {
        let _ = std::fs::remove_file(self.checkpoints.repository.join(self.index).with_extension("lock"));
    }

    pub fn list(&self, arguments: &[&str]) -> Result<Vec<PathBuf>, StoreError> {
        Ok(paths(&git::run(self.git(), arguments, &[])?).map(Path::to_owned).collect())
    }

    /// The stored files that may have changed or gone.
    pub fn touched(&self) -> Result<Vec<PathBuf>, StoreError> {
        self.list(&["diff-files", "-z", "--name-only"])
    }

    /// Brings these paths up to date, and returns the whole.
    pub fn store(&self, candidates: BTreeSet<PathBuf>) -> Result<Tree, StoreError> {
        let (mut present, mut gone, mut stand_ins) = (Vec::new(), Vec::new(), Vec::new());
        for path in candidates {
            let file = self.workspace.join(&path);
            let behind_link =
                || file.parent().is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real != folder));
            match file.symlink_metadata().ok().filter(|found| (found.is_file() || found.is_symlink()) && !behind_link())
            {
                None => gone.push(path),
                Some(found) if found.is_file() && (found.len() > self.largest_file || File::open(&file).is_err()) => {
                    let entry = format!("{NOT_STORED} {}\t", stamp(&found));
                    stand_ins.extend([entry.as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat());
                }
                Some(_) => present.push(path),
            }
        }
        self.forget(&gone)?;
        self.update(&["--add", "--remove", "--replace", "--stdin"], &path_list(&present))?;
        self.update(&["--index-info"], &stand_ins)?;
        Ok(Tree(String::from_utf8_lossy(git::run(self.git(), &["write-tree"], &[])?.trim_ascii()).into_owned()))
    }

    pub fn forget(&self, files: &[PathBuf]) -> Result<(), StoreError> {
        self.update(&["--force-remove", "--stdin"], &path_list(files))
    }

    pub fn git(&self) -> Command {
        let mut command = self.checkpoints.git(&self.workspace);
        command.env("GIT_INDEX_FILE", self.checkpoints.repository.join(self.index));
        command
    }

    fn update(&self, options: &[&str], input: &[u8]) -> Result<(), StoreError> {
        if !input.is_empty() {
            git::run(self.git(), &[&["update-index", "-z"], options].concat(), input)?;
        }
        Ok(())
    }
}

/// A file's size and time, in the shape of a hash.
pub fn stamp(file: &Metadata) -> String {
    format!("{:016x}{:016x}{:08x}", file.len(), file.mtime(), file.mtime_nsec())
}
