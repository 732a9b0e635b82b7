//! Programs that run another command, which is then judged in its own right.

use std::path::PathBuf;

use super::find::fill;
use super::tables::{self, NPM, PYPI};
use super::{Class, Effects, Inner, Suggestion};
use crate::files::Access;
use crate::judgement::Concern;
use crate::shell::{Arg, Origin};
use crate::wildcard::listed;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Changes nothing that matters.
    Plain,
    /// Takes one operand of its own first.
    AfterOperand,
    /// Adds arguments from its input.
    Appends,
    /// Joins its arguments into a line for a shell.
    Joins,
    /// Runs a tool of the project's, or downloads it from these registries.
    Fetches(&'static str),
    /// Does more than the policy can follow.
    Unclear,
    Elevates,
}

#[derive(Debug)]
pub(crate) struct Wrapper {
    pub programs: &'static str,
    pub subcommands: &'static str,
    /// The options that take a value.
    pub valued: &'static str,
    pub kind: Kind,
}

const fn wrapper(programs: &'static str, subcommands: &'static str, valued: &'static str, kind: Kind) -> Wrapper {
    Wrapper { programs, subcommands, valued, kind }
}

pub(crate) const WRAPPERS: &[Wrapper] = &[
    wrapper("command builtin nohup setsid busybox chronic unbuffer caffeinate cross-env", "", "", Kind::Plain),
    wrapper("env", "", "-u --unset -C --chdir -S --split-string -a --argv0", Kind::Plain),
    wrapper("exec", "", "-a", Kind::Plain),
    wrapper("time", "", "-f --format -o --output", Kind::Plain),
    wrapper("nice ionice", "", "-n --adjustment -c --class --classdata", Kind::Plain),
    wrapper("stdbuf", "", "-i -o -e", Kind::Plain),
    wrapper("xvfb-run", "", "-s -n -e -f", Kind::Plain),
    wrapper("timeout gtimeout", "", "-s --signal -k --kill-after", Kind::AfterOperand),
    wrapper("taskset chrt", "", "", Kind::AfterOperand),
    wrapper("flock", "", "-w --timeout -E", Kind::AfterOperand),
    wrapper("rustup", "run", "", Kind::AfterOperand),
    wrapper("xargs", "", "-I -n -P -L -d -E -s -a --arg-file --max-args --max-procs --delimiter", Kind::Appends),
    wrapper("watch", "", "-n --interval", Kind::Joins),
    wrapper("uv", "run", "--with --python -p --project --directory --package --group --extra --env-file", Kind::Plain),
    wrapper("poetry pipenv pdm rye hatch pixi", "run", "", Kind::Plain),
    wrapper("conda mamba micromamba", "run", "-n --name -p --prefix", Kind::Plain),
    wrapper("bundle pnpm yarn rbenv pyenv asdf composer", "exec", "", Kind::Plain),
    wrapper("npx bunx pnpx", "", "-p --package -c --call", Kind::Fetches(NPM)),
    wrapper("npm bun", "exec x", "-p --package -c --call -w --workspace", Kind::Fetches(NPM)),
    wrapper("strace ltrace valgrind unshare nsenter fakeroot proxychains torsocks", "", "-o -e -p -s", Kind::Unclear),
    wrapper("parallel entr hyperfine script dotenv bwrap firejail systemd-run", "", "-j -w -e", Kind::Unclear),
    wrapper(
        "sudo doas pkexec run0 su runuser chroot sudoedit",
        "",
        "-u -g -C -D -h -p -U --user --group",
        Kind::Elevates,
    ),
];

/// Modules that `python -m` runs as the program of the same name.
const PYTHON_MODULES: &str = "pytest unittest doctest mypy pyright ruff black isort flake8 pylint pyflakes pycodestyle \
    bandit coverage tox nox pip poetry uv pipx twine compileall py_compile json.tool venv ensurepip";

pub(crate) fn is_shell(program: &str) -> bool {
    listed("sh bash dash zsh ksh ash", program)
}

pub(super) fn is_wrapper(program: &str) -> bool {
    is_shell(program) || WRAPPERS.iter().any(|wrapper| listed(wrapper.programs, program))
}

