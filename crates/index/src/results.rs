//! What the queries return. Paths are relative to the workspace; lines count from 1, and `end_line` is included.

use std::fmt;

use serde::Serialize;

/// The first results, and whether the limit cut off others.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub more: bool,
}

impl<T> Page<T> {
    pub fn first(limit: usize, mut items: Vec<T>) -> Self {
        let more = items.len() > limit;
        items.truncate(limit);
        Self { items, more }
    }
}

/// What a refresh found and did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Refreshed {
    /// Files in the index now.
    pub files: usize,
    /// Files that were new or had changed.
    pub updated: usize,
    pub removed: usize,
    /// Files left out as binary, too large, secret, unreadable, oddly named or not regular. Ignored ones do not count.
    pub skipped: usize,
}

/// A chunk of a file. Scores compare only within one query.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Hit {
    pub path: String,
    pub line: u32,
    pub end_line: u32,
    pub score: f32,
    pub text: String,
}

/// A definition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Symbol {
    pub path: String,
    pub line: u32,
    pub end_line: u32,
    pub name: String,
    pub kind: &'static str,
    pub signature: String,
    /// The class, type or module that it belongs to.
    pub parent: Option<String>,
}

/// A line of a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Match {
    pub path: String,
    pub line: u32,
    pub text: String,
}

/// What a file imports and defines, in source order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Outline {
    pub imports: Vec<String>,
    pub symbols: Vec<Symbol>,
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", printable(&self.path), self.line, self.signature)
    }
}

impl fmt::Display for Match {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", printable(&self.path), self.line, self.text)
    }
}

impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        if !self.imports.is_empty() {
            lines.push(format!("imports: {}", self.imports.join(", ")));
        }
        let mut enclosing: Vec<&Symbol> = Vec::new();
        for symbol in &self.symbols {
            enclosing.retain(|outer| symbol.line < outer.end_line || symbol.parent.as_ref() == Some(&outer.name));
            enclosing.retain(|outer| symbol.end_line <= outer.end_line);
            let indent = "  ".repeat(enclosing.len());
            lines.push(format!("{indent}{}-{}: {}", symbol.line, symbol.end_line, symbol.signature));
            enclosing.push(symbol);
        }
        f.write_str(&lines.join("\n"))
    }
}

/// A file's name may hold a line break or a terminal escape, and must not be able to forge output.
pub(crate) fn printable(path: &str) -> String {
    path.replace(char::is_control, "\u{fffd}")
}

/// `line` without its ending. A long one is cut down to the part around the byte `focus`.
pub(crate) fn clip_line(line: &str, focus: usize) -> String {
    const LONGEST: usize = 300;
    let line = line.trim_end_matches(['\n', '\r']);
    let wanted_start = focus.saturating_sub(LONGEST / 3).min(line.len().saturating_sub(LONGEST));
    let start = line.floor_char_boundary(wanted_start);
    let end = line.floor_char_boundary(wanted_start + LONGEST);
    let mark = |cut: bool| if cut { "…" } else { "" };
    format!("{}{}{}", mark(start > 0), &line[start..end], mark(end < line.len()))
}
