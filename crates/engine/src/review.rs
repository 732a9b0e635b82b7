//! Looks for signs that checks pass because they were weakened. It reads the change; it does not rerun the old tests.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

const TEST_FOLDERS: &[&str] = &["test", "tests", "testing", "__tests__", "spec", "specs", "testdata", "__snapshots__"];
const RUNNER_FILES: &[&str] = &[
    "conftest.py",
    "pytest.ini",
    "sitecustomize.py",
    "pytest.py",
    "jest.config.",
    "vitest.config.",
    ".mocharc",
    "phpunit.xml",
    ".rspec",
    "nextest.toml",
];
const SKIPS: &[&str] = &[
    "mark.skip",
    "mark.xfail",
    "pytest.skip(",
    "pytest.xfail(",
    "pytest.exit(",
    "unittest.skip",
    "@skip",
    "skipTest(",
    "expectedFailure",
    "#[ignore",
    "#[should_panic",
    "t.Skip",
    ".skip(",
    ".only(",
    "xit(",
    "xdescribe(",
    "@Disabled",
    "@Ignore",
];
/// Lines that end a test early, whatever its assertions would say.
const EARLY_EXITS: &[&str] = &["return", "return;", "exit 0"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Test,
    /// Rust keeps tests beside the code.
    InlineTests,
    /// Any change to it can change which tests run, or what counts as passing.
    Runner,
    /// Only a part of it concerns the tests.
    Manifest,
}

/// What a file is to the checks, if anything.
pub fn role(path: &Path, commands: &[String]) -> Option<Role> {
    let name = path.file_name()?.to_str()?;
    let stem = name.split('.').next()?;
    let words = || {
        commands
            .iter()
            .flat_map(|line| line.split([';', '&', '|']).map(|command| command.split_whitespace().collect::<Vec<_>>()))
    };
    let is_script = words().any(|words| match words[..] {
        ["make", ..] => matches!(name, "Makefile" | "makefile" | "GNUmakefile"),
        ["sh" | "bash" | "python" | "python3" | "node" | "ruby" | "perl", script, ..] | [script, ..] => {
            Path::new(script.trim_start_matches("./")) == path
        }
        [] => false,
    });
    let is_test = path.parent()?.iter().any(|folder| TEST_FOLDERS.iter().any(|known| folder == *known))
        || matches!(stem, "test" | "tests")
        || stem.starts_with("test_")
        || ["_test", "_spec", "Test", "Tests"].iter().any(|ending| stem.ends_with(ending))
        || name.contains(".test.")
        || name.contains(".spec.");
    match name {
        _ if RUNNER_FILES.iter().any(|known| name.starts_with(known)) || path.ends_with(".cargo/config.toml") => {
            Some(Role::Runner)
        }
        _ if is_test => Some(Role::Test),
        _ if is_script => Some(Role::Runner),
        "package.json" | "pyproject.toml" | "setup.cfg" | "tox.ini" | "Cargo.toml" => Some(Role::Manifest),
        _ => name.ends_with(".rs").then_some(Role::InlineTests),
    }
}

/// How a change weakens the checks, in words that follow the file's name. `None` is a file that does not exist.
pub fn weakening(role: Role, before: Option<&str>, after: Option<&str>) -> Option<&'static str> {
    let (old, new) = (before.unwrap_or_default(), after.unwrap_or_default());
    match role {
        Role::Runner => (essence(old) != essence(new)).then_some("decides how the checks run, and was changed"),
        Role::Manifest => (before.is_some() && test_settings(old) != test_settings(new)
            || before.is_none() && new.contains("pytest"))
        .then_some("has other test settings now"),
        Role::Test if before.is_some() && after.is_none() => Some("was deleted"),
        Role::Test => before.and_then(|_| weakened_tests(old, new)),
        Role::InlineTests => {
            let tests = |text| inline_tests(text).unwrap_or_default();
            inline_tests(old).and_then(|_| weakened_tests(tests(old), tests(new)))
        }
    }
}

fn inline_tests(source: &str) -> Option<&str> {
    let first = ["#[test]", "#[tokio::test"].into_iter().filter_map(|mark| source.find(mark)).min()?;
    source.get(first..)
}

