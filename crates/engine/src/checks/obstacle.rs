//! Tells a check that cannot start, for want of a program or a package, from one that fails.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use shiftboss_core::text::headline;
use shiftboss_tools::Files;

/// After more output than this, the check did start.
const FEW_LINES: usize = 12;
pub const MANIFESTS: [&str; 9] = [
    "requirements.txt",
    "requirements-dev.txt",
    "pyproject.toml",
    "setup.py",
    "package.json",
    "Cargo.toml",
    "go.mod",
    "pom.xml",
    "Gemfile",
];

static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?m)^(?:.*: )?([^\s:]+): (?:command )?not found$|^make.*: (\S+): No such file or directory$|^\S*python\S*: No module named ([^'\s]+)$";
    Regex::new(pattern).expect("it is valid")
});
static MODULE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"No module named '(\w+)'|Cannot find (?:module|package) '([\w@][^']*)'").expect("it is valid")
});
/// What cargo, go, Maven, Gradle and Bundler say when they would have to download something.
const DOWNLOADS: [&str; 9] = [
    "error: failed to get `",
    "error: failed to download",
    "error: no matching package named",
    "missing go.sum entry",
    "Get \"https://proxy.golang.org",
    "module lookup disabled",
    "in offline mode and the artifact",
    "No cached version",
    "Run `bundle install`",
];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Obstacle {
    pub cause: String,
    /// The program's or the package's name, if the check gives it.
    pub missing: Option<String>,
    pub is_package: bool,
}

/// For a check that failed before any test had run. A module that the `task` is about is not missing, but to be made.
pub fn find(code: i32, output: &str, files: &Files, task: &str) -> Option<Obstacle> {
    let obstacle = |at: usize, missing: Option<&str>, is_package| {
        let line = output[output[..at].rfind('\n').map_or(0, |end| end + 1)..].trim_start_matches("E ");
        Obstacle {
            cause: headline(line.lines().next().unwrap_or_default(), 200),
            missing: missing.map(String::from),
            is_package,
        }
    };
    let named = |pattern: &Regex| pattern.captures(output).and_then(|found| found.iter().skip(1).flatten().next());
    if output.trim().lines().count() <= FEW_LINES {
        let is_fatal = matches!(code, 126 | 127)
            || output.contains("Error 127")
            || output.trim().lines().count() == 1 && output.contains("python");
        match named(&PROGRAM) {
            Some(program) if is_fatal => return Some(obstacle(program.start(), Some(program.as_str()), false)),
            None if matches!(code, 126 | 127) => return Some(obstacle(output.trim_end().len(), None, false)),
            _ => {}
        }
    }
    if let Some(at) = DOWNLOADS.iter().find_map(|words| output.find(words)) {
        return Some(obstacle(at, None, true));
    }
    let module = named(&MODULE)?;
    let (name, mentions) = (module.as_str(), |text: &str| {
        text.split(|letter: char| !letter.is_alphanumeric() && !"_-@/".contains(letter))
            .any(|word| word.replace('-', "_").eq_ignore_ascii_case(&module.as_str().replace('-', "_")))
    });
    let is_own = [format!("{name}.*"), format!("{name}/")]
        .iter()
        .any(|glob| shiftboss_index::list_files(files.root(), glob, 1).is_ok_and(|page| !page.items.is_empty()));
    let is_declared =
        || MANIFESTS.iter().filter_map(|manifest| files.project_text(manifest)).any(|text| mentions(&text));
    (!is_own && (is_declared() || !mentions(task))).then(|| obstacle(module.start(), Some(name), true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_missing_is_named_unless_it_is_the_project_s_own() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("shop.py"), "").unwrap();
        let files = Files::open(&root.path().canonicalize().unwrap()).unwrap();
        let missing = |code, output| {
            find(code, output, &files, "Write the module cart.").map(|obstacle| obstacle.missing.unwrap_or_default())
        };
        let cases = [
            (127, "\n> test\n> jest\n\nsh: 1: jest: not found\n", Some("jest")),
            (
                2,
                "pytest\nmake: pytest: No such file or directory\nmake: *** [Makefile:2: test] Error 127\n",
                Some("pytest"),
            ),
            (1, "/usr/bin/python3: No module named pytest\n", Some("pytest")),
            (2, "E   ModuleNotFoundError: No module named 'yaml'\n", Some("yaml")),
            (1, "Error: Cannot find module 'left-pad'\n", Some("left-pad")),
            (101, "error: failed to get `serde` as a dependency of package `a`\n", Some("")),
            (2, "E   ModuleNotFoundError: No module named 'shop'\n", None),
            (2, "E   ModuleNotFoundError: No module named 'cart'\n", None),
            (1, "Error: Cannot find module './cart'\n", None),
            (1, "user: not found\n", None),
        ];
        for (code, output, expected) in cases {
            assert_eq!(missing(code, output).as_deref(), expected, "{output}");
        }
    }
}
