//! One binary of `cargo test`. Names are `binary path::to::test`, without the binary under `-q`, which omits it.

use std::mem::take;

use crate::detail::Detail;
use crate::detect::{Parser, Step};
use crate::report::{Counts, MAX_DETAILS, MAX_TESTS, Outcome};
use crate::run::Run;
use crate::text::{between, count, is_number};

#[derive(Default)]
pub struct Cargo {
    binary: String,
    announced: Option<u32>,
    /// Past the results, where lines that look like them were printed by tests.
    in_captured: bool,
    in_successes: bool,
    /// Output by test. Whether each failed is known at the end, since a test may panic and pass.
    outputs: Vec<(String, Detail)>,
    in_output: bool,
    /// The names under the latest `failures:`.
    listed: Option<Vec<String>>,
}

impl Parser for Cargo {
    fn opens(&mut self, line: &str) -> bool {
        if let Some(binary) = binary(line) {
            self.binary = binary.into();
        }
        announced(line).is_some() || output_heading(line).is_some() || summary(line).is_some()
    }

    fn read(&mut self, line: &str, run: &mut Run) -> Step {
        // A summary of some other number of tests comes from a process that a test started.
        if let Some((counts, _)) = summary(line).filter(|(_, total)| self.announced.is_none_or(|own| own == *total)) {
            self.listed.iter().flatten().for_each(|name| run.record(stable(name), Outcome::Failed));
            run.summary = Some(counts);
            return Step::Done;
        }
        if let Some(name) = output_heading(line) {
            (self.in_captured, self.listed) = (true, None);
            if self.in_successes {
                return Step::More;
            }
            if self.announced.is_none() {
                run.record(stable(name), Outcome::Failed);
            }
            self.begin_output(name);
        } else if matches!(line, "failures:" | "successes:") {
            run.stop(None);
            self.in_successes = line == "successes:";
            (self.in_captured, self.in_output, self.listed) = (true, false, (!self.in_successes).then(Vec::new));
        } else if self.in_captured {
            match (&mut self.listed, line.strip_prefix("    ")) {
                (Some(listed), Some(name)) if listed.len() < MAX_TESTS => listed.push(name.into()),
                _ => self.read_output(line),
            }
        } else if binary(line).is_some() {
            return Step::Left;
        } else if let Some(status) = line.strip_prefix("  process didn't exit successfully: ") {
            self.read_crash(status.rsplit("` ").next().unwrap_or(status), run);
            return Step::Left;
        } else {
            self.read_progress(line, run);
        }
        Step::More
    }

    fn finish(&mut self, run: &mut Run) {
        let Self { binary, outputs, .. } = take(self);
        if !binary.is_empty() {
            run.prefix = binary + " ";
        }
        for (name, output) in outputs {
            if run.has_failed(&name) {
                run.fail(&name, &output);
            }
        }
    }
}

impl Cargo {
    fn read_progress(&mut self, line: &str, run: &mut Run) {
        if self.announced.is_none() {
            self.announced = announced(line);
            run.is_confirmed |= !self.binary.is_empty();
        } else if let Some((name, rest)) = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ...")) {
            (self.in_output, run.is_confirmed) = (false, true);
            run.start(stable(name));
            self.read_verdict(rest.trim_start(), run);
        } else if let Some(name) = line.strip_suffix(" --- FAILED") {
            run.is_confirmed = true;
            run.record(stable(name), Outcome::Failed);
        } else if let Some(marks) = marks(line) {
            run.is_confirmed = true;
            marks.for_each(|outcome| run.progress.add_one(outcome));
        } else {
            self.read_verdict(line, run);
        }
    }

    fn read_verdict(&mut self, text: &str, run: &mut Run) {
        let outcome = match text.split([',', ':']).next().map(|word| word.split(" <").next().unwrap_or(word)) {
            Some("ok" | "bench") => Outcome::Passed,
            Some("FAILED") => Outcome::Failed,
            Some("ignored") => Outcome::Skipped,
            _ => {
                if let Some((thread, event)) = text.strip_prefix("thread '").and_then(|rest| rest.split_once('\'')) {
                    self.begin_output(thread);
                    if event.ends_with("has overflowed its stack") {
                        run.start(thread);
                    }
                }
                if !text.starts_with("error: test failed") && text != "Caused by:" {
                    run.printed(text);
                    self.read_output(text);
                }
                return;
            }
        };
        self.in_output = false;
        run.stop(Some(outcome));
    }

    fn read_crash(&mut self, status: &str, run: &mut Run) {
        let message = format!("Error: the test binary died {status}");
        run.is_confirmed = true;
        if run.is_running() { run.printed(&message) } else { run.fail("(crashed)", &Detail::of(&message)) }
    }

    fn begin_output(&mut self, name: &str) {
        self.in_output = self.outputs.len() < 4 * MAX_DETAILS;
        if self.in_output {
            // The line of a doc test is not in its name.
            let place = if stable(name) == name { "" } else { name };
            self.outputs.push((stable(name).into(), Detail::of(place)));
        }
    }

    fn read_output(&mut self, line: &str) {
        if let Some((_, output)) = self.outputs.last_mut().filter(|_| self.in_output) {
            output.push_output(line);
        }
    }
}

/// Without a doc test's line, which moves with every edit above it, and without marks such as `- should panic`.
fn stable(name: &str) -> &str {
    let name = name.split(" (line ").next().unwrap_or(name);
    name.trim_end_matches(" - should panic").trim_end_matches(" -")
}

/// From `Running tests/api.rs (target/debug/deps/api-9bcfde99)`. Doc tests are named by their file instead.
fn binary(line: &str) -> Option<&str> {
    if line.starts_with("   Doc-tests ") {
        return Some("");
    }
    let (_, file) = line.strip_prefix("     Running ")?.split_once("/deps/")?;
    Some(file.split_once('-')?.0).filter(|name| name.len() <= 200)
}

fn announced(line: &str) -> Option<u32> {
    line.strip_prefix("running ")?.trim_end_matches('s').strip_suffix(" test")?.parse().ok()
}

fn output_heading(line: &str) -> Option<&str> {
    between(line, "---- ", " stdout ----")
}

/// `..i. 4/9`, under `-q`.
fn marks(line: &str) -> Option<impl Iterator<Item = Outcome>> {
    let (marks, position) = line.split_once(' ').unwrap_or((line, "0"));
    let is_progress = !marks.is_empty() && marks.bytes().all(|mark| b".i".contains(&mark));
    (is_progress && position.split('/').all(is_number))
        .then(|| marks.bytes().map(|mark| if mark == b'.' { Outcome::Passed } else { Outcome::Skipped }))
}

fn summary(line: &str) -> Option<(Counts, u32)> {
    let text = line.strip_prefix("test result: ").filter(|text| text.contains(" measured"))?;
    let (passed, failed) = (count(text, &["passed", "measured"]), count(text, &["failed"]));
    let total = count(text, &["passed", "measured", "failed", "ignored"]);
    Some((Counts { passed, failed, skipped: count(text, &["ignored"]) }, total))
}
