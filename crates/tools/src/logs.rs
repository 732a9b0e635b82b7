//! The whole text of the latest long outputs, and `read_log`, which pages through them.

use std::collections::VecDeque;
use std::fmt::Write;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use regex::RegexBuilder;
use shiftboss_core::text::clip_middle;
use shiftboss_core::{Scrubber, ToolOutput};
use shiftboss_sandbox::Captured;

use crate::read::LONGEST_LINE;
use crate::specs::Arguments;
use crate::{ToolResult, Toolbox, blocking, lock};

const MOST_LOGS: usize = 8;
const LONGEST_LINE_READ: u64 = 64 << 10;
const PAGE_BYTES: usize = ToolOutput::LIMIT / 2;

#[derive(Clone)]
pub enum Log {
    Text(Arc<[u8]>),
    File(Arc<File>),
}

/// With their numbers.
#[derive(Default)]
pub struct Logs(Mutex<VecDeque<(usize, Log)>>);

impl Logs {
    /// Returns its number.
    pub fn keep(&self, log: Log) -> usize {
        let mut logs = lock(&self.0);
        let number = logs.front().map_or(1, |(last, _)| last + 1);
        logs.push_front((number, log));
        logs.truncate(MOST_LOGS);
        number
    }
}

impl Log {
    pub fn of(captured: &Captured) -> Self {
        captured.log.clone().map_or_else(|| Self::Text(captured.output.as_bytes().into()), Self::File)
    }

    /// Each is scrubbed before anything cuts it, since half a secret is no longer recognised.
    pub fn lines(self, scrubber: Scrubber) -> impl Iterator<Item = String> {
        let mut reader: Box<dyn BufRead> = match self {
            Self::Text(bytes) => Box::new(Cursor::new(bytes)),
            Self::File(file) => Box::new(BufReader::new(ReadAt(file, 0))),
        };
        std::iter::from_fn(move || {
            let mut line = Vec::new();
            (&mut reader).take(LONGEST_LINE_READ).read_until(b'\n', &mut line).ok().filter(|length| *length > 0)?;
            if line.pop_if(|last| *last == b'\n').is_none() && reader.skip_until(b'\n').is_ok_and(|skipped| skipped > 0)
            {
                let start = scrubber.scrub(&String::from_utf8_lossy(&line)).into_owned();
                return Some(format!("{}…", &start[..start.floor_char_boundary(LONGEST_LINE / 2)]));
            }
            Some(scrubber.scrub(&String::from_utf8_lossy(&line)).into_owned())
        })
    }
}

/// Readers of one file must not share its position.
struct ReadAt(Arc<File>, u64);

impl Read for ReadAt {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(buffer, self.1).inspect(|length| self.1 += *length as u64)
    }
}

impl Toolbox {
    pub(crate) async fn read_log(&self, arguments: Arguments<'_>) -> ToolResult {
        let found = lock(&self.memory.logs.0)
            .iter()
            .find(|(number, _)| arguments.number("log").is_none_or(|wanted| wanted == *number))
            .cloned();
        let (_, log) = found.ok_or(format!("there is no such log; the last {MOST_LOGS} long outputs are kept"))?;
        let pattern = RegexBuilder::new(arguments.optional_text("pattern").unwrap_or_default())
            .build()
            .map_err(|error| error.to_string())?;
        let (first, scrubber) = (arguments.number("offset").unwrap_or(1), self.scrubber.clone());
        Ok(blocking(move || {
            let mut page = String::new();
            for (line, number) in
                log.lines(scrubber).zip(1..).skip(first - 1).filter(|(line, _)| pattern.is_match(line))
            {
                if page.len() > PAGE_BYTES {
                    return format!("{page}[offset {number} continues]");
                }
                let _ = writeln!(page, "{number}\t{}", clip_middle(&line, LONGEST_LINE));
            }
            page + "[end of the log]"
        })
        .await)
    }
}
