//! Splits a command's words into options and operands.

use super::tables;
use crate::shell::{Arg, Origin};
use crate::wildcard::listed;

/// What an option's value is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Plain text.
    Value,
    /// Text that may hold a path, as curl's `@file` does.
    Mentions,
    /// A glob that chooses the files to read.
    Names,
    /// A pattern or script, which takes the place of the first operand.
    Pattern,
    PatternFile,
    Reads,
    Writes,
    /// The folder that a copy goes to.
    Target,
    /// The folder to work in.
    Folder,
    /// A command, or a program to load.
    Runs,
}

#[derive(Debug)]
pub(super) struct Opt {
    pub name: String,
    pub role: Option<Role>,
    pub value: Option<Arg>,
    origin: Origin,
}

#[derive(Debug, Default)]
pub(super) struct Parsed {
    pub options: Vec<Opt>,
    pub operands: Vec<Arg>,
    /// How many operands came before `--`.
    pub before_separator: Option<usize>,
    abbreviates: bool,
}

impl Parsed {
    pub fn new(program: &str, args: &[Arg]) -> Self {
        let abbreviates = program.starts_with("git:") || listed(tables::ABBREVIATE_OPTIONS, program);
        let clusters = !listed(tables::SINGLE_DASH_OPTIONS, program);
        let roles = tables::roles(program);
        let role_of = |name: &str| {
            let known =
                || roles.iter().flat_map(|(role, names)| names.split_ascii_whitespace().map(move |it| (*role, it)));
            let exact = known().find(|(_, known)| *known == name);
            // An abbreviation is only followed where missing it would hide an effect.
            let matters = |role| matches!(role, Role::Writes | Role::Target | Role::Runs | Role::Pattern);
            let short = || known().find(|(role, known)| abbreviates && matters(*role) && is_abbreviation(name, known));
            exact.or_else(short).map(|(role, _)| role)
        };

        let mut parsed = Self { abbreviates, ..Self::default() };
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            let text = arg.text.as_str();
            if text == "--" && parsed.before_separator.is_none() {
                parsed.before_separator = Some(parsed.operands.len());
            } else if parsed.before_separator.is_some() || text.len() < 2 || !text.starts_with('-') {
                // `cargo +nightly test` picks a toolchain.
                if !(program == "cargo" && text.starts_with('+')) {
                    parsed.operands.push(arg.clone());
                }
            } else if text.starts_with("--") || !clusters {
                let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
                let role = role_of(name);
                let value = value.map(|value| arg.with_text(value)).or_else(|| role.and_then(|_| args.next().cloned()));
                parsed.push(name.to_owned(), role, value, arg);
            } else {
                for (index, letter) in text.char_indices().skip(1).take(64) {
                    let (name, rest) = (format!("-{letter}"), &text[index + letter.len_utf8()..]);
                    let role = role_of(&name);
                    let value = role
                        .and_then(|_| if rest.is_empty() { args.next().cloned() } else { Some(arg.with_text(rest)) });
                    parsed.push(name, role, value, arg);
                    if role.is_some() {
                        break;
                    }
                }
            }
        }
        parsed
    }

    fn push(&mut self, name: String, role: Option<Role>, value: Option<Arg>, word: &Arg) {
        let origin = if name.contains('$') { word.origin } else { Origin::Literal };
        self.options.push(Opt { name, role, value, origin });
    }

    pub fn has(&self, wanted: &str) -> bool {
        self.options.iter().any(|it| it.name == wanted || (self.abbreviates && is_abbreviation(&it.name, wanted)))
    }

    pub fn values(&self, role: Role) -> impl Iterator<Item = &Arg> {
        self.options.iter().filter(move |option| option.role == Some(role)).filter_map(|option| option.value.as_ref())
    }

    /// Whether a word could turn out to be any option at all.
    pub fn may_hide_option(&self) -> bool {
        self.operands.iter().any(|operand| operand.origin == Origin::Opaque)
            || self.options.iter().any(|option| option.origin == Origin::Opaque)
    }
}

fn is_abbreviation(given: &str, full: &str) -> bool {
    given.len() > 2 && given.starts_with("--") && full.starts_with(given)
}
