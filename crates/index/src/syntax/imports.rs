//! Finds what a file imports, line by line.

use std::collections::HashSet;

use crate::language::Language::{self, *};
use crate::terms::{is_identifier_char, lines};

const MOST_IMPORTS: usize = 500;
const LONGEST_IMPORT: usize = 200;
const MOST_STATEMENT_LINES: usize = 50;

/// Each import once, in the language's own spelling. A list such as `from a import b, c` gives `a.b` and `a.c`,
/// since either may be a module.
pub(crate) fn scan_imports(language: Language, text: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut lines = lines(text).map(str::trim).filter(|line| line.len() < 10 * LONGEST_IMPORT);
    while let Some(line) = lines.next().filter(|_| found.len() < MOST_IMPORTS) {
        match language {
            Python => {
                if let Some((module, names)) = line.strip_prefix("from ").and_then(|rest| rest.split_once(" import ")) {
                    let names =
                        if names.starts_with('(') { statement(names, ')', "#", &mut lines) } else { names.into() };
                    let dot = if module.ends_with('.') { "" } else { "." };
                    found.extend(listed(&names).map(|name| format!("{module}{dot}{name}")));
                } else if let Some(modules) = line.strip_prefix("import ") {
                    found.extend(listed(modules).map(String::from));
                }
            }
            // What the tests import says nothing about the code.
            Rust if line == "mod tests {" => break,
            Rust => {
                let line = ["pub ", "pub(crate) ", "pub(super) "]
                    .iter()
                    .find_map(|public| line.strip_prefix(public))
                    .unwrap_or(line);
                if let Some(tree) = line.strip_prefix("use ") {
                    found.extend(use_paths(&statement(tree, ';', "//", &mut lines)));
                } else if let Some(module) = line.strip_prefix("mod ").and_then(|rest| rest.strip_suffix(';')) {
                    found.push(format!("self::{module}"));
                }
            }
            Go if line == "import (" => {
                found.extend(lines.by_ref().take_while(|line| *line != ")").filter_map(quoted).map(String::from));
            }
            _ => found.extend(single_import(language, line).map(String::from)),
        }
    }
    let mut seen = HashSet::new();
    found.retain(|import| {
        let is_plausible = !import.contains(|c: char| c.is_whitespace() || c.is_control());
        is_plausible && (1..=LONGEST_IMPORT).contains(&import.len()) && seen.insert(import.clone())
    });
    found
}

fn single_import(language: Language, line: &str) -> Option<&str> {
    let after = |starts: &[&str]| starts.iter().find_map(|start| line.strip_prefix(start));
    match language {
        TypeScript | JavaScript if after(&["import ", "export ", "} from "]).is_some() && line.contains(" from ") => {
            quoted(line.rsplit_once(" from ")?.1)
        }
        TypeScript | JavaScript if !line.starts_with(['/', '*']) => {
            let called = line.split_once("require(").or_else(|| line.split_once("import(")).map(|(_, rest)| rest);
            quoted(called.or(after(&["import "]))?)
        }
        Go => quoted(after(&["import "])?),
        Java | Kotlin => after(&["import static ", "import "])?.split([';', ' ']).next(),
        C | Cpp => line.strip_prefix('#')?.trim_start().strip_prefix("include")?.split(['"', '<', '>']).nth(1),
        CSharp => after(&["using static ", "using ", "global using "])?.strip_suffix(';'),
        Ruby => quoted(after(&["require ", "require_relative ", "require("])?),
        Php => match after(&["use function ", "use "]) {
            Some(name) => name.split([';', ' ', '{']).next(),
            None => quoted(after(&["require", "include"])?),
        },
        Shell => Some(after(&["source ", ". "])?.trim_matches(['"', '\''])),
        _ => None,
    }
}

/// Joins `first` and the following lines, without their comments, up to `end`.
fn statement<'a>(first: &'a str, end: char, comment: &str, lines: &mut impl Iterator<Item = &'a str>) -> String {
    let mut joined = String::new();
    for line in [first].into_iter().chain(lines.take(MOST_STATEMENT_LINES)) {
        let code = line.split(comment).next().unwrap_or_default();
        joined.extend([code.split(end).next().unwrap_or_default(), " "]);
        if code.contains(end) {
            break;
        }
    }
    joined
}

/// The names in `(a, b as c)  # comment`.
fn listed(names: &str) -> impl Iterator<Item = &str> {
    let names = names.trim_start_matches('(').split(['#', ';']).next().unwrap_or_default();
    names
        .split(',')
        .filter_map(|name| name.split(" as ").next())
        .map(str::trim)
        .filter(|name| !matches!(*name, "" | "\\"))
}

/// Expands `a::{b, c::{d as e}}` to `a::b` and `a::c::d`.
fn use_paths(tree: &str) -> Vec<String> {
    let mut paths = Vec::new();
    let mut groups = Vec::new();
    for piece in tree.split_inclusive(['{', '}', ',']).take(MOST_IMPORTS) {
        let item = piece.trim_start().split(|c| !is_identifier_char(c) && c != ':').next().unwrap_or_default();
        if piece.ends_with('{') {
            groups.push(item);
        } else if !item.is_empty() {
            paths.push((groups.concat() + item).trim_end_matches("::self").trim_matches(':').to_owned());
        }
        if piece.ends_with('}') {
            groups.pop();
        }
    }
    paths
}

fn quoted(text: &str) -> Option<&str> {
    text.split(['"', '\'']).nth(1)
}
