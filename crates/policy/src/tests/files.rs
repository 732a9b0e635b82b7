use std::path::Path;

use shiftboss_core::Decision::{Allow, Ask, Deny};

use super::{Fixture, strings};
use crate::{is_guarded, resolve};

#[test]
fn files_are_judged_by_where_they_are() {
    let fixture = Fixture::new();
    fixture
        .expect(Allow, &["edit:src/new/a.rs", "edit:.gitignore", "edit:.env.example", "read:.git/HEAD", "read:.envrc"]);
    fixture.expect(Allow, &["read:/usr/include/stdio.h", "read:/tmp/out.log", "read:../.cargo/registry/src/a.rs"]);
    fixture.expect(Ask, &["read:.env", "edit:.env", "edit:.github/workflows/ci.yml", "edit:web/.vscode/tasks.json"]);
    fixture.expect(Ask, &["read:../notes", "read:../.cargo/credentials", "read:/proc/1/environ", "read:/etc/shadow"]);
    fixture.expect(
        Deny,
        &["edit:../x", "edit:/tmp/x", "edit:a/../../x", "edit:.git/config", "edit:sub/.git", "edit:a\0b"],
    );
}

#[test]
fn links_are_followed() {
    let fixture = Fixture::new();
    for (name, target) in
        [("out", ".."), ("dangling", "../none"), ("notes", ".env"), ("hooks", ".git/hooks"), ("loop", "loop")]
    {
        fixture.link(name, target);
    }
    fixture.link(".envrc", "plain");
    fixture.expect(Deny, &["edit:out/x", "edit:dangling", "edit:hooks/pre-push", "read:loop", "touch hooks/x"]);
    fixture.expect(Ask, &["read:notes", "cat notes", "cat not*", "echo x > dangling", "edit:.envrc"]);
    fixture.expect(Allow, &["edit:out/project/x"]);
    assert_eq!(resolve(&fixture.workspace, Path::new("dangling")).unwrap(), fixture.home.join("none"));
    assert_eq!(resolve(&fixture.workspace, Path::new("hooks/../x")).unwrap(), fixture.workspace.join(".git/x"));
}

#[test]
fn a_glob_is_judged_by_what_it_matches() {
    let fixture = Fixture::new();
    fixture.create("certs/server.key");
    fixture.expect(Ask, &["cat certs/*", "cat */server.???"]);
    fixture.expect(Allow, &["cat certs/*.md", "ls certs/*", "cat 'certs/*'"]);
}

#[test]
fn leaving_a_workspace_in_tmp_is_not_a_temporary_write() {
    let fixture = Fixture::with(|setup| setup.home = "/home/someone".into());
    fixture.expect(Ask, &["touch ../x", "cat ../x"]);
}

#[test]
fn no_rule_opens_protected_files_or_the_rules_themselves() {
    let fixture = Fixture::with(|setup| {
        setup.allow = strings(&["*", "edit:*", "edit:/*", "rm -rf tests"]);
        setup.protect = strings(&["tests/", "./ci/check.sh", "**/*.snap"]);
        setup.rule_files = vec!["conf/boss.yaml".into()];
    });
    let edits =
        ["edit:tests/a/b.rs", "edit:a.snap", "edit:x/a.snap", "edit:conf/boss.yaml", "edit:.shiftboss/x", "edit:../x"];
    let commands = ["rm -rf tests", "mv ci old", "sed -i d tests/a.rs", "cp x/check.sh ci", "echo > conf/boss.yaml"];
    fixture.expect(Deny, &edits);
    fixture.expect(Deny, &commands);
    fixture.expect(Allow, &["edit:tests2/a.rs", "edit:ci/other.sh", "read:tests/a.rs", "cat tests/a.rs"]);
    assert_eq!(fixture.judge("edit:tests/a.rs").setting, None);
}

#[test]
fn path_rules_apply_to_tools_and_commands() {
    let fixture = Fixture::with(|setup| {
        setup.allow = strings(&["edit:.github/workflows/*", "read:~/notes", "read:*.env"]);
        setup.ask = strings(&["edit:migrations"]);
        setup.deny = strings(&["read:private/*"]);
    });
    fixture
        .expect(Allow, &["edit:.github/workflows/a/b.yml", "touch .github/workflows/x", "cat ~/notes/a", "read:.env"]);
    fixture.expect(Ask, &["edit:migrations/1.sql", "edit:.github/workflows/../../.envrc", "read:../other/.env"]);
    fixture.expect(Deny, &["read:private/a", "cat ./x/../private/a", "cd private && cat a"]);
}

#[test]
fn a_read_only_run_denies_edits_alone() {
    let fixture = Fixture::with(|setup| (setup.read_only, setup.allow) = (true, strings(&["edit:*"])));
    fixture.expect(Deny, &["edit:a.rs"]);
    fixture.expect(Allow, &["read:a.rs", "cargo test"]);
}

#[test]
fn guarded_files_are_those_that_run_elsewhere() {
    for path in
        [".github/workflows/ci.yml", "./.husky/pre-commit", "web/.envrc", "Jenkinsfile", ".Claude/settings.json"]
    {
        assert!(is_guarded(Path::new(path)), "{path}");
    }
    for path in [".github/CODEOWNERS", "src/workflows/a.rs", "docs/husky.md", ""] {
        assert!(!is_guarded(Path::new(path)), "{path}");
    }
}
