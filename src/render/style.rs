//! Colour, and making other people's text harmless to a terminal. A closed pipe is never an error.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use shiftboss_core::Status;
use unicode_width::UnicodeWidthChar;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const NOTE: Style = AnsiColor::Yellow.on_default().bold();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

/// To stderr.
pub fn say(text: impl Display) {
    let _ = anstream::stderr().write_all(text.to_string().as_bytes());
}

pub fn note(text: &str) {
    say(format!("{} {}\n", paint(NOTE, "note:"), plain(text)));
}

/// To stdout.
pub fn print(text: impl Display) {
    let _ = anstream::stdout().write_all(text.to_string().as_bytes());
}

pub fn print_json(value: &impl Serialize) {
    if let Ok(mut line) = serde_json::to_vec(value) {
        line.push(b'\n');
        let _ = io::stdout().write_all(&line);
    }
}

/// On one line for a program, and otherwise indented.
pub fn print_document(document: &serde_json::Value, is_for_a_program: bool) {
    print(if is_for_a_program { format!("{document}\n") } else { format!("{document:#}\n") });
}

/// Replaces what could move the cursor, retitle the window or reorder the line with a visible mark.
pub fn plain(text: &str) -> Cow<'_, str> {
    let steers = |letter: char| {
        letter.is_control() && !matches!(letter, '\n' | '\t')
            || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if text.contains(steers) { text.replace("\r\n", "\n").replace(steers, "\u{fffd}").into() } else { text.into() }
}

/// The terminal's, if stderr is one.
pub fn width() -> Option<usize> {
    terminal_size::terminal_size_of(io::stderr()).map(|(width, _)| width.0.into())
}

/// Its width and height, if stderr is a terminal that can move its cursor.
pub fn movable_screen() -> Option<(usize, usize)> {
    let size = terminal_size::terminal_size_of(io::stderr()).map(|(width, height)| (width.0.into(), height.0.into()));
    size.filter(|_| std::env::var_os("TERM").is_some_and(|name| name != "dumb"))
}

pub fn local_time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %R").to_string()
}

/// Harmless, and cut to so many columns.
pub fn fitted(line: &str, width: usize) -> String {
    let line = plain(&line[..line.floor_char_boundary(4 * width)]).replace('\t', "    ");
    let mut columns = 0;
    let cut = line.char_indices().find(|(_, letter)| {
        columns += letter.width().unwrap_or_default();
        columns >= width
    });
    cut.map_or_else(|| line.clone(), |(at, _)| format!("{}…", &line[..at]))
}

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", plain(&text.to_string()))
}

pub fn indented(style: Style, text: &str, indent: &str) -> String {
    text.lines().map(|line| format!("{indent}{}\n", paint(style, line))).collect()
}

/// A unified diff in colour, cut after `most_lines`.
pub fn diff(patch: &str, indent: &str, most_lines: usize) -> String {
    let coloured = |line: &str| {
        let style = match line.as_bytes() {
            [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] | [b'd', b'i', b'f', b'f', b' ', ..] => STRONG,
            [b'+', ..] => AnsiColor::Green.on_default(),
            [b'-', ..] => AnsiColor::Red.on_default(),
            [b'@', ..] => ACCENT,
            _ => PLAIN,
        };
        format!("{indent}{}\n", paint(style, line))
    };
    let mut text: String = patch.lines().take(most_lines).map(coloured).collect();
    if let more @ 1.. = patch.lines().count().saturating_sub(most_lines) {
        text += &indented(FAINT, &format!("... {more} more lines"), indent);
    }
    text
}

pub fn of_status(status: Status) -> Style {
    match status {
        Status::Verified | Status::Unchanged => GOOD,
        Status::Failed | Status::Unavailable => BAD,
        Status::Unverified | Status::NeedsReview | Status::Waiting | Status::Limit | Status::Interrupted => NOTE,
    }
}

pub fn duration(milliseconds: u64) -> String {
    match milliseconds / 1000 {
        0 => format!("{milliseconds} ms"),
        1..60 => format!("{:.1} s", milliseconds as f64 / 1000.0),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}
