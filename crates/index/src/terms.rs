//! Turns code and prose into search terms: each identifier whole, then its parts, all stemmed.
//!
//! `parse_config`, `parseConfig` and `ParseConfig` have the same terms, so a query need not guess the style.

use std::collections::HashMap;
use std::iter;

use rust_stemmers::{Algorithm, Stemmer};

/// Anything longer is data, such as a hash or base64, and is known by its start.
const LONGEST_IDENTIFIER: usize = 80;
const MOST_REMEMBERED: usize = 100_000;

pub(crate) fn is_identifier_char(c: char) -> bool {
    c == '_' || c.is_alphanumeric()
}

/// Chinese and Japanese put no space between words, so each of their characters counts as one.
fn stands_alone(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{9fff}')
}

/// The identifiers of `text`, each with its byte offset.
pub(crate) fn identifiers(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut end = 0;
    iter::from_fn(move || {
        let (offset, first) = text[end..].char_indices().find(|&(_, c)| is_identifier_char(c))?;
        let start = end + offset;
        end = if stands_alone(first) {
            start + first.len_utf8()
        } else {
            text[start..].find(|c| !is_identifier_char(c) || stands_alone(c)).map_or(text.len(), |len| start + len)
        };
        Some((start, &text[start..end]))
    })
}

/// Splits at underscores, between letters and digits, and where the case changes: `HTTPServer2` has three parts.
pub(crate) fn parts(identifier: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for word in identifier.split('_').filter(|word| !word.is_empty()) {
        let mut start = 0;
        for (previous, (at, current)) in word.chars().zip(word.char_indices().skip(1)) {
            let before_lowercase = || word[at + current.len_utf8()..].starts_with(char::is_lowercase);
            if previous.is_numeric() != current.is_numeric()
                || (current.is_uppercase() && (!previous.is_uppercase() || before_lowercase()))
            {
                parts.push(&word[start..at]);
                start = at;
            }
        }
        parts.push(&word[start..]);
    }
    parts
}

/// The terms of one identifier. The first stands for the whole of it.
pub(crate) fn terms_of(identifier: &str) -> Vec<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let stem = |word: &str| stemmer.stem(&word.to_lowercase()).into_owned();
    let parts = parts(shortened(identifier));
    match parts.as_slice() {
        [] => Vec::new(),
        [only] => vec![stem(only)],
        _ => iter::once(stem(&parts.concat())).chain(parts.iter().filter(|p| p.len() > 1).map(|p| stem(p))).collect(),
    }
}

fn shortened(identifier: &str) -> &str {
    &identifier[..identifier.floor_char_boundary(LONGEST_IDENTIFIER)]
}

/// Remembers each identifier's terms, because stemming would otherwise be most of a build.
#[derive(Clone, Default)]
pub(crate) struct TermCache(HashMap<Box<str>, Box<str>>);

impl TermCache {
    /// Appends the terms of `text` to `out`, each followed by a space.
    pub fn write_terms(&mut self, text: &str, out: &mut String) {
        if self.0.len() > MOST_REMEMBERED {
            self.0.clear();
        }
        for identifier in identifiers(text).map(|(_, identifier)| shortened(identifier)) {
            if let Some(terms) = self.0.get(identifier) {
                out.push_str(terms);
            } else {
                let start = out.len();
                out.extend(terms_of(identifier).iter().flat_map(|term| [term, " "]));
                self.0.insert(identifier.into(), out[start..].into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{code_like, seeded};

    #[test]
    fn identifiers_are_kept_whole_and_split() {
        assert_eq!(parts("__HTTPServer2_getURL"), ["HTTP", "Server", "2", "get", "URL"]);
        assert_eq!(terms_of("parsedFiles"), ["parsedfil", "pars", "file"]);
        assert_eq!(identifiers("né.x索引").collect::<Vec<_>>(), [(0, "né"), (4, "x"), (5, "索"), (8, "引")]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn naming_style_does_not_change_the_terms(words in prop::collection::vec("[a-z]{2,8}", 1..5)) {
            let pascal: String = words.iter().map(|word| word[..1].to_uppercase() + &word[1..]).collect();
            prop_assert_eq!(terms_of(&pascal), terms_of(&words.join("_")));
            prop_assert_eq!(terms_of(&pascal), terms_of(&words.join("_").to_uppercase()));
        }

        #[test]
        fn parts_lose_only_underscores(text in code_like()) {
            for (at, identifier) in identifiers(&text) {
                prop_assert!(text[at..].starts_with(identifier));
                prop_assert_eq!(parts(identifier).concat(), identifier.replace('_', ""));
            }
        }

        #[test]
        fn indexing_and_querying_agree_on_the_terms(text in code_like()) {
            let text = format!("{text} {text}");
            let mut indexed = String::new();
            TermCache::default().write_terms(&text, &mut indexed);
            let queried: Vec<_> = identifiers(&text).flat_map(|(_, identifier)| terms_of(identifier)).collect();
            prop_assert_eq!(indexed.split_terminator(' ').collect::<Vec<_>>(), queried);
        }
    }
}
