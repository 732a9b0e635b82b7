//! Expands words as far as that is possible without running anything.

use shiftboss_core::is_secret_name;

use super::parse::Refusal;
use super::scan::{self, Piece};
use super::{LONGEST_LINE, Walker};
use crate::judgement::{Concern, quote};
use crate::wildcard::listed;

// Marks for unquoted `{`, `,`, `}` and for the gaps at which an expansion splits.
const OPEN: char = '\x01';
const COMMA: char = '\x02';
const CLOSE: char = '\x03';
pub(super) const SPLIT: char = '\x04';
const MOST_ALTERNATIVES: usize = 256;

/// Programs that print names and numbers, not text that the line itself chose.
const LISTERS: &str = "git find fd ls rg grep which command type date nproc wc basename dirname realpath readlink \
    uname whoami id hostname seq go cargo rustc npm pkg-config getconf stat du expr pgrep";
const FILTERS: &str = "head tail sort uniq cut xargs";

/// Where a word's text comes from, in falling order of trust.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    #[default]
    Literal,
    /// Unknown, but a file name, a number or an inherited variable.
    Computed,
    /// Could be any text, a risky option included.
    Opaque,
}

/// One word of a command. The parts that cannot be known stay as `$…`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Arg {
    pub text: String,
    pub origin: Origin,
    pub is_glob: bool,
}

impl Arg {
    pub fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn unknown(name: &str, origin: Origin) -> Self {
        Self { text: format!("${name}"), origin, is_glob: false }
    }

    /// Another text from the same source, such as a part of this one.
    pub fn with_text(&self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..*self }
    }

    pub fn is_literal(&self) -> bool {
        self.origin == Origin::Literal
    }

    pub fn file_name(&self) -> &str {
        self.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
    }

    pub fn join(args: &[Self], gap: &str) -> Self {
        let texts: Vec<_> = args.iter().map(|arg| arg.text.as_str()).collect();
        let origin = args.iter().map(|arg| arg.origin).max().unwrap_or_default();
        Self { text: texts.join(gap), origin, is_glob: args.iter().any(|arg| arg.is_glob) }
    }
}

