//! Walks a shell line and reports on everything that it would run, read and write.

mod builtins;
mod command;
mod environment;
mod expand;
mod parse;
mod scan;
mod walk;

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use brush_parser::ast;

pub(crate) use self::expand::{Arg, Origin};
pub(crate) use self::parse::is_single_command;
use self::parse::{Refusal, rough_commands};
use crate::Policy;
use crate::judgement::{Concern, Report, quote};

/// The longest argument that Linux passes to `bash -c`.
const LONGEST_LINE: usize = 128 * 1024;
/// Substitutions, wrappers, scripts and function calls inside one another.
const DEEPEST: usize = 16;
/// Words, paths and kilobytes of text in one judgement, as loops and functions are walked repeatedly.
const MOST_STEPS: usize = 20_000;
const MOST_GLOB_ENTRIES: usize = 2_000;
const ROOMY_STACK: usize = 64 << 20;

pub(crate) fn examine(policy: &Policy, line: &str) -> Report {
    // The parser recurses, so a line that could nest far gets a stack whose size does not depend on the caller.
    if line.len() < 512 && line.matches(['(', '{', '[', '!']).count() <= 8 {
        return Walker::new(policy).examine(line);
    }
    std::thread::scope(|scope| {
        let roomy = std::thread::Builder::new().stack_size(ROOMY_STACK);
        roomy.spawn_scoped(scope, || Walker::new(policy).examine(line)).ok()?.join().ok()
    })
    .unwrap_or_else(|| Report::forbidden("the policy broke on this line; write it more simply"))
}

/// What a subshell inherits and cannot change for its parent.
#[derive(Debug, Clone, Default)]
struct Scope {
    /// Every folder that the shell may be in. Empty when that is unknown.
    folders: Vec<PathBuf>,
    previous_folders: Vec<PathBuf>,
    /// Where the shell still is if a `cd` to a missing folder failed.
    left_behind: Vec<PathBuf>,
    variables: HashMap<String, Arg>,
    functions: HashMap<String, Rc<ast::FunctionBody>>,
}

struct Walker<'a> {
    policy: &'a Policy,
    report: Report,
    scope: Scope,
    /// Inside something that may not run, or may run again.
    in_branch: bool,
    calling: Vec<String>,
    depth: usize,
    steps: usize,
    glob_entries: usize,
    refusal: Option<Refusal>,
    /// A secret file that the line names without reading it, as `find -name .env` does.
    named_secret: Option<String>,
    reads_computed_path: bool,
}

impl<'a> Walker<'a> {
    fn new(policy: &'a Policy) -> Self {
        Self {
            policy,
            report: Report::default(),
            scope: Scope { folders: vec![policy.files.workspace.clone()], ..Scope::default() },
            in_branch: false,
            calling: Vec::new(),
            depth: 0,
            steps: 0,
            glob_entries: MOST_GLOB_ENTRIES,
            refusal: None,
            named_secret: None,
            reads_computed_path: false,
        }
    }

    fn examine(mut self, line: &str) -> Report {
        self.script(line);
        if self.refusal == Some(Refusal::Unparsable) {
            // Bash may accept what the parser does not, and it runs the lines before a syntax error.
            rough_commands(line).for_each(|args| self.run(&args, None));
        }
        if let (Some(secret), true) = (&self.named_secret, self.reads_computed_path) {
            self.report.add(Concern::Risky, format!("{} may hold secrets, and the line may read it", quote(secret)));
        }
        if let Some(refusal) = self.refusal {
            self.report.findings.insert(0, refusal.finding());
        }
        if self.policy.checks.is_line(line) && self.refusal.is_none() {
            self.report.findings.retain(|finding| !finding.concern.is_default());
            self.report.add(Concern::None, format!("{} is one of the project's checks", quote(line)));
            self.report.may_write = true;
            self.report.hosts.clear();
            self.report.registries.clear();
        }
        self.report
    }

    fn script(&mut self, text: &str) {
        if !self.spend(text.len() / 128) {
            return;
        }
        self.nested(|walker| match parse::parse(text) {
            Ok(program) => program.complete_commands.iter().for_each(|list| walker.list(list)),
            Err(refusal) => walker.refuse(refusal),
        });
    }

    fn refuse(&mut self, refusal: Refusal) {
        self.refusal = self.refusal.max(Some(refusal));
    }

    /// Counts work, and says whether to go on.
    fn spend(&mut self, extra_steps: usize) -> bool {
        self.steps += 1 + extra_steps;
        if self.steps > MOST_STEPS {
            self.refuse(Refusal::TooComplex);
        }
        self.steps <= MOST_STEPS
    }

    fn nested(&mut self, walk: impl FnOnce(&mut Self)) {
        if self.depth == DEEPEST {
            return self.refuse(Refusal::TooComplex);
        }
        self.depth += 1;
        walk(self);
        self.depth -= 1;
    }

    fn subshell(&mut self, walk: impl FnOnce(&mut Self)) {
        if self.spend(self.scope.variables.len() / 8) {
            let outer = self.scope.clone();
            walk(self);
            self.scope = outer;
        }
    }

    /// Walks something that may be skipped.
    fn branch(&mut self, walk: impl FnOnce(&mut Self)) {
        let (folders, was_in_branch) = (self.scope.folders.clone(), std::mem::replace(&mut self.in_branch, true));
        walk(self);
        self.in_branch = was_in_branch;
        self.may_also_be_in(folders);
    }

    fn may_also_be_in(&mut self, others: Vec<PathBuf>) {
        const MOST_FOLDERS: usize = 16;
        let folders = &mut self.scope.folders;
        let is_unknown = folders.is_empty() || others.is_empty();
        folders.extend(others);
        folders.sort();
        folders.dedup();
        if is_unknown || folders.len() > MOST_FOLDERS {
            folders.clear();
        }
    }
}
