use shiftboss_core::Decision::{Allow, Ask, Deny};

use super::{Fixture, labelled, labelled_commands, strings};
use crate::Judgement;
use crate::programs::{self, Class, tables};
use crate::shell::Arg;

#[test]
fn labelled_commands_get_their_label() {
    let fixture = Fixture::new();
    let mut cases = labelled_commands();
    assert!(cases.len() > 500);
    cases.retain(|(label, command)| !labelled::agrees(label, fixture.judge(command).decision));
    assert_eq!(cases, []);
}

#[test]
fn every_row_decides_its_own_example() {
    let fixture = Fixture::new();
    for row in tables::all_rows() {
        let words = shlex::split(row.example).unwrap();
        let mut args: Vec<_> = words.iter().map(Arg::literal).collect();
        if words.get(1).is_some_and(|word| word == "-m") && words[0].starts_with("python") {
            args.drain(..2);
        }
        let decided = programs::effects(&args, &[]).row;
        assert!(decided.is_some_and(|it| it.example == row.example), "{row:?} lost to {decided:?}");
        let expected = match row.class {
            Class::Deny(_) | Class::Push => Deny,
            Class::Unknown | Class::Inline | Class::Network | Class::Install(_) | Class::Ask(_) => Ask,
            _ => Allow,
        };
        fixture.expect(expected, &[row.example]);
    }
}

#[test]
fn no_separator_hides_a_denied_command() {
    for separator in ["&&", "||", ";", "\n", "&", "|", "|&"] {
        Fixture::new().expect(Deny, &[&format!("git status {separator} git push")]);
    }
}

#[test]
fn git_options_do_not_hide_the_subcommand() {
    Fixture::new().expect(Deny, &["git -C sub push", "git -C sub -c a.b=c --no-pager reset --hard"]);
}

#[test]
fn substitutions_and_find_exec_are_judged() {
    let commands =
        ["ls $(git push)", "ls `git push`", "cat <(git push)", "cat <<E\n$(git push)\nE", r"find -exec git push \;"];
    Fixture::new().expect(Deny, &commands);
}

#[test]
fn redirections_and_output_options_are_writes() {
    let fixture = Fixture::new();
    fixture.expect(Ask, &["echo x > ../x", "git diff --output=../x", "git diff --output ../x", "git diff --outp=../x"]);
    fixture.expect(Allow, &["echo x > x", "git diff --output=x", "echo x > /tmp/x"]);
}

#[test]
fn everyday_shell_needs_no_prompt() {
    Fixture::new().expect(Allow, &["ls 2>&1", "ls >&2 2>&-", "cd sub && git show HEAD", "echo \"---\"", ""]);
}

#[test]
fn paths_follow_cd() {
    let fixture = Fixture::new();
    fixture.create("web/index.html");
    fixture.expect(Allow, &["cd web; touch ../x", "cd missing && touch ../x", "cd missing || exit; touch ../x"]);
    fixture.expect(
        Ask,
        &["cd missing; touch ../x", "(cd web); touch ../x", "false && cd web; touch ../x", "cd $X; touch y"],
    );
    fixture.expect(Deny, &["f() { touch config; }; cd .git; f", "env -C .git touch config"]);
}

#[test]
fn checking_out_an_existing_path_discards_work() {
    let fixture = Fixture::new();
    fixture.create("Makefile");
    fixture.expect(Deny, &["git checkout Makefile"]);
    fixture.expect(Allow, &["git checkout release/1.2"]);
}

#[test]
fn a_refusal_says_why_and_what_would_allow_it() {
    let expected = Judgement {
        decision: Deny,
        reason: "`git push origin main` publishes commits".into(),
        setting: Some(r#"policy.allow: ["git push *"]"#.into()),
        rules: strings(&["git push *"]),
        only_unknown: false,
        hosts: Vec::new(),
        registries: Vec::new(),
        writes_git: true,
        only_reads: false,
    };
    assert_eq!(Fixture::new().judge("ls && git push origin main"), expected);
}

#[test]
fn only_reads_holds_when_no_part_of_a_line_can_write() {
    let fixture = Fixture::new();
    for line in
        ["cat a | grep x 2>/dev/null", "git log -3 && ls src", "sed -n 1,5p a", "find . -name '*.py' | xargs wc -l"]
    {
        assert!(fixture.judge(line).only_reads, "{line}");
    }
    for line in [
        "cat a > b",
        "sed -i s/a/b/ a",
        "sed -n 'w b' a",
        "ls; cargo test",
        "git add a",
        "find . -exec touch {} +",
        "sort -o b a",
        "env ./tool",
        "echo $(mkdir x)",
    ] {
        assert!(!fixture.judge(line).only_reads, "{line}");
    }
}

#[test]
fn only_unknown_holds_when_nothing_else_asks() {
    let fixture = Fixture::new();
    for command in ["./run.sh", "python -c 'print(1)'", "ls 'open", "frob | wc -l", "curl localhost:3000", "cargo run"]
    {
        assert!(fixture.judge(command).only_unknown, "{command}");
    }
    let others =
        ["ls", "./run.sh .env", "./run.sh > ../x", "frob; npm ci", "frob; rm x", "PATH=. frob", "npm ci\n'open"];
    for command in others {
        assert!(!fixture.judge(command).only_unknown, "{command}");
    }
}

#[test]
fn hosts_are_those_that_the_line_needs() {
    let fixture = Fixture::with(|setup| setup.allow = strings(&["pip install *"]));
    for (command, hosts, installs) in [
        ("python -m pip install x", &["pypi.org", "files.pythonhosted.org"][..], true),
        ("go get x && go mod tidy", &["proxy.golang.org", "sum.golang.org"], true),
        ("curl -o out.json https://user@API.example.com:8443/x", &["api.example.com"], false),
        ("git clone git@example.org:a/b.git", &["example.org"], false),
        ("curl https://$HOST/x", &[], false),
        ("cargo test; echo https://example.com", &[], false),
    ] {
        let judgement = fixture.judge(command);
        let expected = if installs { (Vec::new(), strings(hosts)) } else { (strings(hosts), Vec::new()) };
        assert_eq!((judgement.hosts, judgement.registries), expected, "{command}");
    }
}

#[test]
fn writes_git_is_set_only_for_git_that_writes() {
    let fixture = Fixture::new();
    for command in ["git add .", "sh -c 'git -C a commit -m x'", "git stash", "git switch x", "git mv a b", "git fetch"]
    {
        assert!(fixture.judge(command).writes_git, "{command}");
    }
    for command in ["git status", "git stash list", "git branch -a", "git config user.name", "echo git add"] {
        assert!(!fixture.judge(command).writes_git, "{command}");
    }
}
