//! Pieces of text that several formats share.

use std::borrow::Cow;

/// At most `bytes` long, with an ellipsis where something was cut.
pub fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes - '…'.len_utf8())]).into()
}

pub fn indent(line: &str) -> usize {
    line.bytes().take_while(|&byte| byte == b' ').count()
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn starts_with_digit(text: &str) -> bool {
    text.as_bytes().first().is_some_and(u8::is_ascii_digit)
}

#[inline]
pub fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

#[inline]
pub fn between<'a>(text: &'a str, prefix: &str, suffix: &str) -> Option<&'a str> {
    text.strip_prefix(prefix)?.strip_suffix(suffix)
}

/// The sum of the numbers that stand before one of `labels`, as in `2 failed, 1 error`.
pub fn count(text: &str, labels: &[&str]) -> u32 {
    let words = text.split([' ', ',', ';', '(', ')']).filter(|word| !word.is_empty());
    let labelled = words.clone().zip(words.skip(1)).filter(|(_, label)| labels.contains(label));
    labelled.filter_map(|(number, _)| number.parse().ok()).fold(0, u32::saturating_add)
}

/// What comes before a closing `(12 ms)`, `(0.5s)` or `3ms`.
pub fn before_duration(text: &str) -> Option<&str> {
    let (before, duration) = match text.strip_suffix(')') {
        Some(open) => open.rsplit_once(" (")?,
        None => text.rsplit_once(' ')?,
    };
    let number = duration.strip_suffix('s')?.trim_end_matches(['m', ' ']);
    (starts_with_digit(number) && number.parse::<f64>().is_ok()).then_some(before)
}

/// Splits `path:12: rest` into the path and the rest.
pub fn location(line: &str) -> Option<(&str, &str)> {
    let (place, rest) = line.split_once(' ').unwrap_or((line, ""));
    let (path, number) = place.strip_suffix(':')?.rsplit_once(':')?;
    is_number(number).then_some((path, rest))
}

/// The titles of the suites around a line, in formats that nest by indenting.
#[derive(Default)]
pub struct Suites(Vec<(usize, String)>);

impl Suites {
    const MAX_DEPTH: usize = 32;

    pub fn enter(&mut self, indent: usize, title: &str) {
        self.leave(indent);
        if self.0.len() < Self::MAX_DEPTH {
            self.0.push((indent, clip(title, 300).into()));
        }
    }

    /// Leaves the suites that cannot hold a line at `indent`, and returns the title of the one that stood there.
    pub fn leave(&mut self, indent: usize) -> Option<String> {
        let kept = self.0.partition_point(|(at, _)| *at < indent);
        self.0.drain(kept..).next().filter(|(at, _)| *at == indent).map(|(_, title)| title)
    }

    pub fn depth(&self) -> usize {
        self.0.len()
    }

    pub fn name(&self, title: &str) -> String {
        self.0.iter().flat_map(|(_, suite)| [suite, " > "]).chain([title]).collect()
    }
}
