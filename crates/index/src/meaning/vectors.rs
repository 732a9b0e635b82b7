//! One model's vectors, in a memory-mapped file that only grows.
//!
//! A record is a chunk: its document's key, a scale, and a signed byte for each dimension. A document's chunks stand
//! together and in order. Keys are hashes of content, so the vectors outlive segments and serve every worktree.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use bytemuck::cast_slice;
use foldhash::HashMap;
use memmap2::Mmap;

use crate::store::replace_file;

/// The file starts with the number of dimensions.
const HEADER: usize = 4;
const KEY: usize = 8;
const KEY_AND_SCALE: usize = KEY + 4;

#[derive(Default)]
pub(super) struct Vectors {
    map: Option<Mmap>,
    record_size: usize,
    /// By key: where a document's records start, and how many there are.
    documents: HashMap<u64, (usize, usize)>,
}

impl Vectors {
    /// Empty if there is no such file.
    pub fn open(path: &Path) -> Self {
        // SAFETY: the file is only appended to or replaced, so the mapped part never changes.
        let Some(map) = File::open(path).ok().and_then(|file| unsafe { Mmap::map(&file) }.ok()) else {
            return Self::default();
        };
        let Some((dimensions, records)) = map.split_first_chunk::<HEADER>() else { return Self::default() };
        let record_size = KEY_AND_SCALE + u32::from_le_bytes(*dimensions) as usize;
        let keys: Vec<u64> =
            records.chunks_exact(record_size).map(|record| bytemuck::pod_read_unaligned(&record[..KEY])).collect();
        let (mut documents, mut start) = (HashMap::default(), HEADER);
        for run in keys.chunk_by(|a, b| a == b) {
            documents.insert(run[0], (start, run.len()));
            start += run.len() * record_size;
        }
        Self { map: Some(map), record_size, documents }
    }

    /// `None` unless all of the document's chunks are there.
    pub fn records(&self, key: u64, chunks: usize) -> Option<&[u8]> {
        let (start, _) = self.documents.get(&key).filter(|(_, count)| *count == chunks)?;
        self.map.as_ref()?.get(*start..start + chunks * self.record_size)
    }

    /// The cosine of each record with `query`.
    pub fn cosines(&self, records: &[u8], query: &[f32]) -> Vec<f32> {
        let (query_scale, query) = quantise(query);
        let cosine = |record: &[u8]| {
            let product: i32 = cast_slice::<u8, i8>(&record[KEY_AND_SCALE..])
                .iter()
                .zip(&query)
                .map(|(a, b)| i32::from(*a) * i32::from(*b))
                .sum();
            let cosine =
                product as f32 * query_scale * bytemuck::pod_read_unaligned::<f32>(&record[KEY..KEY_AND_SCALE]);
            if cosine.is_finite() { cosine.clamp(-1.0, 1.0) } else { 0.0 }
        };
        records.chunks_exact(self.record_size).map(cosine).collect()
    }

    /// Rewrites the file with only these documents, if it holds much else or a killed writer left part of a record.
    pub fn tidy(&self, path: &Path, keep: impl Iterator<Item = (u64, usize)>) -> io::Result<()> {
        let Some(map) = &self.map else { return std::fs::remove_file(path).or(Ok(())) };
        let keep: HashMap<u64, usize> = keep.collect();
        let kept: Vec<&[u8]> = keep.iter().filter_map(|(key, chunks)| self.records(*key, *chunks)).collect();
        let is_torn = |(key, chunks): (&u64, &usize)| self.documents.get(key).is_some_and(|(_, count)| count != chunks);
        let is_whole = (map.len() - HEADER).is_multiple_of(self.record_size) && !keep.iter().any(is_torn);
        match kept.iter().map(|records| records.len()).sum::<usize>() {
            0 => std::fs::remove_file(path),
            live if is_whole && live >= map.len() / 2 => Ok(()),
            _ => replace_file(path, &[&[&map[..HEADER]], &kept[..]].concat(), false),
        }
    }
}

pub(super) fn append(path: &Path, vectors: &[(u64, Vec<f32>)]) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(path)?;
    let mut bytes = Vec::new();
    if let (0, Some((_, first))) = (file.metadata()?.len(), vectors.first()) {
        bytes.extend((first.len() as u32).to_le_bytes());
    }
    for (key, vector) in vectors {
        let (scale, steps) = quantise(vector);
        bytes.extend([&key.to_ne_bytes()[..], &scale.to_ne_bytes(), cast_slice(&steps)].concat());
    }
    file.write_all(&bytes)
}

fn quantise(vector: &[f32]) -> (f32, Vec<i8>) {
    let scale = vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs())) / 127.0;
    (scale, vector.iter().map(|value| (value / scale).round() as i8).collect())
}
