//! Finds a project's test command from the files in its root.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use shiftboss_tools::Files;

const MOST_TEST_FILES_READ: usize = 20;

/// The workspace's tests and, in a repository of several projects, those of the one that the user is in.
pub fn test_commands(files: &Files, directory: &Path) -> Vec<String> {
    const MANIFESTS: &[&str] =
        &["Cargo.toml", "go.mod", "package.json", "pyproject.toml", "setup.py", "pom.xml", "Gemfile", "Makefile"];
    let outer = test_command(files);
    let mut folders =
        directory.ancestors().take_while(|folder| folder.starts_with(files.root()) && *folder != files.root());
    let inner = folders.find_map(|folder| {
        MANIFESTS.iter().find(|name| folder.join(name).exists())?;
        let command = test_command(&Files::open(folder).ok()?)?;
        // The root of a Cargo workspace tests its members already.
        let covered =
            command.starts_with("cargo") && outer.as_ref().is_some_and(|outer| outer.ends_with("--workspace"));
        let name = shlex::try_quote(folder.strip_prefix(files.root()).ok()?.to_str()?).ok()?;
        (!covered).then(|| format!("cd {name} && {command}"))
    });
    outer.into_iter().chain(inner).collect()
}

/// The options make a runner go on after a failure and name each test, so that two runs can be compared.
/// The first kind of project that fits. A Makefile comes last, since its target often installs things first.
fn test_command(files: &Files) -> Option<String> {
    let has = |name: &str| files.root().join(name).exists();
    let when = |found: bool, command: &str| found.then(|| command.to_owned());
    rust(files)
        .or_else(|| when(has("go.mod"), "go test -v ./..."))
        .or_else(|| python(files))
        .or_else(|| node(files))
        .or_else(|| when(has("pom.xml"), if has("mvnw") { "./mvnw -o -q test" } else { "mvn -o -q test" }))
        .or_else(|| when(has("gradlew"), "./gradlew --offline test"))
        .or_else(|| when(has("Gemfile") && has("spec"), "bundle exec rspec"))
        .or_else(|| when(has("vendor/bin/phpunit"), "vendor/bin/phpunit"))
        .or_else(|| make(files))
}

fn rust(files: &Files) -> Option<String> {
    let manifest = files.project_text("Cargo.toml")?;
    Some(
        if manifest.contains("[workspace]") {
            "cargo test --no-fail-fast --workspace"
        } else {
            "cargo test --no-fail-fast"
        }
        .into(),
    )
}

