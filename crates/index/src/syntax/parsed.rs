//! A file's syntax tree, and the questions that it answers.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use shiftboss_core::text::headline;
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::declarations::{Declaration, declaration};
use super::scan::export_macro;
use crate::Symbol;
use crate::language::Language;

/// Error recovery can take minutes on a file made for the purpose.
const LONGEST_PARSE: Duration = Duration::from_secs(3);
const LONGEST_SIGNATURE: usize = 200;

pub(crate) struct Parsed<'a> {
    language: Language,
    path: &'a str,
    text: &'a str,
    tree: Tree,
}

impl<'a> Parsed<'a> {
    /// `None` if parsing takes too long.
    pub fn new(language: Language, path: &'a str, text: &'a str) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(&grammar(language, path)).ok()?;
        let deadline = Instant::now() + LONGEST_PARSE;
        let mut in_time =
            |_: &ParseState| if Instant::now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let options = ParseOptions::new().progress_callback(&mut in_time);
        let source = if language == Language::Cpp { without_export_macros(text).into() } else { Cow::from(text) };
        let mut read = |at: usize, _| source.as_bytes().get(at..).unwrap_or_default();
        let tree = parser.parse_with_options(&mut read, None, Some(options))?;
        Some(Self { language, path, text, tree })
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn symbols(&self) -> Vec<Symbol> {
        self.declared().into_iter().map(|(_, symbol)| symbol).collect()
    }

    /// Where the names of the definitions start. An `impl` block uses its type, and does not define it.
    pub fn definition_offsets(&self) -> Vec<usize> {
        self.declared().into_iter().filter(|(_, symbol)| symbol.kind != "impl").map(|(offset, _)| offset).collect()
    }

    /// Whether the byte at `offset` is outside comments and the literal parts of strings.
    pub fn is_code(&self, offset: usize) -> bool {
        const PROSE: [&str; 6] = ["comment", "string", "heredoc", "nowdoc", "text", "regex"];
        let node = self.tree.root_node().named_descendant_for_byte_range(offset, offset + 1);
        node.is_none_or(|node| !PROSE.iter().any(|prose| node.kind().contains(prose)))
    }

    /// Whether `word`, a slice of the text, is code that a macro or a syntax error may have hidden a definition in.
    pub fn is_unsure_about(&self, word: &str) -> bool {
        let offset = word.as_ptr().addr() - self.text.as_ptr().addr();
        let node = self.tree.root_node().named_descendant_for_byte_range(offset, offset + 1);
        let in_macro = node.and_then(|node| node.parent()).is_some_and(|parent| parent.kind() == "token_tree");
        self.is_code(offset) && (in_macro || self.tree.root_node().has_error())
    }

    /// Walks with a stack of its own, because a file decides how deep its tree is.
    fn declared(&self) -> Vec<(usize, Symbol)> {
        let mut found: Vec<(usize, Symbol)> = Vec::new();
        let mut cursor = self.tree.walk();
        let mut pending: Vec<(Node, Option<usize>, bool)> = vec![(self.tree.root_node(), None, false)];
        while let Some((node, mut outer, mut local)) = pending.pop() {
            if let Some(declared) = declaration(self.language, node, self.text) {
                let enclosing = outer.map(|outer| &found[outer].1);
                let is_value = matches!(declared.kind, "variable" | "constant" | "declaration");
                let is_local_value = local && is_value;
                if !is_local_value && !declared.name.byte_range().is_empty() {
                    let symbol = self.symbol(node, &declared, enclosing);
                    local = is_value || matches!(symbol.kind, "function" | "method");
                    outer = Some(found.len());
                    found.push((declared.name.end_byte().saturating_sub(symbol.name.len()), symbol));
                }
            }
            local |=
                matches!(node.kind(), "arrow_function" | "function_expression" | "func_literal" | "lambda_literal");
            let first = pending.len();
            pending.extend(node.named_children(&mut cursor).map(|child| (child, outer, local)));
            pending[first..].reverse();
        }
        found
    }

