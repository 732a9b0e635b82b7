//! `chat` at a real terminal.

use std::time::Duration;

use shiftboss_stubs::Step;

use crate::support::terminal::Terminal;
use crate::support::{Agent, Marker, Rig, assert_contains, done, fix, wait_until, write};

#[test]
fn a_chat_edits_shows_undoes_and_counts() {
    for agent in [Agent::NativeAnthropic, Agent::Copilot] {
        let rig = Rig::new(agent, [fix(), done(), write("notes.md", "notes\n"), done(), Step::say("Understood.")]);
        let terminal = Terminal::open(&rig, "", 120);
        terminal.say("Fix it.");
        terminal.wait_for("verified: 1 file changed");
        terminal.press("Add");
        rig.write("mine.txt", "the user's own\n");
        terminal.tmux("send-keys ' notes.' Enter");
        terminal.wait_for("verified: 2 files changed");
        terminal.say("/undo");
        terminal.say("/diff");
        terminal.say("/cost");
        let screen = terminal.wait_for("4 requests, 4000 tokens in, 200 out");
        let diff = screen.split("/diff").last().unwrap();
        assert!(diff.contains("+the answer is 42") && !diff.contains("notes") && !diff.contains("mine"), "{diff}");
        assert!(!rig.has("notes.md") && rig.has("mine.txt"));

        terminal.say("Never mind.");
        terminal.wait_for("Understood.");
        assert_contains(&rig.told(4), "undone your last changes to notes.md");
        terminal.press("C-d");
        // The undo left files that no check has seen together.
        assert_contains(&terminal.wait_for("exit=1"), "needs_review: the checks have not run");
        assert_contains(&terminal.screen(), "changed: answer.txt\n");
        assert!(!rig.shiftboss(&["diff"]).stdout.contains("mine.txt"));
    }
}

#[test]
fn undo_leaves_a_file_that_the_user_has_changed_since() {
    let rig = Rig::native([fix(), done()]);
    let terminal = Terminal::open(&rig, "chat Fix", 120);
    terminal.press("/");
    rig.write("answer.txt", "42, says the user\n");
    terminal.tmux("send-keys undo Enter");
    terminal.wait_for("nothing was undone, because answer.txt has been changed since");
    assert_eq!(rig.read("answer.txt"), "42, says the user\n");
}

#[test]
fn lines_are_edited_completed_pasted_and_remembered() {
    let rig = Rig::native([done()]);
    rig.write("src/deep/pager.py", "PAGE = 7\n");
    let terminal = Terminal::open(&rig, "chat", 120);
    terminal.press("'ead @pag' Tab now C-a R Enter");
    terminal.press("Two:");
    terminal.tmux("set-buffer \"$(printf 'first\\n/second')\" \\; paste-buffer -p \\; send-keys M-Enter third Enter");
    terminal.say("/hlep");
    terminal.say("/help");
    assert_contains(&terminal.wait_for("Ctrl-C stops"), "did you mean /help?");
    assert!(rig.told(0).ends_with("Read @src/deep/pager.py now") && rig.told(0).contains("1\tPAGE = 7"));
    assert_eq!(rig.told(1), "Two:first\n/second\nthird");
    terminal.say("/exit");
    terminal.wait_for("exit=0");
    drop(terminal);

    let terminal = Terminal::open(&rig, "chat", 120);
    terminal.press("C-r Read");
    terminal.wait_for("Read @src/deep/pager.py now");
}

#[test]
fn ctrl_c_stops_a_turn_at_any_point_and_the_chat_goes_on() {
    let sleeper = Marker::new();
    let script = [
        Step::Stall,
        Step::command(sleeper.command()),
        Step::command("sh new.sh"),
        Step::command("sh new.sh"),
        Step::say("Still here."),
    ];
    let rig = Rig::new(Agent::NativeAnthropic, script);
    rig.write("new.sh", "true\n");
    let terminal = Terminal::open(&rig, "chat Think", 120);
    wait_until("the model is asked", || rig.requests().len() == 1);
    terminal.tmux("send-keys C-c");
    terminal.say("Sleep.");
    wait_until("the command runs", || sleeper.running() == 1);
    terminal.tmux("send-keys C-c");
    terminal.say("Ask me.");
    terminal.wait_for("[y] once");
    terminal.tmux("send-keys C-c");
    terminal.say("Ask again.");
    terminal.answer(2, "y");
    assert_eq!((terminal.wait_for("Still here.").matches("interrupted:").count(), sleeper.running()), (3, 0));
    assert_contains(&rig.told(3), "Ask again.\n\n(The user stopped your last turn.");
}

#[test]
fn another_provider_or_model_takes_over_with_what_was_said() {
    let mut rig = Rig::native([Step::say("Call it Bob."), Step::say("Second."), Step::say("Third.")]);
    let [one, two] = [Agent::NativeChat, Agent::NativeGemini].map(|agent| rig.provider_entry(agent));
    rig.set("providers", &format!("{{one: {one}, two: {two}}}"));
    let terminal = Terminal::open(&rig, "chat", 120);
    for line in ["Name it.", "/provider tow", "/provider two", "Again?", "/model other", "And again?", "/provider"] {
        terminal.say(line);
    }
    assert_contains(&terminal.wait_for("* two"), "did you mean `two`?");
    let requests = rig.requests();
    assert!(requests[1].path.contains("gpt-4.1:stream") && requests[2].path.contains("other:stream"));
    ["Name it.", "Call it Bob.", "Second."]
        .iter()
        .for_each(|said| assert_contains(&requests[2].body.to_string(), said));
}

#[test]
fn an_edit_shows_while_the_model_writes_it_and_then_as_its_diff() {
    for agent in [Agent::NativeChat, Agent::NativeAnthropic, Agent::NativeResponses, Agent::Copilot] {
        let content: String = (1..=30).map(|number| format!("the line with number {number}\n")).collect();
        let rig = Rig::new(agent, [write("long.txt", &content).slow(Duration::from_millis(80)), Step::Stall]);
        let terminal = Terminal::open(&rig, "chat Write", 120);
        terminal.wait_for("+the line with number");
        assert!(!rig.has("long.txt"), "{agent:?}");
        wait_until("the edit is made", || rig.requests().len() == 2);
        assert_eq!(terminal.wait_for("@@ -0,0").matches("+the line with number").count(), 30);
    }
}

#[test]
fn markdown_fits_a_narrow_terminal_and_nobody_s_escapes_reach_it() {
    let answer =
        "# Title\n- a **bold** claim that needs more than one row of this terminal\n\x1b]2;owned\x07\x1b[2J\x1b[31mend";
    for no_colour in ["", "1"] {
        let mut rig = Rig::native([Step::command(r"printf '\033]2;owned\007\033[2J'"), Step::say(answer)]);
        rig.export("NO_COLOR", no_colour);
        let terminal = Terminal::open(&rig, "chat Go", 30);
        let screen = terminal.wait_for("end");
        assert_contains(&screen, "\nTitle\n• a bold claim that needs more\n  than one row of this\n  terminal\n");
        assert_contains(&screen, "/help lists");
        assert!(!terminal.tmux("display -p '#{pane_title}'").contains("owned"));
        assert_eq!(terminal.tmux("capture-pane -pe").contains('\x1b'), no_colour.is_empty());
    }
}
