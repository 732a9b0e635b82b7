//! A file as lines, edited so that every line which the edit does not change keeps its exact bytes.
//!
//! The model sees text with plain newlines and no byte order mark, and that is what its edits are matched against.

use std::ops::Range;
use std::time::Instant;

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::DIFF_PATIENCE;
use super::matching::{self, Located};
use super::patch::Hunk;
use crate::ToolResult;

const BOM: &[u8] = "\u{feff}".as_bytes();

pub struct Document {
    bom: bool,
    /// It has bytes above 127, and none of them is UTF-8.
    is_latin: bool,
    /// Each with its ending, the last too.
    raw: Vec<Vec<u8>>,
    /// The same lines as the model sees them, without endings.
    lines: Vec<String>,
    final_newline: bool,
}

impl Document {
    pub fn new(bytes: &[u8]) -> Self {
        let body = bytes.strip_prefix(BOM).unwrap_or(bytes);
        let mut raw: Vec<Vec<u8>> = body.split_inclusive(|&byte| byte == b'\n').map(Vec::from).collect();
        let final_newline = body.is_empty() || body.ends_with(b"\n");
        if !final_newline {
            let usual = raw.iter().rev().nth(1).map_or(&b"\n"[..], |line| ending(line));
            if let Some(last) = raw.last_mut() {
                // A lone final CR must not be taken for part of the ending that is added here.
                last.extend(if last.ends_with(b"\r") { b"\r\n" } else { usual });
            }
        }
        let lines = raw.iter().map(|line| String::from_utf8_lossy(without_ending(line)).into_owned()).collect();
        let is_latin = !bytes.is_ascii() && bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii());
        Self { bom: body.len() < bytes.len(), is_latin, raw, lines, final_newline }
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        if let Some(last) = self.raw.last_mut().filter(|_| !self.final_newline) {
            last.truncate(without_ending(last).len());
        }
        [if self.bom { BOM } else { &[] }, &self.raw.concat()].concat()
    }

    /// Replaces the one place where `old` stands, or all of them.
    pub fn replace(&mut self, old: &str, new: &str, all: bool) -> ToolResult<()> {
        let [old, new] = [old, new].map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        if old.is_empty() {
            return Err("old_text is empty; use write_file to write a whole file".into());
        }
        let text: String = self.lines.iter().flat_map(|line| [line, "\n"]).collect();
        match matching::occurrences(&text, &old)[..] {
            [] => self.apply(&[Hunk::replacing(&old, &new)]),
            [at] if matching::splits_indentation(&text, at, &old, &new) => self.apply(&[Hunk::replacing(&old, &new)]),
            [_] => self.set_lines(&text.replacen(&old, &new, 1)),
            _ if all => self.set_lines(&text.replace(&old, &new)),
            ref places => {
                let starts: Vec<usize> = places.iter().map(|&at| text[..at].matches('\n').count()).collect();
                Err(matching::ambiguous(&self.lines, &starts, old.lines().count()))
            }
        }
    }

    /// Replaces everything, keeping the file's line endings and byte order mark.
    pub fn rewrite(&mut self, text: &str) -> ToolResult<()> {
        self.final_newline = text.ends_with('\n');
        self.set_lines(text.trim_start_matches('\u{feff}'))
    }

    pub fn apply(&mut self, hunks: &[Hunk]) -> ToolResult<()> {
        // Where the hunk before ended, and how far the lines have moved since the patch numbered them.
        let (mut cursor, mut shift) = (0, 0);
        for hunk in hunks {
            let expected = hunk.line.map(|line| line.saturating_add_signed(shift));
            let Located { start, new } = matching::locate(&self.lines, hunk, expected, cursor)?;
            self.splice(start..start + hunk.old.len(), &hunk.old, &new)?;
            cursor = start + new.len();
            shift += new.len().cast_signed() - hunk.old.len().cast_signed();
            if let Some(final_newline) = hunk.final_newline.filter(|_| cursor == self.lines.len()) {
                self.final_newline = final_newline;
            }
        }
        Ok(())
    }

    pub fn holds(&self, lines: &[String]) -> bool {
        self.lines
            .iter()
            .map(|line| line.trim())
            .filter(|line| !line.is_empty())
            .eq(lines.iter().map(|line| line.trim()).filter(|line| !line.is_empty()))
    }

    fn set_lines(&mut self, text: &str) -> ToolResult<()> {
        let new: Vec<Line> = text.lines().map(Line::same).collect();
        let old = self.lines.clone();
        self.splice(0..old.len(), &old, &new)
    }

    /// Puts `new` in place of `range`, which the model knows as `old`.
    fn splice(&mut self, range: Range<usize>, old: &[String], new: &[Line]) -> ToolResult<()> {
        let old: Vec<&str> = old.iter().map(String::as_str).collect();
        let written: Vec<&str> = new.iter().map(|line| line.written.as_str()).collect();
        let mut raw = Vec::new();
        for step in capture_diff_slices_deadline(Algorithm::Myers, &old, &written, Some(Instant::now() + DIFF_PATIENCE))
        {
            let (tag, removed, added) = step.as_tag_tuple();
            let removed = range.start + removed.start..range.start + removed.end;
            if tag == DiffTag::Equal {
                raw.extend_from_slice(&self.raw[removed]);
                continue;
            }
            let neighbour = self.raw.get(removed.start).or(self.raw.last());
            let end = neighbour.map_or(&b"\n"[..], |line| ending(line));
            let added = restore_foreign_bytes(&new[added], &self.raw[removed], self.is_latin)?;
            raw.extend(added.into_iter().map(|line| [&line[..], end].concat()));
        }
        self.lines
            .splice(range.clone(), raw.iter().map(|line| String::from_utf8_lossy(without_ending(line)).into_owned()));
        self.raw.splice(range, raw);
        Ok(())
    }
}

