//! The TAP reporter of `node --test`.

use std::mem::take;

use crate::detail::Detail;
use crate::detect::{Parser, Step};
use crate::node::Summary;
use crate::report::Outcome;
use crate::run::Run;
use crate::text::{Suites, indent, is_number};

const HEADER: &str = "TAP version 13";

/// A result, while the YAML block under it is read.
struct Test {
    name: String,
    outcome: Outcome,
    indent: usize,
    is_group: bool,
    in_block: bool,
    key: String,
    detail: Detail,
}

#[derive(Default)]
pub struct Tap {
    has_begun: bool,
    suites: Suites,
    test: Option<Test>,
    /// Comments since the last result, which are all that explains a file that crashed.
    printed: Detail,
    summary: Summary,
}

impl Parser for Tap {
    fn opens(&mut self, line: &str) -> bool {
        line == HEADER || line.starts_with("# Subtest: ") || line.strip_prefix("# tests ").is_some_and(is_number)
    }

    fn read(&mut self, line: &str, run: &mut Run) -> Step {
        let (indent, text) = (indent(line), line.trim_start());
        if let Some(test) = &mut self.test {
            let is_own = indent == test.indent + 2;
            if is_own && text == "---" {
                test.in_block = true;
                return Step::More;
            } else if test.in_block && (text.is_empty() || indent > test.indent) && !(is_own && text == "...") {
                run.is_confirmed |= text.starts_with("duration_ms: ");
                test.read_yaml(line, &mut self.printed);
                return Step::More;
            }
            self.flush(run);
        }
        if line == HEADER && self.has_begun {
            return Step::Left;
        }
        self.has_begun = true;
        if let Some(title) = text.strip_prefix("# Subtest: ") {
            self.suites.enter(indent, &unescape(title));
        } else if let Some(comment) = text.strip_prefix("# ") {
            self.printed.push_output(comment);
            run.summary = self.summary.read(comment);
        } else if let Some((title, outcome)) = result(text) {
            self.suites.leave(indent);
            let (name, key, detail) = (self.suites.name(&unescape(title)), String::new(), Detail::default());
            self.test = Some(Test { name, outcome, indent, is_group: false, in_block: false, key, detail });
        }
        if run.summary.is_some() { Step::Done } else { Step::More }
    }

    fn finish(&mut self, run: &mut Run) {
        take(self).flush(run);
    }
}

impl Tap {
    fn flush(&mut self, run: &mut Run) {
        self.printed = Detail::default();
        match self.test.take() {
            Some(Test { name, outcome, is_group: true, .. }) => run.record_group(&name, outcome),
            Some(Test { name, outcome: Outcome::Failed, detail, .. }) => run.fail(&name, &detail),
            Some(Test { name, outcome, .. }) => run.record(&name, outcome),
            None => {}
        }
    }
}

impl Test {
    fn read_yaml(&mut self, line: &str, printed: &mut Detail) {
        let value = if indent(line) == self.indent + 2 {
            let Some((key, value)) = line.trim_start().split_once(':') else { return };
            key.clone_into(&mut self.key);
            let value = value.trim_start();
            ['\'', '"', '`'].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(value)
        } else {
            line.get(self.indent + 4..).unwrap_or_default()
        };
        match (&*self.key, value) {
            (_, "|-" | "") => {}
            ("type", "suite") => self.is_group = true,
            ("failureType", kind) => self.is_group = kind == "subtestsFailed",
            ("exitCode", _) => self.detail = take(printed),
            ("error", _) => self.detail.push(value),
            ("stack", _) => self.detail.push(&format!("    at {value}")),
            _ => {}
        }
    }
}

/// `not ok 3 - title # SKIP`
fn result(text: &str) -> Option<(&str, Outcome)> {
    let (rest, outcome) = match text.strip_prefix("ok ") {
        Some(rest) => (rest, Outcome::Passed),
        None => (text.strip_prefix("not ok ")?, Outcome::Failed),
    };
    let (_, title) = rest.split_once(" - ").filter(|(number, _)| is_number(number))?;
    Some(title.split_once(" # ").map_or((title, outcome), |(title, _)| (title, Outcome::Skipped)))
}

fn unescape(title: &str) -> String {
    title.replace("\\#", "#").replace("\\\\", "\\")
}
