//! The rules that the user saves by answering "always". They go in a file of their own for each workspace, so that the
//! user's file and its comments are never rewritten.

use std::fs;
use std::path::{Path, PathBuf};

use shiftboss_core::Dirs;

use crate::ConfigError;
use crate::source::Source;

const HEADING: &str =
    "# What you allowed always, in one workspace. Delete a line to be asked again.\npolicy:\n  allow:";

pub(crate) fn file(dirs: &Dirs, workspace: &Path) -> PathBuf {
    dirs.config.join("allowed").join(Dirs::key_for(workspace) + ".yaml")
}

/// Returns the file that they went to.
pub fn save_rules(dirs: &Dirs, workspace: &Path, rules: &[String]) -> Result<PathBuf, ConfigError> {
    let path = file(dirs, workspace);
    let existing = Source::read(&path)?.map(|source| String::from_utf8_lossy(&source.bytes).into_owned());
    let start = existing.as_deref().map(str::trim_end).filter(|text| !text.is_empty()).unwrap_or(HEADING);
    // A JSON string is a YAML one too.
    let lines: String =
        rules.iter().map(|rule| format!("\n    - {}", serde_json::Value::from(rule.as_str()))).collect();
    let updated = Source { path: path.clone(), bytes: format!("{start}{lines}\n").into() };
    updated
        .parse::<crate::file::File>()
        .map_err(|_| ConfigError::new("it no longer ends in a list of rules").in_file(&path))?;
    let written = Dirs::create_private(path.parent().unwrap_or(&path)).and_then(|()| fs::write(&path, updated.bytes));
    written.map_err(|error| ConfigError::new(format!("cannot write it: {error}")).in_file(&path))?;
    Ok(path)
}
