//! The index at one moment. Files and chunks are numbered densely, so that scores can live in plain arrays.

use std::collections::HashMap;

use tantivy::postings::Postings;
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{DocSet, Index, ReloadPolicy, Searcher, TERMINATED, Term};

use super::Fault;
use super::manifest::FileRecord;
use super::schema::TEXT;

/// Up to this many chunks, checksums cost too little to skip.
const MOST_CHUNKS_TO_VERIFY: u32 = 20_000;

pub(crate) struct Snapshot {
    pub(super) revision: i64,
    searcher: Searcher,
    /// Sorted by path. A file's number is its place here.
    pub files: Vec<FileRecord>,
    /// The number of terms in each file.
    pub file_lengths: Vec<f32>,
    /// The live chunks. A chunk's number is its place here.
    pub chunks: Vec<Chunk>,
    /// For each segment, the chunk number of each document, unless it is deleted.
    chunk_numbers: Vec<Vec<Option<u32>>>,
}

pub(crate) struct Chunk {
    pub file: u32,
    pub line: u32,
    pub end_line: u32,
    /// In terms.
    pub length: f32,
}

impl Snapshot {
    pub(super) fn open(index: &Index, files: Vec<FileRecord>, revision: i64) -> Result<Self, Fault> {
        let documents: u32 = index.searchable_segment_metas()?.iter().map(|segment| segment.max_doc()).sum();
        if documents <= MOST_CHUNKS_TO_VERIFY && !index.validate_checksum()?.is_empty() {
            return Err(Fault::Damaged);
        }
        let searcher = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?.searcher();
        let file_numbers: HashMap<u32, u32> = files.iter().map(|file| file.id).zip(0..).collect();
        let mut file_lengths = vec![0.0; files.len()];
        let mut chunks = Vec::new();
        let mut chunk_numbers = Vec::new();
        for segment in searcher.segment_readers() {
            let columns = segment.fast_fields();
            let columns = [columns.u64("file")?, columns.u64("line")?, columns.u64("end_line")?];
            let lengths = segment.get_fieldnorms_reader(TEXT)?;
            let mut numbers = vec![None; segment.max_doc() as usize];
            for document in segment.doc_ids_alive() {
                let [id, line, end_line] = columns.each_ref().map(|column| column.first(document).unwrap_or(0) as u32);
                let file = *file_numbers.get(&id).ok_or(Fault::Damaged)?;
                let length = lengths.fieldnorm(document) as f32;
                file_lengths[file as usize] += length;
                numbers[document as usize] = Some(chunks.len() as u32);
                chunks.push(Chunk { file, line, end_line, length });
            }
            chunk_numbers.push(numbers);
        }
        Ok(Self { revision, searcher, files, file_lengths, chunks, chunk_numbers })
    }

    /// The number of each chunk that holds `term`, and how often it does.
    pub fn postings(&self, field: Field, term: &str) -> Result<Vec<(usize, u32)>, Fault> {
        let term = Term::from_field_text(field, term);
        let mut found = Vec::new();
        for (segment, numbers) in self.searcher.segment_readers().iter().zip(&self.chunk_numbers) {
            let postings = segment.inverted_index(field)?.read_postings(&term, IndexRecordOption::WithFreqs)?;
            let Some(mut postings) = postings else { continue };
            while postings.doc() != TERMINATED {
                if let Some(chunk) = numbers.get(postings.doc() as usize).ok_or(Fault::Damaged)? {
                    found.push((*chunk as usize, postings.term_freq()));
                }
                postings.advance();
            }
        }
        Ok(found)
    }

    /// The sorted numbers of the files that hold `term`.
    pub fn files_with(&self, field: Field, term: &str) -> Result<Vec<usize>, Fault> {
        let mut files: Vec<_> = self.postings(field, term)?.iter().map(|&(chunk, _)| self.file_of(chunk)).collect();
        files.sort_unstable();
        files.dedup();
        Ok(files)
    }

    pub fn file_of(&self, chunk: usize) -> usize {
        self.chunks[chunk].file as usize
    }
}
