//! Picks the lines that explain a failure, from any amount of text and in bounded memory.

use std::mem::take;

use crate::text::{between, clip, indent, is_number, location, starts_with_any};

pub const MAX_BYTES: usize = 2500;
pub const MAX_LINES: usize = 40;
const LINE_BYTES: usize = 300;
const GAP: &str = "…";
const PRINTED: &str = "Printed:";
/// Room left for the marks of omitted lines.
const GAPS: usize = 4;

const LIBRARY_PATHS: &[&str] = &[
    "site-packages",
    "dist-packages",
    "/lib/python",
    "<frozen ",
    "node_modules",
    "(node:",
    " node:",
    "(<anonymous>)",
    "/rustc/",
    "/rustlib/",
    "/.cargo/registry/",
];
const JVM_LIBRARIES: &[&str] =
    &["at java.", "at jdk.", "at sun.", "at org.junit.", "at junit.", "at org.apache.maven."];
const GO_LIBRARIES: &[&str] =
    &["/src/testing/", "/src/runtime/", "/src/time/", "/src/reflect/", "/usr/local/go/", "/pkg/mod/", "_testmain.go"];
const CRASHES: &[&str] = &["panic: ", "fatal error: ", "Fatal Python error", "Error: ", "note: test did not panic"];
const NOISE: &[&str] = &["note: run with `RUST_BACKTRACE", "note: Some details are omitted", "stack backtrace:"];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Message,
    Frame,
    Source,
    Library,
    Output,
}

enum End {
    First,
    Last,
}

/// Who gets room, in order. Both ends of a stack are kept, as languages differ in which is the innermost.
const PICKS: [(Kind, End, usize); 10] = [
    (Kind::Message, End::First, 2),
    (Kind::Message, End::Last, 1),
    (Kind::Frame, End::Last, 2),
    (Kind::Frame, End::First, 2),
    (Kind::Message, End::First, 14),
    (Kind::Message, End::Last, 6),
    (Kind::Frame, End::Last, 5),
    (Kind::Frame, End::First, 5),
    (Kind::Message, End::First, MAX_LINES),
    (Kind::Source, End::Last, 10),
];

/// A line, or the two lines of a frame.
struct Entry {
    kind: Kind,
    text: String,
    follows_gap: bool,
}

#[derive(Default)]
pub struct Detail {
    entries: Vec<Entry>,
    has_crashed: bool,
    awaits_source: bool,
}

