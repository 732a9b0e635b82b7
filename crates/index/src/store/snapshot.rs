//! The index at one moment. Files are numbered densely, so that scores can live in plain arrays.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::segment::{Chunk, Document};
use super::{Segment, Store};
use crate::map::Modules;
use crate::role::Role;
use crate::terms::Term;
use crate::workspace::Listing;

#[derive(Default)]
pub(crate) struct Snapshot {
    pub listing: Listing,
    /// Sorted by id.
    pub segments: Vec<Arc<Segment>>,
    /// For each segment and each document in it, the number of its file, if it is one of ours.
    pub file_numbers: Vec<Vec<Option<u32>>>,
    pub files: Vec<FileRecord>,
    pub chunk_count: usize,
    pub term_count: u64,
    pub skipped: usize,
    /// No segment was found missing or damaged.
    pub is_complete: bool,
    modules: OnceLock<Modules>,
    links: OnceLock<Vec<Vec<usize>>>,
}

pub(crate) struct FileRecord {
    pub path: Arc<str>,
    pub role: Role,
    /// A place in the snapshot's segments.
    pub segment: usize,
    pub document: u32,
}

/// A chunk, by its file and its number in that file's segment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Place {
    pub file: usize,
    pub chunk: usize,
}

impl Snapshot {
    /// A file whose segment is missing or damaged is marked as not read. Segments among `known` are not opened again.
    pub fn open(store: &Store, mut listing: Listing, known: &[Arc<Segment>]) -> Self {
        let mut ids: Vec<u32> = listing.entries().filter_map(|entry| Some(entry.stored?.segment)).collect();
        ids.dedup();
        ids.sort_unstable();
        ids.dedup();
        let open =
            |id| known.iter().find(|segment| segment.id == id).cloned().or_else(|| store.segment(id).map(Arc::new));
        let segments: Vec<_> = ids.into_iter().filter_map(open).collect();
        let file_numbers = segments.iter().map(|segment| vec![None; segment.documents().len()]).collect();
        let mut snapshot = Self { segments, file_numbers, is_complete: true, ..Self::default() };
        for folder in &mut listing.0 {
            for at in 0..folder.files.len() {
                let entry = &folder.files[at];
                let Some(stored) = entry.stored else { continue };
                match snapshot.segments.binary_search_by_key(&stored.segment, |segment| segment.id) {
                    Ok(segment) => snapshot.add(FileRecord {
                        path: entry.path.clone(),
                        role: entry.role,
                        segment,
                        document: stored.document,
                    }),
                    Err(_) => {
                        let entry = &mut Arc::make_mut(folder).files[at];
                        (entry.stored, entry.is_read, snapshot.is_complete) = (None, false, false);
                    }
                }
            }
        }
        let listed: usize = listing.0.iter().map(|folder| folder.files.len() + folder.skipped as usize).sum();
        Self { skipped: listed - snapshot.files.len(), listing, ..snapshot }
    }

    fn add(&mut self, file: FileRecord) {
        let segment = &self.segments[file.segment];
        self.file_numbers[file.segment][file.document as usize] = Some(self.files.len() as u32);
        self.chunk_count += segment.chunks_of(file.document).len();
        self.term_count += u64::from(segment.documents()[file.document as usize].terms);
        self.files.push(file);
    }

    pub fn document(&self, file: usize) -> &Document {
        let FileRecord { segment, document, .. } = self.files[file];
        &self.segments[segment].documents()[document as usize]
    }

    pub fn chunks_of(&self, file: usize) -> Range<usize> {
        self.segments[self.files[file].segment].chunks_of(self.files[file].document)
    }

    pub fn chunk(&self, place: Place) -> Chunk {
        self.segments[self.files[place.file].segment].chunks()[place.chunk]
    }

    /// The chunks that hold `term`, sorted.
    pub fn places(&self, term: Term) -> Vec<Place> {
        let mut places = Vec::new();
        for (segment, numbers) in self.segments.iter().zip(&self.file_numbers) {
            let chunks = segment.chunks();
            let ours = |(chunk, _): (usize, u32)| {
                Some(Place { file: numbers[chunks[chunk].document as usize]? as usize, chunk })
            };
            places.extend(segment.postings(term).filter_map(ours));
        }
        places.sort();
        places
    }

    /// The sorted numbers of the files that hold `term`.
    pub fn files_with(&self, term: Term) -> Vec<usize> {
        let mut files: Vec<usize> = self.places(term).into_iter().map(|place| place.file).collect();
        files.dedup();
        files
    }

    pub fn modules(&self) -> &Modules {
        self.modules.get_or_init(|| Modules::new(self.files.iter().map(|file| file.path.clone())))
    }

    /// The files that one imports, sorted.
    pub fn imported_by(&self, file: usize) -> Vec<usize> {
        let imports = self.segments[self.files[file].segment].imports_of(self.files[file].document);
        let mut links: Vec<usize> =
            imports.lines().flat_map(|import| self.modules().imported_by(file, import)).collect();
        links.sort_unstable();
        links.dedup();
        links
    }

    /// The same for every file.
    pub fn links(&self) -> &[Vec<usize>] {
        self.links.get_or_init(|| (0..self.files.len()).into_par_iter().map(|file| self.imported_by(file)).collect())
    }
}
