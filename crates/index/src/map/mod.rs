//! A map of the repository: the files that the rest depend on, with what they define.
//!
//! Imports rank the whole tree without parsing it. The leading files are then parsed, and ranked again by their calls to
//! one another, which also links files that need no import, as in a Go or Java package.

mod modules;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use shiftboss_core::text::headline;

use rayon::prelude::*;

use crate::language::Language;
use crate::results::printable;
use crate::role::Role;
use crate::store::Snapshot;
use crate::syntax::symbols_of;
use crate::terms::identifiers;
use crate::workspace::Workspace;
use crate::{Symbol, search};
pub(crate) use modules::Modules;

const BYTES_PER_TOKEN: usize = 4;
const DAMPING: f32 = 0.7;
const ROUNDS: usize = 20;
/// How many of a task's best files the walk restarts from.
const TASK_FILES: usize = 10;
const MOST_TASK_WORDS: usize = 2_000;
/// About what a file takes in the map, which says how many lead.
const BYTES_PER_FILE: usize = 200;
const MOST_LEADERS: usize = 2_000;
const SYMBOLS_PER_FILE: usize = 8;
const LONGEST_SIGNATURE: usize = 110;

struct Leader<'a> {
    path: &'a str,
    text: String,
    symbols: Vec<Symbol>,
    importance: f32,
}

pub(crate) fn draw(snapshot: &Snapshot, workspace: &Workspace, task: Option<&str>, tokens: usize) -> String {
    let (budget, task) = (tokens.saturating_mul(BYTES_PER_TOKEN), task.unwrap_or_default());
    let mut ranked = by_imports(snapshot, workspace, task);
    ranked.truncate((budget / BYTES_PER_FILE).clamp(10, MOST_LEADERS));
    let read = |(file, importance): (usize, f32)| {
        let path = &*snapshot.files[file].path;
        let text = workspace.text(path)?;
        Some(Leader { path, symbols: symbols_of(path, &text), importance, text })
    };
    let leaders: Vec<Leader<'_>> = ranked.into_par_iter().with_max_len(1).filter_map(read).collect();
    let (order, callers) = by_calls(&leaders);

    let task_words = identifiers(task).map(|(_, word)| word).take(MOST_TASK_WORDS).collect();
    let lines = order.into_iter().flat_map(|leader| {
        let symbols = leading_symbols(leader.symbols.clone(), &task_words, &callers).into_iter();
        let described =
            symbols.map(|symbol| format!("  {}: {}\n", symbol.line, headline(&symbol.signature, LONGEST_SIGNATURE)));
        [printable(leader.path) + "\n"].into_iter().chain(described)
    });
    let mut room = budget;
    lines.take_while(|line| room.checked_sub(line.len()).inspect(|left| room = *left).is_some()).collect()
}

/// Every file with its importance, the greatest first.
fn by_imports(snapshot: &Snapshot, workspace: &Workspace, task: &str) -> Vec<(usize, f32)> {
    let worth = snapshot.files.iter().map(|file| match (Language::of_path(&file.path), file.role) {
        (Some(_), Role::Source) => 1.0,
        (Some(_), _) => 0.05,
        (None, _) => 0.01,
    });
    let worth: Vec<f32> = worth.collect();
    let mut restart: Vec<_> =
        worth.iter().enumerate().map(|(file, worth)| worth * (snapshot.document(file).terms as f32).ln_1p()).collect();
    let everything: f32 = restart.iter().sum();
    let mut lean = vec![0.0; restart.len()];
    for (place, file) in search::ranked_files(snapshot, workspace, task).into_iter().take(TASK_FILES).enumerate() {
        lean[file] = everything / (place + 1) as f32;
        restart[file] += lean[file];
    }
    // The task's own files are added again, or the helpers that they all import would outrank them.
    let ranks = page_rank(snapshot.links(), &restart);
    let mut files: Vec<_> = (0..ranks.len())
        .filter(|&file| restart[file] > 0.0)
        .map(|file| (file, ranks[file] * worth[file] + lean[file]))
        .collect();
    files.sort_by(|a, b| b.1.total_cmp(&a.1));
    files
}

