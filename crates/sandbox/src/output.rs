//! A command's output, of which memory holds only the head and the tail. A bounded part of the rest can go to disk.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use shiftboss_core::text::with_gap;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::task::JoinHandle;
use tokio::time::timeout;

const KEPT_AT_EACH_END: usize = 256 * 1024;
const LONGEST_LOG: u64 = 32 << 20;

/// Reads a pipe to its end, also after this handle is dropped, so that no writer ever blocks or gets SIGPIPE.
pub(crate) struct Output {
    ends: Arc<Mutex<Ends>>,
    reading: JoinHandle<()>,
}

impl Output {
    pub fn read(pipe: io::PipeReader) -> io::Result<Self> {
        Self::read_all(pipe, None)
    }

    /// What memory cannot hold goes to a nameless file on the disk of `folder`.
    pub fn read_all(pipe: io::PipeReader, folder: Option<PathBuf>) -> io::Result<Self> {
        let mut pipe = pipe::Receiver::from_owned_fd(pipe.into())?;
        let ends = Arc::new(Mutex::new(Ends { folder, ..Ends::default() }));
        let shared = ends.clone();
        let reading = tokio::spawn(async move {
            let mut buffer = Vec::with_capacity(64 * 1024);
            while let Ok(1..) = pipe.read_buf(&mut buffer).await {
                lock(&shared).push(&buffer);
                buffer.clear();
            }
        });
        Ok(Self { ends, reading })
    }

    pub async fn wait_for_end(&mut self, patience: Duration) {
        if !self.reading.is_finished() {
            let _ = timeout(patience, &mut self.reading).await;
        }
    }

    pub fn text(&self) -> String {
        lock(&self.ends).text()
    }

    /// All of it so far, if `text` leaves some out.
    pub fn take_log(&self) -> Option<File> {
        lock(&self.ends).take_log()
    }

    /// What came since the last call. An unfinished line waits for its end, which may complete a secret.
    pub fn take_new(&self) -> String {
        let mut ends = lock(&self.ends);
        let mut text = std::mem::take(&mut *ends).text();
        if !self.reading.is_finished() {
            let unfinished = text.split_off(text.rfind(['\n', '\r']).map_or(0, |at| at + 1));
            ends.push(unfinished.as_bytes());
        }
        text
    }
}

fn lock(ends: &Mutex<Ends>) -> MutexGuard<'_, Ends> {
    ends.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
struct Ends {
    head: Vec<u8>,
    missing: u64,
    tail: VecDeque<u8>,
    /// Until a log is started.
    folder: Option<PathBuf>,
    /// The head and what followed it, and how much of `missing` that is.
    log: Option<(File, u64)>,
}

impl Ends {
    fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(KEPT_AT_EACH_END - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(KEPT_AT_EACH_END);
        // Without room on the disk, the two ends are still there.
        if excess > 0 && self.log_from_tail(excess).is_err() {
            self.log = None;
        }
        self.tail.drain(..excess);
        self.missing += excess as u64;
    }

    fn log_from_tail(&mut self, length: usize) -> io::Result<()> {
        if let Some(folder) = self.folder.take() {
            self.log.insert((tempfile::tempfile_in(folder)?, 0)).0.write_all(&self.head)?;
        }
        let Some((file, logged)) = self.log.as_mut().filter(|(_, logged)| *logged == self.missing) else {
            return Ok(());
        };
        let mut leaving = &self.tail.make_contiguous()[..length];
        // It stops at the end of a line, not inside a secret.
        if *logged >= LONGEST_LOG {
            leaving = &leaving[..leaving.iter().position(|&byte| byte == b'\n').unwrap_or_default()];
        }
        *logged += leaving.len() as u64;
        file.write_all(leaving)
    }

    fn take_log(&mut self) -> Option<File> {
        let ((mut file, logged), tail) = (self.log.take()?, self.tail.make_contiguous());
        let written = match self.missing - logged {
            0 => file.write_all(tail),
            lost => file.write_all(with_gap("", lost, &String::from_utf8_lossy(tail)).as_bytes()),
        };
        written.ok().map(|()| file)
    }

    fn text(&mut self) -> String {
        let tail = self.tail.make_contiguous();
        match self.missing {
            0 => String::from_utf8_lossy(&[&self.head[..], tail].concat()).into_owned(),
            missing => with_gap(&String::from_utf8_lossy(&self.head), missing, &String::from_utf8_lossy(tail)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_whole_up_to_its_limit_and_then_has_a_gap_between_lines() {
        for (chunks, is_whole) in [(20, true), (600, false)] {
            let mut ends = Ends { folder: Some(std::env::temp_dir()), ..Ends::default() };
            let printed = "middle\n".repeat(chunks * 9000) + "last\n";
            printed.as_bytes().chunks(64 * 1024).for_each(|chunk| ends.push(chunk));
            let mut file = ends.take_log().unwrap();
            io::Seek::rewind(&mut file).unwrap();
            let log = io::read_to_string(file).unwrap();
            let others: Vec<&str> = log.lines().filter(|line| *line != "middle").collect();
            assert_eq!(
                (log == printed, others.len(), others.last()),
                (is_whole, 2 - usize::from(is_whole), Some(&"last"))
            );
            assert!(log.len() < 33 << 20);
        }
    }

    #[test]
    fn a_flood_keeps_its_first_and_last_lines_in_bounded_memory() {
        let mut ends = Ends::default();
        ends.push(b"first\n");
        for _ in 0..2000 {
            ends.push("middle\n".repeat(1000).as_bytes());
        }
        ends.push(b"last\n");
        let text = ends.text();
        assert!(text.starts_with("first\nmiddle\n") && text.ends_with("middle\nlast\n"));
        assert!(text.contains("bytes left out") && text.len() < 2 * KEPT_AT_EACH_END + 100);
    }
}
