//! Collects files into a segment, in a bounded amount of memory.
//!
//! Each chunk's terms go to the end of one log, which is sorted by term only when the segment is written. Appending to a
//! list for each term instead would miss the processor's cache on nearly every word.

use std::io;
use std::path::Path;

use foldhash::HashMap;

use super::chunks;
use super::segment::{Chunk, Document, Sections, Segment, write_number, write_posting};
use crate::language::Language;
use crate::syntax::{scan_definitions, scan_imports};
use crate::terms::{Field, Stems, Term, identifiers, in_path, lines};

/// Together they come to about 50 MB.
const MOST_POSTINGS: usize = 3_500_000;
const MOST_TERMS: usize = 200_000;

#[derive(Default)]
pub(super) struct Builder {
    stems: Stems,
    /// By an identifier's hash: where the numbers of its terms stand in `expansions`.
    identifiers: HashMap<u64, (u32, u32)>,
    expansions: Vec<u32>,
    numbers: HashMap<Term, u32>,
    /// By term number: how often the chunk under way holds it.
    counts: Vec<u8>,
    /// A term's number, and in the low byte its count once the chunk is finished.
    log: Vec<u32>,
    log_ends: Vec<usize>,
    documents: Vec<Document>,
    chunks: Vec<Chunk>,
    imports: String,
}

impl Builder {
    pub fn is_empty(&self) -> bool {
        self.documents.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.log.len() > MOST_POSTINGS
            || self.numbers.len().max(self.identifiers.len()) > MOST_TERMS
            || self.chunks.len() > 1 << 20
    }

    /// Returns the document's number.
    pub fn add(&mut self, key: u64, path: &str, text: &str) -> u32 {
        let language = Language::of_file(path, text);
        let definitions = language.map(|language| scan_definitions(language, text)).unwrap_or_default();
        for import in language.into_iter().flat_map(|language| scan_imports(language, text)) {
            self.imports.extend([import.as_str(), "\n"]);
        }
        let lines: Vec<&str> = lines(text).collect();
        let rows: Vec<usize> = definitions.iter().map(|definition| definition.row).collect();
        let (document, mut definitions) = (self.documents.len() as u32, definitions.iter().peekable());
        let (mut offset, mut total) = (0, 0);
        for rows in chunks::split(&lines, &rows) {
            let length: usize = lines[rows.clone()].iter().map(|line| line.len()).sum();
            let terms = self.count_text(&text[offset..offset + length]);
            if offset == 0 {
                self.stems.all_in(path).into_iter().for_each(|term| self.count_term(in_path(term)));
            }
            while let Some(definition) = definitions.next_if(|definition| definition.row < rows.end) {
                self.count_term(Field::Defined.term(definition.name));
            }
            self.finish_chunk(Chunk {
                document,
                line: rows.start as u32 + 1,
                lines: rows.len() as u16,
                terms: terms.min(u16::MAX.into()) as u16,
            });
            (offset, total) = (offset + length, total + terms);
        }
        let (chunks_end, imports_end) = (self.chunks.len() as u32, self.imports.len() as u32);
        self.documents.push(Document { key, chunks_end, imports_end, terms: total, bytes: text.len() as u32 });
        document
    }

    /// Returns how many terms it has.
    fn count_text(&mut self, text: &str) -> u32 {
        let mut total = 0;
        for (_, identifier) in identifiers(text) {
            let hash = Field::Text.term(identifier);
            let (start, end) = self.identifiers.get(&hash).copied().unwrap_or_else(|| self.expand(hash, identifier));
            for &number in &self.expansions[start as usize..end as usize] {
                count(&mut self.counts, &mut self.log, number);
            }
            total += end - start;
        }
        total
    }

    fn expand(&mut self, hash: u64, identifier: &str) -> (u32, u32) {
        let start = self.expansions.len() as u32;
        for term in self.stems.terms_of(identifier) {
            let number = self.number_of(term);
            self.expansions.push(number);
        }
        self.identifiers.insert(hash, (start, self.expansions.len() as u32));
        (start, self.expansions.len() as u32)
    }

    fn count_term(&mut self, term: Term) {
        let number = self.number_of(term);
        count(&mut self.counts, &mut self.log, number);
    }

