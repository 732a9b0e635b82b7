//! `def` and `refs`: the index names the candidate files, and only those are parsed.

use std::collections::HashSet;

use rayon::prelude::*;

use crate::language::Language;
use crate::results::clip_line;
use crate::role::Role;
use crate::store::Snapshot;
use crate::syntax::{Parsed, scan_definitions};
use crate::terms::{Field, Stems, identifiers, is_identifier_char};
use crate::workspace::Workspace;
use crate::{Match, Page, Symbol, search};

const MOST_DEFINING_FILES: usize = 100;
const MOST_FALLBACK_FILES: usize = 20;

/// `a::B.c` is the name `c` with the qualifier `B`.
struct Name<'a> {
    own: &'a str,
    qualifier: Option<&'a str>,
}

impl<'a> Name<'a> {
    fn parse(typed: &'a str) -> Self {
        let typed = typed.trim().trim_end_matches("()");
        let (before, own) = typed.rsplit_once(['.', ':', '#', '\\', '>']).unwrap_or(("", typed));
        let without_generics = before.split('<').next().unwrap_or_default();
        Self { own, qualifier: identifiers(without_generics).last().map(|(_, qualifier)| qualifier) }
    }

    /// The files that hold the name, those that also know its qualifier first, then source before tests.
    fn in_order<'s>(&self, snapshot: &'s Snapshot, files: Vec<usize>) -> Vec<&'s str> {
        let qualified = self.qualifier.map(|qualifier| files_using(snapshot, qualifier)).unwrap_or_default();
        let mut paths: Vec<_> = files.into_iter().map(|file| (file, &*snapshot.files[file].path)).collect();
        paths.sort_by_cached_key(|&(file, path)| {
            let related = self.names_module_of(path) || qualified.binary_search(&file).is_ok();
            (!related, Language::of_path(path).is_none(), snapshot.files[file].role)
        });
        paths.into_iter().map(|(_, path)| path).collect()
    }

    fn names_module_of(&self, path: &str) -> bool {
        self.qualifier.is_some_and(|qualifier| path.split(['/', '.']).any(|part| part.replace('-', "_") == qualifier))
    }
}

fn files_using(snapshot: &Snapshot, name: &str) -> Vec<usize> {
    let longest = identifiers(name).map(|(_, word)| word).max_by_key(|word| word.len()).unwrap_or_default();
    Stems::default().terms_of(longest).first().map(|whole| snapshot.files_with(*whole)).unwrap_or_default()
}

pub(crate) fn definitions(snapshot: &Snapshot, workspace: &Workspace, typed: &str) -> Page<Symbol> {
    let name = Name::parse(typed);
    let defining = name.in_order(snapshot, snapshot.files_with(Field::Defined.term(name.own)));
    let defined_in = |path: &str| definitions_in(workspace, path, name.own).unwrap_or_default();
    let mut found: Vec<_> =
        defining.par_iter().take(MOST_DEFINING_FILES).flat_map_iter(|path| defined_in(path)).collect();
    if found.is_empty() {
        // The line scan misses unusual layouts, which the parser may still find where the name is most used.
        let using = files_using(snapshot, name.own);
        let ranked = search::ranked_files(snapshot, workspace, name.own).into_iter();
        let likely = ranked.filter(|file| using.binary_search(file).is_ok()).take(MOST_FALLBACK_FILES);
        found.par_extend(
            likely.collect::<Vec<_>>().into_par_iter().flat_map_iter(|file| defined_in(&snapshot.files[file].path)),
        );
    }
    if let Some(qualifier) = name.qualifier {
        let is_member = |symbol: &Symbol| symbol.parent.as_deref() == name.qualifier;
        let is_in_module = |symbol: &Symbol| name.names_module_of(&symbol.path);
        if found.iter().any(is_member) {
            found.retain(is_member);
        } else if found.iter().any(is_in_module) {
            found.retain(is_in_module);
        // Any other name that the project knows may be a subclass, a package or a variable.
        } else if files_using(snapshot, qualifier).is_empty() {
            found.clear();
        }
    }
    let more = defining.len() > MOST_DEFINING_FILES && name.qualifier.is_none();
    found.sort_by_key(|symbol| (Role::of(&symbol.path), symbol.kind == "declaration"));
    Page { items: found, more }
}

fn definitions_in(workspace: &Workspace, path: &str, name: &str) -> Option<Vec<Symbol>> {
    let text = workspace.text(path).filter(|text| text.contains(name))?;
    let language = Language::of_file(path, &text)?;
    let parsed = Parsed::new(language, path, &text);
    let mut symbols = parsed.as_ref().map(Parsed::symbols).unwrap_or_default();
    symbols.retain(|symbol| symbol.name == name && symbol.kind != "impl");
    // Macros defeat the parser, so it may not veto what the scan saw in code that it could not read.
    let lines: Vec<_> = text.lines().collect();
    for scanned in scan_definitions(language, &text).into_iter().filter(|scanned| scanned.name == name) {
        let line = scanned.row as u32 + 1;
        let confirmed = symbols.iter().any(|symbol| (symbol.line..=symbol.end_line).contains(&line));
        if !confirmed && parsed.as_ref().is_none_or(|parsed| parsed.is_unsure_about(scanned.name)) {
            let (path, name, signature) = (path.into(), name.into(), clip_line(lines[scanned.row].trim(), 0));
            symbols.push(Symbol { path, line, end_line: line, name, kind: "definition", signature, parent: None });
        }
    }
    Some(symbols)
}

