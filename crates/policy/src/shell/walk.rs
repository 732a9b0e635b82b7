//! Visits every node of a parsed line.

use std::path::PathBuf;
use std::rc::Rc;

use brush_parser::ast::{
    self, AndOr, AssignmentName, AssignmentValue, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand,
    ExtendedTestExpr, IoFileRedirectKind, IoFileRedirectTarget, IoRedirect, SeparatorOperator,
};

use super::expand::SPLIT;
use super::{Arg, Origin, Walker};
use crate::files::Access;
use crate::judgement::{Concern, quote};
use crate::programs;
use crate::wildcard::listed;

impl Walker<'_> {
    pub(super) fn list(&mut self, list: &ast::CompoundList) {
        for ast::CompoundListItem(chain, separator) in &list.0 {
            match separator {
                SeparatorOperator::Async => self.subshell(|walker| walker.chain(chain)),
                SeparatorOperator::Sequence => self.chain(chain),
            }
        }
    }

    fn chain(&mut self, chain: &ast::AndOrList) {
        let was_in_branch = self.in_branch;
        self.pipeline(&chain.first);
        // The folders in which the chain may have stopped early.
        let mut stops = Vec::new();
        for link in &chain.additional {
            self.in_branch = true;
            stops.push(self.scope.folders.clone());
            let (AndOr::And(pipeline) | AndOr::Or(pipeline)) = link;
            match link {
                AndOr::Or(_) if pipeline.seq.iter().all(|it| is_call_of("exit", it)) => self.scope.left_behind.clear(),
                AndOr::Or(_) => self.rejoin(std::mem::take(&mut stops)),
                AndOr::And(_) if chain.first.bang => self.rejoin(Vec::new()),
                AndOr::And(_) => {}
            }
            if matches!(link, AndOr::Or(_)) {
                stops.push(self.scope.folders.clone());
            }
            self.pipeline(pipeline);
        }
        self.rejoin(stops);
        self.in_branch = was_in_branch;
    }

    fn rejoin(&mut self, mut stops: Vec<Vec<PathBuf>>) {
        stops.extend(Some(std::mem::take(&mut self.scope.left_behind)).filter(|folders| !folders.is_empty()));
        stops.into_iter().for_each(|folders| self.may_also_be_in(folders));
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline) {
        match pipeline.seq.as_slice() {
            [only] => self.command(only),
            stages => {
                stages.iter().for_each(|stage| self.subshell(|walker| walker.command(stage)));
                let has = |programs| stages.iter().any(|stage| is_call_of(programs, stage));
                if has("echo printf base64") && has("xargs") {
                    self.report.add(Concern::Unknown, "`xargs` gets arguments that the line makes up as it runs");
                }
            }
        }
    }

    fn command(&mut self, command: &Command) {
        if !self.spend(0) {
            return;
        }
        match command {
            Command::Simple(simple) => self.simple(simple),
            Command::Compound(compound, redirects) => {
                self.redirects(redirects.as_ref());
                self.compound(compound);
            }
            Command::ExtendedTest(test, redirects) => {
                self.redirects(redirects.as_ref());
                self.test(&test.expr);
            }
            Command::Function(ast::FunctionDefinition { fname, body }) => {
                // Judged here and again at each call, because a trap or a child shell may call it unseen.
                self.subshell(|walker| walker.call(&fname.value, body, &[]));
                self.scope.functions.insert(fname.value.clone(), Rc::new(body.clone()));
                if self.in_branch {
                    self.report.add(Concern::Unknown, format!("{} may or may not get defined", quote(&fname.value)));
                }
            }
        }
    }

    fn call(&mut self, name: &str, body: &ast::FunctionBody, args: &[Arg]) {
        let outer = self.scope.variables.clone();
        self.calling.push(name.to_owned());
        self.set_positionals(args);
        self.redirects(body.1.as_ref());
        self.nested(|walker| walker.branch(|walker| walker.compound(&body.0)));
        self.calling.pop();
        self.scope.variables.retain(|name, _| !is_positional(name));
        self.scope.variables.extend(outer.into_iter().filter(|(name, _)| is_positional(name)));
    }

    pub(super) fn set_positionals(&mut self, args: &[Arg]) {
        let variables = &mut self.scope.variables;
        variables.retain(|name, _| !is_positional(name));
        variables.extend(args.iter().enumerate().map(|(index, arg)| ((index + 1).to_string(), arg.clone())));
        if !args.is_empty() {
            variables.insert("@".into(), Arg::join(args, &SPLIT.to_string()));
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) {
        match compound {
            CompoundCommand::Arithmetic(command) => self.arithmetic(&command.expr.value),
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => self.subshell(|walker| walker.list(&subshell.list)),
            CompoundCommand::Coprocess(coprocess) => self.subshell(|walker| walker.command(&coprocess.body)),
            CompoundCommand::ForClause(clause) => self.for_loop(clause),
            CompoundCommand::ArithmeticForClause(clause) => {
                let sums = [&clause.initializer, &clause.condition, &clause.updater];
                sums.into_iter().flatten().for_each(|sum| self.arithmetic(&sum.value));
                self.repeat(&[&clause.body.list]);
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.repeat(&[&clause.0, &clause.1.list]);
            }
            CompoundCommand::IfClause(clause) => {
                self.list(&clause.condition);
                let elses = clause.elses.iter().flatten().flat_map(|arm| arm.condition.iter().chain([&arm.body]));
                [&clause.then].into_iter().chain(elses).for_each(|list| self.branch(|walker| walker.list(list)));
            }
            CompoundCommand::CaseClause(clause) => {
                self.expand_whole(&clause.value.value);
                for case in &clause.cases {
                    case.patterns.iter().for_each(|pattern| drop(self.expand_whole(&pattern.value)));
                    case.cmd.iter().for_each(|list| self.branch(|walker| walker.list(list)));
                }
            }
        }
    }

    /// A second pass sees what the first one changed.
    fn repeat(&mut self, lists: &[&ast::CompoundList]) {
        for _ in 0..2 {
            let before = (self.scope.folders.clone(), self.scope.variables.clone());
            self.branch(|walker| lists.iter().for_each(|list| walker.list(list)));
            if before.0 == self.scope.folders && before.1 == self.scope.variables {
                break;
            }
        }
    }

    fn for_loop(&mut self, clause: &ast::ForClauseCommand) {
        let name = &clause.variable_name;
        let mut values = match &clause.values {
            Some(words) => words.iter().flat_map(|word| self.expand(&word.value)).collect(),
            None => self.expand("\"$@\""),
        };
        if values.is_empty() {
            values.push(Arg::unknown("item", Origin::Computed));
        }
        for value in values {
            self.scope.variables.remove(name);
            self.assign(name, value);
            self.repeat(&[&clause.body.list]);
        }
        self.scope.variables.insert(name.clone(), Arg::unknown(name, Origin::Opaque));
    }

    fn test(&mut self, test: &ExtendedTestExpr) {
        let words = match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                self.test(left);
                return self.test(right);
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => return self.test(inner),
            ExtendedTestExpr::UnaryTest(_, word) => vec![word],
            ExtendedTestExpr::BinaryTest(_, left, right) => vec![left, right],
        };
        for word in words {
            let value = self.expand_whole(&word.value);
            self.note_subscript(&value);
        }
    }

    fn simple(&mut self, simple: &ast::SimpleCommand) {
        let (mut args, mut assignments, mut input) = (Vec::new(), Vec::new(), None);
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            match item {
                Item::AssignmentWord(assignment, _) => assignments.push(self.assignment(assignment)),
                other => self.item(other, &mut args, &mut input),
            }
        }
        args.extend(simple.word_or_name.iter().flat_map(|word| self.expand(&word.value)));
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut args, &mut input);
        }
        // Before a command, an assignment does not last, which is as uncertain as one in a branch.
        let was_in_branch = self.in_branch;
        self.in_branch |= !args.is_empty();
        assignments.into_iter().for_each(|(name, value)| self.assign(name, value));
        self.in_branch = was_in_branch;

        let Some(program) = args.first() else { return };
        if self.calling.contains(&program.text) {
            return self.report.add(Concern::Risky, format!("the function {} calls itself", quote(&program.text)));
        }
        if let Some(body) = self.scope.functions.get(&program.text).cloned() {
            self.call(&program.text, &body, &args[1..]);
            // `unset -f` can bring back a program that a function hides.
            if !programs::is_known(&program.text) {
                return self.report.findings.extend(self.policy.commands.objection(&args));
            }
        }
        self.run(&args, None);
        if let Some(script) = input.filter(|_| args.iter().any(|arg| programs::is_shell(arg.file_name()))) {
            self.child_shell(&script, &[]);
        }
    }

    fn assignment<'a>(&mut self, assignment: &'a ast::Assignment) -> (&'a str, Arg) {
        let (name, is_whole) = match &assignment.name {
            AssignmentName::VariableName(name) => (name, !assignment.append),
            AssignmentName::ArrayElementName(name, index) => {
                self.arithmetic(index);
                (name, false)
            }
        };
        let value = match &assignment.value {
            AssignmentValue::Scalar(word) => self.expand_whole(&word.value),
            AssignmentValue::Array(items) => {
                let words = items.iter().flat_map(|(key, value)| key.iter().chain([value]));
                let values: Vec<_> = words.map(|word| self.expand_whole(&word.value)).collect();
                Arg::join(&values, " ")
            }
        };
        (name, if is_whole { value } else { Arg { origin: Origin::Opaque, ..value } })
    }

    fn item(&mut self, item: &Item, args: &mut Vec<Arg>, input: &mut Option<Arg>) {
        match item {
            Item::AssignmentWord(_, word) if args.first().is_some_and(|it| super::builtins::declares(&it.text)) => {
                args.push(self.expand_whole(&word.value));
            }
            Item::Word(word) | Item::AssignmentWord(_, word) => args.extend(self.expand(&word.value)),
            Item::IoRedirect(redirect) => *input = self.redirect(redirect).or(input.take()),
            Item::ProcessSubstitution(_, inner) => {
                self.subshell(|walker| walker.list(&inner.list));
                args.push(Arg::literal("/dev/fd/63"));
            }
        }
    }

    fn redirects(&mut self, redirects: Option<&ast::RedirectList>) {
        redirects.iter().flat_map(|list| &list.0).for_each(|redirect| drop(self.redirect(redirect)));
    }

    /// Judges a redirection, and returns the text of a here-document or here-string.
    fn redirect(&mut self, redirect: &IoRedirect) -> Option<Arg> {
        let (access, word) = match redirect {
            IoRedirect::HereDocument(_, here) if here.requires_expansion => {
                return Some(self.expand_document(&here.doc.value));
            }
            IoRedirect::HereDocument(_, here) => return Some(Arg::literal(&here.doc.value)),
            IoRedirect::HereString(_, word) => {
                let text = self.expand_whole(&word.value);
                self.note_secret(&text);
                return Some(text);
            }
            IoRedirect::OutputAndError(word, _) => (Access::Write, word),
            IoRedirect::File(_, kind, target) => {
                let reads = matches!(kind, IoFileRedirectKind::Read | IoFileRedirectKind::DuplicateInput);
                match target {
                    IoFileRedirectTarget::Fd(_) => return None,
                    IoFileRedirectTarget::Duplicate(word) if is_descriptor(&word.value) => return None,
                    IoFileRedirectTarget::ProcessSubstitution(_, inner) => {
                        self.subshell(|walker| walker.list(&inner.list));
                        return None;
                    }
                    IoFileRedirectTarget::Filename(word) | IoFileRedirectTarget::Duplicate(word) => {
                        (if reads { Access::Read } else { Access::Write }, word)
                    }
                }
            }
        };
        for path in self.expand(&word.value) {
            if path.text.starts_with("/dev/tcp/") || path.text.starts_with("/dev/udp/") {
                self.report.add(Concern::Risky, format!("{} opens a network connection", quote(&path.text)));
            } else {
                self.path(access, &path);
            }
        }
        None
    }
}

fn is_call_of(programs: &str, command: &Command) -> bool {
    let Command::Simple(simple) = command else { return false };
    simple.word_or_name.as_ref().is_some_and(|word| listed(programs, &word.value))
}

fn is_descriptor(word: &str) -> bool {
    word.trim_end_matches('-').chars().all(|c| c.is_ascii_digit())
}

pub(super) fn is_positional(name: &str) -> bool {
    name.starts_with(|c: char| c == '@' || c.is_ascii_digit())
}
