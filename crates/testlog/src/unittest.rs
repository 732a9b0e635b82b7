//! Python's unittest, and Django's runner. Names are dotted paths, and a subtest fails the test that holds it.

use std::mem::{replace, take};

use crate::detail::Kind;
use crate::detect::{Parser, Step};
use crate::report::{Counts, Outcome};
use crate::run::Run;
use crate::text::{between, starts_with_any};

const FIXTURES: &[&str] = &["setUpClass", "tearDownClass", "setUpModule", "tearDownModule"];

#[derive(Default)]
pub struct Unittest {
    has_begun: bool,
    after_rule: bool,
    in_failures: bool,
    in_heading: bool,
    has_docstring: bool,
    in_captured: bool,
    ran: Option<u32>,
    /// Failures in the summary that are not among the tests that ran: fixtures, and further ones of the same test.
    surplus: u32,
    last_failure: String,
}

impl Parser for Unittest {
    fn opens(&mut self, line: &str) -> bool {
        line.starts_with("test") && started(line).is_some() || heading(line).is_some() || ran(line).is_some()
    }

    fn read(&mut self, line: &str, run: &mut Run) -> Step {
        let after_rule = replace(&mut self.after_rule, is_rule(line, b'='));
        let is_first = !replace(&mut self.has_begun, true);
        // Only a docstring's first line stands between a heading and its rule, so this heading was some other error.
        if self.in_heading && !run.is_confirmed && !is_rule(line, b'-') && replace(&mut self.has_docstring, true) {
            return Step::Left;
        }
        if let Some(counts) = self.ran.and_then(|ran| summary(line, ran, self.surplus)) {
            run.summary = Some(counts);
            return Step::Done;
        }
        if let Some(ran) = ran(line).filter(|_| !self.in_captured) {
            run.end_explanation();
            self.ran = Some(ran);
        } else if let Some((name, subtest)) = heading(line).filter(|_| after_rule || is_first) {
            if name == self.last_failure || FIXTURES.iter().any(|fixture| line.contains(&format!(": {fixture} ("))) {
                self.surplus = self.surplus.saturating_add(1);
            }
            run.stop(None);
            run.explain(&name);
            run.add_to_explanation(subtest.trim_start());
            (self.in_failures, self.in_heading, self.in_captured, self.last_failure) = (true, true, false, name);
        } else if is_rule(line, b'-') {
            run.is_confirmed |= self.in_heading;
            (self.in_heading, self.in_captured) = (false, false);
        } else if !self.in_failures {
            read_progress(line, run);
        } else if let Some(detail) = run.explanation().filter(|_| !self.in_heading && !self.after_rule) {
            self.in_captured |= matches!(line, "Stdout:" | "Stderr:");
            if self.in_captured { detail.push_as(Kind::Output, line) } else { detail.push(line) }
        }
        Step::More
    }

    fn finish(&mut self, _: &mut Run) {
        take(self);
    }
}

fn read_progress(line: &str, run: &mut Run) {
    let mut rest = line;
    // Before Python 3.11, a test with failed subtests leaves its line open for the next test.
    while let Some((name, after)) = started(rest.trim_start()) {
        run.start(&name);
        rest = after.trim_start_matches(" ...");
    }
    let verdict = rest.split_once(" ... ").map_or(rest, |(_, verdict)| verdict).trim_start();
    let outcome = match verdict {
        "ok" => Outcome::Passed,
        "FAIL" | "ERROR" | "unexpected success" => Outcome::Failed,
        "expected failure" => Outcome::Skipped,
        _ if verdict.starts_with("skipped ") => Outcome::Skipped,
        _ => return run.printed(verdict),
    };
    run.is_confirmed |= run.stop(Some(outcome)).is_some();
}

fn is_rule(line: &str, rule: u8) -> bool {
    line.as_bytes() == [rule; 70]
}

/// Splits off `test_a (module.Class)` or, since Python 3.11, `test_a (module.Class.test_a)`.
fn description(text: &str) -> Option<(String, &str)> {
    let (method, rest) = text.split_once(' ')?;
    let (path, rest) = rest.strip_prefix('(')?.split_once(')')?;
    let is_dotted = |text: &str| {
        !text.is_empty() && text.chars().all(|letter| letter.is_alphanumeric() || "_.-<>".contains(letter))
    };
    if !is_dotted(method) || !is_dotted(path) {
        return None;
    }
    let name = if path.starts_with("unittest.loader.") {
        method.into()
    } else if FIXTURES.contains(&method) || path.strip_suffix(method).is_some_and(|class| class.ends_with('.')) {
        path.into()
    } else {
        format!("{path}.{method}")
    };
    Some((name, rest))
}

fn started(line: &str) -> Option<(String, &str)> {
    description(line).filter(|(_, rest)| rest.is_empty() || rest.contains(" ..."))
}

fn heading(line: &str) -> Option<(String, &str)> {
    description(["FAIL: ", "ERROR: ", "UNEXPECTED SUCCESS: "].iter().find_map(|word| line.strip_prefix(word))?)
}

fn ran(line: &str) -> Option<u32> {
    let (number, rest) = between(line, "Ran ", "s")?.split_once(' ')?;
    number.parse().ok().filter(|_| starts_with_any(rest, &["test in ", "tests in "]))
}

fn summary(line: &str, ran: u32, surplus: u32) -> Option<Counts> {
    let rest = ["OK", "FAILED", "NO TESTS RAN"].iter().find_map(|word| line.strip_prefix(word))?;
    let parts = if rest.is_empty() { rest } else { between(rest, " (", ")")? };
    let sum = |labels: &[&str]| {
        let parts = parts.split(", ").filter_map(|part| part.split_once('=')).filter(|part| labels.contains(&part.0));
        parts.filter_map(|(_, number)| number.parse().ok()).fold(0, u32::saturating_add)
    };
    let (failed, skipped) =
        (sum(&["failures", "errors", "unexpected successes"]), sum(&["skipped", "expected failures"]));
    Some(Counts { passed: ran.saturating_sub(failed.saturating_sub(surplus)).saturating_sub(skipped), failed, skipped })
}
