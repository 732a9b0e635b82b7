//! Finds the runs in a log.
//!
//! Every parser sees every line, so a runner that crashed does not hide the next one. When a run reaches its summary,
//! whatever other parsers found since it began was printed by its tests, and is taken back.

use std::collections::VecDeque;
use std::io::BufRead;

use crate::lines::Lines;
use crate::report::{Counts, Report, Runner};
use crate::run::Run;
use crate::{cargo, go, go_json, jest, nextest, node_spec, node_tap, pytest, rustc, unittest, vitest};

const RECENT_LINES: usize = 40;
/// A Markdown fence that stays open for longer is taken to be stray output.
const FENCE_LINES: usize = 300;
/// How near the end a summary must be if nothing else of a run is there, as after `tail`.
const TAIL_LINES: usize = 5;

pub enum Step {
    More,
    /// The line ends the run.
    Done,
    /// The run ended before this line, which may open another.
    Left,
}

pub trait Parser {
    /// Sees the lines between runs. The one that opens a run is then given to `read`.
    fn opens(&mut self, line: &str) -> bool;
    fn read(&mut self, line: &str, run: &mut Run) -> Step;
    /// Hands over what is pending and gets ready for another run.
    fn finish(&mut self, run: &mut Run);
}

/// Where a run began, and how much had been reported by then.
#[derive(Clone, Copy)]
struct Mark {
    line: usize,
    runners: usize,
    counts: Counts,
    failures: usize,
    tests: usize,
    cut_off: bool,
}

struct Slot {
    runner: Runner,
    parser: Box<dyn Parser>,
    open: Option<(Mark, Box<Run>)>,
}

fn slot<P: Parser + Default + 'static>(runner: Runner) -> Slot {
    Slot { runner, parser: Box::<P>::default(), open: None }
}

#[derive(Default)]
struct Detector {
    slots: Vec<Slot>,
    report: Report,
    line: usize,
    recent: VecDeque<String>,
    fence_end: usize,
    last_run_end: usize,
    is_certain: bool,
}

/// Reads the output of one or more test runs, whatever surrounds it. `None` if there is none.
pub fn parse(log: impl BufRead) -> Option<Report> {
    let slots = vec![
        slot::<pytest::Pytest>(Runner::Pytest),
        slot::<unittest::Unittest>(Runner::Unittest),
        slot::<nextest::Nextest>(Runner::Nextest),
        slot::<cargo::Cargo>(Runner::Cargo),
        slot::<rustc::Rustc>(Runner::Cargo),
        slot::<go::Go>(Runner::Go),
        slot::<go_json::GoJson>(Runner::Go),
        slot::<vitest::Vitest>(Runner::Vitest),
        slot::<jest::Jest>(Runner::Jest),
        slot::<node_tap::Tap>(Runner::Node),
        slot::<node_spec::Spec>(Runner::Node),
    ];
    let mut detector = Detector { slots, ..Detector::default() };
    let (mut lines, mut line) = (Lines::new(log), String::new());
    while lines.read(&mut line) {
        detector.read(&line);
        line = detector.remember(line);
    }
    detector.finish()
}

impl Detector {
    fn read(&mut self, line: &str) {
        self.line += 1;
        let is_fence = line.starts_with("```") || line.starts_with("~~~") && !line.starts_with("~~~~");
        if is_fence && !self.slots.iter().any(|slot| slot.open.as_ref().is_some_and(|(_, run)| run.is_confirmed)) {
            self.fence_end = if self.line < self.fence_end { 0 } else { self.line + FENCE_LINES };
        }
        if self.line < self.fence_end {
            return;
        }
        for at in 0..self.slots.len() {
            if !self.feed(at, line) && self.slots[at].parser.opens(line) {
                self.open(at);
                self.feed(at, line);
            }
        }
    }

    /// Keeps the line, and returns a buffer for the next.
    fn remember(&mut self, line: String) -> String {
        self.recent.push_back(line);
        if self.recent.len() > RECENT_LINES { self.recent.pop_front().unwrap_or_default() } else { String::new() }
    }

    fn open(&mut self, at: usize) {
        let mut run = Box::<Run>::default();
        if matches!(self.slots[at].runner, Runner::Go | Runner::Node) {
            let unclaimed = self.line.saturating_sub(self.last_run_end + 1);
            let lines = self.recent.drain(..);
            let claimed = lines.len().saturating_sub(unclaimed);
            lines.skip(claimed).for_each(|line| run.preceding.push_output(&line));
        }
        let Report { runners, counts, failures, tests, cut_off } = &self.report;
        let (runners, failures, tests) = (runners.len(), failures.len(), tests.len());
        let mark = Mark { line: self.line, runners, counts: *counts, failures, tests, cut_off: *cut_off };
        self.slots[at].open = Some((mark, run));
    }

    /// Whether the line belongs to the slot's run.
    #[inline]
    fn feed(&mut self, at: usize, line: &str) -> bool {
        let Slot { parser, open: Some((_, run)), .. } = &mut self.slots[at] else { return false };
        let step = parser.read(line, run);
        match step {
            Step::More => {}
            Step::Done => self.close(at, true),
            Step::Left => self.close(at, false),
        }
        !matches!(step, Step::Left)
    }

    /// Ends a slot's run, and returns it if it is one.
    fn take(&mut self, at: usize) -> Option<(Mark, Box<Run>)> {
        let (mark, mut run) = self.slots[at].open.take()?;
        self.slots[at].parser.finish(&mut run);
        (run.is_confirmed || run.summary.is_some()).then_some((mark, run))
    }

    fn close(&mut self, at: usize, is_done: bool) {
        let Some((mark, run)) = self.take(at) else { return };
        let (runner, is_complete) = (self.slots[at].runner, is_done || run.summary.is_some());
        if is_complete {
            self.take_back(mark);
        }
        let is_lone_summary = mark.line == self.line && !run.is_confirmed;
        self.is_certain |= !is_lone_summary;
        self.last_run_end = self.line;
        self.report.merge(run.into_report(runner, !is_complete));
    }

    fn take_back(&mut self, mark: Mark) {
        self.report.runners.truncate(mark.runners);
        self.report.failures.truncate(mark.failures);
        self.report.tests.truncate(mark.tests);
        (self.report.counts, self.report.cut_off) = (mark.counts, mark.cut_off);
        for at in 0..self.slots.len() {
            if self.slots[at].open.as_ref().is_some_and(|(inner, _)| inner.line > mark.line) {
                self.take(at);
            }
        }
    }

    fn finish(mut self) -> Option<Report> {
        let began = |at: usize| Some((self.slots[at].open.as_ref()?.0.line, at));
        let mut open: Vec<_> = (0..self.slots.len()).filter_map(began).collect();
        open.sort_unstable();
        // Of the runs that never ended, the first is the one whose tests may have printed the others.
        self.line += 1;
        for (_, at) in open {
            self.close(at, false);
            if self.last_run_end == self.line {
                break;
            }
        }
        let is_real = self.is_certain || self.line - self.last_run_end <= TAIL_LINES;
        (is_real && !self.report.runners.is_empty()).then_some(self.report)
    }
}
