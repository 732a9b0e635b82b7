//! jest. Names are `file > suite > test`.

use std::mem::take;

use crate::detect::{Parser, Step};
use crate::report::{Counts, Outcome};
use crate::run::Run;
use crate::text::{Suites, before_duration, count, indent};

const EXTENSIONS: [&str; 8] = ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"];
const MARKS: [(&str, Outcome); 6] = [
    ("✓ ", Outcome::Passed),
    ("√ ", Outcome::Passed),
    ("✕ ", Outcome::Failed),
    ("× ", Outcome::Failed),
    ("○ skipped ", Outcome::Skipped),
    ("✎ todo ", Outcome::Skipped),
];

#[derive(Default)]
pub struct Jest {
    file: String,
    /// In the list of tests that `--verbose` prints right under a file.
    in_list: bool,
    suites: Suites,
    /// Files that failed to run, which the count of tests leaves out.
    broken: u32,
}

impl Parser for Jest {
    fn opens(&mut self, line: &str) -> bool {
        file_line(line).is_some() || line.starts_with("Test Suites: ")
    }

    fn read(&mut self, line: &str, run: &mut Run) -> Step {
        if let Some(text) = line.strip_prefix("Tests:  ").filter(|text| text.ends_with(" total")) {
            let (passed, failed) = (count(text, &["passed"]), count(text, &["failed"]).saturating_add(self.broken));
            run.summary = Some(Counts { passed, failed, skipped: count(text, &["skipped", "todo"]) });
            return Step::Done;
        }
        if let Some((file, outcome)) = file_line(line) {
            run.end_explanation();
            run.record_group(file, outcome);
            run.is_confirmed |= !self.file.is_empty();
            (self.file, self.in_list, self.suites) = (file.into(), true, Suites::default());
        } else if let Some(title) = line.strip_prefix("  ● ").filter(|_| !self.file.is_empty()) {
            run.end_explanation();
            (self.in_list, run.is_confirmed) = (false, true);
            if title == "Test suite failed to run" {
                self.broken = self.broken.saturating_add(u32::from(!run.has_failed(&self.file)));
                run.explain(&self.file);
            } else if title != "Console" && !title.starts_with(' ') && !title.starts_with("Cannot log after") {
                run.explain(&format!("{} > {}", self.file, title.replace(" › ", " > ")));
            }
        } else if line.is_empty() {
            self.in_list = false;
        } else if self.in_list && indent(line) >= 2 {
            self.read_list(line, run);
        } else if indent(line) >= 4 {
            run.add_to_explanation(line);
        } else {
            run.end_explanation();
        }
        Step::More
    }

    fn finish(&mut self, _: &mut Run) {
        take(self);
    }
}

impl Jest {
    fn read_list(&mut self, line: &str, run: &mut Run) {
        let (indent, text) = (indent(line), line.trim_start());
        match MARKS.iter().find_map(|(mark, outcome)| Some((text.strip_prefix(mark)?, *outcome))) {
            Some((title, outcome)) => {
                let title = before_duration(title).filter(|_| title.ends_with("s)")).unwrap_or(title);
                self.suites.leave(indent);
                run.record(&format!("{} > {}", self.file, self.suites.name(title)), outcome);
                run.is_confirmed = true;
            }
            None => self.suites.enter(indent, text),
        }
    }
}

/// `FAIL src/a.test.js (5.1 s)`. With colour, the word is padded.
fn file_line(line: &str) -> Option<(&str, Outcome)> {
    let (file, outcome) = match line.strip_prefix("PASS ").or_else(|| line.strip_prefix(" PASS  ")) {
        Some(file) => (file, Outcome::Passed),
        None => (line.strip_prefix("FAIL ").or_else(|| line.strip_prefix(" FAIL  "))?, Outcome::Failed),
    };
    let file = file.strip_suffix(')').and_then(|file| file.rsplit_once(" (")).map_or(file, |(file, _)| file);
    (EXTENSIONS.contains(&file.rsplit_once('.')?.1) && file.len() <= 500).then_some((file.trim_start(), outcome))
}
