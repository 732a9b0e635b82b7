//! Finds defined names line by line, far faster than parsing. A false one costs a needless parse later,
//! and a missed one costs an answer, so the scan errs toward finding.

use crate::language::Language::{self, *};
use crate::terms::{is_identifier_char, lines};

/// Only this much of a line is read. Minified code has no lines to speak of.
const LONGEST_LINE: usize = 300;
const MODIFIERS: &[&str] = &[
    "pub",
    "public",
    "private",
    "protected",
    "internal",
    "static",
    "final",
    "abstract",
    "sealed",
    "open",
    "override",
    "export",
    "default",
    "declare",
    "async",
    "unsafe",
    "extern",
    "const",
    "inline",
    "suspend",
    "operator",
    "infix",
    "data",
    "value",
    "inner",
    "annotation",
    "companion",
    "partial",
    "readonly",
    "lateinit",
    "typedef",
    "ref",
    "actual",
    "expect",
    "tailrec",
    "external",
];
const STATEMENTS: &[&str] = &[
    "if", "else", "for", "foreach", "while", "do", "switch", "case", "catch", "return", "throw", "new", "await",
    "yield", "using", "goto", "sizeof", "assert", "import", "package", "function", "super", "lock", "try",
];

#[derive(Debug, PartialEq)]
pub(crate) struct Definition<'a> {
    /// The line, counted from 0.
    pub row: usize,
    /// A slice of the scanned text.
    pub name: &'a str,
}

pub(crate) fn scan_definitions(language: Language, text: &str) -> Vec<Definition<'_>> {
    let mut found = Vec::new();
    let (mut in_go_group, mut enum_indent) = (false, None);
    for (row, line) in lines(text).enumerate() {
        let line = line[..line.floor_char_boundary(LONGEST_LINE)].trim_end();
        let code = line.trim_start();
        let indent = line.len() - code.len();
        if code.is_empty() || code.starts_with(['/', '*']) {
            continue;
        }
        if language == Go && indent == 0 {
            in_go_group = matches!(code, "const (" | "var (" | "type (");
        }
        enum_indent = enum_indent.filter(|opening| indent > *opening || code.starts_with(['{', '#']));
        let member = enum_indent.and_then(|_| enum_member(code));
        if enum_indent.is_none() && opens_enum(code) && keywords(language).contains(&"enum") {
            enum_indent = Some(indent);
        }
        let name = match in_go_group {
            true => Some(word(code).0).filter(|_| indent == 1),
            false if member.is_some() => member,
            false => after_keyword(language, code, indent).or_else(|| without_keyword(language, code, indent)),
        };
        found.extend(
            name.filter(|name| name.starts_with(|c: char| !c.is_numeric())).map(|name| Definition { row, name }),
        );
    }
    found
}

fn opens_enum(code: &str) -> bool {
    !code.ends_with([';', ')', ',']) && !code.starts_with('#') && code.splitn(4, ' ').take(3).any(|word| word == "enum")
}

fn enum_member(code: &str) -> Option<&str> {
    let (name, rest) = word(code);
    let rest = rest.trim_start();
    (name.starts_with(char::is_uppercase) && (rest.is_empty() || rest.starts_with([',', '=', '(', '{', ';', '/'])))
        .then_some(name)
}

fn keywords(language: Language) -> &'static [&'static str] {
    match language {
        Python => &["def", "class", "type"],
        TypeScript | JavaScript => {
            &["function", "class", "interface", "enum", "type", "namespace", "const", "let", "var"]
        }
        Go => &["func", "type", "const", "var"],
        Rust => &["fn", "struct", "enum", "union", "trait", "type", "mod", "const", "static", "macro_rules"],
        Java => &["class", "interface", "enum", "record"],
        C | Cpp => &["struct", "union", "enum", "class", "namespace", "using"],
        CSharp => &["class", "interface", "enum", "record", "struct", "namespace"],
        Ruby => &["def", "class", "module"],
        Php => &["function", "class", "interface", "trait", "enum", "const"],
        Kotlin => &["fun", "class", "interface", "object", "typealias", "val", "var", "enum"],
        Shell => &["function"],
    }
}

