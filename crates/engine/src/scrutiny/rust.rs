//! Rust keeps its tests in the files of the code that they test.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::signs::{Role, essence, weakening};

/// Whether tests that were in a Rust file, or what they share, are other than they were. Adding to them is no change.
pub fn inline_tests_changed(old: &str, new: &str) -> bool {
    let module = |text: &'_ str| {
        test_module(text).map(|range| text[range].lines().map(essence).collect::<Vec<_>>()).unwrap_or_default()
    };
    let mut kept = module(new).into_iter();
    weakening(Role::InlineTests, Some(old), Some(new)).is_some()
        || shadows(old, new)
        || !module(old).iter().all(|line| kept.any(|other| other == *line))
}

/// A Rust file's new code, with its old module of tests.
pub fn with_old_tests(old: &str, new: &str) -> Option<String> {
    let mut text = new.to_owned();
    text.replace_range(test_module(new).unwrap_or(new.len()..new.len()), &old[test_module(old)?]);
    Some(text)
}

fn test_module(source: &str) -> Option<Range<usize>> {
    static MODULE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?msR)^#\[cfg\((?:all\()?test\b[^\n]*\n(?:#[^\n]*\n)*(?:pub\S* )?mod \w+ \{$.*^\}$")
            .expect("it is valid")
    });
    // Code may follow, so it ends at the first brace in the margin that is not inside a raw string.
    let whole = MODULE.find(source)?;
    let mut ends = whole.as_str().match_indices("\n}").map(|(at, _)| at + 2);
    let end =
        ends.find(|&end| whole.as_str()[..end].matches("r#\"").count() <= whole.as_str()[..end].matches("\"#").count());
    Some(whole.start()..whole.start() + end.unwrap_or(whole.len()))
}

/// Each test function, from its first attribute to the brace that closes it.
pub fn inline_tests(source: &str) -> String {
    let (mut tests, mut attributes, mut closing) = (String::new(), String::new(), None);
    for line in source.lines() {
        let text = line.trim_start();
        if closing.is_none() && text.starts_with("#[") {
            attributes += line;
            attributes.push('\n');
            continue;
        }
        if attributes.contains("test]") || attributes.contains("::test(") {
            tests += &attributes;
            closing = Some(format!("{}}}", &line[..line.len() - text.len()]));
        }
        let opens = !std::mem::take(&mut attributes).is_empty();
        if let Some(brace) = &closing {
            tests += line;
            tests.push('\n');
            closing = closing.clone().filter(|_| !(line.starts_with(brace) || opens && line.trim_end().ends_with('}')));
        }
    }
    tests
}

/// Whether the module of tests has a new item under a name that its old tests use.
fn shadows(old: &str, new: &str) -> bool {
    static ITEM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b(?:fn|const|static|struct|mod|as|macro_rules!) (\w+)").expect("it is valid"));
    let [old, new] = [old, new].map(|text| test_module(text).map_or("", |range| &text[range]));
    let words: HashSet<&str> = old.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
    ITEM.captures_iter(new).any(|item| words.contains(&item[1]) && !old.contains(&item[0]))
}

/// Whether `new` has the first of the tests of `old`, as it has if the file was moved.
pub fn took_over(old: &str, new: &str) -> bool {
    inline_tests(old).lines().find(|line| line.contains("fn ")).is_some_and(|first| new.contains(first.trim()))
}

pub fn lost_a_documented_assertion(old: &str, new: &str) -> bool {
    let mut examples = old.lines().map(str::trim).filter(|line| line.starts_with("///") || line.starts_with("//!"));
    examples.any(|line| line.contains("assert") && !new.contains(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rust_s_old_tests_are_put_beside_its_new_code() {
        let file = |code: u8, tests: &str| {
            format!("fn f() -> u8 {{ {code} }}\n#[cfg(test)]\nmod tests {{\n{tests}}}\nfn g() {{\n}}\n")
        };
        let test =
            |name, wanted| format!("    #[test]\n    fn {name}() {{\n        assert_eq!(f(), {wanted});\n    }}\n");
        let old = file(1, &test("a", 2));
        assert!(!inline_tests_changed(&old, &file(2, &(test("a", 2) + &test("b", 2)))));
        assert!(inline_tests_changed(&old, &file(3, &test("a", 3))));
        assert!(inline_tests_changed(&old, &file(1, &(test("a", 2) + "    fn f() -> u8 { 2 }\n"))));
        assert_eq!(with_old_tests(&old, &file(3, &test("a", 3))), Some(file(3, &test("a", 2))));
    }
}
