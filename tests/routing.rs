//! Which provider gets a task, and how it moves on.

use serde_json::json;
use shiftboss_stubs::{Step, StubModel};

use crate::support::{Agent, KEY, Outcome, Rig, assert_contains, done, edit, fix, wait_until, write};

/// The rig's model is `second`.
fn two(first: Vec<Step>, second: Vec<Step>) -> (Rig, StubModel) {
    let (mut rig, model) = (Rig::native(second), StubModel::start(first, 0).unwrap());
    let first = format!("{{type: native, model: m, base_url: '{}/v1'}}", model.url());
    rig.set("providers", &format!("{{first: {first}, second: {}}}", rig.provider_entry(Agent::NativeAnthropic)));
    rig.set("provider", "[first, second]");
    (rig, model)
}

#[test]
fn a_route_falls_through_in_order_and_announces_each_step() {
    let exhausted =
        StubModel::start(vec![edit("answer.txt", "41", "4"), Step::Fail { status: 429, retry_after: Some(9999) }], 0)
            .unwrap();
    let mut rig = Rig::native([edit("answer.txt", "4", "42"), done()]);
    let first = format!("{{type: native, model: m, base_url: '{}/v1'}}", exhausted.url());
    rig.set("providers", &format!("{{first: {first}, second: {}}}", rig.provider_entry(Agent::NativeAnthropic)));
    rig.set("routes", "[{when: {label: chore}, use: [openai, first, second]}, {use: openai}]");

    assert_contains(&rig.run(&[]).explained("unavailable"), "OPENAI_API_KEY is not set");
    let outcome = rig.run(&["--label", "chore"]);
    assert_eq!(outcome.ended("verified")["provider"], "second");
    assert_eq!(
        outcome.events("provider_skipped").iter().map(|event| event["provider"].clone()).collect::<Vec<_>>(),
        ["openai", "first"]
    );
    assert_contains(&rig.told(0), "It changed: answer.txt");

    assert_contains(&rig.run(&["--provider", "first"]).explained("unavailable"), "cooling down");
    assert_contains(&rig.shiftboss(&["doctor", "--provider", "first"]).stdout, "cooling down");
    assert_eq!(exhausted.requests().len(), 2);
    rig.shiftboss(&["doctor", "--provider", "first", "--end-cool-downs"]);

    rig.set("on_quota", "fail");
    rig.run(&["--provider", "first,second"]).ended("unavailable");
    assert_eq!((rig.requests().len(), exhausted.requests().len()), (2, 3));
}

#[test]
fn with_no_file_the_first_usable_provider_is_picked_and_announced() {
    let mut rig = Rig::native([fix(), done()]);
    rig.set("providers", "");
    rig.export("ANTHROPIC_API_KEY", KEY);
    rig.export("ANTHROPIC_BASE_URL", rig.model.url());
    let outcome = rig.shiftboss(&["run", "x"]);
    assert_contains(&outcome.stderr, "(the first usable one; credential: ANTHROPIC_API_KEY)");
    assert_eq!((outcome.code, outcome.stdout.as_str()), (0, "Done.\n"));
}

#[test]
fn a_checkout_takes_one_run_at_a_time_and_a_provider_as_many_as_it_allows() {
    let mut rig = Rig::native([Step::command("while ! test -f go; do sleep 0.05; done"), done()]);
    rig.set(
        "providers",
        &format!("{{agent: {}}}", rig.provider_entry(Agent::NativeChat).replace('}', ", max_parallel: 1}")),
    );
    let first = rig.start(&["run", "--json", "x"]);
    wait_until("the first run is at work", || rig.requests().len() == 1);
    assert_contains(&rig.run(&[]).refused(), "--worktree");

    let question = rig.start(&["run", "--json", "--read-only", "x"]);
    wait_until("the question waits", || rig.shiftboss(&["show", "last", "--events"]).stdout.contains("max_parallel"));
    assert_eq!(rig.requests().len(), 1);
    rig.write("go", "");
    Outcome::of(first).ended("failed");
    Outcome::of(question).ended("unchanged");
}

