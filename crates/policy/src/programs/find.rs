//! `find`, whose expression can delete, write and run commands.

use super::{Effects, Inner, Suggestion};
use crate::files::Access;
use crate::judgement::Concern;
use crate::shell::{Arg, Origin};
use crate::wildcard::listed;

const DELETES: &str = "deletes files recursively";

pub(super) fn examine(args: &[Arg], effects: &mut Effects) {
    let first = 1 + args[1..].iter().take_while(|arg| listed("-H -L -P -O* --", &arg.text)).count();
    let count = args[first..].iter().take_while(|arg| !arg.text.starts_with(['-', '(', '!'])).count();
    let here = [Arg::literal(".")];
    let roots = if count == 0 { &here[..] } else { &args[first..first + count] };
    effects.touch(Access::List, roots);

    let mut index = first + count;
    let mut is_opaque = roots.iter().any(|root| root.origin == Origin::Opaque);
    while let Some(word) = args.get(index) {
        index += 1;
        match word.text.as_str() {
            "-delete" => {
                effects.object(Concern::Destructive, DELETES, Suggestion::Exact);
                effects.touch(Access::Write, roots);
            }
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => effects.touch(Access::Write, args.get(index)),
            "-files0-from" => effects.touch(Access::Read, args.get(index)),
            "-name" | "-iname" | "-path" | "-ipath" | "-regex" | "-printf" => {
                let is_excluded = listed("-not !", &args[index - 2].text);
                effects.names.extend(args.get(index).filter(|_| !is_excluded).cloned());
                index += 1;
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let ends = |at: &usize| args[*at].text == ";" || (args[*at].text == "+" && args[at - 1].text == "{}");
                let end = (index..args.len()).find(ends).unwrap_or(args.len());
                run_on_found(&args[index..end], index, roots, effects);
                index = end + 1;
            }
            _ => is_opaque |= word.origin == Origin::Opaque,
        }
    }
    if is_opaque {
        effects.object(Concern::Unknown, "has arguments that are only known when it runs", Suggestion::None);
    }
}

fn run_on_found(command: &[Arg], offset: usize, roots: &[Arg], effects: &mut Effects) {
    const MOST_ROOTS: usize = 32;
    if roots.len() > MOST_ROOTS {
        effects.object(Concern::Risky, "searches too many folders to judge", Suggestion::None);
    }
    if command.first().is_some_and(|program| listed("rm unlink", program.file_name())) {
        effects.object(Concern::Destructive, DELETES, Suggestion::Exact);
    }
    for root in roots.iter().take(MOST_ROOTS) {
        let found = format!("{}/$found", root.text.trim_end_matches('/'));
        let args = command.iter().map(|arg| fill(arg, "{}", &found)).collect();
        effects.inner.push(Inner::Command { args, offset });
    }
}

/// Puts an unknown file name in the place of a placeholder.
pub(super) fn fill(arg: &Arg, placeholder: &str, name: &str) -> Arg {
    if placeholder.is_empty() || !arg.text.contains(placeholder) {
        return arg.clone();
    }
    Arg { text: arg.text.replacen(placeholder, name, 8), origin: arg.origin.max(Origin::Computed), is_glob: false }
}
