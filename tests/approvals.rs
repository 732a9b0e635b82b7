//! Questions at a real terminal.

use shiftboss_stubs::Step;

use crate::support::{Rig, assert_contains, done, wait_until, write};

struct Terminal<'a>(&'a Rig);

impl<'a> Terminal<'a> {
    fn open(rig: &'a Rig) -> Self {
        let terminal = Self(rig);
        terminal.tmux(&format!("new-session -d -x 200 -y 200 '{:?} run x; echo exit=$?; sleep 60'", rig.binary));
        terminal
    }

    fn tmux(&self, arguments: &str) -> String {
        self.0.sh(&format!("tmux -S ../tmux {arguments}"))
    }

    fn screen(&self) -> String {
        self.tmux("capture-pane -pJ")
    }

    /// Answers the question with this number, from 1.
    fn answer(&self, number: usize, keys: &str) {
        wait_until("it asks", || self.screen().matches("[y] once").count() == number);
        self.tmux(&format!("send-keys '{keys}' Enter"));
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux("kill-server");
    }
}

#[test]
fn an_ask_shows_the_command_or_diff_and_each_answer_holds_as_long_as_it_says() {
    let [once, for_run, always] = ["sh once.sh", "sh twice.sh", "sh always.sh"].map(Step::command);
    let script = [&once, &once, &for_run, &for_run, &always, &always, &write(".envrc", "export A=1\n"), &done()]
        .map(Step::clone);
    let rig = Rig::native(script);
    for name in ["once", "twice", "always"] {
        rig.write(format!("{name}.sh"), &format!("echo {name} >> log\n"));
    }
    let terminal = Terminal::open(&rig);
    for (number, keys) in ["y", "n use the Makefile", "r", "a", "n"].into_iter().enumerate() {
        terminal.answer(number + 1, keys);
    }
    wait_until("the run ends", || terminal.screen().contains("exit="));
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
    let terminal = Terminal::open(&rig);
    terminal.answer(1, "C-c");
    wait_until("the run ends", || terminal.screen().contains("exit=130"));
    assert!(!rig.has("ran"));
}
