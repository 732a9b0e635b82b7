//! Says what one command does: what speaks against it, which paths it touches, and what it runs in turn.

mod find;
mod git;
mod hosts;
mod options;
mod row;
mod scripts;
pub(crate) mod tables;
mod wrappers;

use std::path::PathBuf;

use self::options::{Parsed, Role};
pub(crate) use self::row::{Class, Row};
pub(crate) use self::wrappers::is_shell;
use crate::files::Access;
use crate::judgement::Concern;
use crate::shell::{Arg, Origin};
use crate::wildcard::listed;

/// The allow rule to offer for a command.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Suggestion {
    /// No rule is narrow enough, or none would match again.
    None,
    Exact,
    /// This many words, then `*`.
    Prefix(usize),
}

#[derive(Debug)]
pub(crate) enum Inner {
    /// `offset` is where it starts among the outer command's words.
    Command { args: Vec<Arg>, offset: usize },
    /// Code for a new shell, with `$0` and its arguments.
    Script { code: Arg, positionals: Vec<Arg> },
}

#[derive(Debug, Default)]
pub(crate) struct Effects {
    /// The strictest thing to say against the command itself. The text follows the command in a sentence.
    pub objection: Option<(Concern, &'static str, Suggestion)>,
    pub paths: Vec<(Access, Arg)>,
    /// File names that it may print for another command to read.
    pub names: Vec<Arg>,
    pub inner: Vec<Inner>,
    /// The folders that it enters first, in order.
    pub folders: Vec<Arg>,
    /// `NAME=value` words for its environment.
    pub assignments: Vec<Arg>,
    pub hosts: Vec<String>,
    /// It runs the code of the folder that it is in.
    pub runs_project: bool,
    pub registries: Vec<String>,
    pub writes_git: bool,
    /// The row that decided.
    pub row: Option<&'static Row>,
}

impl Effects {
    pub fn object(&mut self, concern: Concern, why: &'static str, suggestion: Suggestion) {
        if self.objection.is_none_or(|(earlier, ..)| earlier < concern) {
            self.objection = Some((concern, why, suggestion));
        }
    }

    fn touch<'a>(&mut self, access: Access, paths: impl IntoIterator<Item = &'a Arg>) {
        self.paths.extend(paths.into_iter().map(|path| (access, path.clone())));
    }

    /// Notes arguments that may be paths, as in `x`, `--file=x` and `@x`.
    fn mention<'a>(&mut self, args: impl IntoIterator<Item = &'a Arg>) {
        for arg in args.into_iter().filter(|arg| !arg.text.contains(char::is_whitespace)) {
            let value = arg.text.split_once('=').map_or(arg.text.as_str(), |(_, value)| value);
            self.paths.push((Access::Mention, arg.with_text(value.trim_start_matches('@'))));
        }
    }

    fn install(&mut self, registries: &str, suggestion: Suggestion) {
        self.object(Concern::Risky, "downloads or installs packages", suggestion);
        self.registries.extend(registries.split_ascii_whitespace().map(String::from));
    }
}

pub(crate) fn is_known(program: &str) -> bool {
    !tables::rows(program).is_empty() || wrappers::is_wrapper(program) || matches!(program, "git" | "find")
}

/// `folders` are those that the command may start in.
pub(crate) fn effects(args: &[Arg], folders: &[PathBuf]) -> Effects {
    let mut effects = Effects::default();
    let program = family(args[0].file_name());
    match program {
        _ if is_known(program) && asks_about_itself(program, &args[1..]) => {}
        "git" => git::examine(args, folders, &mut effects),
        "find" => find::examine(args, &mut effects),
        _ if wrappers::unwrap(program, args, folders, &mut effects) => {}
        _ => drop(look_up(program, args, 1, &mut effects)),
    }
    effects
}

