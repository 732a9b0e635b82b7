//! Whether an edit breaks a file's syntax. The parsers misread some sound code, so only new errors count.

use std::fmt;
use std::path::Path;

use shiftboss_core::text::headline;
use tree_sitter::Node;

use super::Parsed;
use crate::language::Language;
use crate::workspace::decode;

const LARGEST_CHECKED: usize = 2 << 20;
const MOST_ERRORS: usize = 1000;
/// Named `.json`, but with comments.
const LOOSE_JSON: [&str; 5] = ["tsconfig", "jsconfig", ".eslintrc", ".vscode/", "devcontainer"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError {
    /// Both from 1.
    pub line: usize,
    pub column: usize,
    pub what: String,
    /// In C or C++ that was not seen to parse before, a macro is the likelier cause.
    pub is_doubtful: bool,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}: {}", self.line, self.column, self.what)
    }
}

/// The first error that `after` has and `before` had not. `None` also when there is no parser for it.
pub fn new_syntax_error(path: &Path, before: &[u8], after: &[u8]) -> Option<SyntaxError> {
    if after.len().max(before.len()) > LARGEST_CHECKED {
        return None;
    }
    let (path, [before, after]) = (path.to_string_lossy(), [before, after].map(|bytes| decode(bytes.to_vec())));
    let language = Language::of_file(&path, &after);
    let errors = |text: &str| match language {
        Some(language) => Some(errors_in(&Parsed::new(language, &path, text)?, language, text)),
        None => json_errors(&path, text),
    };
    let new = errors(&after).filter(|new| !new.is_empty())?;
    let old = errors(&before).filter(|old| old.len() < new.len())?;
    let (old_lines, new_lines): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    let was_there =
        |error: &&SyntaxError| old.iter().any(|known| old_lines.get(known.line - 1) == new_lines.get(error.line - 1));
    let is_doubtful = matches!(language, Some(Language::C | Language::Cpp)) && (before.is_empty() || !old.is_empty());
    new.iter().find(|error| !was_there(error)).map(|error| SyntaxError { is_doubtful, ..error.clone() })
}

fn json_errors(path: &str, text: &str) -> Option<Vec<SyntaxError>> {
    let is_json = path.ends_with(".json") && !LOOSE_JSON.iter().any(|name| path.contains(name));
    let error = serde_json::from_str::<serde::de::IgnoredAny>(text).err().filter(|_| !text.trim().is_empty());
    let described = error.map(|error| {
        let what = error.to_string().split(" at line").next().unwrap_or_default().to_owned();
        SyntaxError { line: error.line().max(1), column: error.column(), what, is_doubtful: false }
    });
    is_json.then(|| described.into_iter().collect())
}

/// Walks with a stack of its own, because a file decides how deep its tree is.
fn errors_in(parsed: &Parsed<'_>, language: Language, text: &str) -> Vec<SyntaxError> {
    let (mut errors, mut pending, mut cursor) = (Vec::new(), vec![parsed.root()], parsed.root().walk());
    while let Some(node) = pending.pop().filter(|_| errors.len() < MOST_ERRORS) {
        let children: Vec<Node> = node.children(&mut cursor).collect();
        if node.is_missing() {
            errors.push(at(node, format!("`{}` is missing", node.kind())));
        } else if node.is_error() && !children.iter().any(Node::has_error) {
            // Whole definitions at its start are where the parser gave up from, not where the trouble is.
            let culprit = children.iter().find(|child| child.child_count() == 0).unwrap_or(&node);
            let rest = text.get(culprit.start_byte()..node.end_byte()).unwrap_or_default();
            errors.push(at(*culprit, format!("`{}` cannot be parsed, or is not closed", headline(rest, 40))));
        } else if language == Language::Python && !node.has_error() {
            errors.extend(misindented(node, &children));
        }
        pending.extend(children.into_iter().rev().filter(|child| {
            child.has_error() || language == Language::Python && child.child_count() > 0 || child.kind() == "block"
        }));
    }
    errors
}

/// The Python parser lets pass what the interpreter calls an IndentationError.
fn misindented(node: Node<'_>, children: &[Node<'_>]) -> Option<SyntaxError> {
    let mut statements = children.iter().filter(|child| child.is_named() && !child.is_extra());
    let (mut previous, column) = match (node.kind(), statements.clone().next()) {
        ("block", None) => return Some(at(node, "an indented block must follow".into())),
        ("block", Some(first)) => (None, first.start_position().column),
        ("module", _) => (None, 0),
        _ => return None,
    };
    let stray = statements.find(|statement| {
        let starts_its_line = previous.replace(statement.end_position().row) != Some(statement.start_position().row);
        starts_its_line && statement.start_position().column != column
    });
    stray.map(|statement| at(*statement, "the indentation does not match that of the block".into()))
}

fn at(node: Node<'_>, what: String) -> SyntaxError {
    SyntaxError {
        line: node.start_position().row + 1,
        column: node.start_position().column + 1,
        what,
        is_doubtful: false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line_of(path: &str, before: &str, after: &str) -> Option<usize> {
        new_syntax_error(Path::new(path), before.as_bytes(), after.as_bytes()).map(|error| error.line)
    }

    #[test]
    fn a_new_error_is_found_on_its_line() {
        let cases = [
            ("a.py", "x = 1\ny = f(2\n", 2),
            ("a.py", "x = 1\ndef f()\n    pass\n", 2),
            ("a.py", "x = 1\ndef f():\nreturn 1\n", 2),
            ("a.py", "def f():\n    a()\n      b()\n", 3),
            ("a.py", "def f():\n    a()\n  b()\n", 3),
            ("a.rs", "fn a() {}\nfn b() { let x = ; }\n", 2),
            ("a.go", "package a\nfunc b() { x := }\n", 2),
            ("a.ts", "let a = 1;\nlet b = (2;\n", 2),
            ("a.json", "{\n\"a\": 1,\n}", 3),
        ];
        for (path, text, line) in cases {
            assert_eq!(line_of(path, "", text), Some(line), "{text}");
        }
    }

    #[test]
    fn sound_code_and_old_errors_pass() {
        let python = "\u{feff}a = 1; b = 2\r\nif a: pass\r\nclass B:\r\n# note\r\n\tdef f(): ...\r\n";
        assert_eq!(line_of("a.py", "", python), None);
        assert_eq!(line_of("tsconfig.json", "", "// note\n{}"), None);
        assert_eq!(line_of("notes.txt", "", "(("), None);
        let macros = "int a(void) { for_each(x) y }\n";
        assert_eq!(line_of("a.c", macros, &format!("int b;\n{macros}")), None);
        assert_eq!(line_of("a.c", macros, &format!("{macros}int b = (;\n")), Some(2));
        let doubts = ["", macros, "int a;\n"].map(|before| {
            new_syntax_error(Path::new("a.c"), before.as_bytes(), format!("{before}int b = (;").as_bytes())
                .unwrap()
                .is_doubtful
        });
        assert_eq!(doubts, [true, true, false]);
    }
}
