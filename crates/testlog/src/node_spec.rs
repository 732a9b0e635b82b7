//! The spec reporter of `node --test`.

use std::mem::take;

use crate::detail::Detail;
use crate::detect::{Parser, Step};
use crate::node::Summary;
use crate::report::{MAX_DETAILS, Outcome};
use crate::run::Run;
use crate::text::{Suites, before_duration, indent};

const RECAP: &str = "✖ failing tests:";

/// A failure is explained under its result by Node 20, and in the recap by every version.
struct Failed {
    name: String,
    title: String,
    /// Output from before the result, which is all that explains a file that crashed.
    printed: Detail,
    error: Detail,
    is_recapped: bool,
}

#[derive(Default)]
pub struct Spec {
    suites: Suites,
    failed: Vec<Failed>,
    /// The failure being explained, and the indent of its result.
    current: Option<(usize, usize)>,
    summary: Summary,
    in_recap: bool,
}

impl Parser for Spec {
    fn opens(&mut self, line: &str) -> bool {
        !line.as_bytes().first().is_none_or(u8::is_ascii)
            && (line.starts_with("▶ ") || line.starts_with("ℹ tests ") || result(line).is_some())
    }

    fn read(&mut self, line: &str, run: &mut Run) -> Step {
        let (indent, text) = (indent(line), line.trim_start());
        if text.is_empty() {
            return Step::More;
        }
        if run.summary.is_some() {
            return self.read_recap(line, run);
        }
        if let Some((title, outcome)) = result(text) {
            self.read_result(title, outcome, indent, run);
        } else if let Some(title) = text.strip_prefix("▶ ") {
            self.current = None;
            self.suites.enter(indent, title);
        } else if let Some(text) = line.strip_prefix("ℹ ") {
            self.current = None;
            run.summary = self.summary.read(text);
        } else if let Some((at, _)) = self.current.filter(|(_, own)| indent > *own) {
            self.failed[at].error.push(line);
        } else if run.is_confirmed {
            self.current = None;
            run.preceding.push_output(line);
        } else {
            return Step::Left;
        }
        if run.summary.is_some_and(|counts| counts.failed == 0) { Step::Done } else { Step::More }
    }

    fn finish(&mut self, run: &mut Run) {
        for Failed { name, mut printed, error, .. } in take(self).failed {
            let message = error.render();
            if matches!(&*message, "'test failed'" | "") && run.has_failed(&name) {
                printed.push(&message);
                run.fail(&name, &printed);
            } else if !error.is_empty() {
                run.fail(&name, &error);
            }
        }
    }
}

impl Spec {
    fn read_result(&mut self, title: &str, outcome: Outcome, indent: usize, run: &mut Run) {
        let is_group = self.suites.leave(indent).is_some_and(|suite| suite == title);
        let (name, printed) = (self.suites.name(title), take(&mut run.preceding));
        if is_group {
            run.record_group(&name, outcome)
        } else {
            run.record(&name, outcome)
        }
        (self.current, run.is_confirmed) = (None, true);
        if outcome == Outcome::Failed && self.failed.len() < 4 * MAX_DETAILS {
            self.current = Some((self.failed.len(), indent));
            self.failed.push(Failed {
                name,
                title: title.into(),
                printed,
                error: Detail::default(),
                is_recapped: false,
            });
        }
    }

    fn read_recap(&mut self, line: &str, run: &mut Run) -> Step {
        if line == RECAP {
            self.in_recap = true;
        } else if !self.in_recap {
            // A coverage report may come first.
            return if line.starts_with("ℹ ") { Step::More } else { Step::Left };
        } else if let Some((title, outcome)) = result(line) {
            if !run.is_confirmed {
                // The results were cut away, so the recap is all there is.
                self.read_result(title, outcome, 0, run);
                run.is_confirmed = false;
            }
            let at = self.failed.iter().position(|failed| !failed.is_recapped && failed.title == title);
            self.current = at.filter(|_| outcome == Outcome::Failed).map(|at| (at, 0));
            if let Some((at, _)) = self.current {
                (self.failed[at].error, self.failed[at].is_recapped) = (Detail::default(), true);
            }
        } else if !line.starts_with(' ') && !line.starts_with("test at ") {
            return Step::Left;
        } else if let Some((at, _)) = self.current.filter(|_| line.starts_with(' ')) {
            self.failed[at].error.push(line);
        }
        Step::More
    }
}

/// `✔ title (0.25ms)`. Other tools use the same marks, but whole milliseconds.
fn result(text: &str) -> Option<(&str, Outcome)> {
    let (mark, rest) = text.split_once(' ')?;
    let outcome = match mark {
        // Node 18 closes a suite with the mark that opened it.
        "✔" | "▶" => Outcome::Passed,
        "✖" => Outcome::Failed,
        "﹣" | "⚠" => Outcome::Skipped,
        _ => return None,
    };
    let (timed, outcome) = rest.find("ms) # ").map_or((rest, outcome), |at| (&rest[..at + 3], Outcome::Skipped));
    let title = before_duration(timed).filter(|title| timed.ends_with("ms)") && timed[title.len()..].contains('.'))?;
    Some((title, outcome))
}
