//! `{{name}}` in a campaign's texts and commands.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::ConfigError;
use crate::values::{Entries, Optional};

pub type Variables = BTreeMap<String, String>;

const RESERVED: [&str; 8] = ["PATH", "HOME", "USER", "SHELL", "PWD", "LANG", "TMPDIR", "IFS"];

/// `${{ name }}` is GitHub's, and tasks about workflows quote it.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\$?)\{\{ *([A-Za-z_][A-Za-z0-9_]*) *\}\}").unwrap_or_else(|_| unreachable!()));

pub struct Template {
    /// In lower case. Other names in braces are the task's own text.
    known: BTreeSet<String>,
    unknown: BTreeSet<String>,
    /// How many more bytes all texts together may take.
    room: usize,
}

pub fn variables(given: &Option<Entries<Optional<String>>>) -> Result<Variables, ConfigError> {
    let mut variables = Variables::new();
    for (key, value) in given.iter().flat_map(|entries| &entries.0) {
        let name = variable_name(&key.get()?, key.line)?;
        variables.extend(value.get()?.map(|value| (name, value)));
    }
    Ok(variables)
}

pub fn variable_name(name: &str, line: u64) -> Result<String, ConfigError> {
    let is_word = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    match is_word && name.starts_with(|first: char| !first.is_ascii_digit()) {
        _ if RESERVED.contains(&name) => {
            Err(ConfigError::at(line, format!("commands need their own {name}; give the variable another name")))
        }
        true => Ok(name.to_owned()),
        false => Err(ConfigError::at(line, format!("`{name}` cannot name a variable; use letters, digits and `_`"))),
    }
}

impl Template {
    pub fn new<'a>(all: impl Iterator<Item = &'a Variables>, room: usize) -> Self {
        let known = all.flat_map(Variables::keys).map(|name| name.to_lowercase()).chain(["repo".into()]).collect();
        Self { known, unknown: BTreeSet::new(), room }
    }

    /// Returns what is wrong for this repository alone. A command takes only a value that no shell would read as code.
    pub fn fill(
        &mut self,
        text: &mut String,
        variables: &Variables,
        is_command: bool,
    ) -> Result<Option<String>, String> {
        let (mut filled, mut done, mut problem) = (String::new(), 0, None);
        self.spend(text.len() + variables.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>())?;
        for found in PLACEHOLDER.captures_iter(text).filter(|found| found[1].is_empty()) {
            let (whole, name) = (found.get_match(), &found[2]);
            let is_plain =
                |value: &str| value.chars().all(|letter| letter.is_alphanumeric() || "_@%+=:,./-^~".contains(letter));
            match variables.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
                None if self.known.contains(&name.to_lowercase()) => {
                    problem = Some(format!("it has no value for `{name}`"))
                }
                None => drop(self.unknown.insert(name.to_owned())),
                Some((known, value)) if is_command && !is_plain(value) => {
                    problem =
                        Some(format!("a shell would misread its `{name}`; in a command, write \"${known}\" instead"));
                }
                Some((_, value)) => {
                    self.spend(value.len())?;
                    filled.extend([&text[done..whole.start()], value]);
                    done = whole.end();
                }
            }
        }
        *text = filled + &text[done..];
        Ok(problem)
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.unknown.iter().map(|name| format!("`{{{{{name}}}}}` is no variable, and stays as it is"))
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.room = self.room.checked_sub(bytes).ok_or("the tasks' texts are over the limit of 200 MB in all")?;
        Ok(())
    }
}
