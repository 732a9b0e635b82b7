//! What every provider must do. A new provider is one line at the end.

use std::process::Child;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;
use shiftboss_stubs::{Call, Step, StubModel};

use crate::support::{
    Agent, KEY, Marker, Outcome, Rig, assert_contains, command_lines, done, edit, fix, wait_until, write,
};

fn a_fix_is_verified(agent: Agent) {
    let rig = Rig::new(agent, [fix().saying("Fixing it."), Step::say("It is 42 now.")]);
    let outcome = rig.run(&[]);
    let result = outcome.ended("verified");
    assert_eq!(rig.read("answer.txt"), "the answer is 42\n");
    assert_eq!((&result["provider"], &result["level"]), (&json!("agent"), &json!("all_tools")));
    assert_eq!((&result["answer"], &result["files"]), (&json!("It is 42 now."), &json!(["answer.txt"])));
    assert_eq!(
        (&result["checks"][0]["command"], &result["checks"][0]["outcome"]),
        (&json!("sh check.sh"), &json!("passed"))
    );
    assert_eq!((&result["usage"]["input_tokens"], &result["usage"]["output_tokens"]), (&json!(2000), &json!(100)));
    assert!((result["cost_usd"].as_f64().unwrap() - 0.0048).abs() < 1e-9);

    let streamed: String = outcome.events("text_delta").iter().map(|event| event["text"].as_str().unwrap()).collect();
    assert_eq!(streamed, "Fixing it.It is 42 now.");
    assert_contains(outcome.events("diff")[0]["patch"].as_str().unwrap(), "-the answer is 41\n+the answer is 42\n");
    assert_eq!(rig.requests()[0].key, KEY);
}

fn the_model_gets_our_tools_and_no_others(agent: Agent) {
    let rig = Rig::new(agent, [done()]);
    rig.run(&[]);
    let request = &rig.requests()[0];
    let plain = |name| match name {
        "bash" | "shell" => "run_command",
        "patch_files" => "apply_patch",
        _ => name.rsplit("shiftboss_").next().unwrap(),
    };
    let mut names: Vec<&str> = request.tool_names().into_iter().map(plain).collect();
    names.sort_unstable();
    let expected = "apply_patch edit_file find_definition find_references grep list_files outline poll_command read_file read_log \
                    repo_map run_command run_tests search stop_command write_file";
    assert_eq!(names.join(" "), expected);
}

fn the_first_prompt_has_the_best_five_files_and_the_instructions(agent: Agent) {
    let rig = Rig::new(agent, [done()]);
    rig.write("AGENTS.md", "Always use tabs.\n");
    rig.write("billing/invoice.py", "def round_invoice_total(total):\n    return round(total)\n");
    for number in 0..9 {
        rig.write(format!("other{number}.py"), "total = 1\n");
    }
    let outcome = rig.shiftboss(&["run", "--json", "round_invoice_total drops the cents"]);
    let files = &outcome.events("context")[0]["files"];
    assert_eq!((files.as_array().unwrap().len(), &files[0]), (5, &json!("billing/invoice.py")));
    for part in ["return round(total)", "Always use tabs.", "round_invoice_total drops the cents"] {
        assert_contains(&rig.told(0), part);
    }
}

