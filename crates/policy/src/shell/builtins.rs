//! The builtins that change the shell's own state.

use std::path::{Path, PathBuf};

use super::walk::is_positional;
use super::{Arg, Origin, Walker};
use crate::files::Access;
use crate::judgement::{Concern, quote};
use crate::resolve;

pub(super) fn declares(program: &str) -> bool {
    matches!(program, "export" | "declare" | "typeset" | "local" | "readonly")
}

impl Walker<'_> {
    /// Judges a command if it is such a builtin, and says whether it was.
    pub(super) fn builtin(&mut self, args: &[Arg]) -> bool {
        let (program, rest) = (args[0].text.as_str(), &args[1..]);
        let is_option = |arg: &&Arg| arg.text.len() > 1 && arg.text.starts_with('-');
        let mut operands = rest.iter().filter(|arg| !is_option(arg));
        match program {
            "cd" | "pushd" => match operands.next() {
                Some(target) if target.text != "-" => self.change_folder(target),
                None if program == "cd" => self.change_folder(&Arg::literal(self.policy.files.home.to_string_lossy())),
                _ => self.go_back(),
            },
            "popd" => self.go_back(),
            "eval" => self.evaluate(&Arg::join(rest, " ")),
            "trap" => operands.next().into_iter().filter(|it| it.text != "-").for_each(|code| {
                self.subshell(|walker| walker.evaluate(code));
            }),
            "shift" => self.forget_positionals(),
            "set" if rest.is_empty() => return false,
            "set" => {
                let is_setting = |index: usize| index > 0 && rest[index - 1].text.ends_with('o');
                if rest
                    .iter()
                    .enumerate()
                    .any(|(index, arg)| arg.text == "--" || !(arg.text.starts_with(['-', '+']) || is_setting(index)))
                {
                    self.forget_positionals();
                }
            }
            "read" | "mapfile" | "readarray" | "getopts" | "unset" => {
                if rest.iter().filter(is_option).any(|option| option.text.contains('C')) {
                    return false;
                }
                let origin = if program == "unset" { Origin::Opaque } else { Origin::Computed };
                for name in operands {
                    self.note_subscript(name);
                    if program == "unset" && name.text != "PATH" {
                        self.scope.variables.insert(name.text.clone(), Arg::unknown(&name.text, origin));
                    } else {
                        self.assign(&name.text, Arg::unknown("input", origin));
                    }
                }
            }
            "printf" if rest.first().is_some_and(|first| first.text.starts_with("-v")) => {
                let name = Some(&rest[0].text[2..]).filter(|name| !name.is_empty());
                let name = name.or(rest.get(1).map(|arg| arg.text.as_str())).unwrap_or_default();
                rest.iter().for_each(|arg| self.note_subscript(arg));
                self.assign(name, Arg::unknown(name, Origin::Opaque));
            }
            "let" | "test" | "[" => rest.iter().for_each(|arg| self.note_subscript(arg)),
            _ if declares(program) => {
                // Without names it prints the environment, and `-n` makes one variable stand for another.
                if operands.clone().next().is_none() || rest.iter().filter(is_option).any(|it| it.text.contains('n')) {
                    return false;
                }
                operands.for_each(|operand| self.declare(operand));
            }
            _ => return false,
        }
        true
    }

    /// Judges `NAME=value` given as an argument.
    pub(super) fn declare(&mut self, operand: &Arg) {
        self.note_subscript(operand);
        let (name, value) = operand.text.split_once('=').unzip();
        if name.unwrap_or(&operand.text).contains('$') {
            self.report
                .add(Concern::Risky, format!("{} sets variables whose names are computed", quote(&operand.text)));
        } else if let (Some(name), Some(value)) = (name, value) {
            let bare = name.split(['+', '[']).next().unwrap_or(name);
            let value = operand.with_text(value);
            self.assign(bare, if bare == name { value } else { Arg { origin: Origin::Opaque, ..value } });
        }
    }

    pub(super) fn evaluate(&mut self, code: &Arg) {
        if !code.is_literal() || code.is_glob {
            self.report.add(Concern::Unknown, format!("{} runs code that is computed", quote(&code.text)));
        }
        self.script(&code.text);
    }

    fn forget_positionals(&mut self) {
        self.scope.variables.retain(|name, _| !is_positional(name));
        for name in "@123456789".chars().map(String::from) {
            self.scope.variables.insert(name.clone(), Arg::unknown(&name, Origin::Opaque));
        }
    }

    pub(super) fn change_folder(&mut self, target: &Arg) {
        self.path(Access::Read, target);
        let enter = |folder: &PathBuf| resolve(folder, Path::new(&target.text)).ok();
        let root = [PathBuf::from("/")];
        let starts = if target.text.starts_with('/') { &root[..] } else { &self.scope.folders };
        let entered: Option<Vec<_>> = starts.iter().map(enter).collect();
        let is_known = target.is_literal() && !(target.is_glob && may_match_hidden(target));
        let entered = entered.filter(|_| is_known).unwrap_or_default();
        let left = std::mem::replace(&mut self.scope.folders, entered);
        if !self.scope.folders.iter().all(|folder| folder.is_dir()) {
            self.scope.left_behind.extend(left.iter().cloned());
        }
        self.scope.previous_folders = left;
    }

    /// Only one step of history is kept, so going back twice leaves the folder unknown.
    fn go_back(&mut self) {
        self.scope.folders = std::mem::take(&mut self.scope.previous_folders);
    }
}

fn may_match_hidden(glob: &Arg) -> bool {
    glob.text.split('/').any(|part| part.starts_with('.') && part.contains(['*', '?', '[']))
}
