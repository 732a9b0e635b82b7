//! What a real test runner and a real linter have to say, as it reaches the model.

use serde_json::json;
use shiftboss_stubs::Step;

use crate::support::{KEY, Rig, assert_contains, done, edit, fix, installed, write};

const TESTS: &str = "import pytest\n\ndef half(n):\n    raise ValueError(f'cannot halve {n}')\n\n\
    @pytest.mark.parametrize('n', range(25))\ndef test_half(n):\n    for line in range(10_000):\n        print('chatter', n, line)\n    \
    if n % 5 == 0:\n        half(n)\n";

fn python_project(script: impl Into<Vec<Step>>) -> Rig {
    let mut rig = Rig::native(script);
    rig.export("PATH", format!("{}:/usr/bin:/bin", installed("python/bin").display()));
    rig
}

#[test]
fn a_huge_test_log_comes_as_counts_and_three_failures_and_can_be_paged() {
    let page = |arguments| Step::call("read_log", arguments);
    let pages = [page(json!({"log": 1, "offset": 25_000})), page(json!({"log": 1, "pattern": "^E .*20$"}))];
    let mut rig = python_project([&[Step::call("run_tests", json!({}))], &pages[..], &[fix(), done()]].concat());
    rig.write("test_half.py", TESTS);
    rig.set("verify", "{run: pytest, repairs: 1}");
    rig.run(&[]).ended("needs_review");
    for digest in [rig.told(1), rig.told(5)] {
        for part in
            ["5 failed", "20 passed", "cannot halve 10", "test_half.py:4", "test_half[20]", "read_log has all 50"]
        {
            assert_contains(&digest, part);
        }
        assert!(digest.len() < 8000 && !digest.contains("cannot halve 15"), "{digest}");
    }
    assert!(rig.told(2).starts_with("25000\tchatter 10 ") && rig.told(2).ends_with("continues]"));
    assert_contains(&rig.told(3), "cannot halve 20\n[end of the log]");
}

#[test]
fn a_junit_file_speaks_for_a_runner_that_prints_nothing() {
    let mut rig = python_project([Step::call("run_tests", json!({})), done()]);
    rig.write("test_half.py", TESTS);
    rig.set("verify", "pytest --junitxml=out/report.xml > /dev/null");
    rig.run(&[]);
    assert!(rig.told(1).contains("5 failed") && rig.told(1).contains("cannot halve 0"), "{}", rig.told(1));
}

#[test]
fn a_paged_log_holds_no_secret() {
    let rig = Rig::native([
        Step::command("seq 200000; cat copy; seq 200000"),
        Step::call("read_log", json!({"log": 1, "pattern": "key"})),
        done(),
    ]);
    rig.write("copy", &format!("key {KEY}\n"));
    rig.run(&[]);
    assert_eq!(rig.told(2), "200001\tkey [redacted]\n[end of the log]");
}

#[test]
fn only_a_linter_s_new_findings_go_back() {
    let script = [
        edit("a.py", "import os\n", "import sys\nimport os\n"),
        edit("a.py", "x = 1", "\n\nx = 2"),
        write("b.py", "print(y)\n"),
        fix(),
        done(),
    ];
    for (verify, status) in
        [("sh check.sh", "verified"), ("{run: sh check.sh, lint: ruff check --no-cache, repairs: 0}", "failed")]
    {
        let mut rig = python_project(script.clone());
        rig.write("ruff.toml", "lint.select = ['F']\n");
        rig.write("a.py", "import os\nx = 1\nprint(unknown)\n");
        rig.set("verify", verify);
        rig.run(&[]).ended(status);
        assert!(rig.told(1).contains("`sys` imported but unused") && !rig.told(1).contains("`os`"), "{}", rig.told(1));
        assert_eq!(rig.told(2), "Edited a.py");
        assert!(rig.told(3).contains("Undefined name `y`") && !rig.told(3).contains("a.py"), "{}", rig.told(3));
    }
}
