//! Judges one simple command: the user's rules, the program's effects, its paths and what it runs in turn.

use std::path::Path;

use super::{Arg, Origin, Walker};
use crate::files::Access;
use crate::judgement::{Concern, Finding, quote};
use crate::paths::{expand_glob, widen};
use crate::places;
use crate::programs::{self, Class, Effects, Inner, Row, Suggestion};
use crate::rules::{self, Grant};
use crate::wildcard::{self, listed};

/// Folders in which a project keeps its tools, and the launchers that projects check in.
const PROJECT_TOOLS: &str = "*node_modules/.bin/* *venv/bin/* env/bin/* vendor/bin/* gradlew mvnw bin/rails bin/rspec \
    bin/rubocop bin/rake";
/// Tried against a glob for hidden files, which may name them before they exist.
const TELLING_NAMES: &[&str] = &[".env", ".env.local", ".envrc", ".ssh"];

impl Walker<'_> {
    /// `inherited` is the rule that matched a wrapper and spelled out this command too.
    pub(super) fn run(&mut self, args: &[Arg], inherited: Option<Grant>) {
        if args.is_empty() || !self.spend(args.len() / 4) {
            return;
        }
        self.report.findings.extend(self.policy.commands.objection(args));
        if args[0].is_literal() && self.builtin(args) {
            return;
        }
        let grant = self.policy.commands.grant(args).or(inherited);
        let start = self.report.findings.len();
        self.apply(args, grant);
        if !programs::is_known(args[0].file_name()) {
            self.suspect_wrapper(args, grant.is_some());
        }
        if self.is_check(args, start) {
            self.drop_findings(start, |concern| concern == Concern::Unknown);
        }
    }

    /// An unknown program may be a wrapper, so a denied command among its arguments is denied too.
    fn suspect_wrapper(&mut self, args: &[Arg], is_granted: bool) {
        const MOST_OWN_ARGUMENTS: usize = 8;
        for tail in (1..args.len()).take(MOST_OWN_ARGUMENTS).map(|start| &args[start..]) {
            let objection = self.policy.commands.objection(tail);
            self.report.findings.extend(objection.filter(|_| tail[0].is_literal()));
            // A lone word such as `reboot` is more likely the program's own subcommand.
            if tail.len() > 1
                && !is_granted
                && let Some((Concern::Destructive, why, _)) = programs::effects(tail, &self.scope.folders).objection
                && self.policy.commands.grant(tail).is_none()
            {
                let reason = format!("{} {why}", quote(&Arg::join(tail, " ").text));
                self.report
                    .findings
                    .push(Finding::new(Concern::Destructive, reason).lifted_by(rules::suggest(args, None)));
            }
        }
    }

    /// Whether a command is unknown only in the way that one of the project's checks is.
    fn is_check(&mut self, args: &[Arg], start: usize) -> bool {
        let unknowns = |findings: &[Finding]| findings.iter().filter(|it| it.concern == Concern::Unknown).count();
        let found = unknowns(&self.report.findings[start..]);
        let at_root = self.scope.folders == [self.policy.files.workspace.as_path()];
        let Some(length) = self.policy.checks.prefix_of(args, at_root).filter(|_| found > 0) else { return false };
        let report = std::mem::take(&mut self.report);
        self.subshell(|walker| walker.apply(&args[..length], None));
        let of_check = std::mem::replace(&mut self.report, report);
        found <= unknowns(&of_check.findings) && args[length..].iter().all(|arg| arg.origin != Origin::Opaque)
    }

    fn drop_findings(&mut self, start: usize, unwanted: impl Fn(Concern) -> bool) {
        let later = self.report.findings.split_off(start);
        self.report.findings.extend(later.into_iter().filter(|finding| !unwanted(finding.concern)));
    }

    fn apply(&mut self, args: &[Arg], grant: Option<Grant>) {
        let mut effects = programs::effects(args, &self.scope.folders);
        self.doubt_program(&args[0], &mut effects);
        if effects.folders.is_empty() && effects.assignments.is_empty() {
            return self.record(args, effects, grant);
        }
        self.subshell(|walker| {
            effects.folders.iter().for_each(|folder| walker.change_folder(folder));
            effects.assignments.iter().for_each(|assignment| walker.declare(assignment));
            walker.record(args, effects, grant);
        });
    }

    /// A program is only what its name says if it is found on `PATH` or among installed tools.
    fn doubt_program(&self, program: &Arg, effects: &mut Effects) {
        let is_trusted = match program.text.rsplit_once('/') {
            _ if !program.is_literal() => false,
            None => true,
            Some((folder, _)) if folder.starts_with('/') => self.policy.files.is_installed(Path::new(folder)),
            Some(_) => listed(PROJECT_TOOLS, program.text.trim_start_matches("./")),
        };
        if !is_trusted {
            effects.object(Concern::Unknown, "is not a known program", Suggestion::Prefix(1));
            effects.paths.push((Access::Mention, program.clone()));
        }
    }

    fn record(&mut self, args: &[Arg], mut effects: Effects, grant: Option<Grant>) {
        let workspace = &self.policy.files.workspace;
        let folders = &self.scope.folders;
        if effects.runs_project && (folders.is_empty() || !folders.iter().all(|it| it.starts_with(workspace))) {
            effects.object(Concern::Unknown, "may run code from outside the workspace", Suggestion::Exact);
        }
        let reads =
            |row: &Row| matches!(row.class, Class::Text | Class::Query | Class::List | Class::Read | Class::Search);
        self.report.may_write |= effects.objection.is_some() || !effects.row.is_none_or(reads);
        let command = || quote(&Arg::join(args, " ").text);
        match (effects.objection, grant) {
            (Some(_), Some(_)) => self.report.add(Concern::None, format!("{} is allowed by a rule", command())),
            (Some((concern, why, suggestion)), None) => {
                let rule = match suggestion {
                    Suggestion::None => None,
                    Suggestion::Exact => rules::suggest(args, None),
                    Suggestion::Prefix(length) => rules::suggest(args, Some(length)),
                };
                self.report.findings.push(Finding::new(concern, format!("{} {why}", command())).lifted_by(rule));
            }
            (None, _) => {}
        }
        self.report.hosts.append(&mut effects.hosts);
        self.report.registries.append(&mut effects.registries);
        self.report.writes_git |= effects.writes_git;

        let start = self.report.findings.len();
        effects.names.iter().for_each(|name| self.note_secret(name));
        effects.paths.iter().for_each(|(access, path)| self.path(*access, path));
        match grant {
            Some(Grant { exact: true, .. }) => self.drop_findings(start, Concern::is_default),
            Some(_) => self.drop_findings(start, |concern| concern == Concern::Unknown),
            None => {}
        }
        for inner in effects.inner {
            self.nested(|walker| match inner {
                Inner::Command { args, offset } => {
                    let grant = grant.filter(|grant| grant.spelled > offset);
                    walker.run(&args, grant.map(|grant| Grant { spelled: grant.spelled - offset, ..grant }));
                }
                Inner::Script { code, positionals } => walker.child_shell(&code, &positionals),
            });
        }
    }

    pub(super) fn child_shell(&mut self, code: &Arg, positionals: &[Arg]) {
        self.subshell(|walker| {
            // The child sees only what was exported, which is not tracked.
            walker.scope.functions.clear();
            walker.scope.variables.values_mut().for_each(|value| value.origin = Origin::Opaque);
            walker.set_positionals(positionals.get(1..).unwrap_or_default());
            walker.scope.variables.extend(positionals.first().map(|name| ("0".to_owned(), name.clone())));
            walker.evaluate(code);
        });
    }

    pub(super) fn path(&mut self, access: Access, path: &Arg) {
        if matches!(path.text.as_str(), "" | "-") || places::is_stream(&path.text) || !self.spend(path.text.len() / 32)
        {
            return;
        }
        self.report.may_write |= access.writes();
        let is_absolute = path.text.starts_with('/');
        let is_placed = path.is_literal() && (is_absolute || !self.scope.folders.is_empty());
        if !is_placed && (access.writes() || (path.origin == Origin::Opaque && access == Access::Read)) {
            self.report
                .add(Concern::Unknown, format!("where {} leads is only known when the line runs", quote(&path.text)));
        }
        match access {
            Access::Read => self.reads_computed_path |= !path.is_literal(),
            Access::List => self.note_secret(path),
            _ => {}
        }
        let files = &self.policy.files;
        let folders = match self.scope.folders.as_slice() {
            folders if is_absolute || folders.is_empty() => std::slice::from_ref(&files.workspace),
            folders => folders,
        };
        for folder in folders {
            let written = folder.join(&path.text);
            let mut candidates = Vec::new();
            if path.is_glob {
                candidates = expand_glob(&written, &mut self.glob_entries);
                let glob = widen(path.file_name());
                let telling =
                    TELLING_NAMES.iter().filter(|name| glob.starts_with('.') && wildcard::matches(&glob, name));
                candidates.extend(telling.map(|name| written.with_file_name(name)));
            }
            let findings =
                [written].into_iter().chain(candidates).filter_map(|candidate| files.judge(access, &candidate));
            self.report.findings.extend(findings);
        }
    }
}
