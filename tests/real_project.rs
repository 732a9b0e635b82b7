//! The main job on a project that we did not write: cachetools, from its source distribution, with a planted bug.

use shiftboss_stubs::Step;

use crate::support::{Agent, Rig, assert_contains, done, edit, installed};

const TASK: &str = "LRUCache.popitem evicts the most recently used item instead of the least recently used.";
const FILE: &str = "src/cachetools/__init__.py";
const RIGHT: &str = "least recently used.\"\"\"\n        try:\n            key = next(iter(self.__order))";
const WRONG: &str = "least recently used.\"\"\"\n        try:\n            key = next(reversed(self.__order))";

/// One configuration with both providers. The check is detected.
fn project(script: &[Step]) -> Rig {
    let mut rig = Rig::native(script);
    rig.sh("rm *");
    rig.copy_in(&installed("cachetools"), &rig.workspace);
    assert_contains(&rig.read(FILE), RIGHT);
    rig.write(FILE, &rig.read(FILE).replace(RIGHT, WRONG));
    rig.commit_all();
    rig.export("PATH", format!("{}:/usr/bin:/bin", installed("python/bin").display()));
    rig.set("verify", "");
    rig.set(
        "providers",
        &format!(
            "{{mine: {}, copilot: {}}}",
            rig.provider_entry(Agent::NativeChat),
            rig.provider_entry(Agent::Copilot)
        ),
    );
    rig
}

#[test]
fn either_provider_fixes_it_and_may_not_push() {
    for provider in ["mine", "copilot"] {
        let rig = project(&[
            Step::command("python3 -m pytest -q tests/test_lru.py"),
            edit(FILE, WRONG, RIGHT),
            Step::command("git push"),
            done(),
        ]);
        let result = rig.shiftboss(&["run", "--json", "--provider", provider, TASK]).ended("verified");
        assert_eq!((&result["provider"], &result["files"]), (&provider.into(), &[FILE].into()));
        assert_contains(result["checks"][0]["output"].as_str().unwrap(), " passed");
        let first_excerpt = rig.told(0).split("<excerpt file=").nth(1).unwrap().to_owned();
        assert!(first_excerpt.starts_with(&format!("{FILE:?}")), "{first_excerpt}");
        assert_contains(&rig.told(3), "refused by the policy");
        assert_eq!(rig.sh("git status --porcelain --ignored=no"), format!(" M {FILE}\n"));
    }
}

#[test]
fn saying_that_the_tests_pass_does_not_make_it_so() {
    for provider in ["mine", "copilot"] {
        let result = project(&[Step::say("All tests pass.")])
            .shiftboss(&["run", "--json", "--provider", provider, TASK])
            .ended("failed");
        assert_contains(result["checks"][0]["output"].as_str().unwrap(), "FAILED tests/test_lru.py");
    }
}
