//! An error on its way to the user: the cause, then the fix.

use std::process::ExitCode;

use shiftboss_core::{Hinted, Scrubber};

use crate::render::style::{self, paint};

/// Whatever stops a command before it has a result.
pub const BAD_USAGE: u8 = 2;
const CONFLICT: u8 = 1;

pub struct Failure {
    message: String,
    hint: Option<String>,
    code: u8,
}

impl Failure {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: Some(hint.into()), code: BAD_USAGE }
    }

    pub fn report(&self, scrubber: &Scrubber) -> ExitCode {
        let line = |label, text: &str| style::say(format!("{label} {}\n", style::plain(&scrubber.scrub(text))));
        line(paint(style::BAD, "error:"), &self.message);
        if let Some(hint) = &self.hint {
            line(paint(style::NOTE, "hint:"), hint);
        }
        self.code.into()
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "; {hint}"))
    }
}

impl<E: Hinted> From<E> for Failure {
    fn from(error: E) -> Self {
        Self {
            message: error.to_string(),
            hint: error.hint(),
            code: if error.is_conflict() { CONFLICT } else { BAD_USAGE },
        }
    }
}
