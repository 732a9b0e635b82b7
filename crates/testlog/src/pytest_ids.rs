//! pytest's node ids, and the titles that stand for them above tracebacks.

use std::collections::{HashMap, VecDeque};

/// Splits off the id that starts `text`. Its parameters may hold anything, so `follows` says what comes after one.
pub fn split_id(text: &str, follows: fn(&str) -> bool) -> (&str, &str) {
    let path_end = text.find("::").filter(|&at| !text[..at].contains(" - ")).unwrap_or(0);
    let end = text[path_end..].find([' ', '[']).map_or(text.len(), |at| path_end + at);
    if !text[end..].starts_with('[') {
        return text.split_at(end);
    }
    let (mut depth, mut balanced, mut unbalanced) = (0, None, None);
    for (at, bracket) in text.match_indices(['[', ']']).filter(|(at, _)| *at >= end) {
        depth += if bracket == "[" { 1 } else { -1 };
        if bracket == "]" && follows(&text[at + 1..]) {
            if depth <= 0 {
                return text.split_at(at + 1);
            }
            unbalanced.get_or_insert(at + 1);
        } else if depth == 0 {
            balanced.get_or_insert(at + 1);
        }
    }
    text.split_at(unbalanced.or(balanced).unwrap_or(text.len()))
}

/// A title lacks the file, so tests that share one are told apart by order, errors apart from failures.
#[derive(Default)]
pub struct Titles<'a>(HashMap<(bool, String), VecDeque<&'a str>>);

impl<'a> Titles<'a> {
    pub fn add(&mut self, is_error: bool, id: &'a str) {
        let local = id.split_once("::").map_or(id, |(_, local)| local);
        let (path, parameters) = local.split_at(local.find('[').unwrap_or(local.len()));
        // `--tb=line` prints no titles.
        for title in [path.replace("::", ".") + parameters, String::new()] {
            self.0.entry((is_error, title)).or_default().push_back(id);
        }
    }

    pub fn id(&mut self, is_error: bool, title: &str) -> Option<&'a str> {
        let without_subtest = title.split(' ').next()?;
        let keys = [title, without_subtest].map(|title| (is_error, title.into()));
        let key = keys.into_iter().find(|key| self.0.contains_key(key))?;
        let ids = self.0.get_mut(&key)?;
        if ids.len() > 1 { ids.pop_front() } else { ids.front().copied() }
    }
}