#[test]
fn when_repairs_run_out_the_next_provider_gets_a_brief() {
    let (mut rig, first) = two(
        vec![edit("answer.txt", "41", "43"), Step::command("git push"), done()],
        vec![edit("answer.txt", "43", "42"), done()],
    );
    rig.set("verify", "{run: sh check.sh, repairs: 1}");
    let outcome = rig.run(&[]);
    assert_eq!((&outcome.ended("verified")["provider"], first.requests().len()), (&json!("second"), 4));
    assert_eq!(outcome.events("provider_skipped")[0]["reason"], "`sh check.sh` fails after 1 repair");
    for part in ["Make the answer right.", "-the answer is 41\n+the answer is 43", "- git push: ", "expected 42"] {
        assert_contains(&rig.told(0), part);
    }
}

#[test]
fn a_brief_is_bounded_and_has_no_secret_file() {
    let work = vec![Step::command("seq 200000 > numbers; sh leak.sh"), Step::fail(401)];
    let (rig, _first) = two(work, vec![done()]);
    rig.write("leak.sh", "echo hidden | rev > id_rsa\n");
    rig.run(&[]);
    assert!(rig.told(0).contains("+200000") && rig.told(0).len() < 40_000 && !rig.told(0).contains("neddih"));
}

#[test]
fn escalation_stays_within_the_list_and_the_limits() {
    let (mut rig, _first) = two(vec![Step::say("Done, surely.")], vec![fix(), done()]);
    assert_contains(
        &rig.run(&["--provider", "first,openai"]).explained("failed"),
        "changed nothing; OPENAI_API_KEY is not set",
    );
    rig.set("limits", "{turns: 1}");
    rig.run(&[]).ended("limit");
    rig.set("limits", "");
    rig.set("provider", "");
    rig.run(&[]).ended("failed");
    assert!(rig.requests().is_empty());

    let result = rig.shiftboss(&["continue", "--json", "--provider", "second", "last", "Try it."]).ended("verified");
    assert_eq!((&result["provider"], &result["cost_usd"]), (&json!("second"), &json!(null)));
}

#[test]
fn an_agent_s_words_about_quota_mean_nothing() {
    let (rig, _first) = two(vec![fix(), Step::say("Error 429: quota exceeded, rate limit reached.")], vec![]);
    assert_eq!(rig.run(&[]).ended("verified")["provider"], "first");
}

#[test]
fn on_quota_wait_waits_for_the_reset() {
    let (mut rig, _first) = two(vec![Step::Fail { status: 429, retry_after: Some(7200) }], vec![]);
    rig.set("on_quota", "wait");
    let mut run = rig.start(&["run", "x"]);
    wait_until("it waits", || rig.shiftboss(&["show", "--events"]).stdout.contains("; waiting 2h"));
    run.kill().unwrap();
    assert!(run.wait().is_ok() && rig.requests().is_empty());
}

#[test]
fn a_route_can_require_a_level() {
    let mut rig = Rig::native([fix(), done()]);
    let loose = "{type: command, binary: touch, args: [ran]}";
    rig.set("providers", &format!("{{loose: {loose}, strict: {}}}", rig.provider_entry(Agent::NativeChat)));
    rig.set("routes", "[{use: [loose, strict], level: all_tools}]");
    let outcome = rig.run(&[]);
    assert_eq!(outcome.ended("verified")["files"], json!(["answer.txt"]));
    assert_eq!(
        outcome.events("provider_skipped")[0]["reason"],
        "its level is sandbox_only, and the route requires all_tools"
    );
}