    fn number_of(&mut self, term: Term) -> u32 {
        *self.numbers.entry(term).or_insert_with(|| {
            self.counts.push(0);
            self.counts.len() as u32 - 1
        })
    }

    fn finish_chunk(&mut self, chunk: Chunk) {
        for entry in &mut self.log[self.log_ends.last().copied().unwrap_or_default()..] {
            *entry |= u32::from(std::mem::take(&mut self.counts[*entry as usize >> 8]));
        }
        self.log_ends.push(self.log.len());
        self.chunks.push(chunk);
    }

    /// Takes what has been added, and leaves the stems for the next segment.
    pub fn take(&mut self) -> Self {
        let mut full = std::mem::take(self);
        if full.stems.len() < MOST_TERMS {
            self.stems = std::mem::take(&mut full.stems);
        }
        full
    }

    pub fn write(self, path: &Path) -> io::Result<()> {
        drop((self.stems, self.identifiers, self.expansions));
        // A counting sort: afterwards `ends[number]` is where that term's postings end.
        let mut ends = vec![0_u32; self.counts.len() + 1];
        self.log.iter().for_each(|entry| ends[(entry >> 8) as usize + 1] += 1);
        (1..ends.len()).for_each(|number| ends[number] += ends[number - 1]);
        let (mut sorted, mut start) = (vec![0_u32; self.log.len()], 0);
        for (chunk, &end) in (0_u32..).zip(&self.log_ends) {
            for entry in &self.log[start..end] {
                let place = &mut ends[(entry >> 8) as usize];
                sorted[*place as usize] = chunk << 8 | entry & 0xff;
                *place += 1;
            }
            start = end;
        }
        drop(self.log);

        let mut numbers: Vec<(Term, u32)> = self.numbers.into_iter().collect();
        numbers.sort_unstable();
        let (mut postings, mut terms) = (Vec::with_capacity(2 * sorted.len()), Vec::with_capacity(numbers.len()));
        for &(term, number) in &numbers {
            let start = (number as usize).checked_sub(1).map_or(0, |before| ends[before]);
            let entries = &sorted[start as usize..ends[number as usize] as usize];
            let document = |entry: &u32| self.chunks[(entry >> 8) as usize].document;
            write_number(&mut postings, entries.len() as u32);
            write_number(
                &mut postings,
                1 + entries.windows(2).filter(|pair| document(&pair[0]) != document(&pair[1])).count() as u32,
            );
            entries.iter().fold(0, |previous, entry| {
                write_posting(&mut postings, (entry >> 8) - previous, *entry as u8);
                entry >> 8
            });
            terms.push((term, postings.len() as u32));
        }
        let (documents, chunks, imports) = (&self.documents, &self.chunks, &self.imports);
        Segment::write(path, &Sections { documents, terms: &terms, chunks, postings: &postings, imports })
    }
}

#[inline]
fn count(counts: &mut [u8], log: &mut Vec<u32>, number: u32) {
    let count = &mut counts[number as usize];
    if *count == 0 {
        log.push(number << 8);
    }
    *count = count.saturating_add(1);
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::{code_like, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_segment_holds_each_term_as_often_as_its_text_does(texts in prop::collection::vec(code_like(), 1..5), repeats in 1..9_usize) {
            let (mut builder, mut expected) = (Builder::default(), BTreeMap::new());
            for text in texts.iter().map(|text| format!("{text}\n").repeat(repeats)) {
                let document = builder.add(0, "a.py", &text);
                Stems::default().all_in(&text).into_iter().for_each(|term| *expected.entry((term, document)).or_insert(0) += 1);
            }
            let folder = tempfile::tempdir().unwrap();
            builder.write(&folder.path().join("one")).unwrap();
            let segment = Segment::open(&folder.path().join("one"), 1).unwrap();
            for (&(term, document), &count) in &expected {
                let within = segment.postings(term).filter(|(chunk, _)| segment.chunks_of(document).contains(chunk));
                prop_assert_eq!(within.map(|(_, count)| count).sum::<u32>(), count);
                prop_assert_eq!(segment.postings(term).documents as usize, expected.keys().filter(|key| key.0 == term).count());
            }
        }
    }
}
