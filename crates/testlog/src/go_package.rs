//! The output of one Go package's tests. Names are `package TestName/subtest`.

use std::collections::{HashMap, HashSet};

use crate::detail::{Detail, Kind};
use crate::report::{MAX_DETAILS, MAX_TESTS, Outcome};
use crate::run::{Run, UNFINISHED};
use crate::text::{before_duration, clip, indent, starts_with_any};

const VERDICTS: [(&str, Outcome); 3] =
    [("--- PASS: ", Outcome::Passed), ("--- FAIL: ", Outcome::Failed), ("--- SKIP: ", Outcome::Skipped)];
const MAX_OUTPUTS: usize = 20 * MAX_DETAILS;

#[derive(Default)]
pub struct Package {
    /// The test that output belongs to.
    pub current: String,
    /// Output that belongs to no test.
    pub stray: Detail,
    is_verbose: bool,
    has_timed_out: bool,
    running: HashSet<String>,
    /// The tests that a timeout's panic lists.
    hanging: Vec<String>,
    outputs: HashMap<String, Detail>,
    results: Vec<(String, Outcome)>,
}

impl Package {
    /// Whether the tests so far could not be a chance likeness.
    pub fn is_confirmed(&self) -> bool {
        !self.results.is_empty() && (self.is_verbose || self.results.len() > 1)
    }

    pub fn read(&mut self, line: &str) {
        let event = line.strip_prefix("=== ").and_then(|rest| rest.split_once(' '));
        if let Some((event @ ("RUN" | "CONT" | "NAME" | "PAUSE"), name)) = event {
            name.trim_start().clone_into(&mut self.current);
            if event == "RUN" && self.running.len() < MAX_TESTS {
                self.is_verbose = true;
                self.running.insert(self.current.clone());
            }
        } else if let Some((name, outcome)) = verdict(line).filter(|(name, _)| self.ends(name)) {
            self.current.clear();
            if outcome == Outcome::Failed {
                self.current.push_str(name);
            } else {
                self.outputs.remove(name);
            }
            if self.results.len() < MAX_TESTS || outcome == Outcome::Failed && self.results.len() < 2 * MAX_TESTS {
                self.results.push((name.into(), outcome));
            }
        } else if !matches!(line, "" | "PASS" | "FAIL" | "=== NAME")
            && !starts_with_any(line, &["FAIL\t", "coverage: "])
        {
            self.read_output(line);
        }
    }

    /// Under `-v`, a verdict on a test that never ran was printed by another test.
    fn ends(&mut self, name: &str) -> bool {
        self.running.remove(name) || !self.is_verbose
    }

    fn read_output(&mut self, line: &str) {
        if line.starts_with("panic: test timed out") {
            self.has_timed_out = true;
            self.stray = Detail::default();
        }
        if self.has_timed_out {
            let hanging = line.strip_prefix("\t\t").and_then(|rest| rest.split_once(" ("));
            if let Some((name, _)) = hanging.filter(|_| self.hanging.len() < MAX_DETAILS) {
                self.hanging.push(name.into());
            }
            return self.stray.push_output(line);
        }
        let output = if self.current.is_empty() {
            &mut self.stray
        } else if self.outputs.len() < MAX_OUTPUTS || self.outputs.contains_key(&self.current) {
            self.outputs.entry(self.current.clone()).or_default()
        } else {
            return;
        };
        // What `t.Error` and `t.Log` write is indented.
        if indent(line) >= 4 { output.push(line) } else { output.push_output(line) }
    }

    /// Hands the results to `run`. A package without an outcome was cut off.
    pub fn finish(mut self, package: &str, outcome: Option<Outcome>, run: &mut Run) {
        let package = clip(package, 300);
        let full = |name: &str| if package.is_empty() { name.into() } else { format!("{package} {name}") };
        if outcome != Some(Outcome::Passed) && self.hanging.is_empty() && self.running.contains(&self.current) {
            if !self.has_timed_out {
                self.stray = self.outputs.remove(&self.current).unwrap_or_default();
                self.stray.push_as(Kind::Frame, UNFINISHED);
            }
            self.hanging.push(self.current);
        }
        let failed = || self.results.iter().filter(|(_, outcome)| *outcome == Outcome::Failed).map(|(name, _)| name);
        let parents: HashSet<_> =
            failed().flat_map(|name| name.match_indices('/').take(16).map(|(at, _)| &name[..at])).collect();
        for (name, outcome) in &self.results {
            match self.outputs.get(name) {
                Some(output) if *outcome == Outcome::Failed => run.fail(&full(name), output),
                _ if parents.contains(&**name) => run.record_group(&full(name), *outcome),
                _ => run.record(&full(name), *outcome),
            }
        }
        self.hanging.iter().for_each(|name| run.fail(&full(name), &self.stray));
        let is_unexplained = self.hanging.is_empty() && (self.has_timed_out || failed().next().is_none());
        match outcome {
            Some(Outcome::Failed) if is_unexplained => run.fail(&package, &self.stray),
            Some(Outcome::Skipped) | None => {}
            Some(outcome) => run.record_group(&package, outcome),
        }
    }
}

/// It need not start the line, since a test may print without a newline.
pub fn verdict(line: &str) -> Option<(&str, Outcome)> {
    let text = before_duration(line)?;
    VERDICTS.iter().find_map(|(mark, outcome)| Some((text.split_once(mark)?.1, *outcome)))
}
