//! One built-in rule, and the small pattern language that the tables use.

use super::options::Parsed;
use crate::wildcard::{self, listed};

/// What a command does. Everything before `Unknown` is allowed, if its paths are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    /// Its arguments are not paths.
    Text,
    /// Shows information, and its arguments may be paths.
    Query,
    List,
    Read,
    /// Takes a pattern or a script, then files to read.
    Search,
    /// Takes a script, then files to change.
    Rewrite,
    /// Reads its first operand and writes its second.
    Filter,
    Write,
    /// Takes a mode, then files to change.
    Mode,
    Copy,
    Move,
    Link,
    /// Builds, tests or lints the project.
    Check,
    /// A check that rewrites its operands.
    Format,
    /// Changes git's data and loses nothing.
    Record,
    Unknown,
    Inline,
    Network,
    /// Downloads packages from these registries.
    Install(&'static str),
    Ask(&'static str),
    Push,
    Deny(&'static str),
}

#[derive(Debug)]
pub(crate) struct Row {
    /// The programs that it is for. Git's subcommands are written `git:log`.
    pub programs: &'static str,
    /// Terms that must all hold, each a list of `a|b*` alternatives:
    ///
    /// - a word matches the next operand, and with `...` after it all that remain; `<check>` is any check's name;
    /// - `-x` needs that option, anywhere;
    /// - `$` needs that no operand remains, and `$$` that there are no options either.
    pub pattern: &'static str,
    pub class: Class,
    /// A command that this row, and no earlier one, decides.
    #[cfg(test)]
    pub example: &'static str,
}

pub(super) const fn row(programs: &'static str, pattern: &'static str, class: Class, _example: &'static str) -> Row {
    Row {
        programs,
        pattern,
        class,
        #[cfg(test)]
        example: _example,
    }
}

impl Row {
    pub(super) fn matches(&self, parsed: &Parsed) -> bool {
        let mut operands = parsed.operands.iter().map(|operand| operand.text.as_str());
        let is_any = |term: &str, word: &str| {
            term.split('|')
                .any(|choice| if choice == "<check>" { is_check_name(word) } else { wildcard::matches(choice, word) })
        };
        self.pattern.split_ascii_whitespace().all(|term| match (term, term.strip_suffix("...")) {
            ("$", _) => operands.next().is_none(),
            ("$$", _) => operands.next().is_none() && parsed.options.is_empty(),
            _ if term.starts_with('-') => term.split('|').any(|option| parsed.has(option)),
            (_, Some(term)) => operands.all(|word| is_any(term, word)),
            (_, None) => operands.next().is_some_and(|word| is_any(term, word)),
        })
    }

    /// How many leading operands name the subcommand, and so are not paths.
    pub(super) fn subcommand_length(&self) -> usize {
        let names = |term: &&str| !term.starts_with(['$', '*']) && !term.ends_with("...");
        self.pattern.split_ascii_whitespace().filter(|term| !term.starts_with('-')).take_while(names).count()
    }
}

/// Whether a script or target is, by its name, a build, a test or a lint: `test:unit`, but not `build-and-deploy`.
fn is_check_name(name: &str) -> bool {
    const CHECKS: &str = "test* *test check* lint* build compile* assemble* typecheck tsc fmt format verify validate \
        vet clippy eslint prettier jest mocha mypy ruff spotless* ktlint* detekt* stylelint rubocop analyze";
    // These only say so on their own: `kill-all` is no check.
    const WHOLE_NAMES: &str = "all types unit integration e2e spec cov cover coverage bench benchmark doc docs";
    const RISKS: &str = "*deploy* *publish* *push* *install* *upload* *clean* *reset* *drop* *migrat* *docker* *purge* \
        *destroy* *delete* *nuke* *wipe* checkout latest";
    let name = name.to_ascii_lowercase();
    let mut parts = name.split([':', '-', '_', '.']);
    (listed(WHOLE_NAMES, &name) || parts.clone().any(|part| listed(CHECKS, part)))
        && !parts.any(|part| listed(RISKS, part))
        && !name.contains(['/', '$'])
}
