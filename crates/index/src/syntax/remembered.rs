//! The symbols of files that were parsed lately. Each run's first prompt draws a map, mostly of the same files as the last.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use super::Parsed;
use crate::Symbol;
use crate::language::Language;
use crate::store::key_of;

/// Of source text. The symbols take a fraction of that.
const MOST_BYTES: usize = 8 << 20;

#[derive(Default)]
struct Remembered {
    by_content: HashMap<u64, Arc<OnceLock<Vec<Symbol>>>>,
    bytes: usize,
}

static REMEMBERED: LazyLock<Mutex<Remembered>> = LazyLock::new(Mutex::default);

pub(crate) fn symbols_of(path: &str, text: &str) -> Vec<Symbol> {
    let (key, mut known) = (key_of(path, text), REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner));
    if !known.by_content.contains_key(&key) {
        if known.bytes > MOST_BYTES {
            *known = Remembered::default();
        }
        known.bytes += text.len();
    }
    let symbols = known.by_content.entry(key).or_default().clone();
    drop(known);
    let parse = || Some(Parsed::new(Language::of_file(path, text)?, path, text)?.symbols());
    symbols.get_or_init(|| parse().unwrap_or_default()).clone()
}
