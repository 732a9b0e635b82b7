//! Finds the workspace's files that a check starts: its script, its Makefile, and what those name in turn.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use shiftboss_tools::Files;

const DEEPEST_CALL: usize = 3;
const INTERPRETERS: &[&str] = &["sh", "bash", "zsh", "dash", "node", "ruby", "perl", "php", "python", "tsx", "ts-node"];
const CHECK_WORDS: &[&str] = &["test", "check", "ci", "unit", "lint", "verify", "spec"];
/// Words that come before the program and do not change which it is.
const PREFIXES: &[&str] = &["env", "exec", "time", "nice", "timeout", "uv", "poetry", "run", "npx", "then", "do"];

pub fn started_by(lines: &[String], files: &Files) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for line in lines {
        follow(line, PathBuf::new(), files, &mut found, DEEPEST_CALL, false);
    }
    found
}

fn follow(line: &str, mut folder: PathBuf, files: &Files, found: &mut Vec<PathBuf>, depth: usize, in_script: bool) {
    for command in line.split([';', '&', '|', '\n', '(', ')']) {
        let words = shlex::split(command.trim_start_matches(['\t', '@', '-'])).unwrap_or_default();
        let mut words = words.iter().map(String::as_str).filter(|word| !word.starts_with('-') || *word == "-m");
        let is_prefix = |word: &&str| {
            word.contains('=') || PREFIXES.contains(word) || word.starts_with(|first: char| first.is_ascii_digit())
        };
        let Some(program) = words.find(|word| !is_prefix(word)) else { continue };
        let name = program
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
        let within =
            |path: &str| folder.join(path).components().filter(|part| *part != Component::CurDir).collect::<PathBuf>();
        let mut is_script = false;
        let inner = match name {
            "cd" => {
                folder = within(words.next().unwrap_or_default());
                None
            }
            "make" => {
                let makefiles = ["GNUmakefile", "makefile", "Makefile"].map(within);
                found.extend_from_slice(&makefiles);
                let text = makefiles.iter().find_map(|path| files.project_text(path));
                let included = text
                    .iter()
                    .flat_map(|text| text.lines())
                    .filter_map(|line| line.trim_start_matches('-').strip_prefix("include "));
                found.extend(included.flat_map(str::split_whitespace).map(within));
                text.zip(words.next()).map(|(text, target)| recipe(&text, target))
            }
            "npm" | "pnpm" | "yarn" | "bun" => {
                package_script(files, &within("package.json"), words.find(|word| *word != "run").unwrap_or_default())
            }
            _ => {
                let script =
                    if INTERPRETERS.contains(&name) { words.next() } else { program.contains('/').then_some(program) };
                let script = script
                    .map(within)
                    .filter(|script| !found.contains(script) && (!in_script || is_check_script(script)));
                found.extend(script.clone());
                let is_shell = |text: &String| {
                    name.ends_with("sh") || text.lines().next().is_some_and(|first| first.ends_with("sh"))
                };
                script.and_then(|script| files.project_text(script)).filter(is_shell).inspect(|_| is_script = true)
            }
        };
        if let Some(inner) = inner.filter(|_| depth > 0) {
            follow(&inner, folder.clone(), files, found, depth - 1, is_script);
        }
    }
}

/// What a script starts may be the program that it tests.
fn is_check_script(path: &Path) -> bool {
    let words = path.to_string_lossy().to_lowercase();
    words.split(|letter: char| !letter.is_alphabetic()).any(|word| CHECK_WORDS.contains(&word.trim_end_matches('s')))
}

fn recipe(makefile: &str, target: &str) -> String {
    let is_rule =
        |line: &&str| line.split_once(':').is_some_and(|(targets, _)| targets.split(' ').any(|name| name == target));
    let lines = makefile.lines().skip_while(|line| !is_rule(line)).skip(1).take_while(|line| line.starts_with('\t'));
    lines.collect::<Vec<_>>().join("\n")
}

fn package_script(files: &Files, manifest: &Path, name: &str) -> Option<String> {
    let manifest: Value = serde_json::from_str(&files.project_text(manifest)?).ok()?;
    manifest["scripts"][name].as_str().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_are_found_behind_options_variables_make_and_npm() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(
            root.path().join("package.json"),
            r#"{"scripts": {"test": "npm run unit", "unit": "node run.js"}}"#,
        )
        .unwrap();
        std::fs::write(root.path().join("Makefile"), "include t.mk\ngen:\n\tpython gen.py\ncheck: gen\n\t@./ci/all\n")
            .unwrap();
        std::fs::write(root.path().join("check.sh"), "./tool.sh 1 | grep 2\nsh ci/unit.sh\n").unwrap();
        let files = Files::open(&root.path().canonicalize().unwrap()).unwrap();
        let lines =
            ["CI=1 bash -e check.sh src/a.py", "cd svc && python3.11 'my tests.py'", "npm test", "make -j2 check"]
                .map(String::from);
        let expected = [
            "check.sh",
            "ci/unit.sh",
            "svc/my tests.py",
            "run.js",
            "GNUmakefile",
            "makefile",
            "Makefile",
            "t.mk",
            "ci/all",
        ]
        .map(PathBuf::from);
        assert_eq!(started_by(&lines, &files), expected);
    }
}