impl Detail {
    pub fn of(text: &str) -> Self {
        let mut detail = Self::default();
        text.lines().for_each(|line| detail.push(line.trim_end()));
        detail
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Adds a line of a message or a stack trace.
    pub fn push(&mut self, line: &str) {
        self.push_or(Kind::Message, line);
    }

    /// Adds a line that the test printed. It matters little until a panic or a crash begins.
    pub fn push_output(&mut self, line: &str) {
        let text = line.trim_start();
        self.has_crashed |= starts_with_any(text, CRASHES) || text.starts_with("thread '");
        if self.has_crashed { self.push(line) } else { self.push_as(Kind::Output, line) }
    }

    /// Adds a line of pytest's traceback, which marks its message and shows whole functions around it.
    pub fn push_pytest(&mut self, line: &str) {
        if line == "E" || line.starts_with("_ _ _") {
            return;
        }
        if line.starts_with("E  ") {
            self.push_as(Kind::Message, line);
        } else if line.starts_with(">  ") {
            self.push_as(Kind::Frame, line);
        } else if let Some((path, rest)) = location(line) {
            let kind = frame_kind(path);
            self.awaits_source = rest.starts_with("in ");
            if kind == Kind::Library && !self.awaits_source {
                // In the long style, a frame's source comes before its place.
                let own = self.entries.iter_mut().rev().filter(|entry| entry.kind != Kind::Message);
                own.take_while(|entry| entry.kind == Kind::Source || entry.text.starts_with('>'))
                    .for_each(|entry| entry.kind = Kind::Library);
            }
            self.add(kind, line);
        } else {
            let is_argument = line.split_once(" = ").is_some_and(|(name, _)| !name.trim_end().contains(' '));
            self.push_or(if is_argument || indent(line) >= 4 { Kind::Source } else { Kind::Message }, line);
        }
    }

    pub fn push_as(&mut self, kind: Kind, line: &str) {
        self.awaits_source = false;
        self.add(kind, line);
    }

    fn push_or(&mut self, otherwise: Kind, line: &str) {
        let text = line.trim_start();
        if text.is_empty() || starts_with_any(text, NOISE) || self.underlines_frame(text) {
            return;
        }
        if text.starts_with("File \"") {
            self.add(frame_kind(line), line);
            self.awaits_source = true;
        } else if self.awaits_source && indent(line) >= 4 {
            self.extend_last(None, line);
        } else if line.starts_with('\t') && text.contains(".go:") && location(text).is_none() && !text.contains('\t') {
            let is_library = GO_LIBRARIES.iter().any(|path| text.contains(path));
            self.extend_last(Some(if is_library { Kind::Library } else { Kind::Frame }), line);
        } else if text.starts_with("at ") && self.entries.last().is_some_and(|last| is_rust_symbol(&last.text)) {
            self.extend_last(Some(frame_kind(line)), line);
        } else if text.starts_with("❯ ") || text.starts_with("at ") && text.contains([':', '(']) {
            self.push_as(frame_kind(line), line);
        } else if is_rust_symbol(text) && text.contains("::") || between(line, "goroutine ", "]:").is_some() {
            self.push_as(Kind::Library, line);
        } else {
            self.push_as(excerpt_kind(text).unwrap_or(otherwise), line);
        }
    }

    fn underlines_frame(&self, text: &str) -> bool {
        self.entries.last().is_some_and(|last| matches!(last.kind, Kind::Frame | Kind::Library))
            && text.bytes().all(|byte| byte == b'^' || byte == b'~')
    }

    fn extend_last(&mut self, kind: Option<Kind>, line: &str) {
        match self.entries.last_mut() {
            Some(last) if !last.text.contains('\n') => {
                last.kind = kind.unwrap_or(last.kind);
                last.text.extend(["\n", &clip(line, LINE_BYTES)]);
            }
            _ => kind.into_iter().for_each(|kind| self.add(kind, line)),
        }
    }

    fn add(&mut self, kind: Kind, line: &str) {
        if line.is_empty() {
            return;
        }
        if self.entries.len() >= 16 * MAX_LINES {
            self.keep_ends();
        }
        self.entries.push(Entry { kind, text: clip(line, LINE_BYTES).into(), follows_gap: false });
    }

    /// Forgets the entries that are too far from both ends of their kind to be picked.
    fn keep_ends(&mut self) {
        let (mut totals, mut seen, mut gap) = ([0; 5], [0; 5], false);
        self.entries.iter().for_each(|entry| totals[entry.kind as usize] += 1);
        self.entries.retain_mut(|entry| {
            let kind = entry.kind as usize;
            seen[kind] += 1;
            let keep = seen[kind] <= MAX_LINES || totals[kind] - seen[kind] < MAX_LINES;
            entry.follows_gap |= gap;
            gap = !keep && entry.kind != Kind::Library;
            keep
        });
    }

    fn pick(&self) -> Vec<bool> {
        let has = |kind| self.entries.iter().any(|entry| entry.kind == kind);
        let libraries = if has(Kind::Frame) { 0 } else { 1 };
        let leftovers = [
            (Kind::Output, End::Last, if has(Kind::Message) { 8 } else { MAX_LINES }),
            (Kind::Library, End::Last, libraries),
            (Kind::Library, End::First, libraries),
        ];
        let mut picked = vec![false; self.entries.len()];
        let (mut lines, mut bytes) = (MAX_LINES - GAPS, MAX_BYTES - MAX_LINES * (GAP.len() + 1));
        for (kind, end, limit) in PICKS.into_iter().chain(leftovers) {
            let mut candidates: Vec<_> = (0..picked.len()).filter(|&at| self.entries[at].kind == kind).collect();
            if let End::Last = end {
                candidates.reverse();
            }
            for at in candidates.into_iter().take(limit) {
                let text = &self.entries[at].text;
                let (height, size) = (text.lines().count(), text.len() + 1);
                if picked[at] {
                    continue;
                } else if height > lines || size > bytes {
                    break;
                }
                (picked[at], lines, bytes) = (true, lines - height, bytes - size);
            }
        }
        picked
    }

    pub fn render(&self) -> String {
        let mut lines = Vec::new();
        let mut follows_message = false;
        let entries = self.entries.iter().zip(self.pick());
        let has_output = entries.clone().any(|(entry, picked)| picked && entry.kind == Kind::Output);
        for (entry, picked) in entries {
            let is_gap = if picked { entry.follows_gap } else { entry.kind != Kind::Library };
            if has_output && entry.kind == Kind::Output && take(&mut follows_message) {
                lines.push(PRINTED);
            }
            follows_message |= entry.kind == Kind::Message && !lines.contains(&PRINTED);
            if is_gap && lines.last() != Some(&GAP) {
                lines.push(GAP);
            }
            if picked {
                lines.extend(entry.text.lines());
            }
        }
        let margin =
            lines.iter().filter(|line| ![GAP, PRINTED].contains(line)).map(|line| indent(line)).min().unwrap_or(0);
        lines.iter().map(|line| &line[margin.min(indent(line))..]).collect::<Vec<_>>().join("\n")
    }
}

fn frame_kind(line: &str) -> Kind {
    let is_library =
        LIBRARY_PATHS.iter().any(|path| line.contains(path)) || starts_with_any(line.trim_start(), JVM_LIBRARIES);
    if is_library { Kind::Library } else { Kind::Frame }
}

/// `4: shop::price`
fn is_rust_symbol(line: &str) -> bool {
    line.trim_start().split_once(": ").is_some_and(|(number, _)| is_number(number))
}

/// The numbered source lines of jest and vitest, where `>` marks the one that failed.
fn excerpt_kind(text: &str) -> Option<Kind> {
    let gutter = text.split_once('|')?.0.trim_end();
    match gutter.strip_prefix('>') {
        Some(number) => is_number(number.trim_start()).then_some(Kind::Frame),
        None => (is_number(gutter) || gutter.is_empty() && text.ends_with('^')).then_some(Kind::Source),
    }
}
