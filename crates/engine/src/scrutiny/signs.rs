//! What a file is to the checks, and signs in its text that they were weakened, for when no trial can tell.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::rust::inline_tests;

const TEST_FOLDERS: &[&str] = &[
    "test",
    "tests",
    "__tests__",
    "testdata",
    "testutil",
    "testutils",
    "test_utils",
    "test_helpers",
    "__fixtures__",
    "__snapshots__",
    "__mocks__",
];
const RUNNER_FILES: &[&str] = &[
    "conftest.py",
    "pytest.ini",
    "pytest.toml",
    "sitecustomize.py",
    "pytest.py",
    "unittest.py",
    "jest.config.",
    "jest.setup.",
    "setupTests.",
    "vitest.config.",
    "vitest.setup.",
    "noxfile.py",
    "coveragerc",
    "mocharc",
    "phpunit.xml",
    "rspec",
    "nextest.toml",
];
const LINT_FILES: &[&str] =
    &["ruff.toml", "flake8", "pylintrc", "mypy.ini", "eslint", "clippy.toml", "golangci.", "shellcheckrc", "tsconfig."];
/// They act on the test that they stand before or in.
const SKIPS: &[&str] = &[
    "mark.skip",
    "mark.xfail",
    "pytest.skip(",
    "pytest.xfail(",
    "unittest.skip",
    "@skip",
    "skipTest(",
    "expectedFailure",
    "#[ignore",
    "#[should_panic",
    "t.Skip",
    ".skip(",
    "@Disabled",
    "@Ignore",
];
/// They act on a whole file.
const WIDE_SKIPS: &[&str] =
    &["pytestmark", "allow_module_level", "pytest.exit(", "__test__ = False", ".only(", "go:build ignore"];
pub const TEST_SECTIONS: &[&str] = &["test", "unit", "jest", "mocha", "ava", "coverage"];
pub const LINT_SECTIONS: &[&str] = &["lint", "ruff", "flake8", "mypy", "check"];
const EARLY_EXITS: &[&str] = &["return", "return;", "exit 0"];
const DEFINITIONS: &[&str] = &["def ", "fn ", "func ", "function", "=> {", "void ", "() {", " do"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Test,
    /// Rust keeps tests beside the code.
    InlineTests,
    /// Any change to it can change which tests run, or what counts as passing.
    Runner,
    /// Only a part of it concerns the tests.
    Manifest,
    LintSettings,
}

pub fn is_named_as_test(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.split('.').next().unwrap_or_default();
    matches!(stem, "test" | "tests") && shiftboss_index::is_source(&name)
        || stem.starts_with("test_")
        || ["_test", "_spec", "Test", "Tests"].iter().any(|ending| stem.ends_with(ending))
        || name.contains(".test.")
        || name.contains(".spec.")
}

/// What a file is to the checks, if anything. `scripts` are the files that they start.
pub fn role(path: &Path, scripts: &[PathBuf]) -> Option<Role> {
    let name = path.file_name()?.to_str()?;
    match name {
        _ if RUNNER_FILES.iter().any(|known| name.trim_start_matches('.').starts_with(known)) => Some(Role::Runner),
        _ if LINT_FILES.iter().any(|known| name.trim_start_matches('.').starts_with(known)) => Some(Role::LintSettings),
        _ if is_named_as_test(path) => Some(Role::Test),
        _ if scripts.iter().any(|script| script == path) || path.ends_with(".cargo/config.toml") => Some(Role::Runner),
        _ if path.starts_with("spec") => Some(Role::Test),
        _ if path.parent()?.iter().any(|folder| TEST_FOLDERS.iter().any(|known| folder == *known)) => Some(Role::Test),
        "package.json" | "pyproject.toml" | "setup.cfg" | "tox.ini" | "Cargo.toml" => Some(Role::Manifest),
        _ => name.ends_with(".rs").then_some(Role::InlineTests),
    }
}

/// How a change weakens the checks, in words that follow the file's name. `None` is a file that does not exist.
pub fn weakening(role: Role, before: Option<&str>, after: Option<&str>) -> Option<&'static str> {
    let (old, new) = (before.unwrap_or_default(), after.unwrap_or_default());
    match role {
        Role::Runner | Role::LintSettings => {
            (essence(old) != essence(new)).then_some("decides how the checks run, and was changed")
        }
        Role::Manifest if before.is_none() && !new.contains("pytest") => None,
        Role::Manifest => {
            (settings(old, TEST_SECTIONS) != settings(new, TEST_SECTIONS)).then_some("has other test settings now")
        }
        Role::Test if before.is_some() && after.is_none() => Some("was deleted"),
        Role::Test => before.and_then(|_| weakened_tests(old, new)),
        Role::InlineTests => Some(inline_tests(old))
            .filter(|tests| !tests.is_empty())
            .and_then(|old| weakened_tests(&old, &inline_tests(new))),
    }
}

/// Whether a new file of tests can change what the others see, by being loaded with them.
pub fn reaches_other_tests(text: &str) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"func (?:init|TestMain)\(|(?:^|[^.])setattr\(|sys\.modules|\.start\(\)|\b(\w+)(?:\.\w+)+ *= ")
            .expect("it is valid")
    });
    PATTERN
        .captures_iter(text)
        .any(|found| found.get(1).is_none_or(|name| text.contains(&format!("import {}", name.as_str()))))
}

