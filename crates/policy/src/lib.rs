//! Decides whether a command, read or edit is allowed, asked about or denied.
//!
//! A line is parsed as bash would parse it, every command and path in it is judged, and the strictest answer holds.
//! Whatever is unknown, computed or unparsable is asked about. The policy only decides prompts: the sandbox is the
//! boundary, which is why a project's tests may run although they can do anything.
//!
//! `shell` walks a line, `programs` says what one command does, `files` judges a path, and `rules` holds the user's
//! exceptions.
#![deny(missing_docs)]

mod checks;
mod files;
mod judgement;
mod mcp;
mod paths;
mod places;
mod programs;
mod rules;
mod shell;
#[cfg(test)]
mod tests;
mod wildcard;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use shiftboss_core::{Action, Decision};

use crate::checks::Checks;
use crate::files::{Access, Files};
pub use crate::judgement::Judgement;
use crate::judgement::{Concern, Finding, Report};
use crate::mcp::McpRules;
pub use crate::paths::resolve;
pub use crate::places::is_guarded;
use crate::rules::CommandRules;
pub use crate::rules::check_rule;

/// What a [`Policy`] knows about one run.
#[derive(Debug, Clone, Default)]
pub struct Setup {
    /// The workspace's canonical path.
    pub workspace: PathBuf,
    /// The user's home directory.
    pub home: PathBuf,
    /// The user's rules that allow: each a command pattern, `edit:PATH`, `read:PATH` or `mcp:SERVER/TOOL`.
    pub allow: Vec<String>,
    /// The user's rules that ask.
    pub ask: Vec<String>,
    /// Ask rules from a project that is not trusted. Unlike the user's, they never soften a denial.
    pub untrusted_ask: Vec<String>,
    /// The user's rules that deny.
    pub deny: Vec<String>,
    /// The project's own check lines, allowed as written and with extra harmless arguments.
    pub checks: Vec<String>,
    /// Path patterns that no rule makes editable. A folder covers what is in it.
    pub protect: Vec<String>,
    /// This run's configuration files. No rule makes them, or anything under `.shiftboss`, editable.
    pub rule_files: Vec<PathBuf>,
    /// The MCP servers that can reach no more than a command can.
    pub confined_servers: Vec<String>,
    /// Denies every [`Action::Edit`]. Commands are judged as usual, as the sandbox stops their writes.
    pub read_only: bool,
}

/// The default policy with one run's rules laid over it.
#[derive(Debug)]
pub struct Policy {
    files: Files,
    commands: CommandRules,
    checks: Checks,
    mcp: McpRules,
    read_only: bool,
    /// A malformed ask or deny rule. Skipping it would allow what the user meant to stop.
    broken_rule: Option<String>,
    /// The same policy without the untrusted rules, when there are any. Its denials stand.
    trusted: Option<Box<Policy>>,
}

impl Policy {
    /// Builds the policy. While an ask or deny rule fails [`check_rule`], everything is denied.
    pub fn new(mut setup: Setup) -> Self {
        let untrusted = std::mem::take(&mut setup.untrusted_ask);
        let trusted = (!untrusted.is_empty()).then(|| Box::new(Self::new(setup.clone())));
        setup.ask.extend(untrusted);
        Self {
            trusted,
            files: Files::new(&setup),
            commands: CommandRules::new(&setup),
            checks: Checks::new(&setup.checks),
            mcp: McpRules::new(&setup),
            read_only: setup.read_only,
            broken_rule: setup.ask.iter().chain(&setup.deny).find_map(|rule| check_rule(rule).err()),
        }
    }

    /// Judges one action. Never panics, and never allows what is broken, unparsable, too long or too deep.
    pub fn judge(&self, action: &Action) -> Judgement {
        let trusted = self.trusted.as_ref().map(|policy| policy.judge(action));
        if let Some(denial) = trusted.filter(|judgement| judgement.decision == Decision::Deny) {
            return denial;
        }
        catch_unwind(AssertUnwindSafe(|| self.examine(action)))
            .unwrap_or_else(|_| Report::forbidden("the policy broke on this input; write it more simply"))
            .conclude()
    }

    fn examine(&self, action: &Action) -> Report {
        if let Some(why) = &self.broken_rule {
            return Report::forbidden(format!("nothing is allowed until the policy's rules are fixed: {why}"));
        }
        match action {
            Action::Command { command } => shell::examine(self, command),
            Action::Read { path } => self.examine_file(Access::Read, path),
            Action::Edit { .. } if self.read_only => Report::forbidden("this run is read-only, so it edits no files"),
            Action::Edit { path } => self.examine_file(Access::Edit, path),
            Action::Mcp { server, tool, .. } => {
                Report { findings: vec![self.mcp.judge(server, tool)], ..Report::default() }
            }
        }
    }

    fn examine_file(&self, access: Access, path: &Path) -> Report {
        let finding = self.files.judge(access, &self.files.workspace.join(path)).unwrap_or_else(|| {
            let verb = if access == Access::Read { "reading" } else { "editing" };
            Finding::new(Concern::None, format!("{verb} {} is allowed", judgement::quote(&path.to_string_lossy())))
        });
        Report { findings: vec![finding], ..Report::default() }
    }
}