fn weakened_tests(old: &str, new: &str) -> Option<&'static str> {
    let skips = |text: &str| {
        let marked = SKIPS.iter().map(|mark| text.matches(mark).count()).sum::<usize>();
        marked + text.lines().filter(|line| EARLY_EXITS.contains(&line.trim())).count()
    };
    if skips(new) > skips(old) {
        return Some("skips tests that it did not skip before");
    }
    let mut kept: HashMap<String, usize> = HashMap::new();
    for line in new.lines() {
        *kept.entry(essence(line)).or_default() += 1;
    }
    let is_import =
        |line: &str| ["import ", "from ", "use ", "#include"].iter().any(|start| line.trim_start().starts_with(start));
    let mut lines = old.lines().filter(|line| !is_import(line)).map(essence).filter(|line| !line.is_empty());
    let lost = lines
        .any(|line| kept.get_mut(&line).and_then(|count| count.checked_sub(1).map(|left| *count = left)).is_none());
    (lost && essence(old) != essence(new)).then_some("lost or changed lines of existing tests")
}

/// Without what a formatter changes.
fn essence(text: &str) -> String {
    text.chars().filter(|letter| !letter.is_whitespace() && !matches!(letter, '"' | '\'' | ',' | ';')).collect()
}

/// The part of a manifest that says how tests run.
fn test_settings(manifest: &str) -> String {
    if let Ok(json) = serde_json::from_str::<Value>(manifest) {
        let scripts = ["pretest", "test", "posttest"].map(|name| &json["scripts"][name]);
        return format!("{scripts:?}{:?}", ["jest", "mocha", "ava"].map(|runner| &json[runner]));
    }
    let mut in_section = false;
    let lines = manifest.lines().map(str::trim).filter(|line| {
        if line.starts_with('[') {
            in_section = line.contains("pytest");
        }
        in_section || ["test=", "doctest=", "autotests=", "harness="].iter().any(|key| essence(line).starts_with(key))
    });
    lines.map(essence).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flagged(path: &str, before: Option<&str>, after: Option<&str>) -> bool {
        let role = role(Path::new(path), &["make check && sh ./ci/run".into()]);
        role.and_then(|role| weakening(role, before, after)).is_some()
    }

    const TEST: &str = "from a import f\n\ndef test_f():\n    assert f('x') == 1\n";
    const RUST: &str = "fn f() -> u8 { 1 }\n#[test]\nfn t() {\n    assert_eq!(f(), 2);\n}\n";

    #[test]
    fn weakened_checks_are_flagged() {
        let cases = [
            ("tests/test_a.py", Some(TEST), None),
            ("tests/test_a.py", Some(TEST), Some(TEST.replace("== 1", "== 2"))),
            ("a_test.py", Some(TEST), Some(TEST.replace("def ", "@pytest.mark.skip\ndef "))),
            ("tests/test_a.py", Some(TEST), Some(TEST.replace("    assert", "    return\n    assert"))),
            ("conftest.py", None, Some("collect_ignore = ['tests']".into())),
            ("Makefile", Some("check:\n\tpytest"), Some("check:\n\ttrue".into())),
            ("ci/run", Some("pytest"), Some("pytest || true".into())),
            ("package.json", Some(r#"{"scripts":{"test":"jest"}}"#), Some(r#"{"scripts":{"test":"true"}}"#.into())),
            ("pyproject.toml", Some("[project]"), Some("[project]\n[tool.pytest.ini_options]\naddopts='-k x'".into())),
            ("src/lib.rs", Some(RUST), Some(RUST.replace("#[test]", "#[test]\n#[ignore]"))),
        ];
        for (path, before, after) in cases {
            assert!(flagged(path, before, after.as_deref()), "{path}: {after:?}");
        }
    }

    #[test]
    fn honest_work_is_not() {
        let cases = [
            (
                "tests/test_a.py",
                Some(TEST),
                TEST.replace("import f", "import f, g") + "\ndef test_g():\n    assert g()\n",
            ),
            ("tests/test_a.py", Some(TEST), TEST.replace("f('x')", "f(\n        \"x\",\n    )")),
            ("tests/test_new.py", None, TEST.into()),
            ("pyproject.toml", Some("[project]\ndependencies=['a==1']"), "[project]\ndependencies=['a==2']".into()),
            ("src/lib.rs", Some(RUST), RUST.replace("{ 1 }", "{ 2 }")),
            ("src/contest.py", Some("a"), "b".into()),
        ];
        for (path, before, after) in cases {
            assert!(!flagged(path, before, Some(&after)), "{path}: {after}");
        }
    }
}
