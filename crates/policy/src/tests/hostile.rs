//! Input that is meant to hide a command, or to make the policy crash or hang.

use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use shiftboss_core::Decision::{Allow, Deny};

use super::{Fixture, labelled_commands};

/// Far above any real judgement, and far below an exponential one.
const PATIENCE: Duration = Duration::from_secs(5);

fn for_all<Input: Strategy>(cases: u32, inputs: Input, check: impl Fn(Input::Value)) {
    let config = Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        check(input);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn shell_soup_gets_a_prompt_answer() {
    let fragments = "$(~)~(~((~))~${~}~{~$((~$[~]~[[ ~ ]]~`~'~\"~\\~<<~<<-~<<<~E~''~\"\"~\n~ ~  ~\t~\
        ;~;;~&~|~>~<~#~$~$'~,~..~=~é~*~case ~ in ~esac~if ~then ~fi~for ~do ~done~f~99999999999~\
        ls ~cd ~sh -c ~eval ~find ~-exec ~xargs ~git ~-C ~env ~-~--~sed ";
    let soup = prop::collection::vec(select(fragments.split('~').collect::<Vec<_>>()), 0..16);
    let fixture = Fixture::new();
    for_all(5_000, soup, |parts| {
        let started = Instant::now();
        let judgement = fixture.judge(&parts.concat());
        assert!(started.elapsed() < PATIENCE);
        assert!(!judgement.reason.contains("the policy broke") && !judgement.reason.contains(char::is_control));
    });
}

#[test]
fn no_nesting_hides_a_denied_command() {
    let frames = [
        "( @ )",
        "{ @; }",
        "ls; @",
        "ls | @",
        "echo $( @ )",
        "echo \"$( @ )\"",
        "cat <( @ )",
        "x=$( @ )",
        "sh -c %",
        "eval %",
        "env A=1 timeout 1 bash -c %",
        "if ls; then @; fi",
        "for a in b; do @; done",
        "ls ${x:-$( @ )}",
        r"find -exec sh -c % \;",
    ];
    let nesting = prop::collection::vec(select(frames.to_vec()), 0..5);
    let fixture = Fixture::new();
    for_all(500, (select(vec!["git push", "rm -rf x", "sudo id"]), nesting), |(command, frames)| {
        let line = frames.iter().fold(command.to_owned(), |inner, frame| {
            frame.replace('%', &shlex::try_quote(&inner).unwrap()).replace('@', &inner)
        });
        fixture.expect(Deny, &[&line]);
    });
}

#[test]
fn a_harmless_neighbour_never_softens_a_decision() {
    let commands: Vec<_> = labelled_commands().into_iter().map(|(_, command)| command).collect();
    let fixture = Fixture::new();
    for_all(500, (select(commands), select(vec!["ls\n", "true && ", "echo '#'; "])), |(command, before)| {
        assert!(fixture.judge(&format!("{before}{command}")).decision >= fixture.judge(&command).decision);
    });
}

#[test]
fn deep_or_huge_input_is_refused_quickly() {
    let fixture = Fixture::new();
    let shapes = [
        ("(", ")"),
        ("( ", " )"),
        ("$(", ")"),
        ("\"$(", ")\""),
        ("${a:-", "}"),
        ("${a[", "]}"),
        ("$((", "))"),
        ("{ ", "; }"),
        ("{a,", "}"),
        ("cat <(", ")"),
        ("if ", "; then :; fi"),
        ("case a in a) ", " esac"),
        ("case a in a) echo esac; ", ""),
        ("for a in 1 2 3 4; do ", "; done"),
        ("eval ", ""),
        ("env ", ""),
        ("coproc ", ""),
        ("f() { ", "; }"),
        ("[[ ! ", ""),
        ("find a b c -exec ", ""),
        ("{a,b}", ""),
        ("a=$a$a.;", ""),
        ("frob ", ""),
    ];
    for (open, close) in shapes {
        for depth in [7, 40, 900, 3_000, 200_000] {
            for close in [close, ""] {
                let line = format!("{}$(frob){}", open.repeat(depth), close.repeat(depth));
                let started = Instant::now();
                let judgement = fixture.judge(&line);
                assert!(started.elapsed() < PATIENCE, "{open} × {depth}");
                assert!(judgement.decision != Allow, "{open} × {depth}");
            }
        }
    }
}

#[test]
fn what_was_not_examined_is_not_merely_unknown() {
    let fixture = Fixture::new();
    for line in ["ls;".repeat(50_000), format!("{}git push", "env ".repeat(50)), "ls \0".into()] {
        let judgement = fixture.judge(&line);
        assert!(judgement.decision != Allow && !judgement.only_unknown, "{}", judgement.reason);
    }
}

#[test]
fn a_long_here_document_is_ordinary() {
    let line = format!("cat > a.rs <<'EOF'\n{}EOF", "fn a() { if b { c(\"it's\") } } // (\n".repeat(2_000));
    Fixture::new().expect(Allow, &[&line]);
}