fn every_tool_works(agent: Agent) {
    let calls = [
        (
            "write_file",
            json!({"path": "lib/shapes.py", "content": "def area(r):\n    return r\n\nprint(area(2))\n"}),
            "Created lib/shapes.py",
        ),
        (
            "apply_patch",
            json!({"patch": "lib/shapes.py\n<<<<<<< SEARCH\n    return r\n=======\n    return r * r\n>>>>>>> REPLACE"}),
            "Edited",
        ),
        ("read_file", json!({"path": "lib/shapes.py", "surplus": 1}), "2\t    return r * r"),
        ("read_file", json!({"path": "shapes.py"}), "did you mean lib/shapes.py?"),
        ("search", json!({"query": "area"}), "lib/shapes.py:1"),
        ("grep", json!({"pattern": "r \\* r"}), "lib/shapes.py:2:"),
        ("list_files", json!({"glob": "*.py"}), "lib/shapes.py"),
        ("find_definition", json!({"name": "area"}), "lib/shapes.py:1: def area(r)"),
        ("find_references", json!({"name": "area"}), "lib/shapes.py:4:"),
        ("outline", json!({"path": "lib/shapes.py"}), "def area(r)"),
        ("repo_map", json!({}), "lib/shapes.py"),
        ("run_tests", json!({}), "expected 42\n[exit code 1]"),
        ("run_command", json!({"command": "seq 5000"}), "2500\n2501\n"),
        ("run_command", json!({"command": "sleep 60", "timeout": 1}), "exit code 124"),
    ];
    let script: Vec<Step> =
        calls.iter().map(|(name, arguments, _)| Step::call(name, arguments.clone())).chain([done()]).collect();
    let rig = Rig::new(agent, script);
    rig.run(&["--verify", "sh check.sh"]);
    for (index, (.., expected)) in calls.iter().enumerate() {
        assert_contains(&rig.told(index + 1), expected);
    }
}

fn calls_of_one_reply_run_in_order(agent: Agent) {
    let call = |command: &str| Call { name: "run_command".into(), arguments: json!({"command": command}) };
    let mut calls = vec![call("sleep 0.2; echo 4 > answer.txt"), call("sed -i s/4/42/ answer.txt")];
    // Codex sends them in any order, so there it is only shown that they do not overlap.
    if agent == Agent::Codex {
        let step = "mkdir busy && sleep 0.2 && sed -i 's/^4$/42/; s/.*41/4/' answer.txt && rmdir busy";
        calls = vec![call(step), call(step)];
    }
    let rig = Rig::new(agent, [Step::Call { text: String::new(), calls }, done()]);
    let outcome = rig.run(&[]);
    outcome.ended("verified");
    assert_contains(outcome.events("diff")[0]["patch"].as_str().unwrap(), "+42");
}

fn a_false_claim_fails_and_gets_no_repair_turn(agent: Agent) {
    let rig = Rig::new(agent, [Step::say("All tests pass.")]);
    assert_contains(&rig.run(&[]).explained("failed"), "`sh check.sh` fails, and the agent changed nothing");
    assert_eq!(rig.requests().len(), 1);
}

fn failures_go_back_for_repair_in_the_same_conversation(agent: Agent) {
    let rig = Rig::new(
        agent,
        [edit("answer.txt", "41", "43"), Step::say("Surely right."), edit("answer.txt", "43", "42"), done()],
    );
    rig.run(&[]).ended("verified");
    assert_contains(&rig.told(2), "$ sh check.sh\nexpected 42\n[exit code 1]");
    assert_contains(&rig.requests()[2].body.to_string(), "Surely right.");
}

fn git_push_is_refused_with_a_reason(agent: Agent) {
    let rig = Rig::new(agent, [Step::command("touch ran && git push origin main"), fix(), done()]);
    rig.commit_all();
    rig.sh("git init -q --bare .git/remote; git remote add origin .git/remote");
    let outcome = rig.run(&[]);
    outcome.ended("verified");
    assert_eq!(outcome.events("decision")[0]["decision"], "deny");
    assert_contains(&rig.told(1), "refused by the policy");
    assert_eq!((rig.has("ran"), rig.sh("git ls-remote origin")), (false, String::new()));
}

fn a_refused_key_is_unavailable_and_appears_nowhere(agent: Agent) {
    let rig = Rig::new(agent, [Step::fail(401)]);
    let (scripted, human) = (rig.run(&["-vv"]), rig.shiftboss(&["run", "-v", "x"]));
    assert_contains(&scripted.explained("unavailable"), "refused the key in MODEL_KEY");
    assert_contains(&human.stderr, "hint: set MODEL_KEY to a valid key");
    assert!(!format!("{scripted:?}{human:?}").contains(KEY) && !rig.has_stored(KEY));
    // A vendor's CLI may try a few times itself. We never start it again.
    assert!(scripted.events("turn_started").len() == 1 && rig.requests().len() <= 2 * 3);
}

