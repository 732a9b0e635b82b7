//! The ways to confine an init.

mod bubblewrap;

use shiftboss_core::Backend;
use tempfile::TempDir;
use tokio::process::Command;

use crate::SandboxError;
use crate::inside::INIT_ARGUMENT;
use crate::layout::Layout;

pub struct Launcher {
    pub backend: Backend,
    /// Starts the init.
    pub command: Command,
    /// A folder that must last as long as the sandbox.
    pub scratch: Option<TempDir>,
    /// What to try if the init does not come up.
    pub fix: &'static str,
}

/// A back end may adjust the layout's environment to where it puts things.
pub fn launcher(backend: Backend, layout: &mut Layout) -> Result<Launcher, SandboxError> {
    match backend {
        Backend::Auto | Backend::Bubblewrap => bubblewrap::launcher(layout),
        Backend::None => unconfined(layout),
        Backend::Landlock | Backend::Container => Err(SandboxError::unavailable(
            format!("this build has no {backend} sandbox"),
            "install bubblewrap and set `sandbox.backend: auto`",
        )),
    }
}

/// No walls, but the same supervision and the same short list of variables.
fn unconfined(layout: &mut Layout) -> Result<Launcher, SandboxError> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(INIT_ARGUMENT);
    let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"];
    layout.env.extend(proxies.into_iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?))));
    Ok(Launcher { backend: Backend::None, command, scratch: None, fix: "check that shiftboss is still installed" })
}
