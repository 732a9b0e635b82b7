//! The dashboard, in Chromium. What the browser does and checks is in `clients/dashboard.mjs`.

use std::time::Duration;

use shiftboss_stubs::Step;

use crate::fleet::estate;
use crate::support::server::{Server, TOKEN};
use crate::support::{Agent, Outcome, Rig, assert_contains, done, fix, installed, write};

const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script> **<b>b</b>** [a](javascript:alert(3))";

/// Copies the one run 9,999 times, and puts 30,000 messages before its result.
const CROWD: &str = "
    CREATE TEMP TABLE numbers AS WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up LIMIT 30000) SELECT n FROM up;
    UPDATE runs SET result = json_set(result, '$.cost_usd', 0.01);
    INSERT INTO runs (id, origin, workspace, title, started_at, provider, result)
        SELECT printf('copy%05d', n), origin, workspace, 'Task ' || n, started_at - n % 20 * 86400000, provider,
            json_set(result, '$.status', iif(n % 4, 'verified', 'failed'), '$.cost_usd', iif(n % 10, 0.01, NULL))
        FROM runs, numbers WHERE n BETWEEN 2 AND 10000 ORDER BY n;
    INSERT INTO events SELECT run, 1000 + n, at, json_object('type', 'message', 'text', 'Step ' || n)
        FROM events, numbers WHERE json_extract(body, '$.type') = 'result';
    UPDATE events SET seq = 40000 WHERE json_extract(body, '$.type') = 'result';";

fn project(script: impl Into<Vec<Step>>) -> Rig {
    let mut rig = Rig::native(script);
    rig.set("policy", "{unattended: park}");
    rig.write("count.sh", "echo >> count\n");
    rig.commit_all();
    rig
}

/// With the id of the run that has the many events.
fn crowded_project() -> (Rig, String) {
    let rig = project([fix(), done()]);
    let id = rig.run(&[]).ended("verified")["run"].as_str().unwrap().to_owned();
    let mut python = rig.program("python3");
    python.args(["-c", "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"]);
    let seeded = Outcome::of(python.arg(rig.home.join(".local/state/shiftboss/runs.db")).arg(CROWD).spawn().unwrap());
    assert_eq!(seeded.code, 0, "{}", seeded.stderr);
    (rig, id)
}

#[track_caller]
fn browse(rig: &Rig, server: &Server, scenario: &str, argument: &str) -> String {
    let mut node = rig.program(installed("gemini-node/bin/node"));
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/dashboard.mjs"));
    let outcome = Outcome::of(node.args([scenario, &server.url, TOKEN, argument]).spawn().unwrap());
    assert_eq!(outcome.code, 0, "{}{}", outcome.stdout, outcome.stderr);
    outcome.stdout
}

#[test]
fn a_run_is_started_watched_approved_and_followed_up_by_keyboard() {
    let count = || Step::command("sh count.sh");
    let notes = (1..=60).map(|number| format!("line {number}\n")).collect::<Vec<_>>().concat();
    let slow_edit = write("notes.txt", &notes).slow(Duration::from_millis(30));
    let rig = project([count(), count(), slow_edit, fix(), done(), Step::say("Welcome.")]);
    browse(&rig, &Server::start(&rig), "keyboard", "");
}

#[test]
fn every_page_keeps_hostile_text_as_text_passes_axe_and_fits_a_phone() {
    let command = format!("sh count.sh '{MARKUP} \u{202e} \u{1b}[2K \u{200b}' {} the end", "x".repeat(3000));
    let guarded = || write(".envrc", &format!("{MARKUP}\n++ b/decoy\n{}last\u{2066}\r\n", "more\n".repeat(300)));
    let mut rig = project([
        Step::Fail { status: 429, retry_after: Some(3000) },
        write("<b>.txt", &format!("{MARKUP} {}\n", "y".repeat(500))).saying(MARKUP),
        Step::command(&command),
        guarded(),
        guarded(),
        fix(),
        done(),
    ]);
    let entry = rig.provider_entry(Agent::NativeChat);
    rig.export("OTHER_KEY", "sk-made-up-other-0123456789");
    rig.set("providers", &format!("{{first: {}, second: {entry}}}", entry.replace("MODEL_KEY", "OTHER_KEY")));
    rig.set("routes", "[{use: [first, second]}]");
    browse(&rig, &Server::start(&rig), "hostile", MARKUP);
    assert_contains(&rig.told(3), "Not that one.");
}

#[test]
fn a_wrong_token_a_lost_answer_and_an_outage_are_recovered_from_without_doing_anything_twice() {
    let rig = project([Step::Stall]);
    browse(&rig, &Server::start(&rig), "trouble", "");
    assert_eq!(rig.shiftboss(&["list", "--json"]).objects().len(), 1);
}

#[test]
fn a_campaign_is_shown_and_its_question_answered_for_all_of_it() {
    let name = "<b>Node</b> 24% / ü";
    let repos = "[{repo: repos/a, vars: {how: now}}, repos/b, repos/c]";
    let mut rig = estate(
        &["a", "b", "c"],
        &format!("name: {name:?}\nrepos: {repos}\nvars: {{how: 'DO[sh fix.sh]'}}\ntask: Fix it {{{{how}}}}"),
    );
    rig.set("policy", "{unattended: park}");
    let run = || rig.shiftboss(&["fleet", "run", "../night.yaml"]).code;
    assert_eq!(run(), 4);
    browse(&rig, &Server::start(&rig), "campaign", name);
    assert_eq!(run(), 0);
}

#[test]
fn ten_thousand_runs_and_a_run_of_thirty_thousand_events_make_few_rows() {
    let (rig, _) = crowded_project();
    browse(&rig, &Server::start(&rig), "crowded", "");
}

#[test]
#[ignore = "it measures, for docs/dashboard.md"]
fn load_times() {
    let (rig, long_run) = crowded_project();
    println!("{}", browse(&rig, &Server::start(&rig), "timed", &long_run));
}
