//! Recognises the project's own check lines, and the commands in them.

use crate::shell::{Arg, is_single_command};

#[derive(Debug)]
struct CheckCommand {
    words: Vec<String>,
    /// It follows a `cd`, so it is not tied to the workspace's root.
    anywhere: bool,
}

#[derive(Debug)]
pub(crate) struct Checks {
    lines: Vec<String>,
    commands: Vec<CheckCommand>,
}

impl Checks {
    pub fn new(lines: &[String]) -> Self {
        let mut commands = Vec::new();
        for line in lines {
            let mut anywhere = false;
            for part in line.split("&&").flat_map(|part| part.split([';', '\n'])).filter(|it| is_single_command(it)) {
                let words = shlex::split(part).unwrap_or_default();
                let words: Vec<_> = words.into_iter().skip_while(|word| word.contains('=')).collect();
                match words.first().map(String::as_str) {
                    None => {}
                    Some("cd") => anywhere = true,
                    Some(_) => commands.push(CheckCommand { words, anywhere }),
                }
            }
        }
        Self { lines: lines.iter().map(|line| line.trim().to_owned()).collect(), commands }
    }

    pub fn is_line(&self, line: &str) -> bool {
        self.lines.iter().any(|check| check == line.trim())
    }

    /// How many leading words of a command are one of the checks' commands.
    pub fn prefix_of(&self, args: &[Arg], at_root: bool) -> Option<usize> {
        let starts = |check: &&CheckCommand| {
            check.words.len() <= args.len() && check.words.iter().zip(args).all(|(word, arg)| *word == arg.text)
        };
        let candidates = self.commands.iter().filter(|check| at_root || check.anywhere);
        candidates.filter(starts).map(|check| check.words.len()).max()
    }
}
