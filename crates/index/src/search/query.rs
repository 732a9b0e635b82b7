//! Takes a query apart. Everything drawn from it is capped, so that a pasted log costs no more than a long issue.

use std::collections::{BTreeMap, HashMap};

use crate::role::Role;
use crate::terms::{identifiers, is_identifier_char, parts, terms_of};

const MOST_IDENTIFIERS: usize = 1_000;
const MOST_MENTIONS: usize = 300;
/// Of a longer query this much of each end is read: the task is at the start, and the error at the end.
const END_BYTES: usize = 16 << 10;
const STOP_WORDS: &[&str] = &[
    "a", "an", "and", "are", "as", "at", "be", "but", "by", "can", "do", "does", "for", "from", "has", "have", "how",
    "i", "if", "in", "is", "it", "its", "of", "on", "or", "should", "so", "that", "the", "there", "this", "to", "was",
    "we", "what", "when", "where", "which", "why", "will", "with", "would", "you",
];

/// The maps are ordered so that scores are summed in the same order on every run.
#[derive(Default)]
pub(super) struct Query {
    pub terms: BTreeMap<String, QueryTerm>,
    /// Identifiers as written, each with how sure we are that it names code.
    pub names: BTreeMap<String, f32>,
    pub mentions: Vec<Mention>,
    title_words: Vec<String>,
}

#[derive(Default)]
pub(super) struct QueryTerm {
    count: u32,
    pub in_title: bool,
}

/// Something that may be a path or a dotted module name.
pub(super) struct Mention {
    pub text: String,
    /// The line of a traceback frame or compiler message.
    pub line: Option<u32>,
}

impl QueryTerm {
    pub fn weight(&self) -> f32 {
        1.0 + (self.count as f32).ln()
    }
}

impl Query {
    pub fn parse(text: &str) -> Self {
        let text = ends_of(text.trim());
        let title = text.lines().next().unwrap_or_default();
        let words: Vec<_> = identifiers(&text).collect();
        let is_stop_word = |word: &str| STOP_WORDS.iter().any(|stop| stop.eq_ignore_ascii_case(word));
        let only_stop_words = words.iter().all(|(_, word)| is_stop_word(word));

        let mut query = Self { mentions: mentions(&text), ..Self::default() };
        query.title_words = identifiers(title).map(|(_, word)| word.to_lowercase()).collect();
        let mut seen = HashMap::new();
        // From both ends inward, so that it is the middle that the cap cuts off.
        let inward = (0..words.len()).map(|n| words[if n % 2 == 0 { n / 2 } else { words.len() - 1 - n / 2 }]);
        for (at, word) in inward.filter(|(_, word)| only_stop_words || !is_stop_word(word)) {
            if seen.len() >= MOST_IDENTIFIERS && !seen.contains_key(word) {
                continue;
            }
            for term in seen.entry(word).or_insert_with(|| terms_of(word)).iter() {
                let term = query.terms.entry(term.clone()).or_default();
                term.count += 1;
                term.in_title |= at < title.len();
            }
            let is_code = words.len() == 1
                || parts(word).len() > 1
                || text[..at].ends_with(['`', '.'])
                || text[at + word.len()..].starts_with(['(', '`']);
            let certainty = query.names.entry(word.into()).or_default();
            *certainty = certainty.max(if is_code { 1.0 } else { 0.3 });
        }
        query
    }

    /// Only the first line counts: the body of almost any issue speaks of tests and examples.
    pub fn asks_for(&self, role: Role) -> bool {
        self.title_words.iter().any(|word| role.asked_for_by().contains(&word.as_str()))
    }
}

fn ends_of(text: &str) -> String {
    if text.len() <= 2 * END_BYTES {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(END_BYTES), text.ceil_char_boundary(text.len() - END_BYTES));
    format!("{}\n{}", &text[..head], &text[tail..])
}

/// In order of appearance, except that the innermost frame of a stack comes last.
fn mentions(text: &str) -> Vec<Mention> {
    let in_path = |c: char| is_identifier_char(c) || matches!(c, '/' | '\\' | '.' | '-');
    let mut found = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find(in_path) {
        let end = rest[start..].find(|c| !in_path(c)).map_or(rest.len(), |len| start + len);
        let word = rest[start..end].trim_matches(['.', '-']);
        rest = &rest[end..];
        if word.contains(['.', '/', '\\']) {
            let position = ["\", line ", ":", "("].iter().find_map(|lead| rest.strip_prefix(lead));
            let line = position.and_then(|digits| digits.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
            found.push(Mention { text: word.replace('\\', "/"), line });
        }
    }
    if found.len() > MOST_MENTIONS {
        found.drain(MOST_MENTIONS / 2..found.len() - MOST_MENTIONS / 2);
    }
    // Python prints the innermost frame last, and the other languages first.
    if !text.contains("\", line ") {
        found.reverse();
    }
    found
}