fn node(files: &Files) -> Option<String> {
    let manifest: Value = serde_json::from_str(&files.project_text("package.json")?).ok()?;
    manifest["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
    let locks = [("pnpm-lock.yaml", "pnpm test"), ("yarn.lock", "yarn test"), ("bun.lock", "bun run test")];
    let manager = locks.into_iter().find(|(lock, command)| {
        files.root().join(lock).exists() && command.split(' ').next().and_then(on_path).is_some()
    });
    Some(manager.map_or("npm test", |(_, command)| command).into())
}

fn make(files: &Files) -> Option<String> {
    let makefile = ["GNUmakefile", "Makefile", "makefile"].into_iter().find_map(|name| files.project_text(name))?;
    let rules: Vec<_> = makefile
        .lines()
        .filter(|line| !line.starts_with(['\t', '#']))
        .filter_map(|line| line.split_once(':'))
        .collect();
    let has_target = |name: &&str| {
        rules.iter().any(|(targets, rest)| !rest.starts_with('=') && targets.split(' ').any(|target| target == *name))
    };
    ["test", "check", "tests"].into_iter().find(has_target).map(|target| format!("make {target}"))
}

fn python(files: &Files) -> Option<String> {
    let root = files.root();
    let configured = ["pytest.ini", "conftest.py"].iter().any(|name| root.join(name).exists())
        || ["pyproject.toml", "setup.cfg", "tox.ini"]
            .iter()
            .filter_map(|name| files.project_text(name))
            .any(|text| text.contains("pytest"));
    let is_project =
        configured || ["pyproject.toml", "setup.py", "requirements.txt"].iter().any(|name| root.join(name).exists());
    // Elsewhere, a Python test deep in the tree belongs to some tool or vendored library.
    let globs = if is_project {
        ["test*.py", "*_test.py"].as_slice()
    } else {
        &["/test_*.py", "/*_test.py", "/tests/test_*.py", "/test/test_*.py"]
    };
    if !is_project && !["", "tests", "test"].iter().any(|folder| has_python(&root.join(folder))) {
        return None;
    }
    let mut found = globs.iter().filter_map(|glob| shiftboss_index::list_files(root, glob, MOST_TEST_FILES_READ).ok());
    let tests = found.find(|page| !page.items.is_empty())?.items;

    let environment = [".venv", "venv"].into_iter().find(|name| root.join(name).join("bin/python").exists());
    let (python, pytest) = match environment {
        Some(name) => {
            (format!("{name}/bin/python"), Some(root.join(name).join("bin/pytest")).filter(|path| path.exists()))
        }
        None => ("python3".to_owned(), on_path("pytest")),
    };
    let all_unittest = || {
        tests
            .iter()
            .filter_map(|path| files.project_text(path))
            .all(|text| text.contains("unittest") && !text.contains("pytest"))
    };
    let runner = match pytest {
        // One that pipx or uv installed has an interpreter of its own.
        Some(path)
            if environment.is_none() && path.parent() != on_path("python3").as_deref().and_then(Path::parent) =>
        {
            "pytest -q".into()
        }
        None if !configured && all_unittest() => {
            let folder =
                Path::new(&tests[0]).parent().filter(|folder| ["tests", "test"].iter().any(|name| folder == name));
            let start = folder.filter(|folder| !root.join(folder).join("__init__.py").exists());
            format!(
                "{python} -m unittest discover -v{}",
                start.map(|folder| format!(" -s {}", folder.display())).unwrap_or_default()
            )
        }
        _ => format!("{python} -m pytest -q"),
    };
    // Otherwise the tests would import an installed copy, or nothing, instead of the code that the agent changed.
    let in_src = fs::read_dir(root.join("src"))
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| entry.path().join("__init__.py").exists());
    let search_path = match (in_src, runner.starts_with("pytest")) {
        (true, _) => "PYTHONPATH=src${PYTHONPATH:+:$PYTHONPATH} ",
        (false, true) => "PYTHONPATH=.${PYTHONPATH:+:$PYTHONPATH} ",
        (false, false) => "",
    };
    let search_path = if std::env::var_os("PYTHONPATH").is_some() {
        search_path.into()
    } else {
        search_path.replace("${PYTHONPATH:+:$PYTHONPATH}", "")
    };
    Some(search_path + &runner)
}

fn has_python(folder: &Path) -> bool {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| entry.path().extension().is_some_and(|ending| ending == "py"))
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    which::which(program).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detected(tree: &[(&str, &str)]) -> Option<String> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in tree {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        test_command(&Files::open(&root.path().canonicalize().unwrap()).unwrap())
    }

    #[test]
    fn each_kind_of_project_gets_its_own_runner() {
        let venv = (".venv/bin/python", "");
        let cases: [(&[(&str, &str)], &str); 6] = [
            (&[("Cargo.toml", "[workspace]"), ("Makefile", "test:")], "cargo test --no-fail-fast --workspace"),
            (&[("go.mod", "")], "go test -v ./..."),
            (&[("package.json", "\u{feff}{\"scripts\": {\"test\": \"jest\"}}"), ("tools/test_x.py", "")], "npm test"),
            (&[("Makefile", "test := 1\r\nall check: x\r\n")], "make check"),
            (&[venv, ("setup.py", ""), ("pkg/tests/test_a.py", "def test_a(): ...")], ".venv/bin/python -m pytest -q"),
            (&[venv, ("tests/test_a.py", "import unittest")], ".venv/bin/python -m unittest discover -v -s tests"),
        ];
        for (tree, command) in cases {
            assert_eq!(detected(tree).as_deref(), Some(command));
        }
        let in_src = detected(&[venv, ("pytest.ini", ""), ("src/pkg/__init__.py", ""), ("tests/test_a.py", "")]);
        assert!(in_src.unwrap().starts_with("PYTHONPATH=src"));
    }

    #[test]
    fn a_project_without_tests_has_no_check() {
        let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
        assert_eq!(
            detected(&[("package.json", placeholder), ("pyproject.toml", ""), ("a.py", ""), ("Makefile", "all:")]),
            None
        );
    }
}