    fn symbol(&self, node: Node, declared: &Declaration, enclosing: Option<&Symbol>) -> Symbol {
        const TYPES: [&str; 7] = ["class", "struct", "interface", "trait", "impl", "enum", "object"];
        let is_member = declared.owner.is_some() || enclosing.is_some_and(|outer| TYPES.contains(&outer.kind));
        let parent = declared.owner.map(|owner| self.source(owner)).or(enclosing.map(|outer| outer.name.as_str()));
        let end = node.end_position();
        let line = declared.name.start_position().row as u32 + 1;
        Symbol {
            path: self.path.into(),
            line,
            // A preprocessor line includes its line break.
            end_line: line.max(end.row as u32 + u32::from(end.column > 0)),
            name: headline(self.source(declared.name).trim_start_matches('#'), LONGEST_SIGNATURE),
            kind: if declared.kind == "function" && is_member { "method" } else { declared.kind },
            signature: self.signature(node, declared),
            parent: parent.map(|parent| headline(parent, LONGEST_SIGNATURE)),
        }
    }

    /// From the start of the name's line up to the body, on one line.
    fn signature(&self, node: Node, &Declaration { name, kind, .. }: &Declaration) -> String {
        let text = self.text;
        let line_start = name.start_byte() - name.start_position().column;
        let is_near = name.start_byte() - line_start < LONGEST_SIGNATURE / 2;
        let start = if is_near { line_start } else { name.start_byte() };
        // What precedes it on the line may be a modifier such as `export`, or other code.
        let before = text.get(start..node.start_byte()).unwrap_or_default();
        let start = start + before.rfind(['{', '}', ';']).map_or(0, |at| at + 1);

        let holder = node.child_by_field_name("value").unwrap_or(node);
        let mut cursor = node.walk();
        let body = holder.child_by_field_name("body");
        let body = body.or_else(|| node.named_children(&mut cursor).find(|child| child.kind().ends_with("_body")));
        let limit = text.floor_char_boundary(node.end_byte().min(name.end_byte() + 4 * LONGEST_SIGNATURE));
        let rest =
            text.get(name.end_byte()..body.map_or(limit, |body| body.start_byte().min(limit))).unwrap_or_default();
        let is_header = body.is_some() || node.kind().contains("signature") || kind == "declaration";
        let rest = if is_header { rest } else { rest.lines().next().unwrap_or_default() };

        let header = text.get(start..name.end_byte() + rest.len()).unwrap_or_default();
        let is_comment = |line: &str| line.starts_with('#') || line.starts_with("//");
        let lines = header.lines().enumerate().filter(|(row, line)| *row == 0 || !is_comment(line.trim_start()));
        let words: Vec<_> = lines.flat_map(|(_, line)| line.split_whitespace()).collect();
        let joined = words.join(" ").replace("( ", "(").replace(", )", ")").replace(" )", ")");
        headline(joined.trim_end_matches([' ', '{', ':', ';', '\\']), LONGEST_SIGNATURE)
    }

    fn source(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }
}

/// Blanks the macro in `class API_EXPORT Name`, which would make the class parse as a function.
fn without_export_macros(text: &str) -> String {
    let blanked = |line: &str| {
        let rest = ["class ", "struct "].iter().find_map(|keyword| line.trim_start().strip_prefix(keyword))?;
        let (keyword, length) = (&line[..line.len() - rest.len()], export_macro(rest)?.len());
        Some(format!("{keyword}{}{}", " ".repeat(length), &rest[length..]))
    };
    text.split_inclusive('\n').map(|line| blanked(line).map_or(Cow::from(line), Cow::from)).collect()
}

fn grammar(language: Language, path: &str) -> tree_sitter::Language {
    match language {
        Language::Python => tree_sitter_python::LANGUAGE,
        Language::TypeScript if path.ends_with(".tsx") => tree_sitter_typescript::LANGUAGE_TSX,
        Language::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        Language::JavaScript => tree_sitter_javascript::LANGUAGE,
        Language::Go => tree_sitter_go::LANGUAGE,
        Language::Rust => tree_sitter_rust::LANGUAGE,
        Language::Java => tree_sitter_java::LANGUAGE,
        Language::C => tree_sitter_c::LANGUAGE,
        Language::Cpp => tree_sitter_cpp::LANGUAGE,
        Language::CSharp => tree_sitter_c_sharp::LANGUAGE,
        Language::Ruby => tree_sitter_ruby::LANGUAGE,
        Language::Php => tree_sitter_php::LANGUAGE_PHP,
        Language::Kotlin => tree_sitter_kotlin_ng::LANGUAGE,
        Language::Shell => tree_sitter_bash::LANGUAGE,
    }
    .into()
}
