//! The program at a real terminal, in tmux.

use super::{Rig, wait_until};

pub struct Terminal<'a>(&'a Rig);

impl<'a> Terminal<'a> {
    pub fn open(rig: &'a Rig, arguments: &str, width: usize) -> Self {
        let terminal = Self(rig);
        terminal
            .tmux(&format!("new-session -d -x {width} -y 200 '{:?} {arguments}; echo exit=$?; sleep 120'", rig.binary));
        terminal
    }

    pub fn tmux(&self, arguments: &str) -> String {
        self.0.sh(&format!("tmux -u -S ../tmux {arguments}"))
    }

    /// With the rows that the terminal wrapped joined again.
    pub fn screen(&self) -> String {
        self.tmux("capture-pane -pJ")
    }

    /// Returns the screen once `text` is on it.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        wait_until(&format!("the screen shows {text:?}"), || self.screen().contains(text));
        self.screen()
    }

    /// Answers the question with this number, from 1.
    #[track_caller]
    pub fn answer(&self, number: usize, keys: &str) {
        wait_until("it asks", || self.screen().matches("[y] ").count() == number);
        self.tmux(&format!("send-keys '{keys}' Enter"));
    }

    /// Waits for a chat's empty prompt, and then presses keys, named as tmux names them.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        wait_until("it prompts", || self.screen().trim_end().ends_with("\n›"));
        let before = self.screen();
        self.tmux(&format!("send-keys {keys}"));
        wait_until("the keys arrive", || self.screen() != before);
    }

    #[track_caller]
    pub fn say(&self, line: &str) {
        self.press(&format!("'{line}' Enter"));
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.screen().trim_end());
        }
        self.tmux("kill-server");
    }
}
