//! Splits a log into plain lines of bounded length.

use std::io::{BufRead, ErrorKind};

use anstream::adapter::strip_str;
use memchr::{memchr, memchr2};

const MAX_LINE: usize = 8192;

pub struct Lines<R> {
    log: R,
    bytes: Vec<u8>,
}

impl<R: BufRead> Lines<R> {
    pub fn new(log: R) -> Self {
        Self { log, bytes: Vec::new() }
    }

    /// Puts the next line in `line`, without colour or trailing space. A read error ends the log.
    pub fn read(&mut self, line: &mut String) -> bool {
        if !self.read_bytes() {
            return false;
        }
        line.clear();
        let bytes = self.bytes.trim_ascii_end();
        let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
        if memchr2(0x1b, b'\r', bytes).is_none() {
            line.push_str(&text);
        } else {
            // A carriage return draws over what came before it.
            line.extend(strip_str(text.rsplit('\r').next().unwrap_or_default()));
            line.truncate(line.trim_ascii_end().len());
        }
        true
    }

    fn read_bytes(&mut self) -> bool {
        self.bytes.clear();
        loop {
            let chunk = match self.log.fill_buf() {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Ok([]) | Err(_) => return !self.bytes.is_empty(),
                Ok(chunk) => chunk,
            };
            let newline = memchr(b'\n', chunk);
            let length = newline.unwrap_or(chunk.len());
            self.bytes.extend_from_slice(&chunk[..length.min(MAX_LINE - self.bytes.len())]);
            self.log.consume(length + usize::from(newline.is_some()));
            if newline.is_some() {
                return true;
            }
        }
    }
}
