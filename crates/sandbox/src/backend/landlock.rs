//! The built-in back end, for machines without user namespaces. It needs no program and no privilege.
//!
//! Nothing can be mounted, so the private home and temporary folder are real ones, which variables point to.

use std::fs;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::path::{Path, PathBuf};

use shiftboss_core::Dirs;

use super::{Launcher, ourselves, scratch_folder};
use crate::SandboxError;
use crate::grants::Access;
use crate::layout::Layout;
use crate::wire::{Fence, Walls};

const FIX: &str = "use Linux 6.2 or later with Landlock enabled";

pub fn launcher(layout: &mut Layout) -> Result<Launcher, SandboxError> {
    check(layout)?;
    let scratch = scratch_folder()?;
    let [home, temporary, shared_memory] = ["home", "tmp", "shm"].map(|name| scratch.path().join(name));
    for folder in [&home, &temporary, &shared_memory] {
        fs::create_dir(folder)?;
    }
    let uses_real_home = layout.get_env("HOME").is_some_and(|value| *value == *layout.home);
    if uses_real_home && !layout.grants.is_visible(&layout.home) {
        mirror_home(layout, &home)?;
    }
    layout.set_env("TMPDIR", &temporary);
    // Java looks at neither variable.
    if layout.get_env("JAVA_TOOL_OPTIONS").is_none()
        && ["pom.xml", "gradlew"].iter().any(|name| layout.directory.join(name).exists())
    {
        layout.set_env(
            "JAVA_TOOL_OPTIONS",
            format!("-Djava.io.tmpdir={} -Duser.home={}", temporary.display(), home.display()),
        );
    }
    for folder in [home, temporary, shared_memory.clone()] {
        layout.grants.insert(folder, Access::Write);
    }
    let fence = Fence {
        grants: layout.grants.clone(),
        ports: layout.hosts.loopback_ports().into_keys().map(|address| address.port()).collect(),
        socket_places: layout.socket_places.clone(),
        shared_memory,
        scratch: scratch.path().to_owned(),
    };
    Ok(Launcher {
        command: ourselves(),
        walls: Walls::Landlock(fence),
        listener: None,
        scratch: Some(scratch),
        fix: FIX.into(),
    })
}

/// Refuses what this back end could not keep its promises about.
fn check(layout: &Layout) -> Result<(), SandboxError> {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if matches!(scope.trim(), "2" | "3") {
        let cause =
            "the Landlock sandbox must read its commands' system calls, which `kernel.yama.ptrace_scope` forbids";
        return Err(SandboxError::unavailable(cause, "set `kernel.yama.ptrace_scope` to 1"));
    }
    let is_socket = |path: &Path| path.metadata().is_ok_and(|found| found.file_type().is_socket());
    let in_writable =
        |path: &Path| path.parent().and_then(|parent| layout.grants.access(parent)) == Some(Access::Write);
    let mut unseen = layout.grants.iter().filter(|(_, access)| matches!(access, Access::Hidden | Access::Empty));
    match unseen.find(|(path, _)| in_writable(path) && !is_socket(path)) {
        Some((path, _)) => Err(SandboxError::unavailable(
            format!("Landlock cannot hide {} inside a folder that commands may write", path.display()),
            "move it out of the workspace and of `sandbox.write`",
        )),
        None => Ok(()),
    }
}

/// Makes `private` the home, with a link for each granted part of the real one.
fn mirror_home(layout: &mut Layout, private: &Path) -> Result<(), SandboxError> {
    let granted =
        layout.grants.below(&layout.home).filter(|(_, access)| matches!(access, Access::Read | Access::Write));
    let mut parts: Vec<&Path> =
        granted.map(|(path, _)| path).chain(layout.links.keys().map(PathBuf::as_path)).collect();
    parts.sort();
    parts.dedup_by(|inner, outer| inner.starts_with(outer));
    for real in parts {
        if let Ok(relative) = real.strip_prefix(&layout.home) {
            let link = private.join(relative);
            Dirs::create_private(link.parent().unwrap_or(private))?;
            symlink(real, link)?;
        }
    }
    // Cargo rebuilds every dependency whose path it finds spelt differently.
    let cargo = layout.home.join(".cargo");
    if layout.get_env("CARGO_HOME").is_none() && cargo.join("registry").exists() {
        layout.set_env("CARGO_HOME", cargo);
    }
    layout.set_env("HOME", private);
    Ok(())
}
