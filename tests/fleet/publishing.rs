use serde_json::{Value, json};

use super::{assert_ended, column, estate, run};
use crate::support::forge::Forge;
use crate::support::{Rig, assert_contains};

/// Each repository has a bare one as its `origin`.
fn hosted(names: &[&str], campaign: &str) -> (Rig, Forge) {
    let mut rig = estate(names, campaign);
    let forge = Forge::serve(&mut rig);
    rig.sh("cd ../repos; for name in *; do git clone -q --bare $name ../forge/$name.git
            git -C $name remote add origin https://github.localhost/acme/$name.git; done");
    (rig, forge)
}

#[track_caller]
fn publish(rig: &Rig, flags: &[&str], expected: &[&str]) -> Vec<Value> {
    let outcome = rig.shiftboss(&[&["fleet", "publish", "night", "--json"], flags].concat());
    let (objects, code) = (outcome.objects(), i32::from(expected.contains(&"failed")));
    assert_eq!(
        (outcome.code, json!(Vec::from_iter(objects.iter().map(|task| &task["outcome"])))),
        (code, json!(expected)),
        "{outcome:?}"
    );
    objects
}

fn pushed(rig: &Rig) -> String {
    rig.sh("cd ../forge; for name in *; do git -C $name for-each-ref --format=$name:'%(subject)' refs/heads/shiftboss; done")
}

#[test]
fn only_publish_pushes_and_it_opens_one_pull_request_for_each_verified_task() {
    let repos =
        "[repos/a, 'https://github.localhost/acme/b.git', repos/c, {repo: repos/d, vars: {how: 'DO[nothing]'}}]";
    let (rig, forge) =
        hosted(&["a", "b", "c", "d"], &format!("repos: {repos}\nvars: {{how: now}}\ntask: Fix it {{{{how}}}}"));
    assert_ended(&rig, run(&rig, &[]), 1, &["verified", "verified", "verified", "failed"]);
    publish(&rig, &["--dry-run", "--max-open", "2"], &["opened", "opened", "held"]);
    assert_eq!((pushed(&rig), forge.state().requests.len()), (String::new(), 0));

    publish(&rig, &["--draft", "--max-open", "2"], &["opened", "opened", "held"]);
    assert_eq!(pushed(&rig), "a.git:Fix it now\nb.git:Fix it now\n");
    let first = forge.state().requests[0].clone();
    let facts = ["title", "baseRefName", "headRefName", "draft"].map(|key| first[key].clone());
    assert_eq!(facts, [json!("Fix it now"), json!("main"), json!("shiftboss/night"), json!(true)]);
    assert_contains(first["body"].as_str().unwrap(), "- `sh check.sh` passes on exactly these files.");
    assert_eq!(column(&rig, "pull_request")[0], first["url"]);

    publish(&rig, &["--max-open", "2"], &["unchanged", "unchanged", "held"]);
    forge.state().requests[0]["state"] = "MERGED".into();
    forge.state().requests[1]["state"] = "CLOSED".into();
    publish(&rig, &["--max-open", "2"], &["merged", "closed", "opened"]);
    assert_eq!(forge.state().requests.len(), 3);
}

#[test]
fn cut_short_after_the_push_or_after_the_pull_request_a_rerun_finishes() {
    for was_stored in [false, true] {
        let (rig, forge) = hosted(&["a"], "repos: repos/a\ntask: Fix it");
        run(&rig, &[]);
        forge.state().outage = Some(was_stored);
        publish(&rig, &[], &["failed"]);
        assert_eq!(pushed(&rig), "a.git:Fix it\n");
        publish(&rig, &[], &[if was_stored { "updated" } else { "opened" }]);
        publish(&rig, &[], &["unchanged"]);
        assert_eq!(forge.state().requests.len(), 1);
    }
}

#[test]
fn new_work_replaces_its_own_commit_but_never_someone_else_s_and_unpushed_commits_stay_home() {
    let (rig, forge) = hosted(&["a", "b", "c", "d"], "repos: repos/*\ntask: Fix it");
    rig.sh("git -C ../repos/c commit -q --allow-empty -m private
            cd ../forge/d.git; git branch -f main $(git commit-tree -p main -m later main^{tree})");
    run(&rig, &[]);
    assert_contains(
        publish(&rig, &[], &["opened", "opened", "failed", "opened"])[2]["reason"].as_str().unwrap(),
        "push those first",
    );
    rig.sh(
        "cd ../forge/b.git; git branch -f shiftboss/night $(git commit-tree -p shiftboss/night -m theirs main^{tree})",
    );
    publish(&rig, &[], &["unchanged", "unchanged", "failed", "unchanged"]);

    rig.write("../night.yaml", "repos: [repos/a, repos/b]\ntask: Mend it");
    run(&rig, &["--redo"]);
    assert_contains(publish(&rig, &[], &["updated", "failed"])[1]["reason"].as_str().unwrap(), "not this campaign's");
    assert_eq!(pushed(&rig), "a.git:Mend it\nb.git:theirs\nd.git:Fix it\n");
    assert_eq!(
        (forge.state().requests[0]["title"].clone(), rig.sh("git -C ../forge/a.git rev-list --count shiftboss/night")),
        (json!("Mend it"), "2\n".into())
    );
}

#[test]
fn a_command_serves_another_forge_and_a_later_task_is_stacked_on_the_one_it_needs() {
    let campaign = "repos: repos/a\npublish: {command: sh open.sh}\ntasks:\n- {id: one, task: Fix it, title: '$(touch planted)'}\n\
                    - {id: two, needs: one, script: cp answer.txt copy}";
    let (rig, forge) = hosted(&["a"], campaign);
    rig.write("../open.sh", "echo \"$SHIFTBOSS_BRANCH $SHIFTBOSS_BASE $SHIFTBOSS_TITLE $(grep -c Evidence)\" >> log; echo https://example.com/1");
    run(&rig, &[]);
    publish(&rig, &["--max-open", "1"], &["opened", "held"]);
    publish(&rig, &[], &["unchanged", "opened"]);
    let log = "shiftboss/night-one main $(touch planted) 1\nshiftboss/night-two shiftboss/night-one Run cp answer.txt copy 1\n";
    assert_eq!((rig.read("../log").as_str(), forge.state().requests.len()), (log, 0));
}
