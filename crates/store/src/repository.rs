//! Questions for the user's own repository. It is only ever read.

use std::collections::HashSet;
use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use shiftboss_core::Dirs;

use crate::git::{git, path_list, paths, run};

/// Those of the user's settings that decide what a commit holds and whose it is. The rest can hold credentials.
const PORTABLE_SETTINGS: &str =
    r"^(user\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol|excludesfile)|filter\.lfs\..*)$";
/// Nothing in the sandbox may remove an object, and a checkout there may belong to another user.
const SANDBOX_SETTINGS: &str = "[gc]\nauto = 0\n[maintenance]\nauto = false\n[safe]\ndirectory = *\n";

/// Whether the repository at `root` ignores the path `inside`.
pub fn is_ignored(root: &Path, inside: &Path) -> bool {
    run(git(root), &["check-ignore", "--no-index", "-z", "--stdin"], &path_list([&inside.to_owned()])).is_ok()
}

/// The files that make git in an empty home commit as the user's own would, by their paths in that home.
pub fn git_home_files(dirs: &Dirs, workspace: &Path) -> Vec<(PathBuf, String)> {
    let folder = dirs.config.with_file_name("git");
    let (mut settings, mut ignore_file) = (SANDBOX_SETTINGS.to_owned(), folder.join("ignore"));
    if dirs.home.join(".gitconfig").exists() || folder.join("config").exists() {
        let question = ["config", "--global", "--includes", "-z", "--get-regexp", PORTABLE_SETTINGS];
        let answer = run(git(workspace), &question, &[]).unwrap_or_default();
        for (key, value) in String::from_utf8_lossy(&answer).split('\0').filter_map(|entry| entry.split_once('\n')) {
            let (section, name) = key.rsplit_once('.').unwrap_or_default();
            if key == "core.excludesfile" {
                ignore_file = value.strip_prefix("~/").map_or_else(|| value.into(), |rest| dirs.home.join(rest));
            } else {
                let quoted = value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
                let _ = writeln!(settings, "[{section}]\n{name} = \"{quoted}\"");
            }
        }
    }
    let ignores = std::fs::read_to_string(ignore_file).ok().map(|patterns| (".config/git/ignore".into(), patterns));
    [(".gitconfig".into(), settings)].into_iter().chain(ignores).collect()
}

/// What the user's git runs or obeys outside `.git`: a hooks folder, the targets of linked hooks, included settings.
pub fn git_controls(workspace: &Path) -> Vec<PathBuf> {
    if !workspace.join(".git").exists() {
        return Vec::new();
    }
    // Our usual override of the hooks folder is in the answer too, from the command line.
    let question =
        ["config", "-z", "--show-origin", "--path", "--get-regexp", r"^(core\.hookspath|include(if\..*)?\.path)$"];
    let answer = run(git(workspace), &question, &[]).unwrap_or_default();
    let answer = String::from_utf8_lossy(&answer);
    let (mut hook_folders, mut controls) = (vec![workspace.join(".git/hooks")], Vec::new());
    for [origin, entry] in answer.split('\0').collect::<Vec<_>>().as_chunks().0 {
        match (origin.strip_prefix("file:"), entry.split_once('\n')) {
            (Some(_), Some(("core.hookspath", folder))) => hook_folders.push(workspace.join(folder)),
            (Some(file), Some((_, included))) => controls.push(workspace.join(file).with_file_name(included)),
            _ => {}
        }
    }
    let hooks = hook_folders.iter().flat_map(std::fs::read_dir).flatten().flatten();
    controls.extend(hooks.filter(|hook| hook.file_type().is_ok_and(|kind| kind.is_symlink())).map(|hook| hook.path()));
    controls.into_iter().chain(hook_folders).collect()
}

/// Whether the checkout's HEAD has `commit` in its history.
pub fn is_merged(checkout: &Path, commit: &str) -> bool {
    run(git(checkout), &["merge-base", "--is-ancestor", commit, "HEAD"], &[]).is_ok()
}

