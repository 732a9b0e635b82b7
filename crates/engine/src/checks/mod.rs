//! The project's checks: settled before the agent starts, and run by the engine in the command sandbox.

mod baseline;
mod compare;
mod detect;
mod flaky;
mod linters;
mod narrow;
mod obstacle;
mod running;
mod scripts;

pub use baseline::Baseline;
pub use compare::own_name;
pub use detect::on_path;
pub use narrow::{Line, narrowed};
pub use obstacle::{MANIFESTS, Obstacle};
pub use running::{Checked, Recent};
use serde::{Deserialize, Serialize};
use shiftboss_tools::{Files, Linter, Target};

use crate::Engine;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Checks {
    pub tests: Vec<String>,
    pub lints: Vec<String>,
    /// The workspace's files that they start.
    pub scripts: Vec<std::path::PathBuf>,
}

impl Checks {
    pub fn of(engine: &Engine, files: &Files) -> Self {
        let settings = &engine.config.verify;
        let tests = if settings.run.is_empty() {
            detect::test_commands(files, &engine.directory)
        } else {
            settings.run.clone()
        };
        Self::new(tests, settings.lint.clone(), files)
    }

    pub fn new(tests: Vec<String>, lints: Vec<String>, files: &Files) -> Self {
        Self { scripts: scripts::started_by(&[&tests[..], &lints].concat(), files), tests, lints }
    }

    /// Those to run around each edit. A detected one is no check, since the project may well not pass it.
    pub fn linters(&self, files: &Files) -> Vec<Linter> {
        let configured = |command: &String| Linter { command: command.clone(), endings: &[], target: Target::Nothing };
        if self.lints.is_empty() { linters::detect(files) } else { self.lints.iter().map(configured).collect() }
    }

    pub fn commands(&self) -> Vec<String> {
        [&self.tests[..], &self.lints].concat()
    }
}
