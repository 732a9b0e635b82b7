//! Judges one path, for the file tools and for commands alike.

use std::path::{Path, PathBuf};

use shiftboss_core::{Decision, is_secret_file};

use crate::judgement::{Concern, Finding, quote};
use crate::rules::{self, Rule};
use crate::{Setup, is_guarded, places, resolve, wildcard};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// An argument that may not be a path at all.
    Mention,
    /// Names and sizes, but no contents.
    List,
    Read,
    /// A command's write. Unlike a file tool's, it lands in the sandbox's private `/tmp`.
    Write,
    /// A command's change to a path and to everything under it.
    WriteTree,
    /// A file tool's write.
    Edit,
}

impl Access {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::WriteTree | Self::Edit)
    }
}

#[derive(Debug)]
struct PathRule {
    decision: Decision,
    writes: bool,
    pattern: PathPattern,
    text: String,
}

/// A pattern over paths that are relative inside the workspace and absolute outside it.
#[derive(Debug)]
struct PathPattern(String);

impl PathPattern {
    fn new(pattern: &str, workspace: &Path, home: &Path) -> Self {
        let path = Path::new(pattern);
        let mut path = path.strip_prefix("~").map_or_else(|_| workspace.join(path), |rest| home.join(rest));
        if pattern.contains("..") {
            path = resolve(workspace, &path).unwrap_or(path);
        }
        Self(shorten(&path.components().collect::<PathBuf>(), workspace))
    }

    /// Whether it matches the path or a folder above it.
    fn covers(&self, path: &str) -> bool {
        let pattern = if self.0 == "." { "*" } else { &self.0 };
        let mut folders = Path::new(path).ancestors().filter_map(Path::to_str).filter(|folder| !folder.is_empty());
        // People write `**/` for "at any depth", which includes none.
        let shallow = pattern.replace("**/", "");
        folders.any(|folder| wildcard::matches(pattern, folder) || wildcard::matches(&shallow, folder))
    }

    fn is_inside(&self, folder: &str) -> bool {
        folder == "." || Path::new(&self.0).starts_with(folder)
    }
}

fn shorten(path: &Path, workspace: &Path) -> String {
    let short = path.strip_prefix(workspace).unwrap_or(path).to_string_lossy();
    if short.is_empty() { ".".into() } else { short.into_owned() }
}

#[derive(Debug)]
pub(crate) struct Files {
    pub workspace: PathBuf,
    pub home: PathBuf,
    rules: Vec<PathRule>,
    protected: Vec<PathPattern>,
    rule_files: Vec<PathBuf>,
}

impl Files {
    pub fn new(setup: &Setup) -> Self {
        let workspace = setup.workspace.clone();
        let home = if setup.home.is_absolute() { &setup.home } else { Path::new("/nonexistent") };
        let home = resolve(&workspace, home).unwrap_or_else(|_| home.to_owned());
        let pattern = |text: &str| PathPattern::new(text, &workspace, &home);
        let rules = rules::of(setup).filter_map(|(decision, text, rule)| match rule {
            Rule::Path { writes, path } => {
                Some(PathRule { decision, writes, pattern: pattern(path), text: text.to_owned() })
            }
            Rule::Command(_) | Rule::Mcp(_) => None,
        });
        let rule_files = setup.rule_files.iter().cloned().chain([".shiftboss".into()]);
        Self {
            rules: rules.collect(),
            protected: setup.protect.iter().filter(|text| !text.is_empty()).map(|text| pattern(text)).collect(),
            rule_files: rule_files.map(|file| resolve(&workspace, &file).unwrap_or(file)).collect(),
            workspace,
            home,
        }
    }

