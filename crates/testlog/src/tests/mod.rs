mod edges;
mod fixtures;
mod properties;

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Counts, Report};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tests").join(name)
}

fn log(name: &str) -> String {
    fs::read_to_string(path("logs").join(name)).unwrap()
}

/// The name and text of each fixture whose name ends in `extension`.
fn logs(extension: &str) -> Vec<(String, String)> {
    let names = fs::read_dir(path("logs")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut logs: Vec<_> =
        names.filter(|name| name.ends_with(extension)).map(|name| (name.clone(), log(&name))).collect();
    logs.sort();
    logs
}

fn parse(log: &str) -> Option<Report> {
    crate::parse(log.as_bytes())
}

fn parse_junit(xml: &str) -> Option<Report> {
    crate::parse_junit(xml.as_bytes())
}

fn counts(passed: u32, failed: u32, skipped: u32) -> Counts {
    Counts { passed, failed, skipped }
}