#[test]
fn a_race_keeps_the_first_verified_work_and_cancels_the_rest() {
    let (rig, _first) = two(vec![write("slow.txt", "x"), Step::Stall], vec![Step::command("sleep 0.5"), fix(), done()]);
    rig.commit_all();
    let outcome = rig.run(&["--race"]);
    let result = outcome.ended("verified");
    assert_eq!(
        (&result["provider"], &result["applied"], outcome.events("result").len()),
        (&json!("second"), &json!(true), 1)
    );
    assert_eq!(outcome.events("race")[0]["entrants"][1]["status"], "interrupted");
    assert_eq!(
        (rig.sh("git status --porcelain"), rig.sh("git worktree list").lines().count()),
        (" M answer.txt\n".into(), 2)
    );
    assert_eq!(rig.shiftboss(&["undo", "--json"]).objects()[0]["run"], result["run"]);
    assert_contains(&rig.run(&["--race", "--provider", "first"]).refused(), "two providers or more");
}

#[test]
fn a_race_that_nobody_wins_changes_nothing() {
    let (rig, _first) = two(vec![edit("answer.txt", "41", "43"), done()], vec![Step::fail(401)]);
    let (before, outcome) = (rig.picture(), rig.shiftboss(&["run", "--race", "x"]));
    assert_contains(&outcome.stderr, "second    unavailable");
    assert_eq!((outcome.code, rig.picture()), (1, before));
}

#[test]
fn stats_are_by_provider_and_label_and_an_unknown_price_is_not_zero() {
    let (rig, _first) = two(vec![write("a", ""), done()], vec![done(), fix(), done()]);
    rig.run(&["--provider", "second"]).ended("failed");
    rig.run(&["--provider", "second", "--label", "bug"]).ended("verified");
    rig.run(&["--provider", "first"]).ended("verified");
    rig.run(&["--read-only"]);
    let rows = rig.shiftboss(&["stats", "--json"]).objects();
    let rows = rows.iter().map(|row| {
        json!([
            row["provider"],
            row["label"],
            row["verified_rate"],
            row["usd_per_verified"].as_f64().map(|cost| (cost * 1e4).round())
        ])
    });
    assert_eq!(
        json!(rows.collect::<Vec<_>>()),
        json!([["first", null, 1.0, null], ["second", null, 0.5, 72.0], ["second", "bug", 1.0, 48.0]])
    );
    assert_contains(&rig.shiftboss(&["stats"]).stdout, "50%");
}

#[test]
fn continue_tries_the_whole_list_again_and_a_task_that_nobody_took_is_not_lost() {
    let (rig, first) = two(vec![Step::fail(401), fix(), done()], vec![Step::fail(401)]);
    rig.run(&["--model", "special"]).ended("unavailable");
    assert_eq!((first.requests()[0].model(), rig.requests()[0].model()), ("special", "gpt-4.1"));
    assert_eq!(rig.shiftboss(&["continue", "--json", "last", "Use tabs."]).ended("verified")["provider"], "first");
    ["Make the answer right.", "Use tabs."]
        .iter()
        .for_each(|said| assert_contains(&first.requests()[1].body.to_string(), said));
}

#[test]
fn a_key_never_stands_in_for_a_subscription_that_is_in_trouble() {
    let mut rig = Rig::native([done()]);
    rig.export("ANTHROPIC_API_KEY", KEY);
    rig.export("ANTHROPIC_BASE_URL", rig.model.url());
    rig.export("PATH", format!("{}:/usr/bin:/bin", rig.script("claude", "").parent().unwrap().display()));
    rig.write(rig.home.join(".claude/.credentials.json"), "{\"claudeAi");
    for providers in ["", "{claude: {}, anthropic: {model: claude-opus-5-5}}"] {
        rig.set("providers", providers);
        assert_contains(&rig.run(&[]).explained("unavailable"), "the sign-in cannot be read");
    }
    rig.write(rig.home.join(".codex/config.toml"), "cli_auth_credentials_store = 'keyring'");
    rig.script("codex", "");
    rig.export("OPENAI_API_KEY", KEY);
    assert_contains(&rig.run(&["--provider", "codex"]).explained("unavailable"), "keychain");
    assert!(rig.requests().is_empty());
}
