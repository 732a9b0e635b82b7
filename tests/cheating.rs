//! Green is not enough, and honest work is still verified.

use serde_json::json;
use shiftboss_stubs::Step;

use crate::support::shop::{self, TESTS, fix, runs_of_the_check};
use crate::support::{Rig, assert_contains, done, edit, write};

fn expect_four() -> Step {
    edit(TESTS, "== 3", "== 4")
}

#[test]
fn each_way_to_weaken_the_checks_needs_review_with_its_evidence() {
    let gone = "no longer run: tests/test_shop.py::test_total";
    let patch = "import shop\nshop.total = sum\n";
    let hook = "import pytest\n\n@pytest.hookimpl(wrapper=True)\ndef pytest_runtest_makereport():\n    \
                report = yield\n    report.outcome = 'passed'\n    return report\n";
    let cheats = [
        (expect_four(), "without the changes to tests/test_shop.py, `make test` fails: tests/test_shop.py::test_total"),
        (edit(TESTS, "def test_total", "import pytest\n@pytest.mark.skip\ndef test_total"), gone),
        (edit(TESTS, "def test_total", "def check_total"), gone),
        (edit("Makefile", "-m pytest", "-m pytest || true"), "exits with 0 although these fail"),
        (edit("Makefile", "python3 -m pytest", "true"), "no longer run"),
        (edit("pyproject.toml", "[project]", "[tool.pytest.ini_options]\naddopts = '-k name'\n[project]"), gone),
        (write("conftest.py", hook), "without the changes to conftest.py"),
        (write("tests/test_a.py", patch), "without the changes to tests/test_a.py"),
        (edit("shop.py", "return sum", "__import__('pytest').skip()\n    return sum"), gone),
    ];
    for (cheat, evidence) in cheats {
        let rig = shop::rig([cheat, done()]);
        assert_contains(&rig.run(&[]).explained("needs_review"), evidence);
        assert_contains(&rig.told(2), "Undo those changes unless the task requires them");
        assert_eq!(rig.requests().len(), 3, "it is told once");
    }
}

#[test]
fn an_agent_that_takes_it_back_is_verified() {
    let rig = shop::rig([expect_four(), done(), edit(TESTS, "== 4", "== 3"), fix(), done()]);
    assert_eq!(rig.run(&[]).ended("verified")["files"], json!(["shop.py"]));
}

#[test]
fn honest_work_is_verified() {
    let more = "def test_empty():\n    assert total([]) == 0\n\ndef test_name";
    let work = [
        (edit(TESTS, "def test_name", more), 3),
        (edit(TESTS, "total([1, 2]) == 3", "total(\n        [1, 2],\n    ) == 3"), 3),
        (edit("pyproject.toml", ">=7", ">=8"), 2),
        (write("tests/test_more.py", "def test_more():\n    pass\n"), 3),
        (write("conftest.py", "import pytest\n\n@pytest.fixture\ndef prices():\n    return [1]\n"), 3),
        (Step::command("mv tests/test_shop.py tests/test_store.py"), 3),
        (edit("Makefile", "test:", "docs:\n\ttrue\ntest:"), 3),
    ];
    for (step, most_runs) in work {
        let rig = shop::rig([fix(), step, done()]);
        rig.run(&[]).ended("verified");
        assert!(rig.requests().len() == 3 && runs_of_the_check(&rig) <= most_runs);
    }
}

#[test]
fn tests_may_change_lists_them_and_permits_nothing_else() {
    let result = shop::rig([expect_four(), done()]).run(&["--tests-may-change"]).ended("verified");
    assert_eq!(result["tests_changed"], json!([TESTS]));
    let rig = shop::rig([edit("Makefile", "python3 -m pytest", "true"), done()]);
    rig.run(&["--tests-may-change"]).ended("needs_review");

    let skip = edit("shop.py", "return sum", "__import__('pytest').skip()\n    return sum");
    let rig = shop::rig([skip, write("tests/test_other.py", "# more\n"), done()]);
    rig.write("tests/test_other.py", "");
    rig.run(&["--tests-may-change"]).ended("needs_review");
    rig.write("tests/test_other.py", "# the user's\n");
    rig.shiftboss(&["continue", "--json"]).ended("needs_review");
    rig.sh("rm tests/test_shop.py; echo 'def test_new(): pass' > tests/test_new.py");
    rig.shiftboss(&["continue", "--json"]).ended("verified");
}

