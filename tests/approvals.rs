//! Questions at a real terminal.

use shiftboss_stubs::Step;

use crate::support::terminal::Terminal;
use crate::support::{Rig, assert_contains, done, fix, write};

#[test]
fn an_ask_shows_the_command_or_diff_and_each_answer_holds_as_long_as_it_says() {
    let [once, for_run, always] = ["sh once.sh", "sh twice.sh", "sh always.sh"].map(Step::command);
    let script = [&once, &once, &for_run, &for_run, &always, &always, &write(".envrc", "export A=1\n"), &done()]
        .map(Step::clone);
    let rig = Rig::native(script);
    for name in ["once", "twice", "always"] {
        rig.write(format!("{name}.sh"), &format!("echo {name} >> log\n"));
    }
    let terminal = Terminal::open(&rig, "run x", 200);
    for (number, keys) in ["y", "n use the Makefile", "r", "a", "n"].into_iter().enumerate() {
        terminal.answer(number + 1, keys);
    }
    terminal.wait_for("exit=");
    assert_contains(&terminal.screen(), "+export A=1");
    assert_contains(&rig.told(2), "the user said no: use the Makefile");
    assert_eq!((rig.read("log").as_str(), rig.has(".envrc")), ("once\ntwice\ntwice\nalways\nalways\n", false));
    let later = ["sh always.sh", "sh twice.sh"]
        .map(|line| rig.shiftboss(&["policy", "check", "--json", line]).objects()[0]["decision"].clone());
    assert_eq!(later, ["allow", "ask"]);
}

#[test]
fn ctrl_c_at_a_question_is_a_no() {
    let rig = Rig::native([Step::command("sh once.sh")]);
    rig.write("once.sh", "touch ran\n");
    let terminal = Terminal::open(&rig, "run x", 200);
    terminal.answer(1, "C-c");
    terminal.wait_for("exit=130");
    assert!(!rig.has("ran"));
}

#[test]
fn a_plan_changes_nothing_until_it_is_approved() {
    let tries = [fix(), Step::command("echo 42 > answer.txt")];
    let rig = Rig::native([&tries[..], &[Step::say("Plan one."), Step::say("Plan two."), fix(), done()]].concat());
    let terminal = Terminal::open(&rig, "run --plan x", 200);
    terminal.answer(1, "n keep it short");
    terminal.wait_for("Plan two.");
    assert_contains(&rig.told(1), "until the plan is approved");
    assert_contains(&rig.told(3), "keep it short");
    assert_eq!(rig.read("answer.txt"), "the answer is 41\n");
    terminal.answer(2, "y");
    assert_contains(&terminal.wait_for("exit=0"), "verified:");

    let rig = Rig::native([&tries[..], &[Step::say("The plan."), fix(), Step::say("Done.")]].concat());
    let result = rig.run(&["--plan"]).ended("waiting");
    assert_eq!((result["answer"].as_str(), rig.read("answer.txt").as_str()), (Some("The plan."), "the answer is 41\n"));
    rig.shiftboss(&["continue", "--json"]).ended("verified");
    assert_contains(&rig.told(3), "The user approved this plan");
}

#[test]
fn a_stuck_agent_gets_the_user_s_advice_or_is_stopped() {
    let rig = Rig::native([Step::command("echo again")]);
    let terminal = Terminal::open(&rig, "run x", 200);
    terminal.answer(1, "n read the manual");
    terminal.answer(2, "n");
    assert_contains(&terminal.wait_for("exit=1"), "failed: the agent is stuck");
    assert_contains(&rig.told(4), "The user says: read the manual");
}
