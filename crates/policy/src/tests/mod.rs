//! Every command here is only judged, never run.

mod commands;
mod files;
mod hostile;
mod labelled;
mod rules;

use std::fs;
use std::path::PathBuf;

use shiftboss_core::{Action, Decision};
use tempfile::TempDir;

use crate::{Judgement, Policy, Setup};

/// A policy for an empty workspace in an empty home directory.
struct Fixture {
    policy: Policy,
    workspace: PathBuf,
    home: PathBuf,
    _root: TempDir,
}

impl Fixture {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(adjust: impl FnOnce(&mut Setup)) -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap().join("home");
        let workspace = home.join("project");
        fs::create_dir_all(&workspace).unwrap();
        let mut setup = Setup { workspace: workspace.clone(), home: home.clone(), ..Setup::default() };
        adjust(&mut setup);
        Self { policy: Policy::new(setup), workspace, home, _root: root }
    }

    /// Judges an action that is written as a rule would name it.
    fn judge(&self, action: &str) -> Judgement {
        self.policy.judge(&match action.split_once(':') {
            Some(("read", path)) => Action::Read { path: path.into() },
            Some(("edit", path)) => Action::Edit { path: path.into() },
            _ => Action::Command { command: action.to_owned() },
        })
    }

    #[track_caller]
    fn expect(&self, decision: Decision, actions: &[&str]) {
        for action in actions {
            let judgement = self.judge(action);
            assert_eq!(judgement.decision, decision, "{action}: {}", judgement.reason);
        }
    }

    fn create(&self, path: &str) {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }

    fn link(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.workspace.join(name)).unwrap();
    }
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|item| item.to_string()).collect()
}

fn labelled_commands() -> Vec<(String, String)> {
    let files = [
        include_str!("harmless.txt"),
        include_str!("destructive.txt"),
        include_str!("risky.txt"),
        include_str!("mixed.txt"),
    ];
    files.into_iter().flat_map(labelled::cases).collect()
}