/// `pub async fn name`, and the like.
fn after_keyword(language: Language, code: &str, indent: usize) -> Option<&str> {
    let keywords = keywords(language);
    let mut rest = code;
    let keyword = loop {
        let is_annotation = rest.starts_with('@');
        let (first, after) = word(rest.strip_prefix('@').unwrap_or(rest));
        rest = after.trim_start();
        // As in `enum class` and `const fn`, where only the last keyword is followed by the name.
        let is_stacked = |(next, after): (&str, &str)| {
            language != Go
                && (keywords.contains(&next) || MODIFIERS.contains(&next))
                && after.starts_with(' ')
                && after.trim_start().starts_with(|c| is_identifier_char(c) || c == '"')
        };
        if keywords.contains(&first) && !is_stacked(word(rest)) {
            break first;
        } else if first == "template" {
            rest = after_group(rest, '<', '>');
        } else if is_annotation || keywords.contains(&first) || MODIFIERS.contains(&first) {
            rest = after_group(rest, '(', ')').trim_start_matches("\"C\" ");
        } else {
            return None;
        }
    };
    if language == Go {
        rest = after_group(rest, '(', ')');
    } else if language == Cpp {
        rest = rest[export_macro(rest).map_or(0, str::len)..].trim_start();
    }
    let (mut name, mut after) =
        word(after_group(rest, '<', '>').trim_start_matches(['*', '&', '!', ' ']).trim_start_matches("mut "));
    match language {
        Shell => return rest.split([' ', '(', '{']).next(),
        TypeScript | JavaScript | Go if matches!(keyword, "const" | "let" | "var") && indent > 0 => {
            return (after.contains("=>") || after.contains("function")).then_some(name);
        }
        Kotlin if matches!(keyword, "val" | "var") && indent > 4 => return None,
        Rust if keyword == "mod" && after.starts_with(';') => return None,
        C | Cpp => {
            let after = after.trim_start();
            let opens = after.is_empty() || after.starts_with(['{', ':', '=', '<']) || after.starts_with("final");
            return (opens && !rest.starts_with("std") && !code.starts_with("using namespace")).then_some(name);
        }
        _ => {}
    }
    // `def self.name`, `class Outer::Name`, `fun List<T>.name`.
    while let Some(inner) = [".", "?.", "::"].iter().find_map(|dot| after_group(after, '<', '>').strip_prefix(dot)) {
        (name, after) = word(inner);
    }
    if language == Ruby && after.starts_with(['?', '!', '=']) {
        let end = code.len() - after.len();
        return code.get(end - name.len()..end + 1);
    }
    Some(name)
}

/// Definitions that only their shape gives away.
fn without_keyword(language: Language, code: &str, indent: usize) -> Option<&str> {
    let (first, after) = word(code);
    let is_assigned = after.trim_start().starts_with('=') && !after.contains("==");
    match language {
        Python => ((is_assigned || after.starts_with(": ")) && (indent == 0 || is_shouted(first))).then_some(first),
        Ruby => (is_assigned && first.starts_with(char::is_uppercase)).then_some(first),
        Shell => code.split_once("()").map(|(name, _)| name.trim_end()).filter(|name| !name.contains([' ', '=', '#'])),
        Go => (indent == 1 && after.starts_with('(') && after.contains(") ") && !code.ends_with('{')).then_some(first),
        _ if STATEMENTS.contains(&first) => None,
        TypeScript | JavaScript => script_member(code),
        C | Cpp => c_definition(language, code, indent),
        Java | CSharp => typed_member(code, MODIFIERS.contains(&first)),
        Rust | Php | Kotlin => None,
    }
}

