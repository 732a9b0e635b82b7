//! What a command that may commit can do inside `.git`.
//!
//! The user's own git later runs what hooks and configuration tell it to, and several other files can send it to a
//! different configuration (`commondir`, a broken `HEAD`) or hold commands (`rebase-merge`). So this is a list of what
//! may be written, not of what may not. Objects can only be added, so no commit can be lost.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat, renameat};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, unlinkat};

use crate::layout::GitFolders;

const SHARED_FOLDERS: &[&str] = &["refs", "logs", "reftable", "rr-cache", "lfs"];
const OWN_FOLDERS: &[&str] = &["refs", "logs", "reftable"];
const OWN_FILES: &[&str] =
    &["index", "next-index-", "sharedindex", "HEAD.lock", "MERGE_", "BISECT_", "AUTO_MERGE", "SQUASH_MSG"];

pub struct Repository {
    pub folders: GitFolders,
    /// The shared folder, opened outside the sandbox, where it is writable.
    pub root: OwnedFd,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Right {
    None,
    Any,
    /// It can be put in place by a rename or a link, once.
    Add,
    /// It can be replaced by a rename, with valid content.
    Head,
}

impl Repository {
    pub fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.folders.shared)
    }

    pub fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.folders.shared).unwrap_or(path)
    }

    pub fn right(&self, path: &Path) -> Right {
        right(&self.folders, path)
    }
}

fn right(folders: &GitFolders, path: &Path) -> Right {
    let parts = |root: &Path| {
        path.strip_prefix(root)
            .ok()
            .map(|rest| rest.iter().map(|part| part.to_str().unwrap_or("?")).collect::<Vec<_>>())
    };
    match parts(&folders.own).as_deref() {
        Some(["HEAD"]) => return Right::Head,
        Some([name]) if OWN_FILES.iter().any(|start| name.starts_with(start)) => return Right::Any,
        Some([name]) if ["_HEAD", "_EDITMSG"].iter().any(|ending| name.trim_end_matches(".lock").ends_with(ending)) => {
            return Right::Any;
        }
        Some(["logs" | "sequencer"]) => return Right::Any,
        // Not `opts`, which can name a program.
        Some(["sequencer", name]) if ["head", "todo", "abort-safety"].contains(&name.trim_end_matches(".lock")) => {
            return Right::Any;
        }
        Some([folder, _, ..]) if OWN_FOLDERS.contains(folder) => return Right::Any,
        _ => {}
    }
    let is_hex = |name: &str| name.bytes().all(|byte| byte.is_ascii_hexdigit());
    match parts(&folders.shared).as_deref() {
        Some(["logs" | "rr-cache" | "lfs"] | ["objects", "maintenance.lock"]) => Right::Any,
        Some([name]) if name.starts_with("packed-refs") => Right::Any,
        Some([folder, _, ..]) if SHARED_FOLDERS.contains(folder) => Right::Any,
        Some(["objects", fan]) if is_hex(fan) => Right::Any,
        Some(["objects", .., name]) if name.starts_with("tmp_") => Right::Any,
        Some(["objects", fan, name]) if is_hex(fan) && is_hex(name) || *fan == "pack" && name.starts_with("pack-") => {
            Right::Add
        }
        _ => Right::None,
    }
}

/// Replaces HEAD by a copy of `source`. The command could still write to the file itself, through a descriptor.
pub fn replace_head(source: (&OwnedFd, &OsStr), head: (&OwnedFd, &OsStr)) -> nix::Result<()> {
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
    let mut text = String::new();
    File::from(openat(source.0, source.1, flags, Mode::empty())?)
        .take(4096)
        .read_to_string(&mut text)
        .map_err(|_| Errno::EROFS)?;
    let is_hash = text.trim_end().len() >= 40 && text.trim_end().bytes().all(|byte| byte.is_ascii_hexdigit());
    if !is_hash && !text.starts_with("ref: refs/") {
        return Err(Errno::EROFS);
    }
    // No right covers this name, so no command can have it open.
    let copy = "shiftboss-head";
    let file = openat(
        head.0,
        copy,
        flags | OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_TRUNC,
        Mode::from_bits_truncate(0o644),
    )?;
    File::from(file).write_all(text.as_bytes()).map_err(|_| Errno::EIO)?;
    renameat(head.0, copy, head.0, head.1)?;
    unlinkat(source.0, source.1, UnlinkatFlags::NoRemoveDir)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_commit_needs_can_be_written() {
        let plain = GitFolders { shared: "/g".into(), own: "/g".into() };
        let linked = GitFolders { shared: "/g".into(), own: "/g/worktrees/mine".into() };
        let rights = |folders, paths: &str| {
            paths.split(' ').map(|path| right(folders, &Path::new("/g").join(path))).collect::<Vec<_>>()
        };
        assert_eq!(
            rights(&plain, "index.lock COMMIT_EDITMSG ORIG_HEAD.lock refs/heads/a objects/ab objects/ab/tmp_obj_1"),
            [Right::Any; 6]
        );
        assert_eq!(
            rights(&plain, "objects/ab/cdef objects/pack/pack-1.idx HEAD"),
            [Right::Add, Right::Add, Right::Head]
        );
        let closed = "config config.lock config.worktree commondir hooks/pre-commit info/attributes objects/info/alternates refs objects \
                      modules/a/config rebase-merge/git-rebase-todo worktrees/other/HEAD";
        assert_eq!(rights(&plain, closed), [Right::None; 12]);
        assert_eq!(rights(&linked, "worktrees/mine/index worktrees/mine/logs/HEAD refs/heads/a"), [Right::Any; 3]);
        assert_eq!(rights(&linked, "index HEAD worktrees/mine/commondir worktrees/mine/gitdir"), [Right::None; 4]);
    }
}
