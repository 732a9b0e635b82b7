//! Merges two changes to one file.

use std::path::Path;
use std::process::Command;

use crate::StoreError;
use crate::git;

/// A file as git names it. One that does not exist has a mode of zeros.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Version {
    pub mode: String,
    pub hash: String,
}

/// `None` on a conflict. All are objects of the repository that `git` works in, and `scratch` is a private folder.
pub fn files(
    git: &dyn Fn() -> Command,
    scratch: &Path,
    [ours, base, theirs]: [&Version; 3],
) -> Result<Option<Version>, StoreError> {
    if ours == base || ours == theirs {
        return Ok(Some(theirs.clone()));
    }
    if [ours, base, theirs].iter().any(|version| !version.mode.starts_with("100")) {
        return Ok(None);
    }
    let (folder, mut command) = (tempfile::tempdir_in(scratch)?, git());
    command.args(["merge-file", "--stdout", "--quiet"]);
    for (name, version) in ["ours", "base", "theirs"].into_iter().zip([ours, base, theirs]) {
        std::fs::write(folder.path().join(name), git::run(git(), &["cat-file", "blob", &version.hash], &[])?)?;
        command.arg(folder.path().join(name));
    }
    let merged = command.output()?;
    if !merged.status.success() {
        return Ok(None);
    }
    let mode = if ours.mode == base.mode { &theirs.mode } else { &ours.mode };
    Ok(Some(Version {
        mode: mode.clone(),
        hash: git::line(git(), &["hash-object", "-w", "--no-filters", "--stdin"], &merged.stdout)?,
    }))
}
