//! Patterns in which `*` matches any text, and the space-separated lists that the tables are written in.

/// Whether `pattern` matches all of `text`. It never backtracks, so no input makes it slow.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let Some(between) = text.strip_prefix(head).and_then(|rest| rest.strip_suffix(last)) else { return false };
    middle.split('*').try_fold(between, |rest, part| rest.split_once(part).map(|(_, after)| after)).is_some()
}

/// Whether any pattern of a list matches `text`.
pub(crate) fn listed(list: &str, text: &str) -> bool {
    list.split_ascii_whitespace().any(|pattern| matches(pattern, text))
}
