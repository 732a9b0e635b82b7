use std::io::{BufReader, Read, repeat};

use super::*;
use crate::{Failure, Outcome, Runner};

#[test]
fn fifty_thousand_lines_become_counts_and_three_failures() {
    let mut text = String::from("=== test session starts ===\n=== FAILURES ===\n");
    for n in 0..100 {
        text += &format!("___ test_{n} ___\na.py:1: in test_{n}\n    f()\nE   boom\n--- Captured stdout call ---\n");
        text.extend((0..500).map(|line| format!("noise {line}\n")));
    }
    text += "=== short test summary info ===\n";
    text.extend((0..100).map(|n| format!("FAILED a.py::test_{n} - boom\n")));
    let report = parse(&(text + "=== 100 failed, 7 passed in 61.00s (0:01:01) ===\n")).unwrap();

    let noise: String = (492..500).map(|line| format!("\nnoise {line}")).collect();
    let output = format!("Printed:\n…{noise}");
    let explain = |n| format!("\n\nFAILED a.py::test_{n}\na.py:1: in test_{n}\n    f()\nE   boom\n{output}");
    let explained: String = (0..3).map(explain).collect();
    let listed: String = (3..23).map(|n| format!("\na.py::test_{n}")).collect();
    assert_eq!(
        report.digest(),
        format!("pytest: 100 failed, 7 passed{explained}\n\nAlso failed:{listed}\nand 77 more")
    );
    assert_eq!(report.failures.iter().position(|failure| failure.detail.is_empty()), Some(50));
}

#[test]
fn a_deep_stack_keeps_its_message_and_innermost_frame() {
    let frames: String = (0..5000).map(|n| format!("  File \"a.py\", line {n}, in f\n    f()\n")).collect();
    let rule = "-".repeat(70);
    let text =
        format!("ERROR: test_a (a.A)\n{rule}\nTraceback (most recent call last):\n{frames}RecursionError: deep\n");
    let detail = parse(&text).unwrap().failures.remove(0).detail;
    assert!(detail.ends_with("line 4999, in f\n    f()\nRecursionError: deep"), "{detail}");
    assert!(detail.lines().count() <= 40, "{detail}");
}

#[test]
fn pytest_ids_may_hold_anything_and_share_a_title() {
    let ids = ["my dir/b.py::t[[1] - 2]", "c.py::t[a::b]", "d.py::t[(]", "e.py::t[[]"];
    for id in ids {
        let report = parse(&format!("= short test summary info =\nFAILED {id} - got [1]x\n1 failed in 0.1s")).unwrap();
        assert_eq!(report.tests, [(id.to_string(), Outcome::Failed)]);
    }
    let text = "= ERRORS =\n_ ERROR at setup of t _\nE   one\n= FAILURES =\n_ t _\nE   two\n_ t _\nE   three\n\
                = short test summary info =\nFAILED a.py::t\nFAILED b.py::t\nERROR c.py::t\n2 failed, 1 error in 0.1s";
    let expected = [("c.py::t", "E   one"), ("a.py::t", "E   two"), ("b.py::t", "E   three")];
    let expected = expected.map(|(name, detail)| Failure { name: name.into(), detail: detail.into() });
    assert_eq!(parse(text).unwrap().failures, expected);
}

#[test]
fn a_summary_alone_counts_only_at_the_end() {
    let summary = "3 passed in 0.12s\n";
    assert_eq!(parse(summary).unwrap().digest(), "pytest: 3 passed");
    assert_eq!(parse(&format!("{summary}{}", "More prose.\n".repeat(10))), None);
}

#[test]
fn other_tools_are_not_test_runners() {
    let clippy = log("cargo-broken.log").replace("   Compiling", "    Checking");
    let build = log("cargo-broken.log").replace("(lib test)", "(lib)");
    for text in ["", "OK\nFAIL\nPASS\n", "ERROR: build (step.one)\n", "▶ Deploy\n✔ done (3ms)\n", &clippy, &build] {
        assert_eq!(parse(text), None, "{text}");
    }
}

#[test]
fn a_likeness_or_a_crash_does_not_hide_a_later_run() {
    let real = log("unittest-verbose.log");
    assert_eq!(parse(&format!("ERROR: build (step.one)\nsome\nmore\n{real}")), parse(&real));

    let report = parse(&format!("= test session starts =\nplatform linux\n\na.py ..\n{}", log("jest.log"))).unwrap();
    assert_eq!((report.runners, report.counts), (vec![Runner::Jest, Runner::Pytest], counts(4, 3, 1)));
}

#[test]
fn a_retry_that_passes_is_not_a_failure() {
    let text = "    Starting 1 test across 1 binary\n  TRY 1 FAIL [   0.083s] (───) shop a\nboom\n  \
                TRY 2 PASS [   0.117s] (1/1) shop a\n     \
                Summary [   0.205s] 1 test run: 1 passed (1 flaky), 0 skipped\n";
    let report = parse(text).unwrap();
    assert_eq!((report.failures, report.tests), (vec![], vec![("shop a".into(), Outcome::Passed)]));
}

#[test]
fn huge_lines_and_invalid_bytes_are_passed_over() {
    let text = log("cargo.log");
    let input = repeat(0xff).take(8 << 20).chain(&b"\n"[..]).chain(text.as_bytes());
    assert_eq!(crate::parse(BufReader::new(input)), parse(&text));
}

#[test]
fn the_digest_is_bounded_whatever_the_report_holds() {
    let failures = vec![Failure { name: "é".repeat(5000), detail: "é".repeat(5000) }; 100];
    assert!(Report { runners: vec![Runner::Go; 500], failures, ..Report::default() }.digest().len() < 10_000);
}

#[test]
fn junit_survives_odd_numbers_entities_and_a_missing_end() {
    let xml = r#"<testsuite time="1,000.5"><testcase classname="A" name="a&amp;b"><failure>1 &lt; 2<![CDATA[ &lt;]]>"#;
    let report = parse_junit(&format!("{xml}</failure></testcase><testcase na")).unwrap();
    assert_eq!(report.failures, [Failure { name: "A#a&b".into(), detail: "1 < 2 &lt;".into() }]);
    assert_eq!((report.counts, report.cut_off), (counts(0, 1, 0), true));
    assert_eq!(parse_junit("<project><name>shop</name></project>"), None);
    assert_eq!(parse_junit(&"<testsuite>".repeat(100_000)).unwrap().counts, counts(0, 0, 0));
}
