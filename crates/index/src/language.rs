//! The languages that have a parser.

use std::cmp::Reverse;
use std::path::Path;

use crate::role::Role;
use crate::workspace::Workspace;

/// The names that [`languages`] and [`language_named`] answer with.
pub const LANGUAGES: &[&str] =
    &["python", "typescript", "javascript", "go", "rust", "java", "c", "c++", "c#", "ruby", "php", "kotlin", "shell"];

/// In the order of [`LANGUAGES`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    TypeScript,
    JavaScript,
    Go,
    Rust,
    Java,
    C,
    Cpp,
    CSharp,
    Ruby,
    Php,
    Kotlin,
    Shell,
}

impl Language {
    fn name(self) -> &'static str {
        LANGUAGES[self as usize]
    }

    fn with_extension(extension: &str) -> Option<Self> {
        Some(match extension {
            "py" | "pyi" | "pyw" => Self::Python,
            "ts" | "tsx" | "mts" | "cts" => Self::TypeScript,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "go" => Self::Go,
            "rs" => Self::Rust,
            "java" => Self::Java,
            "c" | "h" => Self::C,
            "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => Self::Cpp,
            "cs" => Self::CSharp,
            "rb" | "rake" => Self::Ruby,
            "php" => Self::Php,
            "kt" | "kts" => Self::Kotlin,
            "sh" | "bash" | "zsh" => Self::Shell,
            _ => return None,
        })
    }

    pub fn of_path(path: &str) -> Option<Self> {
        Self::with_extension(path.rsplit_once('.')?.1)
    }

    /// Also knows a script by its `#!` line, and a C++ header that is named like a C one.
    pub fn of_file(path: &str, text: &str) -> Option<Self> {
        const CPP_ONLY: [&str; 4] = ["class ", "namespace ", "template <", "template<"];
        if path.ends_with(".h") && text.lines().any(|line| CPP_ONLY.iter().any(|start| line.starts_with(start))) {
            return Some(Self::Cpp);
        }
        Self::of_path(path).or_else(|| {
            let words = text.strip_prefix("#!")?.lines().next()?.split(['/', ' ']);
            words.rev().find_map(|word| Self::named(word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')))
        })
    }

    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "python" | "python3" => Self::Python,
            "typescript" => Self::TypeScript,
            "javascript" | "node" | "nodejs" => Self::JavaScript,
            "golang" => Self::Go,
            "rust" => Self::Rust,
            "c++" => Self::Cpp,
            "c#" | "csharp" | "c-sharp" => Self::CSharp,
            "ruby" => Self::Ruby,
            "kotlin" => Self::Kotlin,
            "shell" => Self::Shell,
            other => return Self::with_extension(other),
        })
    }
}

/// The name in [`LANGUAGES`] that `typed` stands for, in any case and by any common alias.
pub fn language_named(typed: &str) -> Option<&'static str> {
    Language::named(&typed.trim().to_lowercase()).map(Language::name)
}

/// Whether a file is, by its name, in one of [`LANGUAGES`].
pub fn is_source(path: &str) -> bool {
    Language::of_path(path).is_some()
}

/// The languages of the workspace, the one with the most files first. Vendored code does not count.
pub fn languages(root: &Path) -> Vec<&'static str> {
    let Ok(workspace) = Workspace::open(root) else { return Vec::new() };
    let mut counts = [0usize; LANGUAGES.len()];
    let mut headers = 0;
    for file in workspace.list("").entries().filter(|file| file.role != Role::Vendored) {
        match Language::of_path(&file.path) {
            Some(_) if file.path.ends_with(".h") => headers += 1,
            Some(language) => counts[language as usize] += 1,
            None => {}
        }
    }
    let (c, cpp) = (Language::C as usize, Language::Cpp as usize);
    counts[if counts[cpp] > counts[c] { cpp } else { c }] += headers;
    let mut found: Vec<_> = LANGUAGES.iter().copied().zip(counts).filter(|&(_, files)| files > 0).collect();
    found.sort_by_key(|&(_, files)| Reverse(files));
    found.into_iter().map(|(name, _)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Project;

    #[test]
    fn names_and_aliases_are_known_in_any_case() {
        assert!(LANGUAGES.iter().all(|&name| language_named(&name.to_uppercase()) == Some(name)));
        let typed = ["cpp", "CSharp", "ts", "golang", "bash", "cobol"];
        let meant = [Some("c++"), Some("c#"), Some("typescript"), Some("go"), Some("shell"), None];
        assert_eq!(typed.map(language_named), meant);
    }

    #[test]
    fn content_decides_where_the_name_cannot() {
        assert_eq!(Language::of_file("bin/run", "#!/usr/bin/env python3.12\n"), Some(Language::Python));
        assert_eq!(Language::of_file("a.h", "namespace a {}\n"), Some(Language::Cpp));
    }

    #[test]
    fn the_commonest_language_is_first_and_headers_follow_their_sources() {
        let project = Project::new(&[("a.py", ""), ("a.cc", ""), ("a.h", ""), ("vendor/x.go", "")]);
        assert_eq!(languages(&project.root), ["c++", "python"]);
    }
}
