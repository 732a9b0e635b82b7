//! The symbols of files that were parsed lately. Each run's first prompt draws a map, mostly of the same files as the last.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use super::Parsed;
use crate::Symbol;
use crate::language::Language;
use crate::store::key_of;

/// Each takes about 300 bytes, and a file counts as one too.
const MOST_SYMBOLS: usize = 40_000;

#[derive(Default)]
struct Remembered {
    by_content: HashMap<u64, Arc<OnceLock<Vec<Symbol>>>>,
    symbols: usize,
}

static REMEMBERED: LazyLock<Mutex<Remembered>> = LazyLock::new(Mutex::default);

pub(crate) fn symbols_of(path: &str, text: &str) -> Vec<Symbol> {
    let remembered = || REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner);
    let (key, parse) =
        (key_of(path, text), || Some(Parsed::new(Language::of_file(path, text)?, path, text)?.symbols()));
    let entry = remembered().by_content.entry(key).or_default().clone();
    let symbols = entry.get_or_init(|| {
        let (symbols, mut known) = (parse().unwrap_or_default(), remembered());
        known.symbols += symbols.len() + 1;
        if known.symbols > MOST_SYMBOLS {
            *known = Remembered::default();
        }
        symbols
    });
    symbols.clone()
}
