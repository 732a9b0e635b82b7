//! vitest. Names are `file > suite > test`.

use std::mem::take;

use crate::detail::Detail;
use crate::detect::{Parser, Step};
use crate::report::{Counts, MAX_DETAILS, Outcome};
use crate::run::Run;
use crate::text::{Suites, before_duration, clip, count, indent, is_number, starts_with_any, starts_with_digit};

const RULE: char = '⎯';

#[derive(Default)]
pub struct Vitest {
    has_header: bool,
    in_printed: bool,
    in_failures: bool,
    file: String,
    suites: Suites,
    /// Tests that fail with the same error are listed together above it.
    names: Vec<String>,
    error: Detail,
    /// Suites that failed by themselves, which the count of tests leaves out.
    broken: u32,
}

impl Parser for Vitest {
    fn opens(&mut self, line: &str) -> bool {
        is_header(line) || line.starts_with(" Test Files  ") || line.starts_with(RULE) && line.contains(" Failed ")
    }

    fn read(&mut self, line: &str, run: &mut Run) -> Step {
        if let Some(counts) = &mut run.summary {
            if let Some(errors) = line.strip_prefix("     Errors  ") {
                counts.failed = counts.failed.saturating_add(count(errors, &["error", "errors"]));
            }
            return if line.starts_with("Type Errors ") { Step::More } else { Step::Done };
        }
        if is_header(line) {
            if self.has_header {
                return Step::Left;
            }
            self.has_header = true;
        } else if self.in_printed || starts_with_any(line, &["stdout | ", "stderr | "]) {
            self.in_printed = !line.is_empty();
        } else if let Some(text) = line.strip_prefix("      Tests  ") {
            let failed = count(text, &["failed"]).saturating_add(self.broken);
            let skipped = count(text, &["skipped", "todo", "expected"]);
            run.summary = Some(Counts { passed: count(text, &["passed"]), failed, skipped });
        } else if line.starts_with(RULE) || line.starts_with(" Test Files  ") {
            self.read_rule(line.trim_matches([RULE, ' ']), run);
        } else if let Some(name) = line.strip_prefix(" FAIL  ").filter(|_| self.in_failures) {
            if !self.error.is_empty() {
                self.flush(run);
            }
            let name =
                with_plain_label(name.strip_suffix(" ]").and_then(|n| n.rsplit_once(" [ ")).map_or(name, |n| n.0));
            run.record(&name, Outcome::Failed);
            run.is_confirmed = true;
            if self.names.len() < MAX_DETAILS {
                self.names.push(name);
            }
        } else if !self.names.is_empty() {
            self.error.push(line);
        } else if !self.in_failures {
            self.read_result(line, run);
        }
        Step::More
    }

    fn finish(&mut self, run: &mut Run) {
        take(self).flush(run);
    }
}

impl Vitest {
    fn read_rule(&mut self, heading: &str, run: &mut Run) {
        // A bare rule divides one error's parts.
        if heading.is_empty() {
            return;
        }
        self.flush(run);
        self.in_failures = true;
        if let Some(broken) = heading.strip_prefix("Failed Suites ") {
            self.broken = broken.parse().unwrap_or(0);
        } else if starts_with_any(heading, &["Unhandled ", "Uncaught "]) && heading != "Unhandled Errors" {
            self.names.push(heading.into());
        }
    }

    fn flush(&mut self, run: &mut Run) {
        let error = take(&mut self.error);
        self.names.drain(..).for_each(|name| run.fail(&name, &error));
    }

    fn read_result(&mut self, line: &str, run: &mut Run) {
        let Some((mark, text)) = line.trim_start().split_once(' ') else { return };
        let outcome = match mark {
            "✓" => Outcome::Passed,
            "×" | "❯" => Outcome::Failed,
            "↓" | "□" => Outcome::Skipped,
            _ => return,
        };
        let text = text.split(" (retry x").next().unwrap_or(text);
        let text = before_duration(text).filter(|_| text.ends_with("ms")).unwrap_or(text);
        let tally = text.strip_suffix(')').and_then(|text| text.rsplit_once(" ("));
        let indent = indent(line);
        self.suites.leave(indent);
        run.is_confirmed |= self.has_header;
        match tally {
            Some((file, tally)) if indent == 1 && starts_with_digit(tally) && !file.contains(" > ") => {
                self.file = with_plain_label(&clip(file, 500));
                run.record_group(&self.file, outcome);
                let (failed, skipped) = (count(tally, &["failed"]), count(tally, &["skipped", "todo"]));
                let passed = count(tally, &["test", "tests"]).saturating_sub(failed).saturating_sub(skipped);
                run.progress = run.progress.plus(Counts { passed, failed, skipped });
            }
            _ if indent == 1 => run.record(&with_plain_label(text), outcome),
            Some((suite, size)) if is_number(size) => self.suites.enter(indent, suite),
            // Deeper than the suites that were shown, a name is incomplete.
            _ if indent == 3 + 2 * self.suites.depth() => {
                run.record(&format!("{} > {}", self.file, self.suites.name(text)), outcome);
            }
            _ => {}
        }
    }
}

fn is_header(line: &str) -> bool {
    line.strip_prefix(" RUN  v").or_else(|| line.strip_prefix(" DEV  v")).is_some_and(starts_with_digit)
}

/// A project's label is `|name|`, or padded when in colour. Both become a plain first word.
fn with_plain_label(name: &str) -> String {
    let label = name.strip_prefix('|').and_then(|rest| rest.split_once("| "));
    let label = label.or_else(|| name.strip_prefix(' ')?.split_once("  "));
    label.map_or_else(|| name.into(), |(project, rest)| format!("{project} {rest}"))
}
