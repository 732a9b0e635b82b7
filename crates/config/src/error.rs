use std::fmt;
use std::path::PathBuf;

use shiftboss_core::Hinted;
use shiftboss_core::text::nearest;

/// It never quotes the file's line, which could hold a key that someone pasted in.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct ConfigError {
    pub file: Option<PathBuf>,
    pub line: Option<u64>,
    pub message: String,
    pub hint: Option<String>,
}

impl ConfigError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { file: None, line: None, message: message.into(), hint: None }
    }

    pub(crate) fn at(line: u64, message: impl Into<String>) -> Self {
        Self { line: Some(line), ..Self::new(message) }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn in_file(self, file: impl Into<PathBuf>) -> Self {
        Self { file: Some(file.into()), ..self }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, _) => {}
        }
        f.write_str(&self.message)
    }
}

impl Hinted for ConfigError {
    fn hint(&self) -> Option<String> {
        self.hint.clone()
    }
}

/// Says that `typed` is no `kind`, and names the nearest that is.
pub(crate) fn unknown(kind: &str, typed: &str, valid: &[&str]) -> String {
    // Nothing this long is a misspelt name, and it may be a key.
    let shown = if typed.len() > 30 { String::new() } else { format!(" `{typed}`") };
    let best = nearest(typed, valid.iter().copied()).unwrap_or_default();
    format!("unknown {kind}{shown}; did you mean `{best}`? (valid: {})", valid.join(", "))
}