/// Notes what a wrapper runs, and says whether the command was one.
pub(super) fn unwrap(program: &str, args: &[Arg], folders: &[PathBuf], effects: &mut Effects) -> bool {
    let second = args.get(1).map_or("", |arg| arg.text.as_str());
    match program {
        _ if is_shell(program) => return shell(args, effects),
        "python" | "coverage" => return python_module(args, effects),
        "command" if listed("-v -V -pv", second) => return true,
        "fd" => return fd_command(args, effects),
        _ => {}
    }
    let is_it =
        |it: &&Wrapper| listed(it.programs, program) && (it.subcommands.is_empty() || listed(it.subcommands, second));
    let Some(wrapper) = WRAPPERS.iter().find(is_it) else { return false };

    let mut offset = if wrapper.subcommands.is_empty() { 1 } else { 2 };
    let mut placeholder = None;
    let mut awaits_operand = wrapper.kind == Kind::AfterOperand;
    while let Some(word) = args.get(offset) {
        if word.text.starts_with('-') {
            let (name, value, length) = read_option(&args[offset..], wrapper.valued);
            apply_option(program, &name, value.as_ref(), &args[(offset + length).min(args.len())..], effects);
            if wrapper.kind == Kind::Appends && listed("-I -i --replace", &name) {
                placeholder = Some(value.map_or("{}".into(), |value| value.text));
            }
            offset += length;
            continue;
        } else if word.text.contains('=') && listed("env cross-env sudo", program) {
            effects.assignments.push(word.clone());
        } else if std::mem::take(&mut awaits_operand) {
            effects.touch(Access::Write, (program == "flock").then_some(word));
        } else {
            break;
        }
        offset += 1;
    }
    let mut inner = args.get(offset..).unwrap_or_default().to_vec();
    match (wrapper.kind, placeholder) {
        (Kind::Elevates, _) => {
            effects.object(Concern::Destructive, "runs with another user's rights", Suggestion::Exact)
        }
        (Kind::Unclear, _) => {
            effects.object(Concern::Unknown, "runs other commands in its own way", Suggestion::Exact);
            let lines = inner.iter().filter(|arg| arg.text.contains(' '));
            effects.inner.extend(lines.map(script));
        }
        _ if inner.is_empty() && program == "env" => {
            effects.object(Concern::Unknown, "prints the whole environment", Suggestion::Exact);
        }
        _ if inner.is_empty() => {}
        (Kind::Joins, _) => effects.inner.push(script(&Arg::join(&std::mem::take(&mut inner), " "))),
        (Kind::Appends, Some(placeholder)) => {
            inner = inner.iter().map(|arg| fill(arg, &placeholder, "$input")).collect()
        }
        (Kind::Appends, None) => inner.push(Arg::unknown("input", Origin::Computed)),
        (Kind::Fetches(registries), _) if !is_at_hand(&inner[0].text, folders) => {
            effects.install(registries, Suggestion::Prefix(offset + 1));
        }
        _ => {}
    }
    effects.inner.push(Inner::Command { args: inner, offset });
    true
}

fn script(code: &Arg) -> Inner {
    Inner::Script { code: code.clone(), positionals: Vec::new() }
}

/// The option that `words` start with, its value, and how many words they take.
fn read_option(words: &[Arg], valued: &str) -> (String, Option<Arg>, usize) {
    let word = &words[0];
    let (name, attached) = if word.text.starts_with("--") {
        word.text.split_once('=').map_or((word.text.clone(), ""), |(name, value)| (name.to_owned(), value))
    } else {
        let letters =
            word.text.char_indices().skip(1).map(|(at, c)| (format!("-{c}"), &word.text[at + c.len_utf8()..]));
        letters.take(16).find(|(name, _)| listed(valued, name)).unwrap_or((word.text.clone(), ""))
    };
    match attached {
        "" if listed(valued, &name) => (name, words.get(1).cloned(), 2),
        "" => (name, None, 1),
        value => (name, Some(word.with_text(value)), 1),
    }
}

