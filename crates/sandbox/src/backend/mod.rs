//! The ways to confine an init.

mod bubblewrap;
mod container;
mod landlock;

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use shiftboss_core::{Backend, SandboxSettings};
use tempfile::TempDir;
use tokio::process::Command;

use crate::SandboxError;
use crate::inside::INIT_ARGUMENT;
use crate::layout::Layout;
use crate::wire::Walls;

/// Where bubblewrap and containers show this program.
const INIT_PATH: &str = "/.shiftboss/init";

pub struct Launcher {
    /// Starts the init.
    pub command: Command,
    pub walls: Walls,
    /// Where the init will call in, when its socket cannot be handed to it as stdin.
    pub listener: Option<OwnedFd>,
    /// A folder that must last as long as the sandbox.
    pub scratch: Option<TempDir>,
    /// What to try if the init does not come up.
    pub fix: String,
}

/// The back ends to try for a setting, in order. `none` is never among them unless it was asked for.
pub fn candidates(setting: Backend) -> Vec<Backend> {
    match setting {
        Backend::Auto => vec![Backend::Bubblewrap, Backend::Landlock],
        named => vec![named],
    }
}

/// The conveniences that a back end lacks. Its promises are the same as the others'.
pub fn lacks(backend: Backend) -> &'static [&'static str] {
    match backend {
        Backend::Auto | Backend::Bubblewrap => &[],
        Backend::Landlock => &[
            "a private /tmp (commands get $TMPDIR), and /dev/shm as a plain folder",
            "a private loopback (commands' servers take the machine's ports)",
            "a private process list",
            "UDP, pseudo-terminals and System V IPC",
        ],
        Backend::Container => &["your own toolchains (commands get the image's)"],
        Backend::None => &["every wall: commands can read, write and reach all that you can"],
    }
}

/// A back end may adjust the layout's environment to where it puts things.
pub fn launcher(backend: Backend, settings: &SandboxSettings, layout: &mut Layout) -> Result<Launcher, SandboxError> {
    match backend {
        Backend::Auto | Backend::Bubblewrap => bubblewrap::launcher(layout),
        Backend::Landlock => landlock::launcher(layout),
        Backend::Container => container::launcher(settings, layout),
        Backend::None => {
            // No walls, but the same supervision and the same short list of variables.
            layout.pass_env([
                "HTTP_PROXY",
                "HTTPS_PROXY",
                "NO_PROXY",
                "http_proxy",
                "https_proxy",
                "no_proxy",
                "TMPDIR",
            ]);
            layout.home_files.clear();
            let fix = "check that shiftboss is still installed".into();
            Ok(Launcher { command: ourselves(), walls: Walls::None, listener: None, scratch: None, fix })
        }
    }
}

/// Under another name, so that `pkill shiftboss` leaves it alive to clean up.
fn ourselves() -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("sandbox-init").arg(INIT_ARGUMENT).env_clear();
    command
}

/// Never one from the workspace, which an agent could have written.
fn find_program(name: &str, workspace: &Path) -> Option<PathBuf> {
    let on_path = which::which_all_global(name).into_iter().flatten();
    let outside = |path: &PathBuf| {
        path.is_absolute()
            && !path.starts_with(workspace)
            && path.canonicalize().is_ok_and(|real| !real.starts_with(workspace))
    };
    on_path.chain([Path::new("/usr/bin").join(name)]).find(outside)
}

fn scratch_folder() -> std::io::Result<TempDir> {
    use std::os::unix::fs::PermissionsExt;
    let private = std::fs::Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix("shiftboss-").permissions(private).tempdir_in(std::env::temp_dir().canonicalize()?)
}
