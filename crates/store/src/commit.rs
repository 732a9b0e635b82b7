//! Commits a run's changes, and nothing else of what the checkout holds, with no hook and no filter.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::checkpoints::ABSENT;
use crate::checkpoints::shelf::entry;
use crate::git::{self, line, path_list, paths};
use crate::merge::{self, Version};
use crate::{Change, Checkpoints, StoreError};

const IDENTITY: [&str; 5] =
    ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL"];

/// Returns the commit that holds them, which is HEAD as it was if the agent has committed them itself.
pub fn commit(
    checkpoints: &Checkpoints,
    workspace: &Path,
    changes: &[Change],
    message: &str,
) -> Result<String, StoreError> {
    let git = git::without_filters(workspace)?;
    let conflict = |path: &Path, why: &str| StoreError::conflict("committed", path, why);
    if line(git(), &["rev-parse", "--verify", "--quiet", "MERGE_HEAD"], &[]).is_ok() {
        return Err(conflict(workspace, "is in the middle of a merge"));
    }
    require_no_filter(workspace, changes.iter().map(|change| &change.path))?;

    let scratch = tempfile::tempdir_in(checkpoints.folder())?;
    let spare = || {
        let mut command = git();
        command.env("GIT_INDEX_FILE", scratch.path().join("index"));
        command
    };
    let head = line(git(), &["rev-parse", "--verify", "--quiet", "HEAD"], &[]).ok();
    git::run(spare(), &["read-tree", head.as_deref().unwrap_or("--empty")], &[])?;
    let (committed, staged) = (entries(spare())?, entries(git())?);
    let absent =
        Version { mode: ABSENT.into(), hash: "0".repeat(line(git(), &["hash-object", "--stdin"], &[])?.len()) };
    let trusts_modes =
        line(git(), &["config", "--bool", "core.filemode"], &[]).ok().is_none_or(|value| value == "true");

    let (mut for_commit, mut for_index) = (Vec::new(), Vec::new());
    for change @ Change { path, .. } in changes {
        if !change.stored || is_in_another_repository(workspace, path) {
            return Err(conflict(
                path,
                if change.stored { "belongs to another repository" } else { "was too large to keep" },
            ));
        }
        let (in_head, mut versions) = (committed.get(path).unwrap_or(&absent), Vec::new());
        for (bytes, mode) in checkpoints.versions(change)?.into_iter().zip(&change.modes) {
            let mode = if !trusts_modes && in_head.mode.starts_with("100") && mode.starts_with("100") {
                &in_head.mode
            } else {
                mode
            };
            versions.push(match bytes {
                Some(bytes) => Version { mode: mode.clone(), hash: store(&git, path, mode, &bytes, in_head)? },
                None => absent.clone(),
            });
        }
        let merged = |onto| merge::files(&git, scratch.path(), [onto, &versions[0], &versions[1]]);
        let new = merged(in_head)?
            .ok_or_else(|| conflict(path, "had changes of yours that the run's cannot be parted from"))?;
        for_commit.extend(entry(&new.mode, &new.hash, path));
        // What the user has staged stays staged.
        let in_index = staged.get(path).unwrap_or(&absent);
        let restaged = if in_index == in_head { Some(new) } else { merged(in_index)? };
        for_index.extend(restaged.into_iter().flat_map(|version| entry(&version.mode, &version.hash, path)));
    }
    git::run(spare(), &["update-index", "-z", "--index-info"], &for_commit)?;
    let tree = line(spare(), &["write-tree"], &[])?;
    if let Some(head) =
        head.clone().filter(|_| line(git(), &["rev-parse", "HEAD^{tree}"], &[]).is_ok_and(|old| old == tree))
    {
        return Ok(head);
    }

    let commit = commit_tree(&git, &tree, head.as_deref(), message)?;
    // The index goes first: if it is locked, nothing has happened.
    git::run(git(), &["update-index", "-z", "--index-info"], &for_index)?;
    let subject = format!("commit: {}", message.lines().next().unwrap_or_default());
    git::run(
        signed(git()),
        &["update-ref", "-m", &subject, "HEAD", &commit, head.as_deref().unwrap_or(&absent.hash)],
        &[],
    )?;
    Ok(commit)
}

pub(crate) fn require_no_filter<'a>(
    workspace: &Path,
    files: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), StoreError> {
    let attributes = git::run(git::git(workspace), &["check-attr", "-z", "--stdin", "filter"], &path_list(files))?;
    let attributes: Vec<&Path> = paths(&attributes).collect();
    match attributes.as_chunks::<3>().0.iter().find(|[.., value]| *value != "unspecified" && *value != "unset") {
        Some([path, _, filter]) => Err(StoreError::conflict(
            "committed",
            path,
            format!("needs the filter `{}`, and shiftboss runs none", filter.display()),
        )),
        None => Ok(()),
    }
}

pub(crate) fn is_in_another_repository(workspace: &Path, file: &Path) -> bool {
    file.ancestors().skip(1).any(|folder| folder != "" && workspace.join(folder).join(".git").exists())
}

/// As the user, or as shiftboss if git does not know who that is.
pub(crate) fn commit_tree(
    git: &dyn Fn() -> Command,
    tree: &str,
    parent: Option<&str>,
    message: &str,
) -> Result<String, StoreError> {
    let commit = |settings: &[&str]| {
        let parents = parent.into_iter().flat_map(|parent| ["-p", parent]);
        let arguments: Vec<&str> =
            settings.iter().copied().chain(["commit-tree", "--no-gpg-sign", tree]).chain(parents).collect();
        line(signed(git()), &arguments, message.as_bytes())
    };
    commit(&[]).or_else(|_| commit(&["-c", "user.name=shiftboss", "-c", "user.email=shiftboss@localhost"]))
}

fn signed(mut git: Command) -> Command {
    git.envs(IDENTITY.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    git
}

/// With git's own conversion of line endings, except for a file that was committed with CRLF, which git leaves alone.
fn store(
    git: &dyn Fn() -> Command,
    path: &Path,
    mode: &str,
    bytes: &[u8],
    in_head: &Version,
) -> Result<String, StoreError> {
    let has_crlf = |bytes: &[u8]| bytes.windows(2).any(|pair| pair == b"\r\n");
    let keeps_crlf = || git::run(git(), &["cat-file", "blob", &in_head.hash], &[]).is_ok_and(|old| has_crlf(&old));
    let mut command = git();
    command.args(["hash-object", "-w"]);
    if mode.starts_with("100") && !(has_crlf(bytes) && keeps_crlf()) {
        command.arg("--path").arg(path);
    }
    line(command, &["--stdin"], bytes)
}

fn entries(git: Command) -> Result<HashMap<PathBuf, Version>, StoreError> {
    let listed = git::run(git, &["ls-files", "-z", "--stage"], &[])?;
    let parsed = listed.split(|&byte| byte == 0).filter_map(|entry| {
        let (summary, path) = entry.split_at(entry.iter().position(|&byte| byte == b'\t')?);
        let mut fields = str::from_utf8(summary).ok()?.split(' ').map(String::from);
        Some((OsStr::from_bytes(&path[1..]).into(), Version { mode: fields.next()?, hash: fields.next()? }))
    });
    Ok(parsed.collect())
}
