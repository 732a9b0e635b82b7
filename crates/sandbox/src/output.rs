//! A command's output, of which only the head and the tail are kept, and only in memory.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use shiftboss_core::text::with_gap;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::task::JoinHandle;
use tokio::time::timeout;

const KEPT_AT_EACH_END: usize = 256 * 1024;

/// Reads a pipe to its end, also after this handle is dropped, so that no writer ever blocks or gets SIGPIPE.
pub(crate) struct Output {
    ends: Arc<Mutex<Ends>>,
    reading: JoinHandle<()>,
}

impl Output {
    pub fn read(pipe: io::PipeReader) -> io::Result<Self> {
        let mut pipe = pipe::Receiver::from_owned_fd(pipe.into())?;
        let ends = Arc::<Mutex<Ends>>::default();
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
}

impl Ends {
    fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(KEPT_AT_EACH_END - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(KEPT_AT_EACH_END);
        self.tail.drain(..excess);
        self.missing += excess as u64;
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
