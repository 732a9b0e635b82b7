//! Reads test runners' output into counts, test names and failures.
//!
//! `detect` shows each line to a parser per format and decides which runs are real. A parser fills a `run`, and
//! `detail` picks the lines that explain a failure.
#![deny(missing_docs)]

mod cargo;
mod detail;
mod detect;
mod go;
mod go_build;
mod go_json;
mod go_package;
mod jest;
mod junit;
mod lines;
mod nextest;
mod node;
mod node_spec;
mod node_tap;
mod pytest;
mod pytest_ids;
mod report;
mod run;
mod rustc;
#[cfg(test)]
mod tests;
mod text;
mod unittest;
mod vitest;

pub use crate::detect::parse;
pub use crate::junit::parse_junit;
pub use crate::report::{Counts, Failure, Outcome, Report, Runner};
