//! What a log says, and the short form of it that a model reads.

use serde::{Deserialize, Serialize};

use crate::detail::MAX_BYTES;
use crate::text::clip;

pub(crate) const MAX_TESTS: usize = 200_000;
pub(crate) const MAX_DETAILS: usize = 50;
const EXPLAINED: usize = 3;
const LISTED: usize = 20;
const DIGEST_BYTES: usize = 9_900;

/// The results of every run in a log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// Each runner once, in the order of the log.
    pub runners: Vec<Runner>,
    /// Summed over the runs. A runner's own summary wins over counting its lines.
    pub counts: Counts,
    /// In the order in which the log explains them, then those that it only names.
    pub failures: Vec<Failure>,
    /// Every test the log names, up to 200,000. Also the Go packages and JavaScript files and suites that hold them,
    /// which `counts` leaves out unless they failed by themselves.
    pub tests: Vec<(String, Outcome)>,
    /// A run stopped before its summary, so tests may be missing.
    pub cut_off: bool,
}

/// How many tests ended each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Zero for `go test` without `-v` or `-json`, which does not say.
    pub passed: u32,
    /// Includes errors, and tests that could not be built or loaded.
    pub failed: u32,
    /// Includes expected failures.
    pub skipped: u32,
}

/// A failed test, or a file or package that could not run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// As in [`Report::tests`].
    pub name: String,
    /// The message and frames, in about 40 lines and at most 2.5 kB. Empty after the first 50 failures.
    pub detail: String,
}

/// How a test ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
}

/// The program or format that a log came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs)]
pub enum Runner {
    Pytest,
    Unittest,
    #[strum(to_string = "cargo test")]
    Cargo,
    Nextest,
    #[strum(to_string = "go test")]
    Go,
    Jest,
    Vitest,
    #[strum(to_string = "node --test")]
    Node,
    #[strum(to_string = "JUnit XML")]
    Junit,
}

impl Counts {
    pub(crate) fn add_one(&mut self, outcome: Outcome) {
        let count = match outcome {
            Outcome::Passed => &mut self.passed,
            Outcome::Failed => &mut self.failed,
            Outcome::Skipped => &mut self.skipped,
        };
        *count = count.saturating_add(1);
    }

    pub(crate) fn combine(self, other: Self, with: fn(u32, u32) -> u32) -> Self {
        Self {
            passed: with(self.passed, other.passed),
            failed: with(self.failed, other.failed),
            skipped: with(self.skipped, other.skipped),
        }
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        self.combine(other, u32::saturating_add)
    }
}

impl Report {
    /// Adds the results of a later run.
    pub fn merge(&mut self, other: Report) {
        for runner in other.runners {
            if !self.runners.contains(&runner) {
                self.runners.push(runner);
            }
        }
        self.counts = self.counts.plus(other.counts);
        self.cut_off |= other.cut_off;
        self.tests.extend(other.tests.into_iter().take(MAX_TESTS.saturating_sub(self.tests.len())));
        for mut failure in other.failures.into_iter().take(MAX_TESTS.saturating_sub(self.failures.len())) {
            if self.failures.len() >= MAX_DETAILS {
                failure.detail = String::new();
            }
            self.failures.push(failure);
        }
    }

    /// Whether `name` stands for a whole file, package or binary, such as one that could not be loaded.
    pub fn is_container(&self, name: &str) -> bool {
        self.runners.iter().all(|runner| match runner {
            Runner::Pytest => !name.contains("::"),
            Runner::Unittest => !name.contains('.') || name.contains("setUp"),
            Runner::Cargo | Runner::Nextest => name.ends_with(')'),
            Runner::Go => !name.contains(' '),
            Runner::Jest | Runner::Vitest => !name.contains(" > "),
            Runner::Node => [".js", ".mjs", ".cjs", ".ts", ".mts"].iter().any(|ending| name.ends_with(ending)),
            Runner::Junit => false,
        })
    }

    /// A line of counts, the first three failures in detail and the names of up to 20 more, in under 10 kB.
    pub fn digest(&self) -> String {
        let mut digest = self.headline();
        let (explained, others) = self.failures.split_at(self.failures.len().min(EXPLAINED));
        for Failure { name, detail } in explained {
            digest += format!("\n\nFAILED {}\n{}", clip(name, 300), clip(detail, MAX_BYTES)).trim_end();
        }
        if !others.is_empty() {
            digest += "\n\nAlso failed:";
        }
        let mut unlisted = others.len();
        for Failure { name, .. } in others.iter().take(LISTED) {
            let line = format!("\n{}", clip(name, 200));
            if digest.len() + line.len() > DIGEST_BYTES {
                break;
            }
            digest += &line;
            unlisted -= 1;
        }
        if self.failures.len() >= MAX_TESTS {
            unlisted += (self.counts.failed as usize).saturating_sub(self.failures.len());
        }
        if unlisted > 0 {
            digest += &format!("\nand {unlisted} more");
        }
        digest
    }

    fn headline(&self) -> String {
        let runners: Vec<_> = self.runners.iter().map(Runner::to_string).collect();
        let Counts { passed, failed, skipped } = self.counts;
        let counts = [(failed, "failed"), (passed, "passed"), (skipped, "skipped")];
        let counts: Vec<_> = counts.iter().filter(|(n, _)| *n > 0).map(|(n, word)| format!("{n} {word}")).collect();
        let counts = match (counts.is_empty(), self.tests.is_empty() && !self.cut_off) {
            (false, _) => &counts.join(", "),
            (true, false) => "no failures",
            (true, true) => "no tests ran",
        };
        let note = if self.cut_off { " (a run stopped before its summary)" } else { "" };
        format!("{}: {counts}{note}", clip(&runners.join(", "), 120))
    }
}
