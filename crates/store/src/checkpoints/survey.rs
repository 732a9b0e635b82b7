//! Sorts the entries that are not stored into new files and ignored ones.
//!
//! Git can list either kind, but only by a walk of the whole tree for each. So it walks once, asking nothing, and is
//! then asked about what it found, which is usually little and the same as last time.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Checkpoints, ignored};
use crate::StoreError;
use crate::git::{self, path_list, paths};

#[derive(Default)]
pub struct Survey {
    pub files: Vec<PathBuf>,
    /// Files, and folders with a final slash.
    pub ignored: Vec<PathBuf>,
}

impl Checkpoints {
    /// Goes into each folder that is not ignored, nested repositories too. `known` are ignored, and get more.
    pub(crate) fn survey(
        &self,
        workspace: &Path,
        mut entries: Vec<PathBuf>,
        known: &mut HashSet<PathBuf>,
    ) -> Result<Survey, StoreError> {
        let mut survey = Survey::default();
        while !entries.is_empty() {
            // With `./`, no name is taken for a pattern. With a final slash, `a/*` would match the folder `a` itself.
            let asked: Vec<PathBuf> = entries
                .iter()
                .filter(|entry| !known.contains(*entry))
                .map(|entry| Path::new(".").join(entry.components().as_path()))
                .collect();
            if !asked.is_empty() {
                let answer = match git::run(
                    self.git(workspace),
                    &["check-ignore", "--no-index", "-z", "--stdin"],
                    &path_list(&asked),
                ) {
                    // How it says that none is.
                    Err(StoreError::Git { message, .. }) if message.is_empty() => Vec::new(),
                    answer => answer?,
                };
                known.extend(paths(&answer).filter_map(|path| path.strip_prefix(".").ok()).map(Path::to_owned));
            }
            for entry in std::mem::take(&mut entries) {
                match ignored::is_folder(&entry) {
                    _ if known.contains(&entry) => survey.ignored.push(entry),
                    true => entries.extend(inside(workspace, &entry)),
                    false => survey.files.push(entry),
                }
            }
        }
        Ok(survey)
    }
}

pub fn inside(workspace: &Path, folder: &Path) -> Vec<PathBuf> {
    let entries =
        workspace.join(folder).read_dir().into_iter().flatten().flatten().filter(|entry| entry.file_name() != ".git");
    let named =
        entries.filter_map(|entry| {
            let kind = entry.file_type().ok().filter(|kind| kind.is_dir() || kind.is_file() || kind.is_symlink())?;
            Some(folder.join(OsStr::from_bytes(
                &[entry.file_name().as_bytes(), if kind.is_dir() { b"/" } else { b"" }].concat(),
            )))
        });
    named.collect()
}
