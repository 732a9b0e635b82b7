//! Git's global options, and the subcommands whose meaning depends on their operands.

use std::path::PathBuf;

use super::options::Parsed;
use super::tables::DISCARDS_WORK;
use super::{Class, Effects, Inner, Suggestion, look_up};
use crate::files::Access;
use crate::judgement::Concern;
use crate::shell::Arg;
use crate::wildcard::listed;

const HARMLESS_FLAGS: &str = "--no-pager -P -p --paginate --no-optional-locks --no-replace-objects --no-advice \
    --no-lazy-fetch --*-pathspecs";
const VALUED_OPTIONS: &str = "-C -c --git-dir --work-tree --namespace --config-env --attr-source";
/// Settings that name no program and no file.
const HARMLESS_SETTINGS: &str = "user.name=* user.email=* color.* core.quotepath=* core.autocrlf=* core.abbrev=* \
    core.filemode=* core.pager=cat core.pager= core.editor=true pager.*=false log.date=* log.decorate=* advice.* \
    diff.renames=* diff.algorithm=* diff.noprefix=* diff.context=* status.* commit.gpgsign=false \
    init.defaultbranch=* merge.conflictstyle=* gc.auto=0 core.fsmonitor=false";

pub(super) fn examine(args: &[Arg], folders: &[PathBuf], effects: &mut Effects) {
    let mut index = 1;
    while let Some(option) = args.get(index).filter(|arg| arg.text.starts_with('-')) {
        let value = args.get(index + 1).filter(|_| listed(VALUED_OPTIONS, &option.text));
        index += 1 + usize::from(value.is_some());
        match (option.text.as_str(), value) {
            ("-C", Some(folder)) => effects.folders.push(folder.clone()),
            ("-c", Some(setting)) if listed(HARMLESS_SETTINGS, &setting.text.to_ascii_lowercase()) => {}
            (flag, None) if listed(HARMLESS_FLAGS, flag) => {}
            _ => effects.object(Concern::Risky, "overrides git's settings, which can run programs", Suggestion::Exact),
        }
    }
    let Some(subcommand) = args.get(index) else { return };
    let parsed = look_up(&format!("git:{}", subcommand.text), args, index + 1, effects);
    let class = effects.row.map_or(Class::Unknown, |row| row.class);
    effects.writes_git =
        !matches!(class, Class::Query | Class::Text | Class::Search | Class::List | Class::Read | Class::Unknown)
            && subcommand.text != "ls-remote";

    match subcommand.text.as_str() {
        "checkout" if class == Class::Record && checks_out_files(&parsed, folders, &effects.folders) => {
            effects.object(Concern::Destructive, DISCARDS_WORK, Suggestion::Exact);
        }
        "checkout" if parsed.operands.iter().any(|operand| !operand.is_literal()) => {
            effects.object(Concern::Risky, "may overwrite files, as its target is computed", Suggestion::None);
        }
        "submodule" if parsed.operands.first().is_some_and(|first| first.text == "foreach") => {
            let code = Arg::join(&args[index + 1..], " ");
            let code = code
                .with_text(code.text.split_once("foreach").map_or("", |(_, line)| line).replace("--recursive ", ""));
            effects.inner.push(Inner::Script { code, positionals: Vec::new() });
        }
        "reset" if class == Class::Record && moves_branch(&parsed) => {
            effects.object(Concern::Risky, "rewrites history", Suggestion::Exact);
        }
        // `HEAD:.env` names a file too.
        "show" | "cat-file" | "diff" => {
            let files = parsed.operands.iter().filter_map(|it| Some(it.with_text(it.text.split_once(':')?.1)));
            effects.paths.extend(files.map(|file| (Access::Mention, file)));
        }
        _ => {}
    }
}

/// `git checkout X` switches branch or overwrites a file, depending on what X is.
fn checks_out_files(parsed: &Parsed, folders: &[PathBuf], entered: &[Arg]) -> bool {
    let is_file = |name: &str| {
        let enter = |folder: &PathBuf| entered.iter().fold(folder.clone(), |path, next| path.join(&next.text));
        let has_extension =
            name.rsplit_once('.').is_some_and(|(_, end)| end != "x" && end.chars().all(char::is_alphabetic));
        has_extension
            || listed("*/ :* .*", name)
            || name.contains(['*', '?', '['])
            || folders.iter().any(|folder| enter(folder).join(name).symlink_metadata().is_ok())
    };
    match parsed.operands.as_slice() {
        operands if parsed.before_separator.is_some_and(|before| before < operands.len()) => true,
        [] => false,
        [only] => parsed.before_separator.is_none() && !parsed.has("-b") && is_file(&only.text),
        _ => true,
    }
}

/// `git reset X` unstages a file or moves the branch, depending on what X is.
fn moves_branch(parsed: &Parsed) -> bool {
    let [only] = parsed.operands.as_slice() else { return false };
    let is_file = only.text.rsplit_once('.').is_some_and(|(_, end)| end.chars().all(char::is_alphabetic));
    parsed.before_separator != Some(0) && only.text != "HEAD" && !is_file && !only.text.ends_with('/')
}
