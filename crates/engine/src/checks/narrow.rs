//! Turns a check into one that runs only some of its tests.

use std::collections::BTreeSet;

use shiftboss_testlog::{Report, Runner};

use super::compare::own_name;

const MOST_TESTS: usize = 20;

/// A command line, and more options for pytest, which reach it through any script.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    pub text: String,
    pub pytest_options: String,
}

impl From<&str> for Line {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), pytest_options: String::new() }
    }
}

/// `None` if there is no sure way to. Tests with like names may run too.
pub fn narrowed(line: &str, log: &Report, tests: &[String]) -> Option<Line> {
    let (&[runner], 1..=MOST_TESTS) = (&log.runners[..], tests.len()) else { return None };
    if tests.iter().any(|name| log.is_container(name) || name.contains(".rs - ") || name.starts_with('-')) {
        return None;
    }
    let names = Vec::from_iter(tests.iter().map(|name| own_name(log, name)).collect::<BTreeSet<_>>());
    if runner == Runner::Pytest {
        let are_words =
            names.iter().all(|name| name.chars().all(|letter| letter.is_alphanumeric() || "_.".contains(letter)));
        return are_words
            .then(|| Line { text: line.to_owned(), pytest_options: format!("-k '{}'", names.join(" or ")) });
    }
    // Words can be added only to a runner that the line starts itself, and last.
    let last = line.rsplit("&&").next().filter(|last| !last.contains([';', '|', '\n', '>', ')', '#', '&']))?;
    let words = shlex::split(last)?;
    let has =
        |wanted: &[&str]| wanted.iter().all(|word| words.iter().any(|found| found.rsplit('/').next() == Some(word)));
    let any_of = names.iter().map(|name| regex::escape(name)).collect::<Vec<_>>().join("|");
    let whole_names = format!("^({any_of})$");
    let separator = (!has(&["--"])).then_some("--");
    let added: Vec<&str> = match runner {
        Runner::Cargo if has(&["cargo", "test"]) => separator.into_iter().chain(names).collect(),
        Runner::Nextest if has(&["nextest"]) => names,
        Runner::Go if has(&["go", "test"]) => vec!["-run", &whole_names],
        Runner::Unittest if has(&["unittest"]) => names.into_iter().flat_map(|name| ["-k", name]).collect(),
        Runner::Jest | Runner::Vitest if has(&["npm"]) => separator.into_iter().chain(["-t", &any_of]).collect(),
        Runner::Jest | Runner::Vitest if ["jest", "vitest", "yarn", "pnpm"].iter().any(|program| has(&[program])) => {
            vec!["-t", &any_of]
        }
        _ => return None,
    };
    Some(format!("{line} {}", shlex::try_join(added).ok()?).as_str().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runner_gets_its_own_filter_and_names_stay_text() {
        let narrow = |line, runner, name: &str| {
            let log = Report { runners: vec![runner], ..Report::default() };
            narrowed(line, &log, &[name.into()]).map(|line| line.text + &line.pytest_options)
        };
        let cases = [
            ("make test", Runner::Pytest, "tests/a.py::T::test_x[1-2]", Some("make test-k 'test_x'")),
            ("cd svc && cargo test", Runner::Cargo, "shop tests::total", Some("cd svc && cargo test -- total")),
            ("go test ./...", Runner::Go, "a/b TestX/case", Some("go test ./... -run '^(TestX)$'")),
            ("npm test", Runner::Jest, "a.js > `rm x`", Some("npm test -- -t '`rm x`'")),
            ("cargo test | tail", Runner::Cargo, "total", None),
            ("make test", Runner::Cargo, "total", None),
            ("pytest", Runner::Pytest, "tests/broken.py", None),
        ];
        for (line, runner, name, expected) in cases {
            assert_eq!(narrow(line, runner, name).as_deref(), expected);
        }
    }
}
