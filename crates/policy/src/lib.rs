//! Decides whether a command, read or edit is allowed, asked about or denied.

use std::io;
use std::path::{Path, PathBuf};

use shiftboss_core::{Action, Decision};

#[derive(Debug, Clone, Default)]
pub struct Setup {
    pub workspace: PathBuf,
    pub home: PathBuf,
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    pub checks: Vec<String>,
    pub protect: Vec<String>,
    pub rule_files: Vec<PathBuf>,
    pub read_only: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Judgement {
    pub decision: Decision,
    pub reason: String,
    pub setting: Option<String>,
    pub rules: Vec<String>,
    pub only_unknown: bool,
    pub hosts: Vec<String>,
    pub installs: bool,
    pub writes_git: bool,
}

#[derive(Debug)]
pub struct Policy(Setup);

impl Policy {
    pub fn new(setup: Setup) -> Self {
        Self(setup)
    }

    pub fn judge(&self, action: &Action) -> Judgement {
        let inside = |path| resolve(&self.0.workspace, path).is_ok_and(|path| path.starts_with(&self.0.workspace));
        let allowed = match action {
            Action::Command { command } => self.0.checks.contains(command),
            Action::Read { path } => inside(path),
            Action::Edit { path } => inside(path) && !self.0.read_only && !is_guarded(path),
        };
        Judgement {
            decision: if allowed { Decision::Allow } else { Decision::Ask },
            reason: format!("`{action}` is {}known to be harmless", if allowed { "" } else { "not " }),
            setting: None,
            rules: Vec::new(),
            only_unknown: !allowed && matches!(action, Action::Command { .. }),
            hosts: Vec::new(),
            installs: false,
            writes_git: false,
        }
    }
}

pub fn check_rule(rule: &str) -> Result<(), String> {
    if rule.trim().is_empty() { Err("the rule is empty".into()) } else { Ok(()) }
}

pub fn is_guarded(relative_path: &Path) -> bool {
    [".github/workflows", ".husky", ".envrc"].iter().any(|guarded| relative_path.starts_with(guarded))
}

pub fn resolve(workspace: &Path, path: &Path) -> io::Result<PathBuf> {
    let path = workspace.join(path);
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Err(_), Some(parent), Some(name)) => Ok(resolve(workspace, parent)?.join(name)),
        (resolved, ..) => resolved,
    }
}
