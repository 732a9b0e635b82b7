//! Finds the one place that an edit means. Matching loosens in stages, and an ambiguity is never settled by guessing.

use std::collections::HashMap;

use super::document::Line;
use super::patch::Hunk;
use crate::ToolResult;
use crate::read::around;

const MOST_PLACES: usize = 20;
const MOST_PLACES_SHOWN: usize = 5;
const MOST_LINES_SHOWN: usize = 40;

/// Exactly; then without trailing white space; then without indentation.
const STAGES: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];

pub struct Located {
    pub start: usize,
    pub new: Vec<Line>,
}

/// The first few offsets of `needle`, overlapping ones too.
pub fn occurrences(text: &str, needle: &str) -> Vec<usize> {
    let next = |from: usize| text.get(from..)?.find(needle).map(|at| from + at);
    std::iter::successors(next(0), |&at| next(text.ceil_char_boundary(at + 1))).take(MOST_PLACES).collect()
}

/// Whether an indented line matched only the inner part of a deeper indentation. Replacing that as plain text would
/// leave the lines that `new` adds too shallow.
pub fn splits_indentation(text: &str, at: usize, old: &str, new: &str) -> bool {
    let before = text[..at].rsplit('\n').next().unwrap_or_default();
    let whole_line =
        !old.trim_end().contains('\n') && (old.ends_with('\n') || text[at + old.len()..].starts_with('\n'));
    !before.is_empty()
        && before.trim().is_empty()
        && old.starts_with([' ', '\t'])
        && whole_line
        && new.trim_end().contains('\n')
}

/// `expected` is where the patch says the hunk is, and `cursor` where the hunk before it ended.
pub fn locate(lines: &[String], hunk: &Hunk, expected: Option<usize>, cursor: usize) -> ToolResult<Located> {
    let mut anchored = None;
    for anchor in &hunk.anchors {
        let from = anchored.map_or(cursor, |at| at + 1);
        anchored = (from..lines.len()).find(|&at| lines[at].trim() == anchor.trim()).or(anchored);
    }
    let expected = expected.or(hunk.ends_file.then(|| lines.len().saturating_sub(hunk.old.len())));
    if hunk.old.is_empty() {
        if let Some(anchor) = hunk.anchors.last().filter(|_| anchored.or(expected).is_none()) {
            return Err(format!("the line `{anchor}` was not found, so there is no place for the new lines"));
        }
        let start = expected.or(anchored.map(|at| at + 1)).unwrap_or(lines.len()).min(lines.len());
        return Ok(Located { start, new: hunk.new.iter().map(|line| Line::same(line)).collect() });
    }
    for loosen in STAGES {
        let mut places = places(lines, &hunk.old, loosen);
        places.retain(|&at| anchored.is_none_or(|anchor| at + hunk.old.len() > anchor));
        let fits = |at: usize| {
            lines
                .iter()
                .skip(at)
                .take(hunk.old.len())
                .map(|line| line.trim())
                .eq(hunk.old.iter().map(|line| line.trim()))
        };
        // The line number and the indentation disagree about which is meant.
        if let (&[only], Some(stated)) =
            (&places[..], expected.filter(|&stated| fits(stated) && !places.contains(&stated)))
        {
            return Err(ambiguous(lines, &[only.min(stated), only.max(stated)], hunk.old.len()));
        }
        let start = match (&places[..], expected, anchored) {
            ([], ..) => continue,
            ([only], ..) => Some(*only),
            (_, Some(line), _) => places.contains(&line).then_some(line),
            (_, None, Some(_)) => places.first().copied(),
            (_, None, None) => None,
        };
        let start = start.ok_or_else(|| ambiguous(lines, &places, hunk.old.len()))?;
        return match reindent(hunk, &lines[start..]) {
            Some(new) => Ok(Located { start, new }),
            None => Err(format!(
                "the text differs from the file in its indentation. {}",
                excerpt(lines, start, hunk.old.len())
            )),
        };
    }
    Err(format!(
        "the text to replace was not found. {}",
        excerpt(lines, likeliest_start(lines, &hunk.old), hunk.old.len())
    ))
}

