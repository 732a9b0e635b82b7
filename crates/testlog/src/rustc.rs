//! Rust tests that do not compile. Names are `package (target)`.

use std::mem::take;

use crate::detail::{Detail, Kind};
use crate::detect::{Parser, Step};
use crate::report::Counts;
use crate::run::Run;
use crate::text::starts_with_any;

/// Later errors often follow from the first, so the rest are left out.
const ERROR_LINES: usize = 30;

#[derive(Default)]
pub struct Rustc {
    /// `cargo check` and clippy fail in the same words, but are not test runs.
    is_checking: bool,
    in_error: bool,
    errors: Detail,
    lines: usize,
    /// Targets that share errors fail in a row, and only the first is reported.
    is_reported: bool,
}

impl Parser for Rustc {
    fn opens(&mut self, line: &str) -> bool {
        if starts_with_any(line, &["    Finished ", "error: test failed", "error: doctest failed"]) {
            take(self);
        } else if starts_with_any(line, &["    Checking ", "   Compiling "]) {
            self.is_checking = line.starts_with("    Checking ");
        } else if line.starts_with("error: could not compile ") {
            self.in_error = false;
            return !self.is_checking && test_target(line).is_some() && !(self.is_reported && self.lines == 0);
        } else {
            self.in_error = starts_with_any(line, &["error[E", "error: "]) || self.in_error && !line.is_empty();
            if self.in_error && self.lines < ERROR_LINES && !line.starts_with("For more information") {
                self.errors.push_as(Kind::Message, line);
                self.lines += 1;
            }
        }
        false
    }

    fn read(&mut self, line: &str, run: &mut Run) -> Step {
        run.fail(&test_target(line).unwrap_or_default(), &self.errors);
        (run.summary, run.is_confirmed) = (Some(Counts { failed: 1, ..Counts::default() }), self.lines > 0);
        Step::Done
    }

    fn finish(&mut self, _: &mut Run) {
        *self = Self { is_reported: true, ..Self::default() };
    }
}

fn test_target(line: &str) -> Option<String> {
    let (package, rest) = line.strip_prefix("error: could not compile `")?.split_once("` (")?;
    let (target, _) = rest.split_once(')')?;
    (target.ends_with(" test") || target.starts_with("test ")).then(|| format!("{package} ({target})"))
}
