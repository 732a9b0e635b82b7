use shiftboss_core::Action;
use shiftboss_core::Decision::{Allow, Ask, Deny};

use super::{Fixture, labelled_commands, strings};
use crate::check_rule;

fn with_rules(allow: &[&str], ask: &[&str], deny: &[&str]) -> Fixture {
    Fixture::with(|setup| (setup.allow, setup.ask, setup.deny) = (strings(allow), strings(ask), strings(deny)))
}

#[test]
fn a_rule_replaces_the_default_and_the_strictest_rule_wins() {
    let fixture = with_rules(&["just *", "rm -rf build", "ls *"], &["git push *", "just ship *"], &["ls -R *"]);
    fixture.expect(Allow, &["just", "just a/b c", "rm -rf build", "timeout 5 just x", "sh -c 'just x'"]);
    fixture.expect(Ask, &["git push origin", "just ship", "justify"]);
    fixture.expect(Deny, &["ls -R", "rm -rf build src", "just x; rm -rf src"]);
    assert!(!fixture.judge("just ship").only_unknown);
}

#[test]
fn a_deny_rule_cannot_be_escaped() {
    let fixture = with_rules(&["*"], &[], &["terraform apply *", "git commit *"]);
    let escapes = [
        "/opt/bin/terraform apply",
        "./terraform 'ap'ply -x",
        "terraform -chdir=a apply",
        "env A=1 nice timeout 5 terraform apply",
        "echo | xargs terraform apply",
        "bash -c 'eval terraform apply'",
        "unlisted-wrapper --flag terraform apply",
        "t=terraform; $t apply",
        "git -C a -c b=c --no-pager commit",
        "terraform apply\n'open",
    ];
    fixture.expect(Deny, &escapes);
    fixture.expect(Allow, &["terraform plan", "git log commit", "echo terraform apply"]);
    let computed = fixture.judge("terraform $(cat verb)");
    assert_eq!((computed.decision, computed.only_unknown), (Ask, false));
}

#[test]
fn an_unlisted_wrapper_does_not_hide_a_destructive_command() {
    let fixture = Fixture::new();
    fixture.expect(Deny, &["retry -n 3 git push", "with-lock rm -rf out"]);
    fixture.expect(Ask, &["frob rm", "frob --mode sudo"]);
}

#[test]
fn an_allow_rule_cannot_be_widened() {
    let fixture = with_rules(&["just *", "timeout *", "git push origin dev", "./scripts/*", "cat *"], &[], &[]);
    let asks = [
        "./just x",
        "'just x'",
        "PATH=. just",
        "just $(frob)",
        "just > ../x",
        "timeout 5 frob",
        "./scripts/../x",
        "cat .env",
    ];
    fixture.expect(Ask, &asks);
    fixture.expect(Deny, &["sudo just", "git -C other push origin dev", "git push 'origin dev'", "timeout 5 git push"]);
    fixture.expect(Allow, &["./scripts/a/b.sh x"]);
}

#[test]
fn a_rule_covers_the_wrapped_command_that_it_spells_out() {
    let fixture = with_rules(&["sudo apt-get *", "uv run tool.py *"], &[], &[]);
    fixture.expect(Allow, &["sudo apt-get install jq", "uv run tool.py x"]);
}

#[test]
fn suggested_rules_allow_what_they_were_suggested_for() {
    let default = Fixture::new();
    let mut suggested = 0;
    for (_, command) in labelled_commands() {
        let rules = default.judge(&command).rules;
        if rules.is_empty() {
            continue;
        }
        suggested += 1;
        let setup = crate::Setup {
            workspace: default.workspace.clone(),
            home: default.home.clone(),
            allow: rules.clone(),
            ..Default::default()
        };
        let judgement = crate::Policy::new(setup).judge(&shiftboss_core::Action::Command { command: command.clone() });
        assert_eq!(judgement.decision, Allow, "{command} with {rules:?}: {}", judgement.reason);
    }
    assert!(suggested > 200);
}

#[test]
fn suggested_rules_are_narrow() {
    let fixture = Fixture::new();
    for (action, rules) in [
        ("npm install x && ./gen.sh -v", &["npm install *", "./gen.sh -v"][..]),
        ("python tools/a.py 1", &["python tools/a.py *"]),
        ("rm -rf 'my build'", &["rm -rf 'my build'"]),
        ("git push -f", &["git push -f"]),
        ("edit:.envrc", &["edit:.envrc"]),
        ("rm -rf *", &[]),
        ("python -c 1", &[]),
        ("ls ~", &[]),
    ] {
        assert_eq!(fixture.judge(action).rules, rules, "{action}");
    }
}

#[test]
fn the_projects_checks_are_allowed_with_harmless_extras() {
    let fixture = Fixture::with(|setup| {
        setup.checks = strings(&["./ci.sh", "rm -rf out && python run_tests.py", "make", "frob all"]);
        setup.deny = strings(&["frob *"]);
    });
    fixture.expect(
        Allow,
        &["./ci.sh", "./ci.sh -k x 2>&1 | tail", "rm -rf out && python run_tests.py", "python run_tests.py -v"],
    );
    fixture.expect(Ask, &["./ci.sh .env", "./ci.sh; ./other.sh", "cd sub && ./ci.sh", "make deploy"]);
    fixture.expect(Deny, &["./ci.sh $(git push)", "rm -rf out", "frob all"]);
}

#[test]
fn malformed_rules_are_named_and_fail_closed() {
    for rule in ["", " ", "edit:", "read: ", "write:a", "a && b", "a; b", "a > b", "a $(b)", "a 'b"] {
        assert!(check_rule(rule).is_err(), "{rule}");
    }
    for rule in ["just *", "edit:a b/*", "grep 'a|b' *", "npm run test:unit"] {
        assert_eq!(check_rule(rule), Ok(()));
    }
    with_rules(&[], &[], &["a; b"]).expect(Deny, &["ls", "read:a"]);
}

#[test]
fn an_mcp_tool_is_asked_about_until_a_rule_names_it() {
    let fixture = Fixture::with(|setup| {
        setup.allow = vec!["mcp:github/*".into(), "*".into()];
        setup.deny = vec!["mcp:*/delete_*".into()];
        setup.confined_servers = vec!["local".into()];
    });
    let judged = [("github", "get_issue"), ("github", "delete_repo"), ("local", "query"), ("jira", "query")].map(
        |(server, tool)| {
            let judgement =
                fixture.policy.judge(&Action::Mcp { server: server.into(), tool: tool.into(), arguments: "{}".into() });
            (judgement.decision, judgement.only_unknown)
        },
    );
    assert_eq!(judged, [(Allow, false), (Deny, false), (Ask, true), (Ask, false)]);
    assert!(check_rule("mcp:github").unwrap_err().contains("mcp:github/*"));
}