/// Where `wanted` starts in `lines`. Joining them makes this one linear search, however alike the lines are.
fn places(lines: &[String], wanted: &[String], loosen: fn(&str) -> &str) -> Vec<usize> {
    let join = |lines: &[String]| lines.iter().flat_map(|line| ["\n", loosen(line)]).chain(["\n"]).collect::<String>();
    let (text, needle) = (join(lines), join(wanted));
    let (mut places, mut from, mut line) = (Vec::new(), 0, 0);
    while let Some(found) = text[from..].find(&needle).filter(|_| places.len() < 50 * MOST_PLACES) {
        line += text[from..from + found].matches('\n').count();
        places.push(line);
        (from, line) = (from + found + 1, line + 1);
    }
    places
}

/// `places` are where the matches start, each `length` lines long.
pub fn ambiguous(lines: &[String], places: &[usize], length: usize) -> String {
    let numbers: Vec<String> = places.iter().take(MOST_PLACES).map(|line| (line + 1).to_string()).collect();
    format!(
        "the text matches several places (lines {}); include more of the lines around the one you mean:{}",
        numbers.join(", "),
        around(lines, places.iter().take(MOST_PLACES_SHOWN).map(|&start| start..start + length), MOST_LINES_SHOWN)
    )
}

/// Gives the new lines the file's indentation. `None` when the model's is not a consistent variant of it.
fn reindent(hunk: &Hunk, found: &[String]) -> Option<Vec<Line>> {
    fn indentation(line: &str) -> &str {
        &line[..line.len() - line.trim_start().len()]
    }
    let mut translations: HashMap<&str, &str> = HashMap::new();
    for (theirs, ours) in hunk.old.iter().zip(found).filter(|(line, _)| !line.trim().is_empty()) {
        if translations.insert(indentation(theirs), indentation(ours)).is_some_and(|before| before != indentation(ours))
        {
            return None;
        }
    }
    let unchanged = translations.iter().all(|(theirs, ours)| theirs == ours);
    let translate = |line: &String| {
        if unchanged || line.trim().is_empty() {
            return Some(Line::same(line));
        }
        let (theirs, ours) = translations
            .iter()
            .filter(|(theirs, _)| line.starts_with(**theirs))
            .max_by_key(|(theirs, _)| theirs.len())?;
        let rest = &line[theirs.len()..];
        // A deeper level in spaces cannot be told in tabs.
        let mixed = ours.contains('\t') && rest.starts_with(' ');
        (!mixed).then(|| Line { written: line.clone(), meant: format!("{ours}{rest}") })
    };
    hunk.new.iter().map(translate).collect()
}

/// The start at which most of the wanted lines agree with the file.
fn likeliest_start(lines: &[String], wanted: &[String]) -> usize {
    let offsets: HashMap<&str, usize> =
        wanted.iter().map(|line| line.trim()).zip(0..).filter(|(line, _)| line.len() > 3).collect();
    let mut votes: HashMap<usize, usize> = HashMap::new();
    for (at, line) in lines.iter().enumerate() {
        if let Some(offset) = offsets.get(line.trim()) {
            *votes.entry(at.saturating_sub(*offset)).or_default() += 1;
        }
    }
    let voted =
        votes.into_iter().max_by_key(|&(start, count)| (count, std::cmp::Reverse(start))).map(|(start, _)| start);
    voted.unwrap_or_else(|| {
        let first = wanted.iter().map(|line| line.trim()).find(|line| !line.is_empty()).unwrap_or_default();
        let shared_start = |line: &String| line.trim().bytes().zip(first.bytes()).take_while(|(a, b)| a == b).count();
        lines.iter().enumerate().rev().max_by_key(|(_, line)| shared_start(line)).map_or(0, |(at, _)| at)
    })
}

fn excerpt(lines: &[String], start: usize, length: usize) -> String {
    format!("The closest lines now read:{}", around(lines, std::iter::once(start..start + length), MOST_LINES_SHOWN))
}