/// The name under which the tables know a program, as `python` for `python3.12`.
fn family(name: &str) -> &str {
    let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-');
    match bare {
        "python" | "pypy" => "python",
        "pip" | "gcc" | "g++" | "clang" | "clang++" | "clang-format" | "clang-tidy" | "php" | "ruby" | "lua" => bare,
        "gawk" | "mawk" | "nawk" => "awk",
        "gradlew" => "gradle",
        "mvnw" => "mvn",
        "gmake" => "make",
        "fdfind" => "fd",
        _ if name.starts_with("mkfs.") => "mkfs",
        _ => name,
    }
}

fn asks_about_itself(program: &str, rest: &[Arg]) -> bool {
    const HAVE_SHORT_VERSION: &str = "node npm pnpm yarn bun ruby php perl gcc g++ clang make mvn gradle python cargo \
        rustc pip java javac docker uv";
    const HAVE_SUBCOMMAND_HELP: &str = "git cargo npm pip uv go docker kubectl gh poetry terraform rustup";
    match rest {
        [only] => {
            listed("--version --help", &only.text)
                || (listed("-v -V -version", &only.text)
                    && listed(HAVE_SHORT_VERSION, program)
                    && (program, &*only.text) != ("python", "-v"))
        }
        [subcommand, last] => last.text == "--help" && subcommand.is_literal() && listed(HAVE_SUBCOMMAND_HELP, program),
        _ => false,
    }
}

/// Applies the first row that matches the words from `start` on.
fn look_up(program: &str, args: &[Arg], start: usize, effects: &mut Effects) -> Parsed {
    let mut parsed = Parsed::new(program, &args[start..]);
    if program == "make" {
        effects.assignments.extend(parsed.operands.extract_if(.., |operand| operand.text.contains('=')));
    }
    if listed("make ninja", program) && (parsed.has("-j") || parsed.has("--jobs")) {
        // The number of jobs is optional, so it was taken for a target.
        parsed.operands.retain(|operand| operand.text.parse::<u32>().is_err() && operand.origin != Origin::Computed);
    }
    effects.row = tables::rows(program).iter().copied().find(|row| row.matches(&parsed));
    let class = effects.row.map_or(Class::Unknown, |row| row.class);
    let named = effects.row.map_or(0, Row::subcommand_length).min(parsed.operands.len());

    // Offer `program subcommand *` only if no option comes between, as the rule must match the command as written.
    let leading = |count: usize| {
        let is_leading = parsed.operands.len() >= count && args[start..].starts_with(&parsed.operands[..count]);
        if is_leading { Suggestion::Prefix(start + count) } else { Suggestion::Exact }
    };
    match class {
        Class::Unknown if args.len() == start => effects.object(Concern::Unknown, UNKNOWN, Suggestion::Exact),
        Class::Unknown => effects.object(Concern::Unknown, UNKNOWN, leading(named + 1)),
        Class::Inline => effects.object(Concern::Unknown, "runs inline code", Suggestion::None),
        Class::Ask(why) => effects.object(Concern::Risky, why, Suggestion::Exact),
        Class::Deny(why) => effects.object(Concern::Destructive, why, Suggestion::Exact),
        Class::Push => effects.object(Concern::Destructive, "publishes commits", leading(0)),
        Class::Install(registries) => {
            effects.install(registries, if named == 0 { Suggestion::Exact } else { leading(named) })
        }
        Class::Network if hosts::are_all_loopback(program, &parsed) => {
            effects.object(Concern::Unknown, "talks to a local server", Suggestion::Exact);
        }
        Class::Network => effects.object(Concern::Risky, "uses the network", Suggestion::Exact),
        Class::Check | Class::Format => effects.runs_project = true,
        _ => {}
    }
    if matches!(class, Class::Network | Class::Push | Class::Install(_)) {
        effects.hosts.extend(hosts::named(program, &parsed));
    }
    if class != Class::Text && parsed.may_hide_option() {
        effects.object(Concern::Unknown, "has arguments that are only known when it runs", Suggestion::None);
    }
    touch_options(&parsed, class, effects);
    touch_operands(program, &parsed, class, &parsed.operands[named..], effects);
    parsed
}

const UNKNOWN: &str = "is not known to be harmless";

