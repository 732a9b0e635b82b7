//! Appends one run's events, on a thread of its own so that the run never waits for the disk.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;

use jiff::Timestamp;
use rusqlite::{Connection, TransactionBehavior, params};
use shiftboss_core::Event;

use crate::{Checkpoint, Lock, StoreError};

pub struct Journal {
    run: String,
    folder: PathBuf,
    entries: Sender<Entry>,
    writer: Mutex<Option<JoinHandle<Result<(), StoreError>>>>,
    lock: Mutex<Option<Lock>>,
}

enum Entry {
    Event(Timestamp, Box<Event>),
    Checkpoint(Checkpoint),
    Base(Checkpoint),
    End,
}

impl Journal {
    pub(crate) fn open(
        connection: Connection,
        number: i64,
        run: String,
        folder: PathBuf,
        lock: Lock,
    ) -> std::io::Result<Self> {
        let (entries, received) = channel();
        let writer =
            std::thread::Builder::new().name("journal".into()).spawn(move || write(connection, number, &received))?;
        Ok(Self { run, folder, entries, writer: Some(writer).into(), lock: Some(lock).into() })
    }

    pub fn run(&self) -> &str {
        &self.run
    }

    /// A private folder that lasts until the journal is closed.
    pub fn scratch(&self) -> &Path {
        &self.folder
    }

    /// A failure to write is reported by [`Journal::close`].
    pub fn append(&self, event: &Event) {
        let _ = self.entries.send(Entry::Event(Timestamp::now(), Box::new(event.clone())));
    }

    /// The first checkpoint is the run's base.
    pub fn checkpoint(&self, checkpoint: &Checkpoint) {
        let _ = self.entries.send(Entry::Checkpoint(checkpoint.clone()));
    }

    /// Replaces the run's base, so that what the user has changed since is not taken for the run's work.
    pub fn rebase(&self, base: &Checkpoint) {
        let _ = self.entries.send(Entry::Base(base.clone()));
    }

    /// Waits until everything is written.
    pub fn close(&self) -> Result<(), StoreError> {
        let _ = self.entries.send(Entry::End);
        let writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner).take();
        let written =
            writer.map_or(Ok(()), |writer| writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        let _ = std::fs::remove_dir_all(&self.folder);
        self.lock.lock().unwrap_or_else(PoisonError::into_inner).take();
        written
    }
}

fn write(mut connection: Connection, run: i64, entries: &Receiver<Entry>) -> Result<(), StoreError> {
    let mut seq = 0_i64;
    while let Ok(first) = entries.recv() {
        let batch: Vec<Entry> = std::iter::once(first).chain(entries.try_iter()).collect();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for entry in &batch {
            match entry {
                Entry::Event(at, event) => {
                    seq += 1;
                    let mut insert = transaction.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?)")?;
                    insert.execute(params![run, seq, at.as_millisecond(), serde_json::to_string(event)?])?;
                    if let Event::Result(result) = &**event {
                        let update = "UPDATE runs SET result = ? WHERE number = ?";
                        transaction.execute(update, params![serde_json::to_string(result)?, run])?;
                    }
                }
                Entry::Checkpoint(Checkpoint { work, ignored }) => {
                    let insert = "INSERT INTO checkpoints (run, work, ignored) VALUES (?, ?, ?)";
                    transaction.execute(insert, params![run, work.0, ignored.0])?;
                }
                Entry::Base(Checkpoint { work, ignored }) => {
                    let update = "UPDATE checkpoints SET work = ?2, ignored = ?3 \
                                  WHERE number = (SELECT min(number) FROM checkpoints WHERE run = ?1)";
                    transaction.execute(update, params![run, work.0, ignored.0])?;
                }
                Entry::End => return Ok(transaction.commit()?),
            }
        }
        transaction.commit()?;
    }
    Ok(())
}
