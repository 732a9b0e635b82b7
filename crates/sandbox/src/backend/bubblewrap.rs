//! Namespaces, through the system's `bwrap`. The root starts empty, so what is not in the layout does not exist.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use tokio::process::Command;

use super::{INIT_PATH, Launcher, find_program};
use crate::SandboxError;
use crate::grants::Access;
use crate::inside::INIT_ARGUMENT;
use crate::layout::Layout;
use crate::wire::Walls;

const INSTALL: &str = "install bubblewrap (`apt install bubblewrap`)";
const ALLOW_NAMESPACES: &str = "let bubblewrap use user namespaces (on Ubuntu 24.04: install `apparmor-profiles`, and load \
                                its `bwrap-userns-restrict` profile)";

pub fn launcher(layout: &Layout) -> Result<Launcher, SandboxError> {
    let bwrap = find_program("bwrap", &layout.directory)
        .ok_or_else(|| SandboxError::unavailable("bubblewrap is not installed", INSTALL))?;
    let mut command = Command::new(bwrap);
    // `--clearenv` would leave our variables readable in its own /proc entry.
    command.env_clear();
    command.args(["--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]);
    // Started by root, bubblewrap would otherwise keep the capability to remount what is read-only.
    command.args(["--cap-drop", "ALL", "--new-session", "--as-pid-1", "--proc", "/proc", "--dev", "/dev"]);
    if nix::unistd::geteuid().is_root() && layout.directory.metadata()?.uid() != 0 {
        // Root is often handed another user's checkout. These work only outside a user namespace.
        command.args(["--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER"]);
    } else {
        command.arg("--unshare-user-try");
    }

    let mut add = |option: &str, paths: &[&dyn AsRef<OsStr>]| {
        command.arg(option).args(paths);
    };
    let temporary = ["/tmp", "/var/tmp"].map(|path| (Path::new(path), Access::Empty));
    let mut mounts: Vec<_> = temporary.into_iter().chain(layout.grants.iter()).collect();
    mounts.sort_by_key(|(path, _)| *path);
    for (path, access) in mounts {
        match access {
            Access::Hidden if !path.is_dir() => add("--ro-bind", &[&"/dev/null", &path]),
            Access::Hidden | Access::Empty => add("--tmpfs", &[&path]),
            Access::Read => add("--ro-bind", &[&path, &path]),
            Access::Write => add("--bind", &[&path, &path]),
        }
    }
    for (link, target) in layout.links.iter().filter(|(link, _)| !layout.grants.is_visible(link)) {
        add("--symlink", &[&target, &link]);
    }
    add("--ro-bind", &[&std::env::current_exe()?, &INIT_PATH]);
    command.args(["--remount-ro", "/", "--", INIT_PATH, INIT_ARGUMENT]);
    Ok(Launcher { command, walls: Walls::Namespaces, listener: None, scratch: None, fix: ALLOW_NAMESPACES.into() })
}
