//! cargo-nextest. Names are `binary-id path::to::test`.

use std::mem::take;

use crate::detect::{Parser, Step};
use crate::report::{Counts, Outcome};
use crate::run::Run;
use crate::text::{count, starts_with_any};

const FAILURES: &[&str] = &["FAIL", "XFAIL", "FL", "LKFAIL", "LEAK-FAIL", "TIMEOUT", "TMT", "SIG", "ABORT"];
const SIGNALS: &[&str] = &["ABRT", "SEGV", "KILL", "TERM", "BUS", "ILL", "FPE", "TRAP", "INT", "HUP", "QUIT", "PIPE"];
const STREAM_HEADINGS: &[&str] = &["stdout ─", "stderr ─", "output ─", "──── STD", "--- STD"];
const HARNESS_LINES: &[&str] = &["running 1 test", "test result: ", "failures:", "---- ", "Cancel"];

#[derive(Default)]
pub struct Nextest {
    has_started: bool,
    /// The path of the test whose output is being shown.
    test: String,
}

impl Parser for Nextest {
    fn opens(&mut self, line: &str) -> bool {
        is_start(line) || line.starts_with("     Summary [") && line.contains(" run: ")
    }

    fn read(&mut self, line: &str, run: &mut Run) -> Step {
        if is_start(line) {
            if self.has_started || run.summary.is_some() {
                return Step::Left;
            }
            self.has_started = true;
        } else if let Some((status, text)) = status_line(line) {
            run.end_explanation();
            if status != "Summary" {
                self.read_status(status, text, run);
                return Step::More;
            }
            let (passed, failed) = (count(text, &["passed"]), count(text, &["failed", "timed", "exec"]));
            run.summary = Some(Counts { passed, failed, skipped: count(text, &["skipped"]) });
            // Otherwise the failures are listed again, and by some settings only then.
            if failed == 0 {
                return Step::Done;
            }
        } else if run.summary.is_some() && line.starts_with("error: test run failed") {
            return Step::Done;
        } else if let Some(detail) = run.explanation().filter(|_| !self.is_boilerplate(line.trim_start())) {
            detail.push_output(line);
        }
        Step::More
    }

    fn finish(&mut self, _: &mut Run) {
        take(self);
    }
}

impl Nextest {
    fn read_status(&mut self, status: &str, text: &str, run: &mut Run) {
        let name = text.strip_prefix('(').and_then(|rest| rest.split_once(") ")).map_or(text, |(_, name)| name);
        let attempt = status.strip_prefix("TRY ").and_then(|rest| rest.split_once(' '));
        let outcome = match attempt.map_or(status, |(_, status)| status) {
            "PASS" | "LEAK" | "TIMEOUT-PASS" | "TMPASS" => Outcome::Passed,
            "SKIP" => Outcome::Skipped,
            status if status.starts_with("FLAKY") => Outcome::Passed,
            status if starts_with_any(status, FAILURES) || SIGNALS.contains(&status) => Outcome::Failed,
            _ => return,
        };
        run.is_confirmed = true;
        if attempt.is_some() {
            run.record_retry(name, outcome)
        } else {
            run.record(name, outcome)
        }
        if outcome == Outcome::Failed {
            run.explain(name);
            self.test = name.split_once(' ').map_or(name, |(_, test)| test).into();
        }
    }

    fn is_boilerplate(&self, text: &str) -> bool {
        starts_with_any(text, STREAM_HEADINGS)
            || starts_with_any(text, HARNESS_LINES)
            || text.chars().all(|rule| rule == '─' || rule == '-')
            || text == self.test
            || text.strip_prefix("test ").is_some_and(|rest| rest.starts_with(&self.test))
    }
}

fn is_start(line: &str) -> bool {
    line.starts_with("    Starting ") && line.contains(" across ") && line.contains(" binar")
}

/// The status fills twelve columns, so a line that a test printed, being indented, is not taken for one.
fn status_line(line: &str) -> Option<(&str, &str)> {
    let (status, rest) = line.split_at_checked(12)?;
    let (time, text) = rest.strip_prefix(" [")?.split_once("] ")?;
    time.ends_with(['s', ' ']).then(|| (status.trim_start(), text.trim_start()))
}