fn apply_option(program: &str, name: &str, value: Option<&Arg>, rest: &[Arg], effects: &mut Effects) {
    match (program, name, value) {
        ("env", "-C" | "--chdir", Some(folder)) | ("uv", "--directory" | "--project", Some(folder)) => {
            effects.folders.push(folder.clone());
        }
        ("env", "-S" | "--split-string", Some(line)) => {
            effects.inner.push(script(&Arg::join(&[std::slice::from_ref(line), rest].concat(), " ")));
        }
        ("npx" | "npm", "-c" | "--call", Some(line)) => effects.inner.push(script(line)),
        ("flock" | "su" | "runuser", "-c" | "--command", None) => effects.inner.extend(rest.first().map(script)),
        ("time" | "strace", "-o" | "--output", _) | ("xvfb-run", "-e" | "-f", _) => effects.touch(Access::Write, value),
        ("xargs", "-a" | "--arg-file", _) | ("uv", "--env-file", _) => effects.touch(Access::Read, value),
        ("uv", ..) if name.starts_with("--with") => effects.install(PYPI, Suggestion::Exact),
        ("npx" | "npm" | "bunx", "-y" | "--yes" | "-p" | "--package", _) => effects.install(NPM, Suggestion::Exact),
        _ => {}
    }
}

/// Whether `npx` finds a tool without a download. A known check is taken to be one of the project's dependencies.
fn is_at_hand(tool: &str, folders: &[PathBuf]) -> bool {
    let is_check = tables::rows(tool).iter().any(|row| matches!(row.class, Class::Check | Class::Format));
    let is_installed = |folder: &PathBuf| folder.join("node_modules/.bin").join(tool).is_file();
    (is_check && listed(tables::NODE_TOOLS, tool)) || (!tool.contains('/') && folders.iter().any(is_installed))
}

fn shell(args: &[Arg], effects: &mut Effects) -> bool {
    let (mut index, mut letters) = (1, String::new());
    while let Some(option) = args.get(index).map(|arg| arg.text.as_str()).filter(|it| it.starts_with(['-', '+'])) {
        index += 1;
        if listed("--rcfile --init-file", option) {
            effects.object(Concern::Unknown, "loads a script", Suggestion::Exact);
            index += 1;
        } else if !option.starts_with("--") {
            letters.extend(option.strip_prefix('-'));
            index += option.matches(['o', 'O']).count();
        }
    }
    match args.get(index) {
        Some(code) if letters.contains('c') => {
            effects.inner.push(Inner::Script { code: code.clone(), positionals: args[index + 1..].to_vec() });
        }
        // A syntax check, unless a later `+n` turns it off again.
        Some(_) if letters == "n" && index == 2 => effects.touch(Access::Read, &args[index..]),
        Some(_) if !letters.contains('s') => return false,
        _ => effects.object(Concern::Unknown, "runs whatever it reads", Suggestion::None),
    }
    true
}

fn python_module(args: &[Arg], effects: &mut Effects) -> bool {
    let mut index = 1;
    while let Some(word) = args.get(index) {
        match word.text.as_str() {
            "-W" | "-X" => index += 2,
            "run" if args[0].file_name() == "coverage" => index += 1,
            flag if listed("-u -B -I -O -OO -E -s -S -q -b -bb -W* -X* --branch --source=*", flag) => index += 1,
            _ => break,
        }
    }
    let Some([flag, rest @ ..]) = args.get(index..) else { return false };
    let (inner, offset) = match flag.text.strip_prefix("-m") {
        Some("") => (rest.to_vec(), index + 1),
        Some(module) => ([&[flag.with_text(module)], rest].concat(), index),
        None => return false,
    };
    match inner.first() {
        Some(module) if listed(PYTHON_MODULES, &module.text) => {
            effects.inner.push(Inner::Command { args: inner, offset })
        }
        _ => {
            effects.object(Concern::Unknown, "runs a module that is not known", Suggestion::Prefix(offset + 1));
            effects.mention(rest);
        }
    }
    true
}

/// `fd … -x COMMAND` is a search and a command.
fn fd_command(args: &[Arg], effects: &mut Effects) -> bool {
    let runs = |arg: &Arg| {
        listed("--exec --exec-batch", &arg.text)
            || (listed("-*x -*X", &arg.text) && arg.text.len() <= 5 && !arg.text.starts_with("--"))
    };
    let Some(index) = args.iter().position(runs) else { return false };
    super::look_up("fd", &args[..index], 1, effects);
    if args[index..].iter().skip(1).any(|arg| arg.text == ";") {
        effects.object(Concern::Unknown, "runs several commands", Suggestion::Exact);
    }
    let mut inner: Vec<_> = args[index + 1..].iter().map(|arg| fill(arg, "{", "$found")).collect();
    inner.push(Arg::unknown("found", Origin::Computed));
    effects.inner.push(Inner::Command { args: inner, offset: index + 1 });
    true
}
