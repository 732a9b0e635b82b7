//! pytest. Names are node ids.

use std::collections::HashSet;
use std::mem::take;

use crate::detail::{Detail, Kind};
use crate::detect::{Parser, Step};
use crate::pytest_ids::{Titles, split_id};
use crate::report::{Counts, MAX_DETAILS, MAX_TESTS, Outcome};
use crate::run::Run;
use crate::text::{between, count, is_number, location, starts_with_any, starts_with_digit};

const SESSION: &str = "test session starts";
const SHORT_SUMMARY: &str = "short test summary info";
const TITLE_PREFIXES: [&str; 4] = ["ERROR at setup of ", "ERROR at teardown of ", "ERROR collecting ", "[doctest] "];

#[derive(Default, PartialEq)]
enum Part {
    #[default]
    Progress,
    Errors,
    Failures,
    ShortSummary,
    Other,
}

struct Traceback {
    is_error: bool,
    title: String,
    detail: Detail,
}

#[derive(Default)]
pub struct Pytest {
    part: Part,
    has_header: bool,
    in_traceback: bool,
    in_captured: bool,
    /// Captured output holds a session of its own, as when a plugin is tested.
    in_inner_session: bool,
    tracebacks: Vec<Traceback>,
    failed: Vec<(bool, String)>,
    seen: HashSet<(bool, String)>,
    messages: Vec<(String, Detail)>,
}

impl Parser for Pytest {
    fn opens(&mut self, line: &str) -> bool {
        matches!(banner(line, '='), Some(SESSION | SHORT_SUMMARY | "FAILURES" | "ERRORS"))
            || before_percentage(line).and_then(marks).is_some()
            || summary(line).is_some()
    }

    fn read(&mut self, line: &str, run: &mut Run) -> Step {
        let (heading, summary) = (banner(line, '='), summary(line));
        if self.in_inner_session || self.in_captured && heading == Some(SESSION) {
            self.in_inner_session = summary.is_none();
            self.read_traceback(line, Kind::Output);
            return Step::More;
        }
        if summary.is_some() && (heading.is_some() || !self.has_header) {
            run.summary = summary;
            return Step::Done;
        }
        let part = match heading {
            Some(SESSION) if self.has_header || run.is_confirmed => return Step::Left,
            Some(SESSION) => Part::Progress,
            Some("ERRORS") => Part::Errors,
            Some("FAILURES") => Part::Failures,
            Some(SHORT_SUMMARY) => Part::ShortSummary,
            Some("PASSES" | "XFAILURES" | "XPASSES" | "warnings summary") => Part::Other,
            Some(heading) if starts_with_any(heading, &["slowest ", "tests coverage"]) => Part::Other,
            _ => {
                self.read_part(line, run);
                return Step::More;
            }
        };
        run.stop(None);
        self.has_header |= part == Part::Progress;
        (self.part, self.in_traceback, self.in_captured) = (part, false, false);
        Step::More
    }

    fn finish(&mut self, run: &mut Run) {
        let Self { tracebacks, failed, messages, .. } = take(self);
        let mut titles = Titles::default();
        failed.iter().for_each(|(is_error, id)| titles.add(*is_error, id));
        for Traceback { is_error, title, detail } in &tracebacks {
            let name = titles.id(*is_error, title).unwrap_or(title);
            if !name.is_empty() {
                run.fail(name, detail);
            }
        }
        for (id, message) in messages {
            if !run.is_explained(&id) {
                run.fail(&id, &message);
            }
        }
    }
}

impl Pytest {
    fn read_part(&mut self, line: &str, run: &mut Run) {
        if self.part == Part::Progress {
            self.read_progress(line, run);
        } else if self.part == Part::ShortSummary {
            self.read_result(line, run);
        } else if let Some(heading) = banner(line, '-').filter(|heading| is_section(heading)) {
            self.in_captured = heading.starts_with("Captured ");
            self.in_traceback &= self.in_captured;
        } else if self.part != Part::Other {
            let title = banner(line, '_').filter(|title| !title.starts_with("_ ") && *title != "_");
            let is_untitled = self.tracebacks.last().is_none_or(|last| last.is_error || last.title.is_empty());
            let is_one_line_style = self.part == Part::Failures && is_untitled && title.is_none();
            if title.is_some() || is_one_line_style && !self.in_traceback && !line.is_empty() {
                self.begin_traceback(title.unwrap_or_default());
            }
            if is_one_line_style && location(line).is_some() {
                self.read_traceback(line, Kind::Frame);
                (self.in_traceback, self.in_captured) = (false, false);
            } else if title.is_none() && !line.starts_with("[gw") && banner(line, '!').is_none() {
                run.is_confirmed |= self.in_traceback && line.starts_with("E  ");
                self.read_traceback(line, if self.in_captured { Kind::Output } else { Kind::Message });
            }
        }
    }

    fn begin_traceback(&mut self, title: &str) {
        let title = TITLE_PREFIXES.iter().find_map(|prefix| title.strip_prefix(prefix)).unwrap_or(title).into();
        (self.in_traceback, self.in_captured) = (self.tracebacks.len() < MAX_TESTS, false);
        if self.in_traceback {
            self.tracebacks.push(Traceback { is_error: self.part == Part::Errors, title, detail: Detail::default() });
        }
    }

    fn read_traceback(&mut self, line: &str, kind: Kind) {
        let is_kept = self.in_traceback && self.tracebacks.len() <= MAX_DETAILS;
        match self.tracebacks.last_mut().filter(|_| is_kept) {
            Some(last) if kind == Kind::Message => last.detail.push_pytest(line),
            Some(last) => last.detail.push_as(kind, line),
            None => {}
        }
    }

