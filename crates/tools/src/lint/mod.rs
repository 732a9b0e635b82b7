//! Runs the project's linters around each edit, and tells the agent only what the edit brought.

mod findings;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use shiftboss_core::Event;
use shiftboss_core::text::clip_middle;
use shiftboss_sandbox::{Ending, Invocation};

use self::findings::Finding;
use crate::{Toolbox, lock};

/// A slower linter would cost more than its advice is worth. A configured one still runs with the checks.
const PATIENCE: Duration = Duration::from_secs(20);
const MOST_FINDINGS: usize = 10;
const LONGEST_FINDING: usize = 1500;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Linter {
    pub command: String,
    /// The endings of the files that it cares about. Empty for all.
    pub endings: &'static [&'static str],
    pub target: Target,
}

/// What goes after a linter's command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Nothing,
    Files,
    Folders,
}

/// A file that an edit changes, and the lines that it writes, from 1.
pub struct Touched {
    path: PathBuf,
    lines: Vec<Range<usize>>,
}

#[derive(Default)]
pub struct LintMemory(Mutex<State>);

#[derive(Default)]
struct State {
    /// By command line: its findings when it last ran.
    last: HashMap<String, Vec<Finding>>,
    /// The keys of those that the agent brought.
    brought: BTreeSet<String>,
    too_slow: BTreeSet<String>,
}

/// Each finding that names a place: a key that outlasts moved lines, and the finding in one line.
pub fn placed_findings(output: &str) -> Vec<(String, String)> {
    let line = |text: &str| {
        text.lines()
            .take(if text.contains("--> ") || text.contains("\n  ") { 2 } else { 1 })
            .map(str::trim)
            .collect::<Vec<_>>()
            .join(" ")
    };
    findings::read(output, false).into_iter().map(|finding| (finding.key, line(&finding.text))).collect()
}

impl Touched {
    pub fn by(path: &Path, diff: &str) -> Self {
        let (mut lines, mut number) = (Vec::new(), 0);
        for line in diff.lines().skip(2) {
            if let Some((_, start)) = line.strip_prefix("@@").and_then(|header| header.split_once('+')) {
                number = start.split([',', ' ']).next().and_then(|digits| digits.parse().ok()).unwrap_or_default();
            } else if line.starts_with(['+', '-', ' ']) {
                lines.extend((!line.starts_with(' ')).then_some(number..number + 1));
                number += usize::from(!line.starts_with('-'));
            }
        }
        Self { path: path.to_owned(), lines }
    }

    /// Whether both change the same place, give or take a line.
    pub fn meets(&self, other: &Self) -> bool {
        let is_near = |ours: &Range<usize>| {
            other
                .lines
                .get(other.lines.partition_point(|theirs| theirs.end < ours.start))
                .is_some_and(|theirs| theirs.start <= ours.end)
        };
        self.path == other.path && self.lines.iter().any(is_near)
    }

    fn holds(&self, finding: &Finding) -> bool {
        let path = Path::new(finding.path.trim_start_matches("./"));
        (path.ends_with(&self.path) || self.path.ends_with(path))
            && self.lines.iter().any(|lines| lines.contains(&finding.line))
    }
}

impl Linter {
    /// `None` when it has nothing to look at.
    fn line_for<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Option<String> {
        let cares = |path: &&Path| {
            self.endings.is_empty()
                || self.endings.iter().any(|ending| path.extension().is_some_and(|found| found == *ending))
        };
        let words = paths.filter(cares).filter_map(|path| {
            // With `./`, no name can pass for an option.
            let target = Path::new(".").join(if self.target == Target::Folders { path.parent()? } else { path });
            Some(format!(" {}", shlex::try_quote(target.to_str()?).ok()?))
        });
        let words = Some(words.collect::<BTreeSet<_>>()).filter(|words| !words.is_empty())?;
        Some(self.command.clone() + &String::from_iter(words.into_iter().filter(|_| self.target != Target::Nothing)))
    }
}

impl Toolbox {
    /// Each linter that cares about the edit, with what it finds beforehand.
    pub(crate) async fn lint_before(&self, touched: &[Touched]) -> Vec<(&Linter, Vec<Finding>)> {
        let paths = || touched.iter().map(|file| &*file.path);
        let mut known = Vec::new();
        for linter in self.linters.iter().filter(|linter| linter.line_for(paths()).is_some()) {
            let exists = |path: &&Path| linter.target != Target::Files || self.files.root().join(path).exists();
            let findings = match linter.line_for(paths().filter(exists)) {
                None => Some(Vec::new()),
                Some(line) if let Some(last) = self.memory.lint.last(&line) => Some(last),
                Some(line) => self.lint(linter, line).await,
            };
            known.extend(findings.map(|findings| (linter, findings)));
        }
        known
    }

    pub(crate) async fn lint_after(&self, known: Vec<(&Linter, Vec<Finding>)>, touched: &[Touched]) -> Vec<String> {
        let is_touched = |finding: &Finding| touched.iter().any(|file| file.holds(finding));
        let mut reports = Vec::new();
        self.memory.lint.forget_findings();
        for (linter, before) in known {
            let Some(line) = linter.line_for(touched.iter().map(|file| &*file.path)) else { continue };
            let Some(after) = self.lint(linter, line).await else { continue };
            let (new, old) = findings::split(&before, &after, is_touched);
            let brought = &mut lock(&self.memory.lint.0).brought;
            // One of the agent's own that outlives a rewrite of its line is a repair that failed.
            let unrepaired: Vec<_> =
                old.into_iter().filter(|finding| brought.contains(&finding.key) && is_touched(finding)).collect();
            let mut shown = Vec::new();
            for (finding, is_new) in
                new.iter().map(|finding| (finding, true)).chain(unrepaired.iter().map(|finding| (finding, false)))
            {
                brought.insert(finding.key.clone());
                self.memory.ruts.linted(&finding.key, &finding.text, is_new);
                shown.push(clip_middle(&finding.text, LONGEST_FINDING));
            }
            if let more @ 1.. = shown.len().saturating_sub(MOST_FINDINGS) {
                shown.splice(MOST_FINDINGS.., [format!("and {more} more").into()]);
            }
            reports.extend(
                (!shown.is_empty()).then(|| format!("New findings of `{}`:\n{}", linter.command, shown.join("\n"))),
            );
        }
        reports
    }

    async fn lint(&self, linter: &Linter, line: String) -> Option<Vec<Finding>> {
        if lock(&self.memory.lint.0).too_slow.contains(&linter.command) {
            return None;
        }
        let captured = self.capture(Invocation::check(&line), PATIENCE, &self.cancel()).await.ok()?;
        let mut state = lock(&self.memory.lint.0);
        match captured.ending {
            Ending::Exited => {
                let found = findings::read(
                    &self.scrubber.scrub(&captured.output),
                    captured.code != 0 && linter.endings.is_empty(),
                );
                Some(state.last.entry(line).insert_entry(found).get().clone())
            }
            Ending::TimedOut => {
                state.too_slow.insert(linter.command.clone());
                (self.emit)(Event::notice(format!(
                    "`{}` takes over {} s, so it no longer runs after each edit",
                    linter.command,
                    PATIENCE.as_secs()
                )));
                None
            }
            Ending::Cancelled => None,
        }
    }
}

impl LintMemory {
    fn last(&self, line: &str) -> Option<Vec<Finding>> {
        lock(&self.0).last.get(line).cloned()
    }

    /// They hold only until something else may have changed a file.
    pub fn forget_findings(&self) {
        lock(&self.0).last.clear();
    }
}