/// A new line as the model wrote it, and as it goes into the file once its indentation is corrected.
pub struct Line {
    pub written: String,
    pub meant: String,
}

impl Line {
    pub fn same(text: &str) -> Self {
        Self { written: text.to_owned(), meant: text.to_owned() }
    }
}

/// Bytes that are not UTF-8 reach the model as U+FFFD. Where it copies those, the original bytes go back in.
fn restore_foreign_bytes(added: &[Line], removed: &[Vec<u8>], is_latin: bool) -> ToolResult<Vec<Vec<u8>>> {
    let chunks = removed.iter().flat_map(|line| line.utf8_chunks());
    let foreign: Vec<&[u8]> = chunks.map(|chunk| chunk.invalid()).filter(|bytes| !bytes.is_empty()).collect();
    let copied: usize = added.iter().map(|line| line.meant.matches(char::REPLACEMENT_CHARACTER).count()).sum();
    if ![0, foreign.len()].contains(&copied) && !foreign.is_empty() {
        return Err("these lines hold bytes that are not UTF-8, shown as \u{fffd}: keep all of them or none".into());
    }
    let mut foreign = foreign.into_iter();
    let mut encode = |letter: char, bytes: &mut Vec<u8>| {
        match (letter == char::REPLACEMENT_CHARACTER).then(|| foreign.next()).flatten() {
            Some(original) => bytes.extend(original),
            None if is_latin => bytes.push(
                u8::try_from(letter).map_err(|_| format!("the file is not UTF-8, and Latin-1 has no `{letter}`"))?,
            ),
            None => bytes.extend(letter.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        Ok::<_, String>(())
    };
    let restore = |line: &Line| {
        let mut bytes = Vec::new();
        line.meant.chars().try_for_each(|letter| encode(letter, &mut bytes)).map(|()| bytes)
    };
    added.iter().map(restore).collect()
}

fn ending(line: &[u8]) -> &'static [u8] {
    if line.ends_with(b"\r\n") { b"\r\n" } else { b"\n" }
}

fn without_ending(line: &[u8]) -> &[u8] {
    line.strip_suffix(ending(line)).unwrap_or(line)
}
