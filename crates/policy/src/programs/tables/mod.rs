//! The built-in rules, as data. For each program the first row that matches decides; with none it is unknown.

mod git;
mod languages;
mod options;
mod packages;
mod system;
mod unix;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(super) use self::git::DISCARDS_WORK;
pub(super) use self::languages::NODE_TOOLS;
pub(super) use self::options::{ABBREVIATE_OPTIONS, SINGLE_DASH_OPTIONS};
pub(super) use self::packages::{NPM, PYPI};
pub(super) use self::unix::DESTROY_OPERANDS;
use super::options::Role;
use super::{Class, Row};

pub(crate) fn all_rows() -> impl Iterator<Item = &'static Row> {
    [unix::ROWS, git::ROWS, packages::ROWS, languages::ROWS, system::ROWS].into_iter().flatten()
}

#[derive(Default)]
struct Program {
    rows: Vec<&'static Row>,
    roles: Vec<(Role, &'static str)>,
}

static PROGRAMS: LazyLock<HashMap<&str, Program>> = LazyLock::new(|| {
    let mut programs: HashMap<_, Program> = HashMap::with_capacity(1024);
    for row in all_rows() {
        row.programs.split_ascii_whitespace().for_each(|name| programs.entry(name).or_default().rows.push(row));
    }
    for &(names, role, options) in options::ROLES {
        names.split_ascii_whitespace().for_each(|name| programs.entry(name).or_default().roles.push((role, options)));
    }
    for (name, program) in &mut programs {
        if name.starts_with("git:") {
            program.roles.extend(options::OF_GIT);
        } else if program.rows.iter().any(|row| row.class == Class::Check) {
            program.roles.extend(options::OF_CHECKS);
        }
    }
    programs
});

pub(super) fn rows(program: &str) -> &'static [&'static Row] {
    PROGRAMS.get(program).map_or(&[], |program| &program.rows)
}

/// The options of a program that take a value.
pub(super) fn roles(program: &str) -> &'static [(Role, &'static str)] {
    PROGRAMS.get(program).map_or(&[], |program| &program.roles)
}
