//! Real runners' logs. `UPDATE_EXPECTED=1` rewrites `expected.txt`, which holds the whole report for each.

use super::*;

fn describe(name: &str, Report { runners, counts, failures, tests, cut_off }: Report) -> String {
    let mut text = format!("##### {name}: {runners:?}, {counts:?}, cut_off: {cut_off}\n");
    text.extend(tests.iter().map(|(name, outcome)| format!("{outcome:?} {name}\n")));
    text.extend(failures.iter().map(|failure| format!("### {}\n{}\n", failure.name, failure.detail)));
    text
}

#[test]
fn each_gives_its_report() {
    let read = |name: &str, text| if name.ends_with(".xml") { parse_junit(text) } else { parse(text) };
    let logs = logs("");
    let reports: Vec<_> = logs.iter().map(|(name, text)| describe(name, read(name, text).expect(name))).collect();
    if std::env::var_os("UPDATE_EXPECTED").is_some() {
        fs::write(path("expected.txt"), reports.concat()).unwrap();
    }
    let expected = fs::read_to_string(path("expected.txt")).unwrap();
    let mut rest = &*expected;
    for report in &reports {
        rest = rest.strip_prefix(report).unwrap_or_else(|| panic!("differs from expected.txt:\n{report}"));
    }
    assert_eq!(rest, "");
}

#[test]
fn colour_and_crlf_change_nothing() {
    for (name, text) in logs(".log") {
        let coloured: String = text.lines().map(|line| format!("\x1b[1;31m{line}\x1b[0m\r\n")).collect();
        assert_eq!(parse(&coloured), parse(&text), "{name}");
        assert_eq!(parse(&text.replace('\n', "\r\n")), parse(&text), "{name}");
    }
}

#[test]
fn two_in_a_row_are_summed() {
    let logs: Vec<_> = logs(".log").into_iter().map(|(name, text)| (name, parse(&text).unwrap(), text)).collect();
    for (first_name, first, first_text) in &logs {
        for (second_name, second, second_text) in &logs {
            let both = parse(&format!("{first_text}make: Leaving directory\n{second_text}")).unwrap();
            assert_eq!(both.counts, first.counts.plus(second.counts), "{first_name} then {second_name}");
            assert_eq!(both.tests, [&*first.tests, &second.tests].concat(), "{first_name} then {second_name}");
        }
    }
}

#[test]
fn quoted_in_a_document_a_diff_or_a_search_they_are_not_runs() {
    for (name, text) in logs(".log") {
        assert_eq!(parse(&format!("# Usage\n\n```console\n{text}```\n")), None, "{name}");
        for prefix in ["    ", "+", "> ", "// ", "notes.txt:12:"] {
            let quoted: String = text.lines().map(|line| format!("{prefix}{line}\n")).collect();
            assert_eq!(parse(&quoted), None, "{name} after {prefix:?}");
        }
    }
}

#[test]
fn printed_by_a_test_they_are_not_results() {
    let outer = log("cargo-quiet.log");
    for (name, text) in logs(".log").into_iter().filter(|(name, _)| !name.starts_with("cargo")) {
        let report = parse(&outer.replace("test printed ... ok\n", &text)).unwrap();
        assert_eq!((report.counts, report.tests), (counts(1, 2, 1), parse(&outer).unwrap().tests), "{name}");
    }
}

#[test]
fn cut_off_they_give_what_is_known() {
    for (name, end, expected) in [
        ("pytest.log", "[100%]", "pytest: 3 failed, 2 passed, 2 skipped"),
        ("pytest-verbose.log", "test_total ", "pytest: 1 failed, 1 passed"),
        ("unittest-verbose.log", "hello", "unittest: 4 failed, 2 skipped"),
        ("cargo.log", "rejects - should panic ... FAILED", "cargo test: 1 failed, 1 passed, 1 skipped"),
        ("nextest.log", "shop::api ok", "nextest: 2 failed, 2 passed"),
        ("go-timeout.log", "TestHangs", "go test: 1 failed, 1 passed"),
        ("jest.log", "(shop.test.js:8:29)", "jest: 2 failed"),
        ("vitest.log", "(1 test) 3ms", "vitest: 2 failed, 2 passed, 1 skipped"),
        ("node-tap.log", "1..1", "node --test: 2 failed, 1 passed"),
        ("node26-spec.log", "# SKIP", "node --test: 2 failed, 1 passed, 1 skipped"),
    ] {
        let text = log(name);
        let digest = parse(&text[..text.find(end).unwrap() + end.len()]).expect(name).digest();
        assert_eq!(digest.lines().next().unwrap(), format!("{expected} (a run stopped before its summary)"));
    }
}