pub(crate) fn references(snapshot: &Snapshot, workspace: &Workspace, typed: &str, limit: usize) -> Vec<Match> {
    let name = Name::parse(typed);
    let mut found = Vec::new();
    let in_file = |path: &&str| references_in(path, &workspace.text(path).unwrap_or_default(), name.own, limit);
    for paths in name.in_order(snapshot, files_using(snapshot, name.own)).chunks(4 * rayon::current_num_threads()) {
        found.par_extend(paths.par_iter().flat_map_iter(in_file));
        if found.len() >= limit {
            break;
        }
    }
    found.truncate(limit);
    found
}

fn references_in(path: &str, text: &str, name: &str, limit: usize) -> Vec<Match> {
    let language = Language::of_file(path, text);
    let is_whole = |at: usize| {
        !text[..at].ends_with(is_identifier_char) && !text[at + name.len()..].starts_with(is_identifier_char)
    };
    let places: Vec<_> = text.match_indices(name).map(|(at, _)| at).filter(|&at| is_whole(at)).collect();
    if places.is_empty() || (language.is_none() && Role::of(path) >= Role::Docs) {
        return Vec::new();
    }
    let parsed = language.and_then(|language| Parsed::new(language, path, text));
    let defined: HashSet<_> = parsed.iter().flat_map(Parsed::definition_offsets).collect();
    let is_use = |at: usize| !defined.contains(&at) && parsed.as_ref().is_none_or(|parsed| parsed.is_code(at));

    let mut places = places.into_iter().peekable();
    let mut end = 0;
    let matches = text.split_inclusive('\n').zip(1..).filter_map(|(line, number)| {
        let start = end;
        end += line.len();
        let mut first_use = None;
        while let Some(at) = places.next_if(|&at| at < end) {
            first_use = first_use.or_else(|| is_use(at).then_some(at - start));
        }
        Some(Match { path: path.into(), line: number, text: clip_line(line, first_use?).trim_start().into() })
    });
    matches.take(limit).collect()
}

#[cfg(test)]
mod tests {
    use crate::testing::{Project, shown};

    fn project() -> Project {
        Project::new(&[
            ("shop/cart.py", "class Cart:\n    def total(self):\n        '''\n        def total():\n        '''\n"),
            ("shop/tax.py", "# total\ndef total(cart):\n    log('total', totals)\n    return f'{cart.total()}'\n"),
            ("a_test.py", "def total(): pass\ntotal()\n"),
            ("README.md", "total\n"),
            ("odd.js", "let x; function hidden() {}\n"),
            ("alloc.c", "static __always_inline __alloc_size(1) void *kmalloc(size_t size, gfp_t flags)\n{\n}\n"),
        ])
    }

    #[test]
    fn definitions_go_by_name_class_or_module() {
        let project = project();
        let defined = |name| shown(project.index().definitions(name).unwrap().items);
        let (method, function) = ("shop/cart.py:2: def total(self)", "shop/tax.py:2: def total(cart)");
        assert_eq!(defined("total"), [method, function, "a_test.py:1: def total()"]);
        assert_eq!(defined("Cart.total"), [method]);
        assert_eq!(defined("shop::tax::total"), [function]);
        assert_eq!(defined("Cart<T>::total"), [method]);
        assert_eq!(defined("self.total"), defined("total"));
        assert!(defined("Other.total").is_empty() && defined("").is_empty());
    }

    #[test]
    fn the_scan_and_the_parser_cover_for_each_other() {
        let project = project();
        for (name, path) in [("hidden", "odd.js"), ("kmalloc", "alloc.c")] {
            let found = project.index().definitions(name).unwrap().items;
            assert_eq!(found.iter().map(|symbol| (&*symbol.path, symbol.line)).collect::<Vec<_>>(), [(path, 1)]);
        }
    }

    #[test]
    fn a_list_that_is_cut_short_says_so() {
        let project = project();
        assert!(!project.index().definitions("total").unwrap().more);
        (0..super::MOST_DEFINING_FILES).for_each(|number| project.write(&format!("{number}.py"), "def total(): pass"));
        assert!(project.index().definitions("total").unwrap().more);
    }

    #[test]
    fn an_enums_members_are_definitions() {
        let body = "{\n    Red,\n    Blue = 2,\n}";
        for (path, text) in [
            ("a.c", format!("typedef enum {body} Colour;")),
            ("a.cs", format!("enum Colour\n{body}")),
            ("a.rs", format!("pub enum Colour {body}")),
            ("a.ts", format!("export enum Colour {body}")),
            ("a.java", "public enum Colour {\n    Red,\n    Blue(2);\n}".into()),
            ("a.kt", "enum class Colour {\n    Red,\n    Blue(2)\n}".into()),
        ] {
            let project = Project::new(&[(path, &text)]);
            for name in ["Red", "Blue"] {
                let found = project.index().definitions(name).unwrap().items;
                assert_eq!(found.iter().map(|symbol| symbol.kind).collect::<Vec<_>>(), ["constant"], "{path} {name}");
            }
            let scanned = super::scan_definitions(super::Language::of_path(path).unwrap(), &text);
            assert!(scanned.iter().any(|definition| definition.name == "Blue"), "{path}");
        }
    }

    #[test]
    fn references_are_uses_in_code() {
        let project = project();
        let uses = |limit| shown(project.index().references("total", limit).unwrap());
        assert_eq!(uses(9), ["shop/tax.py:4: return f'{cart.total()}'", "a_test.py:2: total()"]);
        assert_eq!(uses(1).len(), 1);
    }
}
