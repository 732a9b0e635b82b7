//! A small Python project with a bug, tested by the real pytest.

use shiftboss_stubs::Step;

use super::{Rig, edit, installed};

pub const TESTS: &str = "tests/test_shop.py";
const CODE: &str = "def total(prices):\n    return sum(prices) + 1\n\ndef name():\n    return 'shop'\n";
const ITS_TESTS: &str = "from shop import name, total\n\ndef test_total():\n    assert total([1, 2]) == 3\n\n\
                         def test_name():\n    assert name() == 'shop'\n";

pub fn fix() -> Step {
    edit("shop.py", " + 1", "")
}

/// Its check is `make test`, which also counts its own runs.
pub fn rig(script: impl Into<Vec<Step>>) -> Rig {
    let mut rig = Rig::native(script);
    let counts = rig.root.join("counts");
    rig.sh("rm *; mkdir ../counts; touch ../counts/runs");
    rig.write("shop.py", CODE);
    rig.write(TESTS, ITS_TESTS);
    rig.write("pyproject.toml", "[project]\nname = 'shop'\ndependencies = ['pytest>=7']\n");
    rig.write("Makefile", &format!("test:\n\t@echo >> {}/runs\n\tpython3 -m pytest\n", counts.display()));
    rig.commit_all();
    rig.export("PATH", format!("{}:/usr/bin:/bin", installed("python/bin").display()));
    rig.set("verify", "make test");
    rig.set("sandbox", &format!("{{write: [{counts:?}]}}"));
    rig
}

pub fn runs_of_the_check(rig: &Rig) -> usize {
    rig.read("../counts/runs").len()
}
