//! One immutable file of the index: a header, then documents, sorted terms, chunks, the terms' postings, and imports.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, pod_read_unaligned};
use memmap2::{Mmap, UncheckedAdvice};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::replace_file;
use crate::terms::Term;

/// A smaller segment is checked by its checksum on every load. That would take too long for a larger one, which is
/// written durably instead, and carries a time of its own that any later write replaces.
const LARGE: usize = 4 << 20;
/// A term is stored as the high bits of its hash, over the place where its postings end. A builder stays below that.
const END: u64 = (1 << 25) - 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    checksum: u64,
    /// Of the five sections, in bytes.
    sizes: [u64; 5],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Document {
    /// The hash of its path and text.
    pub key: u64,
    /// Its chunks and imports begin where those of the document before it end.
    pub chunks_end: u32,
    pub imports_end: u32,
    pub terms: u32,
    pub bytes: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Chunk {
    pub document: u32,
    /// From 1.
    pub line: u32,
    pub lines: u16,
    pub terms: u16,
}

pub(super) struct Sections<'a> {
    pub documents: &'a [Document],
    /// Sorted, each with where its postings end.
    pub terms: &'a [(Term, u32)],
    pub chunks: &'a [Chunk],
    pub postings: &'a [u8],
    pub imports: &'a str,
}

pub(crate) struct Segment {
    pub id: u32,
    map: Mmap,
    sections: [Range<usize>; 5],
}

/// The chunks that hold a term, in order, each with how often it does.
#[derive(Clone, Default)]
pub(crate) struct Postings<'a> {
    /// How many chunks and documents hold it.
    pub chunks: u32,
    pub documents: u32,
    rest: &'a [u8],
    chunk: u32,
}

impl Segment {
    pub(super) fn write(path: &Path, sections: &Sections<'_>) -> io::Result<()> {
        // The widest alignment first.
        let Sections { documents, terms, chunks, postings, imports } = *sections;
        let terms: Vec<u64> = terms.iter().map(|(term, end)| term & !END | u64::from(*end)).collect();
        let body = [cast_slice(documents), cast_slice(&terms), cast_slice(chunks), postings, imports.as_bytes()];
        let mut checksum = Xxh3::new();
        body.iter().for_each(|section| checksum.update(section));
        let header = Header { checksum: checksum.digest(), sizes: body.map(|section| section.len() as u64) };
        replace_file(
            path,
            &[&[bytes_of(&header)], &body[..]].concat(),
            header.sizes.iter().sum::<u64>() > LARGE as u64,
        )?;
        File::open(path)?.set_modified(seal(header.checksum))
    }

    /// `None` if it is missing or damaged.
    pub(super) fn open(path: &Path, id: u32) -> Option<Self> {
        let file = File::open(path).ok()?;
        // SAFETY: we never change a segment once it is in place, and the folder is private to the user.
        let map = unsafe { Mmap::map(&file) }.ok()?;
        let (header, body) = map.split_at_checked(size_of::<Header>())?;
        let header: Header = pod_read_unaligned(header);
        let mut end = size_of::<Header>();
        let sections = header.sizes.map(|size| {
            let start = end;
            end = end.saturating_add(size as usize);
            start..end
        });
        let is_sealed =
            || file.metadata().and_then(|found| found.modified()).is_ok_and(|time| time == seal(header.checksum));
        let is_whole = end == map.len() && (body.len() > LARGE && is_sealed() || xxh3_64(body) == header.checksum);
        is_whole.then_some(Self { id, map, sections })
    }

    /// Leaves its pages to the system's cache, from which they come back when they are next read.
    pub fn release(&self) {
        // SAFETY: the mapping is shared and read-only, so its pages read the same afterwards.
        let _ = unsafe { self.map.unchecked_advise(UncheckedAdvice::DontNeed) };
    }

    pub fn documents(&self) -> &[Document] {
        self.section(0)
    }

    pub fn chunks(&self) -> &[Chunk] {
        self.section(2)
    }

    pub fn chunks_of(&self, document: u32) -> Range<usize> {
        self.range(document, |document| document.chunks_end)
    }

    /// One to a line.
    pub fn imports_of(&self, document: u32) -> &str {
        str::from_utf8(&self.section(4)[self.range(document, |document| document.imports_end)]).unwrap_or_default()
    }

    pub fn postings(&self, term: Term) -> Postings<'_> {
        let terms = self.section::<u64>(1);
        let Some(at) = find(terms, term) else { return Postings::default() };
        let end = |at: usize| (terms[at] & END) as usize;
        let mut rest = &self.section(3)[at.checked_sub(1).map_or(0, end)..end(at)];
        let [chunks, documents] = [(); 2].map(|()| read_number(&mut rest).unwrap_or_default());
        Postings { chunks, documents, rest, chunk: 0 }
    }

    fn range(&self, document: u32, end: impl Fn(&Document) -> u32) -> Range<usize> {
        let end_of = |document: u32| end(&self.documents()[document as usize]) as usize;
        document.checked_sub(1).map_or(0, end_of)..end_of(document)
    }

    fn section<T: Pod>(&self, number: usize) -> &[T] {
        cast_slice(&self.map[self.sections[number].clone()])
    }
}

/// Hashes are spread evenly, so a few guesses land beside the term. Bisection would miss the cache at every step.
fn find(terms: &[u64], term: Term) -> Option<usize> {
    let (wanted, last) = (term & !END, terms.len().checked_sub(1)?);
    let place = |hash: u64| ((u128::from(hash) * terms.len() as u128) >> 64) as usize;
    let mut at = place(wanted);
    for _ in 0..3 {
        at = (at + place(wanted)).saturating_sub(place(terms[at])).min(last);
    }
    while at > 0 && terms[at] & !END > wanted {
        at -= 1;
    }
    while at < last && terms[at] & !END < wanted {
        at += 1;
    }
    (terms[at] & !END == wanted).then_some(at)
}

/// A whole second in 2001 or soon after, which no real write can have.
fn seal(checksum: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000 + checksum % 100_000_000)
}

/// A posting is the step from the chunk before, with a count of up to three in its low bits. A higher count follows it.
pub(super) fn write_posting(out: &mut Vec<u8>, step: u32, count: u8) {
    write_number(out, step << 2 | if count < 4 { count.into() } else { 0 });
    if count >= 4 {
        out.push(count);
    }
}

impl Iterator for Postings<'_> {
    type Item = (usize, u32);

    #[inline]
    fn next(&mut self) -> Option<(usize, u32)> {
        let number = read_number(&mut self.rest)?;
        self.chunk += number >> 2;
        let count = if number & 3 == 0 { (*self.rest.split_off_first()?).into() } else { number & 3 };
        Some((self.chunk as usize, count))
    }
}

/// Seven bits to a byte, the lowest first.
pub(super) fn write_number(out: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
fn read_number(bytes: &mut &[u8]) -> Option<u32> {
    let (mut number, mut shift) = (0_u32, 0);
    loop {
        let byte = *bytes.split_off_first()?;
        number |= u32::from(byte & 0x7f).wrapping_shl(shift);
        if byte < 0x80 {
            return Some(number);
        }
        shift += 7;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn guessing_finds_what_bisection_does(mut terms: Vec<u64>, absent: u64, crowding in 0..30_u32) {
            terms.iter_mut().for_each(|term| *term = *term >> crowding & !END);
            terms.sort_unstable();
            terms.dedup();
            for term in terms.iter().copied().chain([absent & !END]) {
                prop_assert_eq!(find(&terms, term), terms.binary_search(&term).ok());
            }
        }
    }
}