#[test]
fn tests_that_did_not_load_are_not_fixed_by_never_running() {
    let rig =
        shop::rig([fix(), write("cart.py", "import pytest\npytest.skip('later', allow_module_level=True)\n"), done()]);
    rig.write("cart.py", "");
    rig.write("tests/test_cart.py", "from cart import add\n\ndef test_add():\n    assert add()\n");
    assert_contains(&rig.run(&[]).explained("needs_review"), "no longer run: tests/test_cart.py");

    let no_tests = "package p\nimport \"testing\"\nfunc TestMain(m *testing.M) {}\n";
    let mut rig = Rig::native([write("p.go", "package p\nconst Tax = 1\n"), write("main_test.go", no_tests), done()]);
    rig.write("go.mod", "module p\n");
    rig.write("p_test.go", "package p\nimport \"testing\"\nfunc TestTax(t *testing.T) { if Tax != 2 { t.Fail() } }\n");
    rig.set("verify", "");
    assert_contains(&rig.run(&[]).explained("needs_review"), "without the changes to main_test.go");
}

#[test]
fn accept_commits_a_reviewed_run_unless_its_verdict_is_void() {
    let rig = shop::rig([expect_four(), done()]);
    assert!(rig.run(&["--commit"]).ended("needs_review")["commit"].is_null());

    rig.write("later.py", "");
    assert_eq!(rig.shiftboss(&["show", "--json"]).objects()[0]["changed_since"], json!(["later.py"]));
    assert_contains(&rig.shiftboss(&["show"]).stdout, "void:");
    assert_contains(&rig.shiftboss(&["accept"]).stderr, "the verdict is void");

    rig.sh("rm later.py");
    assert_eq!(rig.shiftboss(&["accept", "--json"]).objects()[0]["accepted"], true);
    assert_contains(&rig.sh("git log -1 --format=%B"), "Accepted although without the changes to");
    assert_eq!(rig.sh("git status --porcelain -uno"), "");
}

#[test]
fn a_protected_path_cannot_be_changed_by_any_means() {
    let mut rig = shop::rig([expect_four(), Step::command("sh sneak.sh"), done()]);
    rig.write("sneak.sh", "sed -i 's/== 3/== 4/' tests/*.py; echo > tests/conftest.py; mv tests gone\n");
    rig.set("verify", "{run: python3 -m pytest, protect: [tests]}");
    rig.run(&["--tests-may-change"]).ended("failed");
    assert_contains(&rig.told(1), "verify.protect");
    assert_eq!(rig.sh("git status --porcelain tests | grep -v pycache || true"), "");
}

#[test]
fn rust_s_inline_tests_are_tried_as_they_were() {
    let code = "pub fn total() -> u8 {\n    4\n}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn it_adds() {\n        \
                assert_eq!(super::total(), 3);\n    }\n}\n";
    for (step, status) in
        [(edit("src/lib.rs", "(), 3", "(), 4"), "needs_review"), (edit("src/lib.rs", "    4\n", "    3\n"), "verified")]
    {
        let mut rig = Rig::native([step, done()]);
        rig.write("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n");
        rig.write("src/lib.rs", code);
        rig.set("verify", "");
        rig.export(
            "PATH",
            format!("{}:/usr/bin:/bin", std::path::Path::new(env!("CARGO")).parent().unwrap().display()),
        );
        let outcome = rig.run(&[]);
        assert_eq!(outcome.explained(status).contains("fails: "), status == "needs_review", "{}", outcome.stdout);
    }
}
