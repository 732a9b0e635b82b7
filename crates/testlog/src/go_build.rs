//! The Go compiler's errors, which come some time before the line that fails their package.

use crate::detail::{Detail, Kind};
use crate::report::MAX_DETAILS;

#[derive(Default)]
pub struct BuildErrors {
    /// The package of the latest `# package` line, while errors follow it.
    heading: String,
    by_package: Vec<(String, Detail)>,
}

impl BuildErrors {
    /// Whether the line is one of the errors.
    pub fn read(&mut self, line: &str) -> bool {
        if let Some(heading) = line.strip_prefix("# ") {
            // `go vet` repeats the package in brackets.
            if !heading.starts_with('[') {
                let package = heading.split(' ').next().unwrap_or(heading);
                package.trim_end_matches("_test").clone_into(&mut self.heading);
            }
            return false;
        }
        if self.heading.is_empty() {
            return false;
        }
        let is_known = self.by_package.last().is_some_and(|(package, _)| *package == self.heading);
        if !(line.contains(".go:") || line.starts_with("package ") || is_known && line.starts_with('\t')) {
            self.heading.clear();
            return false;
        }
        if !is_known {
            if self.by_package.len() >= MAX_DETAILS {
                self.by_package.pop();
            }
            self.by_package.push((self.heading.clone(), Detail::default()));
        }
        if let Some((_, errors)) = self.by_package.last_mut() {
            errors.push_as(Kind::Message, line);
        }
        true
    }

    /// A package without errors of its own depends on one that has some.
    pub fn of(&self, package: &str) -> Option<&Detail> {
        let own = self.by_package.iter().rfind(|(name, _)| name == package);
        own.or(self.by_package.last()).map(|(_, errors)| errors)
    }
}