    /// What there is to say against an access to an absolute path, or `None` if it is allowed.
    pub fn judge(&self, access: Access, written: &Path) -> Option<Finding> {
        let path = match resolve(&self.workspace, written) {
            Ok(path) => path,
            Err(_) if access == Access::Mention => return None,
            Err(error) => {
                let name = quote(&shorten(written, &self.workspace));
                return Some(Finding::new(Concern::Forbidden, format!("{name} cannot be resolved: {error}")));
            }
        };
        let name = shorten(&path, &self.workspace);
        // A link's own name counts too, but only towards the stricter answer.
        let alias = Some(shorten(written, &self.workspace)).filter(|alias| *alias != name && !alias.contains(".."));
        let names = || std::iter::once(name.as_str()).chain(alias.as_deref());
        let say = |concern, why: &str| Finding::new(concern, format!("{} {why}", quote(&name)));

        if access.writes()
            && let Some(why) = names().find_map(|name| self.why_never_writable(access, &path, name))
        {
            return Some(say(Concern::Forbidden, why));
        }
        let applies = |rule: &&PathRule| match rule.decision {
            _ if rule.writes != access.writes() => false,
            // `edit:*` speaks of the workspace, not of the whole machine.
            Decision::Allow => rule.pattern.0.starts_with('/') == name.starts_with('/') && rule.pattern.covers(&name),
            _ => names().any(|name| rule.pattern.covers(name)),
        };
        if let Some(rule) = self.rules.iter().filter(applies).max_by_key(|rule| rule.decision) {
            return rules::finding(rule.decision, &rule.text, &name);
        }

        let why = self.why_ask(access, written, &path, names)?;
        let kind = if access.writes() { "edit" } else { "read" };
        // A rule covers a folder's contents, so one for the home directory or above would give away too much.
        let is_narrow = !name.contains(['*', '$']) && !self.home.starts_with(&path) && path.iter().count() > 2;
        Some(say(Concern::Risky, why).lifted_by(is_narrow.then(|| format!("{kind}:{name}"))))
    }

    fn why_never_writable(&self, access: Access, path: &Path, name: &str) -> Option<&'static str> {
        let whole_tree = access == Access::WriteTree;
        let inside = path.starts_with(&self.workspace);
        if self
            .rule_files
            .iter()
            .any(|file| path.starts_with(file) || (whole_tree && inside && file.starts_with(path) && file.exists()))
        {
            Some("holds this run's rules, which an agent cannot change")
        } else if !inside {
            (access == Access::Edit)
                .then_some("is outside the workspace; only commands write there, given `sandbox.write`")
        } else if name.split('/').any(|part| part.eq_ignore_ascii_case(".git")) {
            Some("is git's own data; change it with git commands")
        } else {
            let is_protected = |pattern: &PathPattern| pattern.covers(name) || (whole_tree && pattern.is_inside(name));
            self.protected.iter().any(is_protected).then_some("is protected by `verify.protect`")
        }
    }

    fn why_ask<'a, Names: Iterator<Item = &'a str>>(
        &self,
        access: Access,
        written: &Path,
        path: &Path,
        names: impl Fn() -> Names,
    ) -> Option<&'static str> {
        let inside = path.starts_with(&self.workspace);
        let is_secret = names().any(|name| is_secret_file(Path::new(name)))
            || (!inside && places::is_secret_place(path, &self.home));
        if is_secret && !(inside && access == Access::List) {
            return Some("may hold secrets");
        }
        if inside {
            let is_guarded = access.writes() && names().any(|name| is_guarded(Path::new(name)));
            return is_guarded.then_some("is guarded, as it later runs outside the sandbox");
        }
        let in_home = path.strip_prefix(&self.home).ok().filter(|_| self.home.parent().is_some());
        // A workspace may itself lie in /tmp. Climbing out of it is still leaving it.
        let climbed_out = written.starts_with(&self.workspace);
        if in_home.is_none() && !climbed_out && places::is_temporary(path) {
            return None;
        }
        if access.writes() {
            return Some("is outside the workspace, where writing also needs `sandbox.write`");
        }
        let is_public = in_home.map_or_else(|| places::is_system(path), places::is_toolchain);
        let is_harmless = match access {
            Access::Mention => in_home.is_none() && !climbed_out && !path.starts_with("/proc"),
            Access::List => path.parent().is_none(),
            _ => false,
        };
        (!is_public && !is_harmless).then_some("is outside the workspace")
    }

    /// Whether a folder holds programs that an agent cannot have written.
    pub fn is_installed(&self, folder: &Path) -> bool {
        let is_plain = folder.is_absolute() && !folder.iter().any(|part| part == "..");
        is_plain
            && !folder.starts_with(&self.workspace)
            && folder.strip_prefix(&self.home).map_or_else(|_| places::is_system(folder), places::is_toolchain)
    }
}
