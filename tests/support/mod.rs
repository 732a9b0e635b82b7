#[cfg(feature = "full-suite")]
pub mod forge;
#[cfg(feature = "full-suite")]
pub mod github;
pub mod lossy;
mod outcome;
mod processes;
#[cfg(feature = "full-suite")]
pub mod proxy;
mod rig;
pub mod server;
#[cfg(feature = "full-suite")]
pub mod shop;
#[cfg(feature = "full-suite")]
pub mod terminal;

use std::path::PathBuf;

pub use outcome::Outcome;
pub use processes::{Marker, command_lines, wait_until};
#[cfg(feature = "full-suite")]
pub use rig::VENDORS;
pub use rig::{Agent, FORMATS, KEY, Rig};
use serde_json::json;
use shiftboss_stubs::Step;

/// The edit that makes a [`Rig`]'s check pass.
pub fn fix() -> Step {
    edit("answer.txt", "41", "42")
}

pub fn edit(path: &str, old: &str, new: &str) -> Step {
    Step::call("edit_file", json!({"path": path, "old_text": old, "new_text": new}))
}

pub fn write(path: &str, content: &str) -> Step {
    Step::call("write_file", json!({"path": path, "content": content}))
}

pub fn read(path: &str) -> Step {
    Step::call("read_file", json!({"path": path}))
}

pub fn done() -> Step {
    Step::say("Done.")
}

pub fn fake_cli() -> PathBuf {
    let path = PathBuf::from(env!("CARGO_BIN_EXE_shiftboss")).with_file_name("examples/fake-cli");
    assert!(path.exists(), "build the fake CLI first: cargo build --examples");
    path
}

/// Something that `scripts/test` installs.
pub fn installed(path: &str) -> PathBuf {
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("target/test-tools").join(path);
    assert!(path.exists(), "{} is missing: run scripts/test", path.display());
    path
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}
