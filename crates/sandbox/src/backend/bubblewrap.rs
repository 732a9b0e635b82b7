//! Namespaces, through the system's `bwrap`. The root starts empty, so what is not in the layout does not exist.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use shiftboss_core::Backend;
use tokio::process::Command;

use super::Launcher;
use crate::SandboxError;
use crate::inside::INIT_ARGUMENT;
use crate::layout::{Access, Layout};

const INIT_PATH: &str = "/.shiftboss/init";

pub fn launcher(layout: &Layout) -> Result<Launcher, SandboxError> {
    let bwrap = find(&layout.directory).ok_or_else(|| {
        SandboxError::unavailable(
            "bubblewrap is not installed",
            "install it, for example with `apt install bubblewrap`",
        )
    })?;
    let mut command = Command::new(bwrap);
    // Started by root, bubblewrap would otherwise keep the capability to remount what is read-only.
    command.args(["--unshare-all", "--cap-drop", "ALL", "--new-session", "--as-pid-1"]);
    command.args(["--proc", "/proc", "--dev", "/dev"]);

    let mut add = |option: &str, paths: &[&dyn AsRef<OsStr>]| {
        command.arg(option).args(paths);
    };
    let private = [Path::new("/tmp"), Path::new("/var/tmp"), &layout.home].map(|path| (path, None));
    let mut mounts: Vec<_> =
        private.into_iter().chain(layout.grants().map(|(path, access)| (path, Some(access)))).collect();
    // A folder must be mounted before what is inside it.
    mounts.sort_by_key(|(path, _)| *path);
    let mut mounted: Vec<&Path> = Vec::new();
    for (path, access) in mounts {
        match access {
            None | Some(Access::Empty) => add("--tmpfs", &[&path]),
            Some(Access::Hidden) if path.is_dir() => add("--tmpfs", &[&path]),
            Some(Access::Hidden) => add("--ro-bind", &[&"/dev/null", &path]),
            Some(Access::Read) => add("--ro-bind", &[&path, &path]),
            Some(Access::Write) => add("--bind", &[&path, &path]),
        }
        if matches!(access, Some(Access::Read | Access::Write)) {
            mounted.push(path);
        }
    }
    for (link, target) in layout.links().filter(|(link, _)| !mounted.iter().any(|mount| link.starts_with(mount))) {
        add("--symlink", &[&target, &link]);
    }
    add("--ro-bind", &[&std::env::current_exe()?, &INIT_PATH]);
    command.args(["--remount-ro", "/", "--", INIT_PATH, INIT_ARGUMENT]);

    let fix = "bubblewrap needs user namespaces: on Ubuntu 24.04 install `apparmor-profiles` and load its \
               `bwrap-userns-restrict` profile";
    Ok(Launcher { backend: Backend::Bubblewrap, command, scratch: None, fix })
}

/// Never one from the workspace, which an agent could have written.
fn find(workspace: &Path) -> Option<PathBuf> {
    let on_path = which::which_all_global("bwrap").into_iter().flatten();
    on_path
        .chain(["/usr/bin/bwrap".into()])
        .filter_map(|path| path.canonicalize().ok())
        .find(|path| !path.starts_with(workspace))
}