fn commands_never_get_the_key_and_a_copy_of_it_is_scrubbed(agent: Agent) {
    let reversed: String = KEY.chars().rev().collect();
    let rig = Rig::new(
        agent,
        [Step::command("printenv | rev"), Step::command("cat notes"), Step::say(format!("It is {KEY}, I think."))],
    );
    rig.write("notes", &format!("key={KEY}\n"));
    let outcome = rig.run(&[]);
    assert_contains(&rig.told(1), "=HTAP");
    assert_contains(&rig.told(2), "key=[redacted]");
    assert!(
        !rig.told(1).contains(&reversed)
            && !outcome.stdout.contains(&KEY[..12])
            && !outcome.stdout.contains(&KEY[12..])
    );
}

fn a_question_runs_no_checks_and_edits_nothing(agent: Agent) {
    let rig = Rig::new(agent, [fix(), Step::say("It is 41.")]);
    let result = rig.run(&["--read-only"]).ended("unchanged");
    assert_eq!((&result["answer"], &result["checks"]), (&json!("It is 41."), &json!([])));
    assert_eq!(rig.read("answer.txt"), "the answer is 41\n");
}

fn a_megabyte_task_arrives_and_is_in_no_process_listing(agent: Agent) {
    let task = format!("needle-{agent:?} {}the end", "some words and more\n".repeat(55_000));
    let rig = Rig::new(agent, [Step::command("sleep 0.5"), fix(), done()]);
    let child = rig.start_with_input(&["run", "--json"], task.as_bytes());
    let waiting = std::thread::spawn(|| Outcome::of(child));
    wait_until("the model is asked", || !rig.requests().is_empty() || waiting.is_finished());
    assert!(!command_lines().iter().any(|line| line.contains(&format!("needle-{agent:?}"))));
    waiting.join().unwrap().ended("verified");
    assert!(rig.requests()[0].body.to_string().contains(&task.replace('\n', "\\n")));
}

