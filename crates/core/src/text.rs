//! Small text helpers that several crates need.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

/// Keeps the head and the tail of `text`, about `limit` bytes in all. Errors tend to be at the end, so it gets more.
pub fn clip_middle(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let head = text.floor_char_boundary(limit / 3);
    let tail = text.ceil_char_boundary(text.len() - (limit - head));
    Cow::Owned(with_gap(&text[..head], (tail - head) as u64, &text[tail..]))
}

/// Joins the two ends of a text whose middle is gone. Part of a line, and so part of a secret that the scrubber could
/// no longer recognise, is dropped from each side of the gap.
pub fn with_gap(head: &str, missing: u64, tail: &str) -> String {
    const LONGEST_PART: usize = 400;
    let head_from = head.floor_char_boundary(head.len().saturating_sub(LONGEST_PART));
    let kept_head = &head[..head[head_from..].rfind('\n').map_or(head_from, |at| head_from + at)];
    let tail_to = tail.floor_char_boundary(LONGEST_PART);
    let kept_tail = &tail[tail[..tail_to].find('\n').map_or(tail_to, |at| at + 1)..];
    let missing = missing + (head.len() - kept_head.len() + tail.len() - kept_tail.len()) as u64;
    format!("{kept_head}\n[... {missing} bytes left out ...]\n{kept_tail}")
}

/// The first line of `text`, cut to `limit` characters.
pub fn headline(text: &str, limit: usize) -> String {
    let text = text.trim();
    let mut line: String = text.lines().next().unwrap_or_default().chars().take(limit).collect();
    if line.len() < text.len() {
        line.push('…');
    }
    line
}

/// Text as an editor may have saved it, without a byte order mark, CRLF or space around it.
pub fn tidied(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim().to_owned()
}

/// As a block of Markdown in which it stays text.
pub fn fenced(text: &str) -> String {
    format!("{0}\n{1}\n{0}\n", "`".repeat(longest_backticks(text).max(2) + 1), text.trim_end())
}

/// The same within a line.
pub fn code_span(text: &str) -> String {
    let (longest, line) = (longest_backticks(text), text.replace(['\n', '\r'], " "));
    format!("{0}{1}{line}{1}{0}", "`".repeat(longest + 1), if longest > 0 { " " } else { "" })
}

fn longest_backticks(text: &str) -> usize {
    text.split(|letter| letter != '`').map(str::len).max().unwrap_or_default()
}

/// A status by its name in JSON, in any letter case and with `-` for `_`.
pub fn status_among<T: DeserializeOwned>(text: &str, names: impl Iterator<Item = &'static str>) -> Result<T, String> {
    serde_json::from_value(text.trim().to_lowercase().replace('-', "_").into())
        .map_err(|_| format!("`{text}` is no status; there are {}", Vec::from_iter(names).join(", ")))
}

/// The candidate that `typed` most resembles.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.chars().take(200).flat_map(char::to_lowercase).collect();
    let scored = candidates.into_iter().map(|name| {
        let lower = name.to_lowercase();
        (strsim::jaro_winkler(&typed, &lower) + strsim::normalized_damerau_levenshtein(&typed, &lower), name)
    });
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// The first `most` of `items`, and how many more there are.
pub fn listed(items: &[String], most: usize) -> String {
    match items.split_at_checked(most) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') || noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_keeps_whole_lines_from_both_ends() {
        let text: String = (0..1000).map(|n| format!("line é {n}\n")).collect();
        let clipped = clip_middle(&text, 90);
        assert!(clipped.starts_with("line é 0\nline é 1\nline é 2\n[... "), "{clipped}");
        assert!(clipped.ends_with("left out ...]\nline é 996\nline é 997\nline é 998\nline é 999\n"), "{clipped}");
    }

    #[test]
    fn the_nearest_name_survives_typos_and_case() {
        let names = ["provider", "providers", "policy", "routes"];
        assert_eq!(nearest("Polcy", names), Some("policy"));
        assert_eq!(nearest("provders", names), Some("providers"));
    }
}
