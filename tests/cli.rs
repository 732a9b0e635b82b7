//! The commands around a run.

use serde_json::{Value, json};

use crate::support::{Outcome, Rig, assert_contains, done, fix};

#[test]
fn the_demo_ends_verified_and_says_that_its_model_is_scripted() {
    let mut rig = Rig::native([]);
    rig.export("TMPDIR", rig.root.clone());
    let outcome = rig.shiftboss(&["demo", "--json"]);
    assert_eq!(outcome.ended("verified")["files"], json!(["duration.sh"]));
    assert_eq!(
        outcome.events("check_finished").iter().map(|check| check["outcome"].clone()).collect::<Vec<_>>(),
        ["failed", "passed"]
    );
    assert_contains(&outcome.stderr, "The model in this demo is scripted");
    assert_contains(&rig.shiftboss(&["diff", "last"]).stdout, "% 60");
}

#[test]
fn the_demo_can_use_a_real_provider() {
    let mut rig = Rig::native([done()]);
    rig.export("TMPDIR", rig.root.clone());
    let outcome = rig.shiftboss(&["demo", "--json", "--provider", "agent"]);
    assert_eq!(outcome.ended("failed")["provider"], "agent");
    assert!(rig.told(0).contains("format_duration") && !outcome.stderr.contains("scripted"));
}

#[test]
fn bad_usage_and_bad_configuration_exit_2_before_anything_runs() {
    let mut rig = Rig::native([done()]);
    assert_contains(&rig.run(&["--provider", "agnet"]).refused(), "unknown provider `agnet`; did you mean `agent`?");
    assert_contains(&rig.run(&["--config", "missing.yaml"]).refused(), "missing.yaml: there is no such file");
    assert_contains(&rig.run(&["-C", "nowhere"]).refused(), "cannot open the folder nowhere");
    assert_contains(&rig.run(&["--verify", " "]).refused(), "--verify is empty");
    assert_contains(&rig.shiftboss(&["run"]).refused(), "the task is empty");
    assert_contains(
        &Outcome::of(rig.start_with_input(&["run", "-"], &vec![b'x'; 9 << 20])).refused(),
        "over the limit of 8 MB",
    );
    rig.set("limits", "\n  trns: 3");
    for arguments in [&["config", "check"][..], &["run", "x"]] {
        assert_contains(
            &rig.shiftboss(arguments).refused(),
            "config.yaml:2: unknown key `trns`; did you mean `turns`?",
        );
    }
    assert!(rig.requests().is_empty());
}

#[test]
fn the_config_flag_beats_the_variable_which_beats_the_default_file() {
    let mut rig = Rig::native([]);
    let checks = |rig: &Rig, flags: &[&str]| {
        rig.shiftboss(&[flags, &["config", "check", "--json"]].concat()).objects()[0]["checks"][0].clone()
    };
    rig.write("../a.yaml", "verify: from a");
    assert_eq!(checks(&rig, &[]), "sh check.sh");
    rig.export("SHIFTBOSS_CONFIG", "../a.yaml");
    assert_eq!(checks(&rig, &[]), "from a");
    assert_eq!(checks(&rig, &["--config", concat!(env!("CARGO_MANIFEST_DIR"), "/config.example.yaml")]), Value::Null);
}

#[test]
fn the_committed_schema_is_current() {
    let printed = Rig::native([]).shiftboss(&["config", "schema"]).stdout;
    assert!(
        printed == include_str!("../docs/config.schema.json"),
        "run: cargo run -- config schema > docs/config.schema.json"
    );
}

#[test]
fn the_committed_campaign_schema_is_current() {
    let printed = Rig::native([]).shiftboss(&["fleet", "schema"]).stdout;
    assert!(
        printed == include_str!("../docs/campaign.schema.json"),
        "run: cargo run -- fleet schema > docs/campaign.schema.json"
    );
}

#[test]
fn a_project_s_rules_only_tighten_until_it_is_trusted() {
    let rig = Rig::native([]);
    rig.write(".shiftboss/config.yaml", "policy: {allow: curl *, ask: [git push *, ls *]}");
    let decisions = || {
        ["curl https://example.com", "git push", "ls"]
            .map(|line| rig.shiftboss(&["policy", "check", "--json", line]).objects()[0]["decision"].clone())
    };
    assert_eq!(decisions(), ["ask", "deny", "ask"]);
    assert_contains(&rig.shiftboss(&["config", "check"]).stderr, "run `shiftboss trust`: policy.allow");
    assert_eq!(rig.shiftboss(&["trust"]).code, 0);
    assert_eq!(decisions(), ["allow", "ask", "ask"]);
}

#[test]
fn from_a_subfolder_the_workspace_is_the_repository_unless_it_ignores_that_folder() {
    let rig = Rig::native([fix(), done()]);
    rig.write(".gitignore", "scratch\n");
    rig.write("docs/a.md", "");
    rig.write("scratch/a.md", "");
    rig.commit_all();
    rig.run(&["-C", "docs"]).ended("verified");
    let started = &rig.run(&["-C", "scratch"]).events("run_started")[0];
    assert_eq!(started["workspace"], json!(rig.workspace.join("scratch")));
}

#[test]
fn the_index_answers_from_the_command_line_and_notices_changes() {
    let rig = Rig::native([]);
    let first = |arguments: &[&str]| rig.shiftboss(&[arguments, &["--json"]].concat()).objects().remove(0);
    assert_eq!(first(&["index"])["files"], 2);
    rig.write(
        "src/tax.rs",
        "pub fn sales_tax(price: u32) -> u32 {\n    price / 5\n}\n\nfn main() {\n    sales_tax(1);\n}\n",
    );
    let hit = first(&["search", "--files", "-n", "1", "sales tax"]);
    assert_eq!((&hit["path"], &hit["line"], hit["score"].is_number()), (&json!("src/tax.rs"), &json!(1), true));
    assert_eq!(first(&["def", "sales_tax"])["line"], 1);
    assert_contains(&rig.shiftboss(&["refs", "sales_tax"]).stdout, "src/tax.rs:6:");
    assert_eq!(first(&["outline", "src/tax.rs"])["symbols"][1]["name"], "main");
    assert_contains(&rig.shiftboss(&["map"]).stdout, "sales_tax");
}

#[test]
fn exec_passes_input_output_and_the_exit_code() {
    let rig = Rig::native([]);
    let outcome = Outcome::of(rig.start_with_input(&["exec", "--", "sh", "-c", "cat; echo no >&2; exit 7"], b"hello"));
    assert_eq!((outcome.code, outcome.stdout.as_str(), outcome.stderr.as_str()), (7, "hello", "no\n"));
    assert_eq!(rig.shiftboss(&["exec", "--", "no-such-program"]).code, 127);
}

#[test]
fn grep_and_files_see_what_the_index_does() {
    let rig = Rig::native([]);
    rig.write("notes/a.md", "The Answer\n");
    rig.write(".env", "answer=1\n");
    assert_eq!(rig.shiftboss(&["grep", "-i", "the answer", "notes"]).stdout, "notes/a.md:1: The Answer\n");
    let cut_short = rig.shiftboss(&["grep", "--json", "answer", "-n", "1"]);
    assert_eq!(cut_short.objects()[0]["path"], "answer.txt");
    assert_contains(&cut_short.stderr, "there are more");
    assert_eq!(rig.shiftboss(&["files"]).stdout, "answer.txt\ncheck.sh\nnotes/a.md\n");
    assert_eq!(rig.shiftboss(&["files", "--json", "*.sh"]).stdout, "{\"path\":\"check.sh\"}\n");
}