/// Each branch and tag, with the object that it names.
pub fn git_references(workspace: &Path) -> Vec<(String, String)> {
    let listed = workspace.join(".git").exists().then(|| run(git(workspace), &["show-ref", "--heads", "--tags"], &[]));
    let listed = listed.and_then(Result::ok).unwrap_or_default();
    let listed = String::from_utf8_lossy(&listed);
    listed.lines().filter_map(|line| line.split_once(' ')).map(|(object, name)| (name.into(), object.into())).collect()
}

/// Those of `before` whose commits no branch or tag leads to any more.
pub fn lost_references(workspace: &Path, before: &[(String, String)]) -> Vec<(String, String)> {
    let now: HashSet<_> = git_references(workspace).into_iter().collect();
    let is_lost = |object: &str| {
        let unreachable =
            run(git(workspace), &["rev-list", "-1", object, "--not", "--branches", "--tags", "--remotes"], &[]);
        !unreachable.is_ok_and(|listed| listed.is_empty())
    };
    before.iter().filter(|reference| !now.contains(reference) && is_lost(&reference.1)).cloned().collect()
}

/// The files whose staged content is neither committed nor in the file itself, each with its hash.
pub fn only_staged(workspace: &Path) -> Vec<(String, String)> {
    const MOST: usize = 200;
    if !workspace.join(".git").exists() {
        return Vec::new();
    }
    let question = ["diff-index", "--cached", "-z", "--raw", "--no-renames", "--diff-filter=AM", "HEAD"];
    let listed = run(git(workspace), &question, &[]).unwrap_or_default();
    let listed = String::from_utf8_lossy(&listed);
    let fields: Vec<&str> = listed.split('\0').collect();
    let staged = fields
        .as_chunks()
        .0
        .iter()
        .filter_map(|[summary, path]| Some((path.to_string(), summary.split(' ').nth(3)?.to_owned())));
    let is_in_file = |path: &str, hash: &str| {
        let lines = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
        std::fs::read(workspace.join(path)).ok().map(lines)
            == run(git(workspace), &["cat-file", "blob", hash], &[]).ok().map(lines)
    };
    staged.take(MOST).filter(|(path, hash)| !is_in_file(path, hash)).collect()
}

/// Those of `before` that are neither staged nor committed any more.
pub fn lost_from_index(workspace: &Path, before: &[(String, String)]) -> Vec<(String, String)> {
    let has = |name: String, hash: &str| {
        run(git(workspace), &["rev-parse", &name], &[]).is_ok_and(|found| found.starts_with(hash.as_bytes()))
    };
    before
        .iter()
        .filter(|(path, hash)| !has(format!(":0:{path}"), hash) && !has(format!("HEAD:{path}"), hash))
        .cloned()
        .collect()
}

/// Repositories made in the workspace since `start` that the user's git would enter by itself, and so obey: one at the
/// root, or one that was staged as a submodule.
pub fn new_repositories(workspace: &Path, had_one: bool, start: SystemTime) -> Vec<PathBuf> {
    if !had_one {
        return workspace.join(".git").exists().then(|| ".git".into()).into_iter().collect();
    }
    // File times come from a coarser clock.
    let start = start - Duration::from_millis(20);
    let is_recent = |path: &Path| {
        let changed = path
            .symlink_metadata()
            .ok()
            .map(|found| Duration::new(found.ctime().cast_unsigned(), found.ctime_nsec() as u32));
        changed.is_some_and(|changed| SystemTime::UNIX_EPOCH + changed >= start)
    };
    if workspace.join(".git").is_dir() && !is_recent(&workspace.join(".git/index")) {
        return Vec::new();
    }
    let staged = run(git(workspace), &["ls-files", "-z", "--stage"], &[]).unwrap_or_default();
    let entries = paths(&staged).filter_map(|entry| entry.to_str()?.strip_prefix("160000 ")?.split_once('\t'));
    entries.map(|(_, path)| Path::new(path).join(".git")).filter(|path| is_recent(&workspace.join(path))).collect()
}