impl Walker<'_> {
    /// The arguments that a word becomes. Substitutions in it are judged on the way.
    pub(super) fn expand(&mut self, word: &str) -> Vec<Arg> {
        let pieces = self.scanned(word, scan::word);
        let keeps_empty = pieces.iter().any(|(piece, _)| *piece == Piece::Quote);
        let mut whole = self.assemble(pieces, true);
        if has_letter_range(&whole.text) {
            whole.origin = Origin::Opaque;
        }
        let Some(texts) = expand_braces(&whole.text) else {
            self.refuse(Refusal::TooComplex);
            return Vec::new();
        };
        let fields = texts.iter().flat_map(|text| text.split(SPLIT)).filter(|text| keeps_empty || !text.is_empty());
        let args: Vec<_> = fields.map(|text| whole.with_text(unmark(text))).collect();
        if self.spend(args.len().saturating_sub(1)) { args } else { Vec::new() }
    }

    /// A word that is not split, such as an assigned value.
    pub(super) fn expand_whole(&mut self, word: &str) -> Arg {
        let pieces = self.scanned(word, scan::word);
        self.assemble(pieces, false)
    }

    pub(super) fn expand_document(&mut self, text: &str) -> Arg {
        let pieces = self.scanned(text, scan::document);
        self.assemble(pieces, false)
    }

    pub(super) fn arithmetic(&mut self, text: &str) {
        self.nested(|walker| drop(walker.expand_document(text)));
    }

    fn scanned<T>(&mut self, text: &str, scan: impl FnOnce(&str) -> Result<Vec<T>, Refusal>) -> Vec<T> {
        if !self.spend(text.len() / 128) {
            return Vec::new();
        }
        scan(text).unwrap_or_else(|refusal| {
            self.refuse(refusal);
            Vec::new()
        })
    }

    fn assemble(&mut self, pieces: Vec<(Piece, bool)>, splits: bool) -> Arg {
        let mut whole = Arg::default();
        let starts_with_tilde = pieces.first() == Some(&(Piece::Char('~'), false));
        for (piece, quoted) in pieces {
            let is_active = splits && !quoted;
            let value = match piece {
                Piece::Quote => continue,
                Piece::Char(c) => {
                    whole.is_glob |= !quoted && matches!(c, '*' | '?' | '[');
                    whole.text.push(if is_active { mark(c) } else { c });
                    continue;
                }
                Piece::Parameter(inner) => self.parameter(&inner),
                Piece::Command(command) => self.substitution(&command),
                Piece::Arithmetic(sum) => {
                    self.arithmetic(&sum);
                    Arg::unknown("((…))", Origin::Computed)
                }
            };
            if whole.text.len() > LONGEST_LINE || !self.spend(value.text.len() / 128) {
                self.refuse(Refusal::TooComplex);
                break;
            }
            whole.origin = whole.origin.max(value.origin);
            whole.is_glob |= value.is_glob || (is_active && value.text.contains(['*', '?']));
            whole.text.extend(value.text.chars().map(|c| if is_active && c.is_whitespace() { SPLIT } else { c }));
        }
        if starts_with_tilde {
            let (user, rest) = whole.text.split_at(whole.text.find('/').unwrap_or(whole.text.len()));
            let folder = match user {
                "~" => self.variable("HOME"),
                "~+" => self.variable("PWD"),
                "~-" => Arg::unknown("OLDPWD", Origin::Opaque),
                other => Arg::literal(format!("/home/{}", &other[1..])),
            };
            whole = Arg { text: folder.text + rest, origin: whole.origin.max(folder.origin), ..whole };
        }
        whole
    }

    fn variable(&self, name: &str) -> Arg {
        match (self.scope.variables.get(name), name, self.scope.folders.as_slice()) {
            (Some(value), ..) => value.clone(),
            (_, "HOME", _) => Arg::literal(self.policy.files.home.to_string_lossy()),
            (_, "PWD", [folder]) => Arg::literal(folder.to_string_lossy()),
            (_, "TMPDIR", _) => Arg::literal("/tmp"),
            (_, "$" | "RANDOM", _) => Arg::literal("1000"),
            _ if listed("_ OLDPWD BASH_REMATCH BASH_COMMAND BASH_EXECUTION_STRING", name) => {
                Arg::unknown(name, Origin::Opaque)
            }
            _ => Arg::unknown(name, Origin::Computed),
        }
    }

    fn parameter(&mut self, inner: &str) -> Arg {
        let bare = if inner.len() > 1 { inner.trim_start_matches(['#', '!']) } else { inner };
        let length = bare.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(bare.len());
        let (name, modifier) =
            bare.split_at(if length == 0 { bare.chars().next().map_or(0, char::len_utf8) } else { length });
        let is_inherited = !self.scope.variables.contains_key(name);
        if is_inherited && is_secret_name(name) && name.contains('_') && !name.contains(char::is_lowercase) {
            self.report.add(Concern::Risky, format!("the variable {} may hold a secret", quote(name)));
        }
        let value = self.variable(if name == "*" { "@" } else { name });
        if name == inner {
            return value;
        }
        if modifier.ends_with("@P") || name.trim().is_empty() || name == "|" {
            self.report.add(Concern::Unknown, format!("{} can run hidden commands", quote(&format!("${{{inner}}}"))));
        }
        if modifier.contains("<(") || modifier.contains(">(") {
            self.refuse(Refusal::Unparsable);
        }
        self.arithmetic(modifier);
        let operator = modifier.trim_start_matches(':');
        if operator.starts_with('=') {
            self.assign(name, Arg::unknown(name, Origin::Opaque));
        }
        let is_plain_default = operator.strip_prefix('-').is_some_and(|it| it.chars().all(char::is_alphanumeric));
        let adds_text = operator.starts_with(['-', '=', '+', '/', '@']) && !is_plain_default;
        let is_opaque = adds_text || inner.starts_with('!') || value.text.starts_with('-') || value.text.contains("--");
        let origin = value.origin.max(if is_opaque { Origin::Opaque } else { Origin::Computed });
        Arg::unknown(&format!("{{{name}…}}"), origin)
    }

    fn substitution(&mut self, command: &str) -> Arg {
        self.subshell(|walker| walker.script(command));
        match command.trim() {
            "pwd" => self.variable("PWD"),
            "mktemp" | "mktemp -d" => Arg::literal("/tmp/tmp.XXXXXXXXXX"),
            "git rev-parse --show-toplevel" => Arg::literal(self.policy.files.workspace.to_string_lossy()),
            command => {
                let mut programs = command.split('|').map(|stage| stage.split_whitespace().next().unwrap_or_default());
                let only_lists = !command.contains([';', '\n', '<'])
                    && !command.contains("&&")
                    && programs.next().is_some_and(|program| listed(LISTERS, program))
                    && programs.all(|program| listed(LISTERS, program) || listed(FILTERS, program));
                Arg::unknown("(…)", if only_lists { Origin::Computed } else { Origin::Opaque })
            }
        }
    }
}

fn mark(c: char) -> char {
    match c {
        '{' => OPEN,
        ',' => COMMA,
        '}' => CLOSE,
        other => other,
    }
}

fn unmark(text: &str) -> String {
    text.chars().map(|c| "{,}".chars().find(|plain| mark(*plain) == c).unwrap_or(c)).collect()
}

/// `r{m..m}` spells a word. Ranges of numbers cannot, so they stay as they are.
fn has_letter_range(text: &str) -> bool {
    let is_range = |inner: &str| matches!(inner.as_bytes(), [first, b'.', b'.', ..] if !first.is_ascii_digit());
    text.split(OPEN).skip(1).any(is_range)
}

/// Every alternative of `a{b,c}`, or `None` if there are too many.
fn expand_braces(text: &str) -> Option<Vec<String>> {
    let (mut done, mut pending) = (Vec::new(), vec![text.to_owned()]);
    for _ in 0..MOST_ALTERNATIVES {
        let Some(text) = pending.pop() else { return Some(done) };
        let innermost = text.match_indices(CLOSE).find_map(|(close, _)| {
            text.find(OPEN).filter(|first| *first < close).and_then(|_| Some((text[..close].rfind(OPEN)?, close)))
        });
        let Some((open, close)) = innermost else {
            done.push(text);
            continue;
        };
        let (before, inner, after) = (&text[..open], &text[open + 1..close], &text[close + 1..]);
        match inner.matches(COMMA).count() {
            0 => pending.push(format!("{before}{{{inner}}}{after}")),
            MOST_ALTERNATIVES.. => return None,
            _ => pending.extend(inner.rsplit(COMMA).map(|choice| format!("{before}{choice}{after}"))),
        }
        if pending.len() * text.len() > LONGEST_LINE {
            return None;
        }
    }
    None
}
