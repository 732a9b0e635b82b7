//! `go test -json`, in which the output of several packages is interleaved.

use std::collections::BTreeMap;
use std::mem::take;

use serde::Deserialize;

use crate::detect::{Parser, Step};
use crate::go_build::BuildErrors;
use crate::go_package::Package;
use crate::report::Outcome;
use crate::run::Run;
use crate::text::starts_with_any;

const MAX_OPEN_PACKAGES: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
    failed_build: String,
}

#[derive(Default)]
pub struct GoJson {
    build_errors: BuildErrors,
    packages: BTreeMap<String, Package>,
}

impl Parser for GoJson {
    fn opens(&mut self, line: &str) -> bool {
        self.test_event(line).is_some()
    }

    fn read(&mut self, line: &str, run: &mut Run) -> Step {
        let Some(Event { action, package: name, test, output, failed_build }) = self.test_event(line) else {
            return Step::More;
        };
        if self.packages.len() >= MAX_OPEN_PACKAGES && !self.packages.contains_key(&name) {
            return Step::More;
        }
        let outcome = match &*action {
            "pass" if test.is_empty() => Outcome::Passed,
            "fail" if test.is_empty() => Outcome::Failed,
            "skip" if test.is_empty() => Outcome::Skipped,
            _ => {
                let package = self.packages.entry(name).or_default();
                if action == "output" {
                    if !test.is_empty() {
                        package.current = test;
                    }
                    package.read(output.trim_end());
                }
                run.is_confirmed |= action == "run";
                return Step::More;
            }
        };
        let package = self.packages.remove(&name).unwrap_or_default();
        match failed_build.split_terminator(' ').next().and_then(|culprit| self.build_errors.of(culprit)) {
            Some(errors) => run.fail(&name, errors),
            None => package.finish(&name, Some(outcome), run),
        }
        run.is_confirmed = true;
        if self.packages.is_empty() { Step::Done } else { Step::More }
    }

    fn finish(&mut self, run: &mut Run) {
        take(&mut self.packages).into_iter().for_each(|(name, package)| package.finish(&name, None, run));
    }
}

impl GoJson {
    /// Keeps the compiler's events aside.
    fn test_event(&mut self, line: &str) -> Option<Event> {
        if !starts_with_any(line, &["{\"Time\":", "{\"Action\":", "{\"ImportPath\":"]) {
            return None;
        }
        // A long line was cut inside its output, which is the last field.
        let repaired = |_| serde_json::from_str(&format!("{}\"}}", line.trim_end_matches('\\')));
        let event: Event = serde_json::from_str(line).or_else(repaired).ok()?;
        if event.action == "build-output" {
            self.build_errors.read(event.output.trim_end());
        }
        (!event.package.is_empty() && !event.action.is_empty()).then_some(event)
    }
}