    fn read_progress(&mut self, line: &str, run: &mut Run) {
        run.is_confirmed |= self.has_header && line.starts_with("platform ");
        let without_percentage = before_percentage(line);
        let text = without_percentage.unwrap_or(line);
        let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
        if first.starts_with("[gw") {
            run.stop(None);
            self.read_result(rest.split_once("] ").filter(|_| rest.starts_with('[')).map_or(rest, |(_, to)| to), run);
        } else if text.split_once("::").is_some_and(|(path, _)| is_path(path)) {
            let (id, rest) = split_id(text, |rest| rest.is_empty() || verdict(rest.trim_start()).is_some());
            let inherited = rest.strip_prefix(" <- ").and_then(|rest| Some(rest.split_once(' ')?.1));
            run.start(id);
            self.read_verdict(inherited.unwrap_or(rest).trim_start(), run);
        } else if run.is_running() {
            self.read_verdict(text, run);
        } else if let Some(counts) = marks(if is_path(first) { rest } else { text }) {
            run.is_confirmed |= without_percentage.is_some() && run.progress != Counts::default();
            run.progress = run.progress.plus(counts);
        }
    }

    fn read_verdict(&mut self, text: &str, run: &mut Run) {
        match verdict(text) {
            Some((word, outcome)) => {
                if let Some(id) = run.stop(Some(outcome)).filter(|_| outcome == Outcome::Failed) {
                    self.note_failure(word, &id);
                }
            }
            None => run.printed(text),
        }
    }

    /// `FAILED id - message`
    fn read_result(&mut self, line: &str, run: &mut Run) {
        let Some((word, rest)) = line.split_once(' ') else { return };
        let Some(outcome) = outcome(word) else { return };
        let (id, rest) = split_id(rest, |rest| rest.is_empty() || rest.starts_with(" - "));
        // Skips are listed by place, as in `SKIPPED [1] file.py:3: reason`.
        if id.starts_with('[') || id.is_empty() {
            return;
        }
        run.record(id, outcome);
        run.is_confirmed |= id.contains("::");
        if outcome == Outcome::Failed {
            self.note_failure(word, id);
            if self.part == Part::ShortSummary && self.messages.len() < MAX_DETAILS {
                self.messages.push((id.into(), Detail::of(rest.trim_start_matches(" - "))));
            }
        }
    }

    fn note_failure(&mut self, word: &str, id: &str) {
        let failure = (word == "ERROR", id.to_owned());
        if self.failed.len() < MAX_TESTS && self.seen.insert(failure.clone()) {
            self.failed.push(failure);
        }
    }
}

/// The text of `==== text ====`.
fn banner(line: &str, rule: char) -> Option<&str> {
    between(line.strip_prefix(rule)?.strip_suffix(rule)?.trim_matches(rule), " ", " ")
}

fn is_section(heading: &str) -> bool {
    starts_with_any(heading, &["Captured ", "generated xml", "coverage: "])
}

fn is_path(text: &str) -> bool {
    let has_extension = text.rsplit_once('.').is_some_and(|(_, end)| end.bytes().all(|byte| byte.is_ascii_lowercase()));
    text.ends_with(".py") && !text.contains(": ") || has_extension && !text.contains(' ') && !text.ends_with('.')
}

fn before_percentage(line: &str) -> Option<&str> {
    let (before, number) = line.strip_suffix("%]")?.rsplit_once('[')?;
    is_number(number.trim_start()).then(|| before.trim_end())
}

fn marks(text: &str) -> Option<Counts> {
    let mut counts = Counts::default();
    for mark in text.bytes() {
        counts.add_one(match mark {
            b'.' | b'X' => Outcome::Passed,
            b'F' | b'E' => Outcome::Failed,
            b's' | b'x' => Outcome::Skipped,
            _ => return None,
        });
    }
    (!text.is_empty()).then_some(counts)
}

fn outcome(word: &str) -> Option<Outcome> {
    match word {
        "PASSED" | "XPASS" => Some(Outcome::Passed),
        "FAILED" | "ERROR" => Some(Outcome::Failed),
        "SKIPPED" | "XFAIL" => Some(Outcome::Skipped),
        _ => None,
    }
}

/// `PASSED` or `SKIPPED (reason)`
fn verdict(text: &str) -> Option<(&str, Outcome)> {
    let (word, reason) = text.split_once(' ').unwrap_or((text, ""));
    let outcome = outcome(word)?;
    (reason.is_empty() || reason.trim_start().starts_with(['(', '['])).then_some((word, outcome))
}

fn summary(line: &str) -> Option<Counts> {
    const LABELS: [&str; 8] = ["passed", "failed", "error", "skipped", "xfailed", "xpassed", "deselected", "warning"];
    let text = banner(line, '=').unwrap_or(line);
    if !text.ends_with(['s', ')']) || !starts_with_digit(text) && !text.starts_with("no tests ran") {
        return None;
    }
    let (parts, time) = text.split_once(" in ")?;
    let (seconds, unit) = time.split_once(['s', ' '])?;
    let is_time = seconds.parse::<f64>().is_ok() && (matches!(unit, "" | "seconds") || unit.starts_with(" ("));
    let (number, label) = parts.split_once(' ')?;
    (is_time && (parts == "no tests ran" || is_number(number) && starts_with_any(label, &LABELS))).then(|| Counts {
        passed: count(parts, &["passed", "xpassed"]),
        failed: count(parts, &["failed", "error", "errors"]),
        skipped: count(parts, &["skipped", "xfailed"]),
    })
}
