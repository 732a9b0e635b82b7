//! The line that the user types: editing, history, and completion of commands and `@file`.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{
    Behavior, Cmd, CompletionType, Config, Context, Helper, Highlighter, Hinter, KeyCode, KeyEvent, Modifiers,
    Validator,
};
use shiftboss_core::{Dirs, Scrubber};
use shiftboss_engine::Engine;
use shiftboss_tools::{blocking, lock};

use super::COMMANDS;
use crate::render::style;

const HISTORY_LENGTH: usize = 1000;
const LONGEST_REMEMBERED: usize = 16 << 10;
const MOST_CANDIDATES: usize = 60;

pub struct Editor {
    lines: Arc<Mutex<rustyline::Editor<Names, FileHistory>>>,
    history: PathBuf,
    scrubber: Scrubber,
    /// How the terminal was, in case a signal ends the chat in the middle of a line.
    terminal: Option<Termios>,
}

#[derive(Helper, Highlighter, Hinter, Validator)]
struct Names {
    workspace: PathBuf,
    providers: Vec<String>,
}

impl Editor {
    pub fn open(engine: &Engine) -> io::Result<Self> {
        // The prompt is no data, so it stays off a stdout that was redirected.
        let behavior = if io::stdin().is_terminal() { Behavior::PreferTerm } else { Behavior::Stdio };
        let config = Config::builder()
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            .behavior(behavior);
        let editor =
            config.max_history_size(HISTORY_LENGTH).and_then(|config| rustyline::Editor::with_config(config.build()));
        let mut lines = editor.map_err(io::Error::other)?;
        let providers = engine.config.providers.iter().map(|provider| provider.settings.name.clone()).collect();
        lines.set_helper(Some(Names { workspace: engine.workspace.clone(), providers }));
        lines.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        let folder = engine.dirs.state.join("history");
        Dirs::create_private(&folder)?;
        let history = folder.join(Dirs::key_for(&engine.workspace));
        let _ = lines.load_history(&history);
        Ok(Self {
            lines: Arc::new(lines.into()),
            history,
            scrubber: engine.scrubber.clone(),
            terminal: tcgetattr(io::stdin()).ok(),
        })
    }

    /// `None` at the end of the input.
    pub async fn read(&self) -> io::Result<Option<String>> {
        loop {
            let (lines, prompt) = (self.lines.clone(), if self.terminal.is_some() { "› " } else { "" });
            match blocking(move || lock(&lines).readline(prompt)).await {
                Ok(line) => return Ok(Some(self.remember(line.replace("\r\n", "\n").replace('\r', "\n")))),
                Err(ReadlineError::Interrupted) => {
                    style::say(style::indented(style::FAINT, "Ctrl-D or /exit ends the chat.", ""))
                }
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(io::Error::other(format!("cannot read the message: {error}"))),
            }
        }
    }

    fn remember(&self, line: String) -> String {
        let mut lines = lock(&self.lines);
        if self.terminal.is_some() && line.len() <= LONGEST_REMEMBERED {
            // A chat without a history is still a chat.
            let _ =
                lines.add_history_entry(self.scrubber.scrub(&line)).and_then(|_| lines.append_history(&self.history));
        }
        line
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        if let Some(terminal) = self.terminal.as_ref().filter(|_| self.lines.try_lock().is_err()) {
            let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, terminal);
            // It turns off bracketed paste.
            let _ = io::stderr().write_all(b"\x1b[?2004l");
        }
    }
}

impl Completer for Names {
    type Candidate = String;

    fn complete(&self, line: &str, position: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let word = line[..position].rsplit(char::is_whitespace).next().unwrap_or_default();
        let start = position - word.len();
        let names = match word.strip_prefix('@') {
            Some(typed) => {
                let paths = shiftboss_index::list_files(&self.workspace, "", usize::MAX).map(|page| page.items);
                return Ok((start, mentions(typed, &paths.unwrap_or_default())));
            }
            None if start == 0 => COMMANDS.iter().map(|(name, ..)| format!("{name} ")).collect(),
            None if line.starts_with("/provider ") => self.providers.clone(),
            None => Vec::new(),
        };
        Ok((start, names.into_iter().filter(|name| name.starts_with(word) && line.starts_with('/')).collect()))
    }
}

/// The next step of each path that starts as `typed` does or, if none does, the paths that hold it anywhere.
fn mentions(typed: &str, paths: &[String]) -> Vec<String> {
    let harmless =
        || paths.iter().map(String::as_str).filter(|path| style::plain(path) == *path && !path.contains(['\n', '"']));
    let mut found: BTreeSet<&str> = harmless()
        .filter_map(|path| Some((path, path.strip_prefix(typed)?)))
        .map(|(path, rest)| {
            rest.find('/').filter(|_| !path.contains(' ')).map_or(path, |at| &path[..=typed.len() + at])
        })
        .collect();
    if found.is_empty() {
        let typed = typed.to_lowercase();
        found.extend(harmless().filter(|path| path.to_lowercase().contains(&typed)));
    }
    let spell = |path: &str| match path {
        _ if path.contains(' ') => format!("@\"{path}\" "),
        _ if path.ends_with('/') => format!("@{path}"),
        _ => format!("@{path} "),
    };
    found.into_iter().take(MOST_CANDIDATES).map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_grows_by_folders_or_is_found_by_a_part() {
        let paths = ["src/a/Pager.rs", "src/a/b.rs", "src/main.rs", "my notes.md", "src/\u{1b}[2J"].map(String::from);
        assert_eq!(mentions("src/", &paths), ["@src/a/", "@src/main.rs "]);
        assert_eq!(mentions("pager", &paths), ["@src/a/Pager.rs "]);
        assert_eq!(mentions("my", &paths), ["@\"my notes.md\" "]);
    }
}
