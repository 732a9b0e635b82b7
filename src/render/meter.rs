//! Progress on stderr: one line that is redrawn at a terminal, and a line now and then in a log.

use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

const LOGGED_EVERY: Duration = Duration::from_secs(5);

pub struct Meter {
    doing: &'static str,
    things: &'static str,
    logged: Instant,
    is_drawn: bool,
}

impl Meter {
    pub fn new(doing: &'static str, things: &'static str) -> Self {
        Self { doing, things, logged: Instant::now(), is_drawn: false }
    }

    pub fn show(&mut self, done: usize, total: usize) {
        let line = format!("{}: {done} of {total} {}", self.doing, self.things);
        if stderr().is_terminal() {
            self.is_drawn = true;
            let _ = write!(stderr(), "\r{line}");
        } else if self.logged.elapsed() >= LOGGED_EVERY {
            self.logged = Instant::now();
            let _ = writeln!(stderr(), "{line}");
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if self.is_drawn {
            let _ = write!(stderr(), "\r{:60}\r", "");
        }
    }
}