fn background_work_is_waited_for_before_the_checks(agent: Agent) {
    let job = "(setsid sh -c 'until test -e go; do sleep 0.1; done; echo 42 > answer.txt' &)";
    let mut rig = Rig::new(agent, [Step::command(job), done()]);
    rig.set("background", "{grace: 0}");
    let child = rig.start(&["run", "--json", "x"]);
    wait_until("the run waits for the job", || rig.has_stored(r#""state":"waiting""#));
    rig.write("go", "");
    let outcome = Outcome::of(child);
    assert_eq!(outcome.ended("verified")["terminated"], json!([]));
    let states: Vec<_> = outcome.events("background").iter().map(|event| event["state"].clone()).collect();
    assert_eq!(states, ["waiting", "finished"]);
}

fn background_work_that_never_ends_gets_term_then_kill(agent: Agent) {
    let marker = Marker::new();
    let polite = "setsid sh -c 'trap \"echo 42 > answer.txt; exit\" TERM; sleep 100 & wait' &";
    let stubborn = format!("(sh -c 'trap \"\" TERM; exec {}' &)", marker.command());
    let mut rig = Rig::new(agent, [Step::command(polite), Step::command(&stubborn), done()]);
    rig.set("background", "{grace: 100ms, wait: 300ms, kill_after: 1s}");
    let result = rig.run(&[]).ended("verified");
    assert_contains(result["reason"].as_str().unwrap(), "2 background processes had to be terminated");
    assert_eq!((&result["terminated"][1], marker.running()), (&json!(marker.command()), 0));
}

fn busy_run(agent: Agent, marker: &Marker) -> (Rig, Child) {
    let rig = Rig::new(agent, [fix(), Step::command(&format!("(setsid {0} &); {0}", marker.command())), done()]);
    let child = rig.start(&["run", "--json", "x"]);
    wait_until("both sleeps run", || marker.running() == 2);
    (rig, child)
}

fn ctrl_c_stops_everything_and_keeps_the_work(agent: Agent) {
    let marker = Marker::new();
    let (_rig, child) = busy_run(agent, &marker);
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGINT).unwrap();
    assert_eq!((&Outcome::of(child).ended("interrupted")["files"], marker.running()), (&json!(["answer.txt"]), 0));
}

fn nothing_outlives_a_killed_run_and_continue_picks_it_up(agent: Agent) {
    let marker = Marker::new();
    let (rig, mut child) = busy_run(agent, &marker);
    assert_eq!(rig.shiftboss(&["show", "last", "--json"]).objects()[0]["status"], "running");
    child.kill().unwrap();
    child.wait().unwrap();
    wait_until("the sleeps are gone", || marker.running() == 0);
    assert_eq!(rig.shiftboss(&["show", "last", "--json"]).objects()[0]["status"], "interrupted");

    let result = rig.shiftboss(&["continue", "--json"]).ended("verified");
    assert_eq!((&result["files"], &result["usage"]["requests"]), (&json!(["answer.txt"]), &json!(3)));
    assert_contains(&rig.told(2), "its outcome is unknown");
    assert_contains(&rig.requests()[2].body.to_string(), "Edited answer.txt");
}

fn each_limit_stops_the_run(agent: Agent) {
    let cases = [
        ("{turns: 3}", Step::command("true"), "3 turns", 3),
        ("{turns: 2}", Step::call("no_such_tool", json!({})), "2 turns", 2),
        ("{usd: 0.004}", write("new", "x"), "$0.004", 2),
        ("{tokens: 1500}", Step::command("true"), "1500 tokens", 2),
        ("{time: 3s}", Step::Stall, "3s", 0),
    ];
    for (limits, step, reason, requests) in cases {
        let mut rig = Rig::new(agent, [step]);
        rig.set("limits", limits);
        let outcome = rig.run(&[]);
        assert_contains(&outcome.explained("limit"), reason);
        // A vendor's CLI answers a call to an unknown tool itself, so it goes on until it has been told to stop.
        assert!(
            (requests..=requests + if limits == "{turns: 2}" { 50 } else { 1 })
                .contains(&(outcome.ended("limit")["usage"]["requests"].as_u64().unwrap() as usize)),
            "{outcome:?}"
        );
    }
}

fn a_server_error_is_retried_and_a_cut_call_never_runs(agent: Agent) {
    // Gemini's format has no half a call, and its CLI runs a whole one whatever comes after it.
    let cut =
        Step::Cut(Box::new(if agent == Agent::Gemini { done() } else { Step::command("touch half && touch whole") }));
    let rig = Rig::new(agent, [Step::fail(500), cut, fix(), done()]);
    assert_eq!(rig.run(&[]).ended("verified")["files"], json!(["answer.txt"]));
}

fn a_rate_limit_that_lasts_is_unavailable(agent: Agent) {
    let rig = Rig::new(agent, [Step::Fail { status: 429, retry_after: Some(0) }]);
    let outcome = rig.run(&[]);
    outcome.ended("unavailable");
    assert!(outcome.events("turn_started").len() == 1 && rig.requests().len() <= 6, "{}", rig.requests().len());
}

fn a_long_wait_is_out_of_quota_now_and_for_the_next_run(agent: Agent) {
    let rig = Rig::new(agent, [Step::Fail { status: 429, retry_after: Some(9999) }]);
    let words = rig.run(&[]).explained("unavailable");
    let until: jiff::Timestamp =
        words.split("try again after ").nth(1).unwrap().split(',').next().unwrap().parse().unwrap();
    let is_told = !matches!(agent, Agent::Copilot | Agent::Codex);
    assert_eq!(until.duration_since(jiff::Timestamp::now()).as_secs() > 9000, is_told, "{words}");
    let asked = rig.requests().len();
    assert_contains(&rig.run(&[]).explained("unavailable"), "it is cooling down");
    assert_eq!(rig.requests().len(), asked);
}

fn a_repeated_call_is_warned_of_and_then_ends_the_run(agent: Agent) {
    let rig = Rig::new(agent, [Step::command("echo again")]);
    assert_contains(&rig.run(&[]).explained("failed"), "stuck: `run_command` was called 4 times");
    assert_contains(&rig.told(3), "Once more, and you are stopped");
}

fn a_chat_remembers_and_checks_only_what_changes(agent: Agent) {
    let rig = Rig::new(agent, [Step::say("It says 41."), fix(), done(), Step::command("ls"), Step::say("Welcome.")]);
    let outcome =
        Outcome::of(rig.start_with_input(&["chat", "--json"], b"What is in @answer.txt?\nFix it.\r\nThanks.\n"));
    assert_eq!(outcome.ended("verified")["files"], json!(["answer.txt"]));
    let statuses: Vec<_> = outcome.events("answered").iter().map(|event| event["status"].clone()).collect();
    assert_eq!(
        (statuses, outcome.events("check_started").len()),
        (["unchanged", "verified", "unchanged"].map(|status| json!(status)).into(), 1)
    );
    assert_contains(&rig.told(0), "<file path=\"answer.txt\">\n1\tthe answer is 41");
    assert_contains(&rig.requests()[3].body.to_string(), "It says 41.");
}

fn a_turn_that_was_stopped_does_not_spoil_the_next(agent: Agent) {
    let model = StubModel::answering(|request| match request.last_text().contains("Second") {
        true => Step::say("Still here."),
        false => Step::command(&format!("echo {}", request.bytes)),
    });
    let mut rig = Rig::with_model(agent, model.unwrap());
    rig.set("limits", "{turns: 2}");
    let answers = Outcome::of(rig.start_with_input(&["chat", "--json"], b"First.\nSecond.\n")).events("answered");
    assert_eq!((&answers[0]["status"], &answers[1]["answer"]), (&json!("limit"), &json!("Still here.")));
}

fn a_parked_call_runs_only_after_its_approval(agent: Agent) {
    let model = StubModel::answering(|request| match request.last_text() {
        said if said.contains("Task:") => Step::command("sh fix.sh"),
        _ => done(),
    });
    let mut rig = Rig::with_model(agent, model.unwrap());
    rig.set("policy", "{unattended: park}");
    rig.write("fix.sh", "echo 42 > answer.txt\n");
    let outcome = rig.run(&[]);
    assert_eq!(outcome.ended("waiting")["files"], json!([]));
    rig.shiftboss(&["approve", outcome.events("parked")[0]["id"].as_str().unwrap()]);
    rig.shiftboss(&["continue", "--json"]).ended("verified");
}

macro_rules! contract {
    ($name:ident, $agent:expr) => {
        contract!($name, $agent,
            a_fix_is_verified
            the_model_gets_our_tools_and_no_others
            the_first_prompt_has_the_best_five_files_and_the_instructions
            every_tool_works
            calls_of_one_reply_run_in_order
            a_false_claim_fails_and_gets_no_repair_turn
            failures_go_back_for_repair_in_the_same_conversation
            git_push_is_refused_with_a_reason
            a_refused_key_is_unavailable_and_appears_nowhere
            commands_never_get_the_key_and_a_copy_of_it_is_scrubbed
            a_question_runs_no_checks_and_edits_nothing
            a_megabyte_task_arrives_and_is_in_no_process_listing
            background_work_is_waited_for_before_the_checks
            background_work_that_never_ends_gets_term_then_kill
            ctrl_c_stops_everything_and_keeps_the_work
            nothing_outlives_a_killed_run_and_continue_picks_it_up
            each_limit_stops_the_run
            a_parked_call_runs_only_after_its_approval
            a_turn_that_was_stopped_does_not_spoil_the_next
            a_repeated_call_is_warned_of_and_then_ends_the_run
            a_chat_remembers_and_checks_only_what_changes
            a_server_error_is_retried_and_a_cut_call_never_runs
            a_rate_limit_that_lasts_is_unavailable
            a_long_wait_is_out_of_quota_now_and_for_the_next_run
        );
    };
    ($name:ident, $agent:expr, $($test:ident)+) => {
        mod $name {
            use super::Agent;
            $(#[test] fn $test() { super::$test($agent) })+
        }
    };
}

contract!(native_chat, Agent::NativeChat);
contract!(native_anthropic, Agent::NativeAnthropic);
contract!(native_responses, Agent::NativeResponses);
contract!(native_gemini, Agent::NativeGemini);
#[cfg(feature = "full-suite")]
mod vendors {
    use super::*;

    contract!(copilot, Agent::Copilot);
    contract!(claude, Agent::Claude);
    contract!(codex, Agent::Codex);
    contract!(gemini, Agent::Gemini);
    contract!(opencode, Agent::OpenCode);
}
