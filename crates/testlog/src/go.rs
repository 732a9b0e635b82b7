//! `go test`, plain and with `-v`. Each package is a run.

use std::mem::take;

use crate::detect::{Parser, Step};
use crate::go_build::BuildErrors;
use crate::go_package::{Package, verdict};
use crate::report::Outcome;
use crate::run::Run;
use crate::text::{starts_with_any, starts_with_digit};

#[derive(Default)]
pub struct Go {
    build_errors: BuildErrors,
    package: Package,
}

impl Parser for Go {
    fn opens(&mut self, line: &str) -> bool {
        !self.build_errors.read(line)
            && (starts_with_any(line, &["=== RUN   ", "panic: ", "fatal error: "])
                || line.starts_with("--- ") && verdict(line).is_some()
                || package_line(line).is_some())
    }

    fn read(&mut self, line: &str, run: &mut Run) -> Step {
        if !run.preceding.is_empty() {
            self.package.stray = take(&mut run.preceding);
        }
        let Some((name, outcome, note)) = package_line(line) else {
            self.package.read(line);
            run.is_confirmed |= self.package.is_confirmed();
            return Step::More;
        };
        let package = take(&mut self.package);
        match self.build_errors.of(name).filter(|_| note.ends_with(" failed]")) {
            Some(errors) => run.fail(name, errors),
            None => package.finish(name, Some(outcome), run),
        }
        run.is_confirmed = true;
        Step::Done
    }

    fn finish(&mut self, run: &mut Run) {
        take(&mut self.package).finish("", None, run);
    }
}

/// `ok  <tab>package<tab>0.01s` or `FAIL<tab>package [build failed]`
fn package_line(line: &str) -> Option<(&str, Outcome, &str)> {
    let (rest, outcome) = match line.strip_prefix("ok  \t") {
        Some(rest) if line.ends_with("[no tests to run]") => (rest, Outcome::Skipped),
        Some(rest) => (rest, Outcome::Passed),
        None => (line.strip_prefix("FAIL\t")?, Outcome::Failed),
    };
    let (name, note) = rest.split_once(['\t', ' '])?;
    (starts_with_digit(note) || note.starts_with("(cached)") || note.ends_with(" failed]"))
        .then_some((name, outcome, note))
}