fn touch_options(parsed: &Parsed, class: Class, effects: &mut Effects) {
    for option in &parsed.options {
        let Some(value) = &option.value else { continue };
        match option.role {
            Some(Role::Value | Role::Pattern) => {}
            Some(Role::Names) if value.text.starts_with('!') => {}
            Some(Role::Names) => effects.touch(Access::Mention, [&value.with_text(value.text.trim_end_matches('*'))]),
            Some(Role::Reads | Role::PatternFile) => effects.touch(Access::Read, [value]),
            Some(Role::Writes | Role::Target) => effects.touch(Access::Write, [value]),
            Some(Role::Folder) => effects.folders.push(value.clone()),
            Some(Role::Runs) => {
                effects.object(Concern::Unknown, "has an option that runs another program", Suggestion::Exact);
                effects.inner.push(Inner::Script { code: value.clone(), positionals: Vec::new() });
            }
            None if class == Class::Text => {}
            Some(Role::Mentions) | None => effects.mention([value]),
        }
    }
}

fn touch_operands(program: &str, parsed: &Parsed, class: Class, operands: &[Arg], effects: &mut Effects) {
    let (first, others) = operands.split_at(operands.len().min(1));
    match class {
        Class::Text => effects.names.extend_from_slice(operands),
        Class::List => effects.touch(Access::List, operands),
        Class::Read => effects.touch(Access::Read, operands),
        Class::Search | Class::Rewrite => {
            let is_given = parsed.values(Role::Pattern).chain(parsed.values(Role::PatternFile)).next().is_some();
            let (script, files) = if is_given { (&[][..], operands) } else { (first, others) };
            effects.touch(Access::Read, files);
            effects.touch(Access::Write, files.iter().filter(|_| class == Class::Rewrite));
            if !scripts::are_harmless(program, script.iter().chain(parsed.values(Role::Pattern))) {
                effects.object(Concern::Unknown, "has a script that may run commands or open files", Suggestion::None);
            }
        }
        Class::Filter => {
            effects.touch(Access::Read, first);
            effects.touch(Access::Write, others);
        }
        Class::Write | Class::Format => effects.touch(Access::Write, operands),
        Class::Mode => effects.touch(Access::Write, others),
        Class::Copy | Class::Move | Class::Link => transfer(parsed, class, operands, effects),
        Class::Ask(_) | Class::Deny(_) if listed(tables::DESTROY_OPERANDS, program) => {
            effects.touch(Access::WriteTree, operands);
        }
        // `perl -i` and its like rewrite their operands.
        Class::Inline if parsed.has("-i") => effects.touch(Access::Write, operands),
        _ => effects.mention(operands),
    }
}

fn transfer(parsed: &Parsed, class: Class, operands: &[Arg], effects: &mut Effects) {
    let here = Arg::literal(".");
    let (target, sources) = match (parsed.values(Role::Target).next(), operands) {
        (Some(target), sources) => (target, sources),
        (None, [sources @ .., target]) if !sources.is_empty() => (target, sources),
        (None, sources) => (&here, sources),
    };
    let access = match class {
        Class::Move => Access::WriteTree,
        // A later command of the same line could write through the link.
        Class::Link => Access::Write,
        _ => Access::Read,
    };
    effects.touch(Access::Write, [target]);
    let is_discarded = listed("/tmp /tmp/* /dev/*", &target.text);
    for source in sources {
        let source = match target.text.rsplit_once('/') {
            Some((folder, _)) if class == Class::Link && parsed.has("-s") && !source.text.starts_with('/') => {
                source.with_text(format!("{folder}/{}", source.text))
            }
            _ => source.clone(),
        };
        effects.touch(access, [&source]);
        // The target may be a folder, in which the source keeps its name.
        let origin = target.origin.max(source.origin).min(Origin::Computed);
        if !target.text.starts_with("/dev/") {
            let text = format!("{}/{}", target.text, source.file_name());
            effects.paths.push((Access::Write, Arg { text, origin, is_glob: false }));
        }
        if source.text == "/dev/null" || (class == Class::Move && is_discarded && !source.text.starts_with("/tmp/")) {
            effects.object(Concern::Risky, "discards a file's contents", Suggestion::Exact);
        }
    }
}
