//! Warnings, and with `-v` a log, on stderr, from our own crates only and with secrets scrubbed.

use std::io::{self, Write};

use shiftboss_core::Scrubber;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::render::style;

pub fn start(verbosity: u8, scrubber: &Scrubber) {
    // The policy catches its parser's panics and answers for itself, so those are only logged.
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let caught = panic.location().is_some_and(|at| at.file().contains("/brush-parser-"));
        if caught { tracing::debug!(%panic) } else { usual(panic) }
    }));
    let level = match verbosity {
        0 => Level::WARN,
        1 => Level::DEBUG,
        _ => Level::TRACE,
    };
    let scrubber = scrubber.clone();
    let lines = tracing_subscriber::fmt::layer().with_timer(tracing_subscriber::fmt::time::uptime());
    let lines = lines.with_writer(move || Scrubbed(scrubber.clone()));
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("shiftboss", level)).init();
}

/// The subscriber writes each record whole, so a secret is never split between two writes.
struct Scrubbed(Scrubber);

impl Write for Scrubbed {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        style::say(style::plain(&self.0.scrub(&String::from_utf8_lossy(record))));
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
