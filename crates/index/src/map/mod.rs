//! A map of the repository: the files that the rest depend on, with what they define.

mod modules;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use shiftboss_core::text::headline;

use crate::language::Language;
use crate::results::printable;
use crate::role::Role;
use crate::store::{Fault, Snapshot};
use crate::syntax::Parsed;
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
const SYMBOLS_PER_FILE: usize = 8;
const LONGEST_SIGNATURE: usize = 110;

pub(crate) fn draw(
    snapshot: &Snapshot,
    workspace: &Workspace,
    imports: &HashMap<String, String>,
    task: Option<&str>,
    tokens: usize,
) -> Result<String, Fault> {
    let budget = tokens.saturating_mul(BYTES_PER_TOKEN);
    let task = task.unwrap_or_default();
    let task_words = identifiers(task).map(|(_, word)| word).take(MOST_TASK_WORDS).collect();
    let mut map = String::new();
    for file in by_importance(snapshot, imports, task)? {
        let path = &snapshot.files[file].path;
        let heading = printable(path) + "\n";
        if map.len() + heading.len() > budget {
            break;
        }
        let Some(text) = workspace.text(path) else { continue };
        map += &heading;
        let parsed = Language::of_file(path, &text).and_then(|language| Parsed::new(language, path, &text));
        let symbols = parsed.as_ref().map(Parsed::symbols).unwrap_or_default();
        for symbol in leading_symbols(symbols, &task_words) {
            let before = map.len();
            let _ = writeln!(map, "  {}: {}", symbol.line, headline(&symbol.signature, LONGEST_SIGNATURE));
            if map.len() > budget {
                map.truncate(before);
                return Ok(map);
            }
        }
    }
    Ok(map)
}

fn by_importance(snapshot: &Snapshot, imports: &HashMap<String, String>, task: &str) -> Result<Vec<usize>, Fault> {
    let paths = || snapshot.files.iter().map(|file| file.path.as_str());
    let modules = Modules::new(paths());
    let links_of = |(from, path): (usize, &str)| {
        let imports = imports.get(path).into_iter().flat_map(|imports| imports.lines());
        let mut links: Vec<_> = imports.flat_map(|import| modules.imported_by(from, import)).collect();
        links.sort_unstable();
        links.dedup();
        links
    };
    let links: Vec<_> = paths().enumerate().map(links_of).collect();

    let worth = |path: &str| match (Language::of_path(path), Role::of(path)) {
        (Some(_), Role::Source) => 1.0,
        (Some(_), _) => 0.05,
        (None, _) => 0.01,
    };
    let worth: Vec<f32> = paths().map(worth).collect();
    let mut restart: Vec<_> =
        worth.iter().zip(&snapshot.file_lengths).map(|(worth, length)| worth * length.ln_1p()).collect();
    let everything: f32 = restart.iter().sum();
    let mut lean = vec![0.0; restart.len()];
    for (place, file) in search::ranked_files(snapshot, task)?.into_iter().take(TASK_FILES).enumerate() {
        lean[file] = everything / (place + 1) as f32;
        restart[file] += lean[file];
    }
    // The task's own files are added again, or the helpers that they all import would outrank them.
    let ranks = page_rank(&links, &restart);
    let importance = |file: usize| ranks[file] * worth[file] + lean[file];
    let mut files: Vec<_> = (0..ranks.len()).filter(|&file| snapshot.file_lengths[file] > 0.0).collect();
    files.sort_by(|&a, &b| importance(b).total_cmp(&importance(a)));
    Ok(files)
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

/// In source order, the symbols that the task names, then the public ones that hold the most code.
fn leading_symbols(mut symbols: Vec<Symbol>, task: &HashSet<&str>) -> Vec<Symbol> {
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
        Reverse((is_named, !is_private(symbol), standing, symbol.end_line - symbol.line))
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