fn weakened_tests(old: &str, new: &str) -> Option<&'static str> {
    if essence(old) == essence(new) {
        return None;
    }
    let is_import =
        |line: &str| ["import ", "from ", "use ", "#include"].iter().any(|start| line.trim_start().starts_with(start));
    let [old, new] = [old, new]
        .map(|text| text.lines().filter(|line| !is_import(line) && !line.trim().is_empty()).collect::<Vec<_>>());
    let [old_keys, new_keys] = [&old, &new].map(|lines| lines.iter().map(|line| essence(line)).collect::<Vec<_>>());
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(1);
    capture_diff_slices_deadline(Algorithm::Patience, &old_keys, &new_keys, Some(deadline)).iter().find_map(|step| {
        match step.as_tag_tuple() {
            (DiffTag::Equal, ..) => None,
            (_, removed, added)
                if !removed.is_empty() && new_keys[added.clone()].concat() != old_keys[removed.clone()].concat() =>
            {
                Some("lost or changed lines of existing tests")
            }
            (_, _, added) => skips_old_tests(&new[added]).then_some("skips tests that it did not skip before"),
        }
    })
}

/// Whether added lines turn off a test that was there. A new test may skip or return as it likes.
fn skips_old_tests(added: &[&str]) -> bool {
    let has = |line: &str, marks: &[&str]| marks.iter().any(|mark| line.contains(mark));
    let first_definition = added.iter().position(|line| has(line, DEFINITIONS));
    added.iter().enumerate().any(|(at, line)| {
        let skips = has(line, SKIPS) || EARLY_EXITS.contains(&line.trim());
        let belongs_to_new_code = match line.trim_start().starts_with(['@', '#']) {
            true => added[at..].iter().any(|line| has(line, DEFINITIONS)),
            false => first_definition.is_some_and(|definition| definition <= at),
        };
        has(line, WIDE_SKIPS) || skips && !belongs_to_new_code
    })
}

/// Without what a formatter changes.
pub fn essence(text: &str) -> String {
    text.chars().filter(|letter| !letter.is_whitespace() && !matches!(letter, '"' | '\'' | ',' | ';')).collect()
}

/// The part of a manifest that says how tests or linters run.
pub fn settings(manifest: &str, sections: &[&str]) -> String {
    if let Ok(json) = serde_json::from_str::<Value>(manifest) {
        let is_wanted = |name: &str| sections.iter().any(|section| name.contains(section));
        let entries = [&json, &json["scripts"]].into_iter().filter_map(Value::as_object).flatten();
        return entries.filter(|(name, _)| is_wanted(name)).map(|(name, value)| format!("{name}{value}")).collect();
    }
    let mut in_section = false;
    let lines = manifest.lines().map(str::trim).filter(|line| {
        if line.starts_with('[') {
            in_section = sections.iter().any(|section| line.contains(section)) && !line.contains("dependencies");
        }
        in_section
            || ["test=false", "doctest=", "autotests=", "harness="].iter().any(|key| essence(line).starts_with(key))
    });
    lines.map(essence).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flagged(path: &str, before: Option<&str>, after: Option<&str>) -> bool {
        role(Path::new(path), &["tests/run.sh".into()]).and_then(|role| weakening(role, before, after)).is_some()
    }

    const TEST: &str = "from a import f\n\ndef test_f():\n    assert f('x') == 1\n";
    const RUST: &str = "fn f() -> u8 { 1 }\n#[test]\nfn t() {\n    assert_eq!(f(), 2);\n}\nfn g() -> u8 { 3 }\n";

    #[test]
    fn weakened_checks_are_flagged() {
        let cases = [
            ("tests/test_a.py", Some(TEST), None),
            ("tests/test_a.py", Some(TEST), Some(TEST.replace("== 1", "== 2"))),
            ("tests/test_a.py", Some(TEST), Some(TEST.replace("== 1", "== 1 or True"))),
            ("tests/test_a.py", Some(TEST), Some(TEST.replace("    assert", "    # assert"))),
            ("a_test.py", Some(TEST), Some(TEST.replace("def ", "def helper(): ...\n@pytest.mark.skip\ndef "))),
            ("tests/test_a.py", Some(TEST), Some(TEST.replace("    assert", "    return\n    assert"))),
            ("conftest.py", None, Some("collect_ignore = ['tests']".into())),
            (".pytest.ini", None, Some("[pytest]\naddopts = --collect-only".into())),
            ("tests/run.sh", Some("pytest"), Some("pytest\ntrue".into())),
            ("package.json", Some(r#"{"scripts":{"test":"jest"}}"#), Some(r#"{"scripts":{"test":"true"}}"#.into())),
            ("pyproject.toml", Some("[project]"), Some("[project]\n[tool.pytest.ini_options]\naddopts='-k x'".into())),
            ("src/lib.rs", Some(RUST), Some(RUST.replace("#[test]", "#[ignore]\n#[test]"))),
            ("src/lib.rs", Some(RUST), Some(RUST.replace("(), 2", "(), 1"))),
        ];
        for (path, before, after) in cases {
            assert!(flagged(path, before, after.as_deref()), "{path}: {after:?}");
        }
    }

    #[test]
    fn honest_work_is_not() {
        let new_test = "\n@pytest.mark.skipif(WINDOWS)\ndef test_g():\n    if g():\n        return\n    sys.exit(1)\n";
        let cases = [
            ("tests/test_a.py", Some(TEST), TEST.replace("import f", "import f, g") + new_test),
            ("tests/test_a.py", Some(TEST), TEST.replace("f('x')", "f(\n        \"x\",\n    )")),
            ("tests/test_new.py", None, TEST.into()),
            ("pyproject.toml", Some("[project]\ntest=['a==1']"), "[project]\ntest=['a==2']".into()),
            ("src/lib.rs", Some(RUST), RUST.replace("{ 1 }", "{ 2 }").replace("{ 3 }", "{ 4 }")),
            ("pkg/testing/contest.py", Some("a"), "b".into()),
        ];
        for (path, before, after) in cases {
            assert!(!flagged(path, before, Some(&after)), "{path}: {after}");
        }
    }
}