/// The leaders in their final order, and for each name how many of the others call it.
fn by_calls<'a>(leaders: &'a [Leader<'a>]) -> (Vec<&'a Leader<'a>>, HashMap<&'a str, usize>) {
    // A name that several of them define says nothing about which is meant.
    let mut homes: HashMap<&str, Option<usize>> = HashMap::new();
    for (number, leader) in leaders.iter().enumerate() {
        for symbol in leader
            .symbols
            .iter()
            .filter(|symbol| symbol.name.len() > 3 && !matches!(symbol.kind, "impl" | "declaration"))
        {
            homes
                .entry(&symbol.name)
                .and_modify(|home| *home = home.filter(|home| *home == number))
                .or_insert(Some(number));
        }
    }
    let mut callers = HashMap::new();
    let mut calls_of = |(number, leader): (usize, &'a Leader<'a>)| {
        let is_call = |(at, name): &(usize, &str)| {
            ["(", "::", "{"].iter().any(|sign| leader.text[at + name.len()..].starts_with(sign))
        };
        let called: BTreeSet<&str> = identifiers(&leader.text).filter(is_call).map(|(_, name)| name).collect();
        let elsewhere =
            called.into_iter().filter_map(|name| Some((name, (*homes.get(name)?).filter(|home| *home != number)?)));
        elsewhere.inspect(|(name, _)| *callers.entry(*name).or_default() += 1).map(|(_, home)| home).collect()
    };
    let links: Vec<Vec<usize>> = leaders.iter().enumerate().map(&mut calls_of).collect();
    let ranks = page_rank(&links, &leaders.iter().map(|leader| leader.importance).collect::<Vec<_>>());
    let mut order: Vec<_> =
        leaders.iter().zip(ranks).map(|(leader, rank)| (leader, leader.importance + rank)).collect();
    order.sort_by(|a, b| b.1.total_cmp(&a.1));
    (order.into_iter().map(|(leader, _)| leader).collect(), callers)
}

/// Not normalised: the rank of a file that imports nothing is dropped, which scales all ranks alike.
fn page_rank(links: &[Vec<usize>], restart: &[f32]) -> Vec<f32> {
    let mut ranks = restart.to_vec();
    for _ in 0..ROUNDS {
        let mut next: Vec<_> = restart.iter().map(|weight| (1.0 - DAMPING) * weight).collect();
        for (rank, targets) in ranks.iter().zip(links) {
            targets.iter().for_each(|&target| next[target] += DAMPING * rank / targets.len() as f32);
        }
        ranks = next;
    }
    ranks
}

/// In source order, the symbols that the task names, then the public ones that are most called, then the largest.
fn leading_symbols(mut symbols: Vec<Symbol>, task: &HashSet<&str>, callers: &HashMap<&str, usize>) -> Vec<Symbol> {
    symbols.retain(|symbol| {
        let in_tests = symbol.name == "tests" || symbol.parent.as_deref() == Some("tests");
        !in_tests && !matches!(symbol.kind, "impl" | "namespace")
    });
    symbols.sort_by_cached_key(|symbol| {
        let is_named = symbol.name.len() > 3 && task.contains(symbol.name.as_str());
        let standing = match symbol.kind {
            "constant" | "variable" | "macro" => 0,
            "method" | "declaration" | "property" => 1,
            _ => 2,
        };
        Reverse((
            is_named,
            !is_private(symbol),
            callers.get(symbol.name.as_str()).copied(),
            standing,
            symbol.end_line - symbol.line,
        ))
    });
    let mut names = HashSet::new();
    symbols.retain(|symbol| names.len() < SYMBOLS_PER_FILE && names.insert(symbol.name.clone()));
    symbols.sort_by_key(|symbol| symbol.line);
    symbols
}

fn is_private(symbol: &Symbol) -> bool {
    match Language::of_path(&symbol.path) {
        Some(Language::Go) => symbol.name.starts_with(char::is_lowercase),
        Some(Language::Rust) => !symbol.signature.starts_with("pub"),
        Some(Language::C) => symbol.signature.starts_with("static "),
        _ => symbol.name.starts_with('_') || symbol.signature.contains("private "),
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::Project;

    #[test]
    fn the_map_leads_with_what_is_imported_or_asked_about_and_fits_its_budget() {
        let project = Project::new(&[
            ("app/billing.py", "from app import store\ndef refund(order): pass\n"),
            ("app/mail.py", "from .store import Store\ndef send(): pass\n"),
            ("app/store.py", "class Store:\n    def get(self): pass\n"),
        ]);
        let index = project.index();
        assert_eq!(index.map(None, 13).unwrap(), "app/store.py\n  1: class Store\n  2: def get(self)\n");
        assert!(index.map(Some("refunds fail"), 100).unwrap().starts_with("app/billing.py\n  2: def refund(order)\n"));
        assert!((0..40).all(|tokens| index.map(None, tokens).unwrap().len() <= tokens * 4));
    }
}
