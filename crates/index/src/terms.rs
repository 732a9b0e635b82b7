//! Turns code and prose into search terms: each identifier whole, then its parts, all stemmed.
//!
//! `parse_config`, `parseConfig` and `ParseConfig` have the same terms, so a query need not guess the style. A term is
//! known only by its 64-bit hash.

use std::iter;

use foldhash::HashMap;
use rust_stemmers::{Algorithm, Stemmer};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Anything longer is data, such as a hash or base64, and is known by its start.
const LONGEST_IDENTIFIER: usize = 80;
/// A longer name is never also written as one word, so it need not be stemmed like one.
const LONGEST_WORD: usize = 20;

pub(crate) type Term = u64;

/// Which part of a file a term is about.
#[derive(Clone, Copy)]
pub(crate) enum Field {
    Text,
    /// On the file's first chunk only.
    Path,
    /// The names that a chunk defines, exactly as written.
    Defined,
}

impl Field {
    pub fn term(self, text: &str) -> Term {
        xxh3_64_with_seed(text.as_bytes(), self as u64)
    }
}

/// The same word, found in a path.
pub(crate) fn in_path(term: Term) -> Term {
    xxh3_64_with_seed(&term.to_le_bytes(), Field::Path as u64)
}

pub(crate) fn is_identifier_char(c: char) -> bool {
    c == '_' || c.is_alphanumeric()
}

/// Chinese and Japanese put no space between words, so each of their characters counts as one.
fn stands_alone(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{9fff}')
}

/// With their endings. It is several times as fast as `split_inclusive`, and a build calls it thrice for each file.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end])).filter(|line| !line.is_empty())
}

/// The identifiers of `text`, each with its byte offset.
pub(crate) fn identifiers(text: &str) -> impl Iterator<Item = (usize, &str)> {
    const IN_ASCII_NAME: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte < 128 {
            table[byte as usize] = byte == b'_' || byte.is_ascii_alphanumeric();
            byte += 1;
        }
        table
    };
    let (bytes, mut end) = (text.as_bytes(), 0);
    iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(|&byte| IN_ASCII_NAME[byte as usize] || !byte.is_ascii())?;
        let length = bytes[start..].iter().position(|&byte| !IN_ASCII_NAME[byte as usize]);
        end = length.map_or(bytes.len(), |length| start + length);
        // Nearly all code is ASCII, and this is a build's innermost loop.
        if bytes.get(end).is_none_or(u8::is_ascii) {
            return Some((start, &text[start..end]));
        }
        let (offset, first) = text[start..].char_indices().find(|&(_, c)| is_identifier_char(c))?;
        let start = start + offset;
        end = match stands_alone(first) {
            true => start + first.len_utf8(),
            false => text[start..]
                .find(|c| !is_identifier_char(c) || stands_alone(c))
                .map_or(text.len(), |length| start + length),
        };
        Some((start, &text[start..end]))
    })
}

/// Splits at underscores, between letters and digits, and where the case changes: `HTTPServer2` has three parts.
pub(crate) fn parts(identifier: &str) -> Vec<&str> {
    let mut parts = Vec::with_capacity(8);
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

/// Remembers the stems of parts, which recur far more than whole identifiers do.
#[derive(Default)]
pub(crate) struct Stems(HashMap<u64, Term>);

impl Stems {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The terms of one identifier. The first stands for the whole of it.
    pub fn terms_of(&mut self, identifier: &str) -> Vec<Term> {
        let identifier = &identifier[..identifier.floor_char_boundary(LONGEST_IDENTIFIER)];
        if identifier.starts_with("0x") {
            return vec![Field::Text.term(&identifier.to_lowercase())];
        }
        match parts(identifier).as_slice() {
            [] => Vec::new(),
            [only] => vec![self.stem(only)],
            parts => iter::once(stem(&parts.concat()))
                .chain(parts.iter().filter(|part| part.len() > 1).map(|part| self.stem(part)))
                .collect(),
        }
    }

    /// The terms of every identifier in `text`.
    pub fn all_in(&mut self, text: &str) -> Vec<Term> {
        identifiers(text).flat_map(|(_, identifier)| self.terms_of(identifier)).collect()
    }

    pub fn stem(&mut self, word: &str) -> Term {
        *self.0.entry(Field::Text.term(word)).or_insert_with(|| stem(word))
    }
}

fn stem(word: &str) -> Term {
    let lower = word.to_lowercase();
    match lower.len() <= LONGEST_WORD && lower.bytes().all(|byte| byte.is_ascii_lowercase()) {
        true => Field::Text.term(&Stemmer::create(Algorithm::English).stem(&lower)),
        false => Field::Text.term(&lower),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{code_like, seeded};

    fn terms_of(identifier: &str) -> Vec<Term> {
        Stems::default().terms_of(identifier)
    }

    #[test]
    fn identifiers_are_kept_whole_and_split() {
        assert_eq!(parts("__HTTPServer2_getURL"), ["HTTP", "Server", "2", "get", "URL"]);
        assert_eq!(terms_of("parsedFiles"), ["parsedfil", "pars", "file"].map(|stem| Field::Text.term(stem)));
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
        fn identifiers_and_parts_lose_only_what_separates_them(text in code_like()) {
            let mut found = String::new();
            for (at, identifier) in identifiers(&text) {
                prop_assert!(text[at..].starts_with(identifier));
                prop_assert_eq!(parts(identifier).concat(), identifier.replace('_', ""));
                found += identifier;
            }
            prop_assert_eq!(found, text.replace(|c| !is_identifier_char(c), ""));
        }
    }
}
