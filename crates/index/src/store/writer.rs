//! Feeds files to tantivy as chunks, within a bounded amount of memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use tantivy::indexer::{IndexWriterOptions, LogMergePolicy};
use tantivy::{Document, Index, IndexWriter, Result, TantivyDocument, Term};

use super::chunks;
use super::schema::{self, DEFINED, END_LINE, FILE, LINE, PATH, TEXT};
use crate::syntax::Definition;

/// With fewer changed files than this, a second thread and a large arena cost more than they save.
const MANY_FILES: usize = 1_000;
const MOST_QUEUED_BYTES: usize = 8 << 20;
/// Merging larger segments would make a one-file update take seconds.
const MOST_CHUNKS_TO_MERGE: usize = 2_000;

pub(super) struct Writer {
    writer: IndexWriter<QueuedChunk>,
    queued_bytes: Arc<AtomicUsize>,
}

impl Writer {
    pub fn new(index: &Index, changed_files: usize) -> Result<Self> {
        schema::register_tokenizer(index);
        let (threads, arena) = if changed_files < MANY_FILES { (1, 15_000_000) } else { (2, 64_000_000) };
        let options = IndexWriterOptions::builder().num_worker_threads(threads).memory_budget_per_thread(arena);
        let writer = index.writer_with_options(options.num_merge_threads(1).build())?;
        let mut policy = LogMergePolicy::default();
        policy.set_max_docs_before_merge(MOST_CHUNKS_TO_MERGE);
        policy.set_min_layer_size(100);
        policy.set_del_docs_ratio_before_merge(0.5);
        writer.set_merge_policy(Box::new(policy));
        Ok(Self { writer, queued_bytes: Arc::default() })
    }

    pub fn remove(&self, id: u32) {
        self.writer.delete_term(Term::from_field_u64(FILE, id.into()));
    }

    pub fn add(&self, id: u32, path: &str, text: &str, definitions: &[Definition]) -> Result<()> {
        self.wait_for_room();
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let starts: Vec<_> = definitions.iter().map(|definition| definition.row).collect();
        let mut definitions = definitions.iter().peekable();
        for rows in chunks::split(&lines, &starts) {
            let text = lines[rows.clone()].concat();
            let mut document = TantivyDocument::new();
            document.add_text(TEXT, &text);
            if rows.start == 0 {
                document.add_text(PATH, path);
            }
            while let Some(definition) = definitions.next_if(|definition| definition.row < rows.end) {
                document.add_text(DEFINED, definition.name);
            }
            document.add_u64(FILE, id.into());
            document.add_u64(LINE, rows.start as u64 + 1);
            document.add_u64(END_LINE, rows.end as u64);
            self.queued_bytes.fetch_add(text.len(), Ordering::Relaxed);
            self.writer.add_document(QueuedChunk { document, bytes: text.len(), total: self.queued_bytes.clone() })?;
        }
        Ok(())
    }

    /// Returns the new generation once tantivy's threads have ended.
    pub fn commit(mut self) -> Result<String> {
        let generation = format!("{:016x}", fastrand::u64(..));
        let mut commit = self.writer.prepare_commit()?;
        commit.set_payload(&generation);
        commit.commit()?;
        self.writer.wait_merging_threads()?;
        Ok(generation)
    }

    /// tantivy bounds its queue by count, not by size. A dead worker frees nothing, hence the deadline.
    fn wait_for_room(&self) {
        let deadline = Instant::now() + Duration::from_secs(2);
        while self.queued_bytes.load(Ordering::Relaxed) > MOST_QUEUED_BYTES && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
    }
}

/// Counts toward the queue's size until tantivy drops it.
struct QueuedChunk {
    document: TantivyDocument,
    bytes: usize,
    total: Arc<AtomicUsize>,
}

impl Document for QueuedChunk {
    type Value<'a> = <TantivyDocument as Document>::Value<'a>;
    type FieldsValuesIter<'a> = <TantivyDocument as Document>::FieldsValuesIter<'a>;

    fn iter_fields_and_values(&self) -> Self::FieldsValuesIter<'_> {
        self.document.iter_fields_and_values()
    }
}

impl Drop for QueuedChunk {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
