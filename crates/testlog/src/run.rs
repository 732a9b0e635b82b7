//! The results of one run, as a parser gathers them.

use std::collections::HashMap;

use crate::detail::{Detail, Kind, MAX_BYTES, MAX_LINES};
use crate::report::{Counts, Failure, MAX_DETAILS, MAX_TESTS, Outcome, Report, Runner};
use crate::text::clip;

const MAX_NAME: usize = 1000;
pub const UNFINISHED: &str = "The run stopped during this test.";

struct Test {
    name: String,
    outcome: Outcome,
    is_group: bool,
    failure: Option<usize>,
}

#[derive(Default)]
pub struct Run {
    /// The runner's own counts.
    pub summary: Option<Counts>,
    /// Counts from progress marks, for a run without a summary.
    pub progress: Counts,
    /// The lines so far are more than a chance likeness, so the run counts even without a summary.
    pub is_confirmed: bool,
    /// What was printed just before the run was recognised.
    pub preceding: Detail,
    /// Put before each name, for a runner whose names are only unique within a binary.
    pub prefix: String,
    tests: Vec<Test>,
    by_name: HashMap<String, usize>,
    failures: Vec<(usize, String)>,
    beyond_cap: Counts,
    running: Option<(String, Detail)>,
    explaining: Option<(String, Detail)>,
}

impl Run {
    /// A name that is given twice is one test, which failed if it ever did.
    pub fn record(&mut self, name: &str, outcome: Outcome) {
        match self.test(name, outcome, false) {
            Some(at) if self.tests[at].outcome != Outcome::Failed => self.tests[at].outcome = outcome,
            Some(_) => {}
            None => self.beyond_cap.add_one(outcome),
        }
    }

    /// Records an attempt that overrules the earlier ones.
    pub fn record_retry(&mut self, name: &str, outcome: Outcome) {
        if let Some(at) = self.test(name, outcome, false) {
            self.tests[at].outcome = outcome;
        }
    }

    /// Records a package, file or suite, which is named but not counted.
    pub fn record_group(&mut self, name: &str, outcome: Outcome) {
        self.test(name, outcome, true);
    }

    pub fn has_failed(&self, name: &str) -> bool {
        self.find(name).is_some_and(|test| test.outcome == Outcome::Failed && !test.is_group)
    }

    pub fn is_explained(&self, name: &str) -> bool {
        self.find(name).is_some_and(|test| test.failure.is_some())
    }

    /// Records a failure with its detail. A test that fails again gains the new detail if there is room.
    pub fn fail(&mut self, name: &str, detail: &Detail) {
        self.record(name, Outcome::Failed);
        let Some(&at) = self.by_name.get(&*clip(name, MAX_NAME)) else { return };
        self.tests[at].is_group = false;
        let failure = *self.tests[at].failure.get_or_insert(self.failures.len());
        if failure == self.failures.len() {
            self.failures.push((at, String::new()));
        }
        if failure < MAX_DETAILS {
            let (known, new) = (&mut self.failures[failure].1, detail.render());
            let fits = known.len() + new.len() < MAX_BYTES && known.lines().chain(new.lines()).count() <= MAX_LINES;
            if known.is_empty() {
                *known = new;
            } else if fits && !known.contains(&new) {
                known.extend(["\n", &new]);
            }
        }
    }

    /// Begins the text that explains a failure.
    pub fn explain(&mut self, name: &str) {
        self.end_explanation();
        self.explaining = Some((name.into(), Detail::default()));
    }

    /// Where that text goes, unless it would not be kept.
    pub fn explanation(&mut self) -> Option<&mut Detail> {
        self.explaining.as_mut().filter(|_| self.failures.len() < MAX_DETAILS).map(|(_, detail)| detail)
    }

    pub fn add_to_explanation(&mut self, line: &str) {
        if let Some(detail) = self.explanation() {
            detail.push(line);
        }
    }

    pub fn end_explanation(&mut self) {
        if let Some((name, detail)) = self.explaining.take() {
            self.fail(&name, &detail);
        }
    }

    /// Notes a test whose outcome comes after its output. It is blamed if the run stops first.
    pub fn start(&mut self, name: &str) {
        self.running = Some((name.into(), Detail::default()));
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn printed(&mut self, line: &str) {
        if let Some((_, output)) = &mut self.running {
            output.push_output(line);
        }
    }

    pub fn stop(&mut self, outcome: Option<Outcome>) -> Option<String> {
        let (name, _) = self.running.take()?;
        outcome.into_iter().for_each(|outcome| self.record(&name, outcome));
        Some(name)
    }

    pub fn into_report(mut self, runner: Runner, cut_off: bool) -> Report {
        self.end_explanation();
        if let Some((name, mut output)) = self.running.take().filter(|_| self.summary.is_none()) {
            output.push_as(Kind::Frame, UNFINISHED);
            self.fail(&name, &output);
        }
        let mut counted = self.beyond_cap;
        for (at, test) in self.tests.iter().enumerate().filter(|(_, test)| !test.is_group) {
            counted.add_one(test.outcome);
            if test.outcome == Outcome::Failed && test.failure.is_none() {
                self.failures.push((at, String::new()));
            }
        }
        let name = |test: &Test| [&*self.prefix, &test.name].concat();
        let failures = self.failures.into_iter().filter(|(at, _)| self.tests[*at].outcome == Outcome::Failed);
        Report {
            runners: vec![runner],
            counts: self.summary.unwrap_or(counted.combine(self.progress, u32::max)),
            failures: failures.map(|(at, detail)| Failure { name: name(&self.tests[at]), detail }).collect(),
            tests: self.tests.iter().map(|test| (name(test), test.outcome)).collect(),
            cut_off,
        }
    }

    fn find(&self, name: &str) -> Option<&Test> {
        self.by_name.get(&*clip(name, MAX_NAME)).map(|&at| &self.tests[at])
    }

    fn test(&mut self, name: &str, outcome: Outcome, is_group: bool) -> Option<usize> {
        let name = clip(name, MAX_NAME);
        if let Some(&at) = self.by_name.get(&*name) {
            return Some(at);
        }
        // The first failures are worth keeping however many tests passed before them.
        if self.tests.len() >= MAX_TESTS + if outcome == Outcome::Failed { MAX_DETAILS } else { 0 } {
            return None;
        }
        self.by_name.insert(name.to_string(), self.tests.len());
        self.tests.push(Test { name: name.into(), outcome, is_group, failure: None });
        Some(self.tests.len() - 1)
    }
}