/// A method, or a function that is assigned to a property.
fn script_member(code: &str) -> Option<&str> {
    let (head, rest) = code.split_at(code.find(['(', '=', ':', '<'])?);
    let is_function = if rest.starts_with(['(', '<']) {
        let has_body = rest.ends_with(['{', '}'])
            && !rest.contains("function")
            && !rest.ends_with("=> {")
            && !rest.ends_with("({");
        !head.contains('.') && (has_body || rest.contains("): ") || rest == "(")
    } else {
        let value = rest[1..].trim_start().trim_start_matches("async ");
        // In `a = b.map(c => d)` the arrow belongs to an argument.
        let is_arrow = value.contains("=>") && (value.starts_with('(') || !word(value).1.starts_with(['.', '(']));
        is_arrow || value.starts_with("function")
    };
    is_function.then(|| last_word(head.trim_end_matches('?')))
}

fn c_definition(language: Language, code: &str, indent: usize) -> Option<&str> {
    if let Some(directive) = code.strip_prefix('#') {
        return Some(word(directive.trim_start().strip_prefix("define")?.trim_start()).0);
    }
    if indent > 0 {
        return typed_member(code, false).filter(|_| language == Cpp);
    }
    if code.starts_with("typedef") || code.starts_with('}') {
        return match code.split_once("(*") {
            Some((_, pointer)) => Some(word(pointer).0),
            None => Some(last_word(code.strip_suffix(';')?.split(['[', '(']).next()?)),
        };
    }
    let head = &code[..code.find(['=', '{']).unwrap_or(code.len())];
    // The first call that is not an attribute: `__alloc_size(1) void *kmalloc(size_t size)`.
    let mut calls = head.match_indices('(').map(|(at, _)| (last_word(&head[..at]), after_group(&head[at..], '(', ')')));
    match calls.find(|(name, after)| !(after.contains('(') && (name.starts_with("__") || is_shouted(name)))) {
        Some((name, _)) => Some(name),
        None => code[head.len()..].starts_with('=').then(|| last_word(head.split('[').next().unwrap_or(head))),
    }
}

/// `Type name(`, and with a modifier before it also a constructor, a field or a property.
fn typed_member(code: &str, has_modifier: bool) -> Option<&str> {
    let (head, rest) = code.split_at(code.find(['(', '=', '{', ';']).unwrap_or(code.len()));
    let head = head.trim_end();
    // The type parameters of a C# method follow its name.
    let head = if head.ends_with('>') { &head[..head.rfind('<')?] } else { head };
    let name = last_word(head);
    let before = head.strip_suffix(name)?;
    let follows_type = before.ends_with([' ', '*', '&'])
        && before
            .trim_end_matches([' ', '*', '&'])
            .ends_with(|c| is_identifier_char(c) || matches!(c, '>' | ']' | '?'));
    let is_declared =
        has_modifier || (rest.starts_with('(') && code.starts_with(|c| is_identifier_char(c) || c == '@' || c == '<'));
    (follows_type && is_declared && !before.contains('"')).then_some(name)
}

/// The macro in `API_EXPORT Name`, which is what follows `class`.
pub(super) fn export_macro(text: &str) -> Option<&str> {
    let (first, after) = word(text);
    let (name, after) = word(after.trim_start());
    let is_variable = after.starts_with(';') || after.contains('=');
    (is_shouted(first) && !matches!(name, "" | "final") && !is_variable).then_some(first)
}

fn is_shouted(name: &str) -> bool {
    name.len() > 1 && !name.contains(char::is_lowercase)
}

fn is_name_char(c: char) -> bool {
    is_identifier_char(c) || c == '$'
}

/// Splits off the name that `text` starts with, which may be empty.
fn word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_name_char(c)).unwrap_or(text.len()))
}

fn last_word(text: &str) -> &str {
    let text = text.trim_end();
    &text[text.trim_end_matches(is_name_char).len()..]
}

/// What follows the balanced group that `text` starts with, or `text` if it starts with none.
fn after_group(text: &str, open: char, close: char) -> &str {
    if !text.starts_with(open) {
        return text;
    }
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth == 0
    });
    text[end.map_or(text.len(), |end| end + 1)..].trim_start()
}
