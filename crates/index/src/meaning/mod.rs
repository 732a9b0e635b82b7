//! Matching by meaning: a vector for each chunk, from a model that the user chose.

mod vectors;

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use shiftboss_core::Embedder;
use xxhash_rust::xxh3::xxh3_64;

use self::vectors::Vectors;
use crate::IndexError;
use crate::role::Role;
use crate::store::{Place, Snapshot, Store};
use crate::terms::{identifiers, parts};
use crate::workspace::Workspace;

/// A small model on two cores embeds this many in about five minutes.
const MOST_CHUNKS: usize = 20_000;
const CHUNKS_AT_ONCE: usize = 64;
const MOST_WORDS: usize = 200;
/// Until this share of the chunks has vectors, those that have would get an unfair lead.
const ENOUGH: f32 = 0.9;
/// How many chunks a query is said to be close to.
const CLOSEST: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Embedded {
    /// No model is set.
    Off,
    TooLarge {
        chunks: usize,
        limit: usize,
    },
    Complete {
        added: usize,
    },
}

pub(crate) struct Meanings {
    embedder: Arc<dyn Embedder>,
    path: PathBuf,
}

/// The chunks closest to a query: 1 for the closest, falling to 0 for the last.
pub(crate) struct Closeness {
    chunks: HashMap<Place, f32>,
    files: HashMap<usize, f32>,
}

impl Closeness {
    pub fn of_chunk(&self, place: Place) -> f32 {
        self.chunks.get(&place).copied().unwrap_or_default()
    }

    pub fn of_file(&self, file: usize) -> f32 {
        self.files.get(&file).copied().unwrap_or_default()
    }
}

impl Meanings {
    pub fn new(store: &Store, embedder: Arc<dyn Embedder>) -> Self {
        Self { path: store.folder.join(format!("{:016x}.vectors", xxh3_64(embedder.identity().as_bytes()))), embedder }
    }

    pub fn complete(
        &self,
        store: &Store,
        snapshot: &Snapshot,
        workspace: &Workspace,
        mut report: impl FnMut(usize, usize),
    ) -> Result<Embedded, IndexError> {
        let chunks = wanted(snapshot).map(|file| snapshot.chunks_of(file).len()).sum();
        if chunks > MOST_CHUNKS {
            return Ok(Embedded::TooLarge { chunks, limit: MOST_CHUNKS });
        }
        let failed = |error| store.failure(&error);
        let _lock = store.lock("vectors").map_err(failed)?;
        let mut vectors = Vectors::open(&self.path);
        let is_missing = |vectors: &Vectors, file: usize| {
            vectors.records(snapshot.document(file).key, snapshot.chunks_of(file).len()).is_none()
        };
        if wanted(snapshot).any(|file| is_missing(&vectors, file)) {
            let segments: Vec<_> = store.segment_ids().into_iter().filter_map(|id| store.segment(id)).collect();
            let in_use = segments.iter().flat_map(|segment| {
                segment.documents().iter().zip(0..).map(|(found, number)| (found.key, segment.chunks_of(number).len()))
            });
            vectors.tidy(&self.path, in_use).map_err(failed)?;
            vectors = Vectors::open(&self.path);
        }

        let missing: Vec<usize> = wanted(snapshot).filter(|file| is_missing(&vectors, *file)).collect();
        let due = missing.iter().map(|file| snapshot.chunks_of(*file).len()).sum();
        let mut passages = missing.into_iter().flat_map(|file| passages(snapshot, workspace, file)).peekable();
        let mut added = 0;
        while passages.peek().is_some() {
            let (keys, texts): (Vec<u64>, Vec<String>) = passages.by_ref().take(CHUNKS_AT_ONCE).unzip();
            let embedded = self
                .embedder
                .embed(&texts.iter().map(String::as_str).collect::<Vec<_>>())
                .map_err(IndexError::Embedding)?;
            vectors::append(&self.path, &keys.into_iter().zip(embedded).collect::<Vec<_>>()).map_err(failed)?;
            added += texts.len();
            report(added, due);
        }
        Ok(Embedded::Complete { added })
    }

    /// `None` when the vectors are not ready or the model fails. The search is then by words alone.
    pub fn closeness(&self, snapshot: &Snapshot, workspace: &Workspace, query: &str) -> Option<Closeness> {
        let vectors = Vectors::open(&self.path);
        let stored = wanted(snapshot).filter_map(|file| {
            Some((file, vectors.records(snapshot.document(file).key, snapshot.chunks_of(file).len())?))
        });
        let stored: Vec<(usize, &[u8])> = stored.collect();
        // A single name is better looked up than interpreted.
        if stored.is_empty()
            || (stored.len() as f32)
                < ENOUGH
                    * wanted(snapshot).filter(|file| workspace.may_show(&snapshot.files[*file].path)).count() as f32
            || identifiers(query).nth(1).is_none()
        {
            return None;
        }
        let query = self.embedder.embed(&[&as_words(query)]).inspect_err(|error| tracing::debug!(error)).ok()?.pop()?;
        let mut cosines: Vec<(f32, Place)> = Vec::new();
        for (file, records) in stored {
            cosines.extend(
                vectors
                    .cosines(records, &query)
                    .into_iter()
                    .zip(snapshot.chunks_of(file).map(|chunk| Place { file, chunk })),
            );
        }
        cosines.sort_by(|a, b| b.0.total_cmp(&a.0));
        cosines.truncate(CLOSEST);
        let (best, last) = (cosines.first()?.0, cosines.last()?.0);
        let scaled =
            || cosines.iter().rev().map(|(cosine, place)| (*place, (cosine - last) / (best - last).max(f32::EPSILON)));
        Some(Closeness {
            chunks: scaled().collect(),
            files: scaled().map(|(place, closeness)| (place.file, closeness)).collect(),
        })
    }
}

/// The project's own code: the rest would cost most of the time, and is rarely what is meant.
fn wanted(snapshot: &Snapshot) -> impl Iterator<Item = usize> {
    (0..snapshot.files.len())
        .filter(|file| snapshot.files[*file].role == Role::Source && !snapshot.chunks_of(*file).is_empty())
}

/// Each chunk of a file as the model reads it, with its document's key. None if the file has changed since.
fn passages(snapshot: &Snapshot, workspace: &Workspace, file: usize) -> Vec<(u64, String)> {
    let (path, key) = (&snapshot.files[file].path, snapshot.document(file).key);
    let Some(text) = workspace.text(path).filter(|text| crate::store::key_of(path, text) == key) else {
        return Vec::new();
    };
    let name =
        path.rsplit_once('.').map_or(&**path, |(name, _)| name).rsplit('/').take(2).collect::<Vec<_>>().join(" ");
    let mut lines = text.split_inclusive('\n');
    let passage = |chunk| {
        let body: String = lines.by_ref().take(snapshot.chunk(Place { file, chunk }).lines.into()).collect();
        (key, as_words(&format!("{name} {body}")))
    };
    snapshot.chunks_of(file).map(passage).collect()
}

/// A model that was trained on prose spends its few tokens better without punctuation, and with names split into words.
fn as_words(text: &str) -> String {
    identifiers(text).flat_map(|(_, identifier)| parts(identifier)).take(MOST_WORDS).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;
    use crate::testing::{Project, best_files};

    /// Knows that fruit is food and that cars are not.
    #[derive(Default)]
    struct Grocer(AtomicUsize);

    impl Embedder for Grocer {
        fn identity(&self) -> &str {
            "grocer"
        }

        fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, String> {
            self.0.fetch_add(texts.len(), Relaxed);
            Ok(texts
                .iter()
                .map(
                    |text| {
                        if text.contains("apple") || text.contains("food") { vec![0.8, 0.6] } else { vec![0.0, 1.0] }
                    },
                )
                .collect())
        }
    }

    #[test]
    fn a_file_is_found_by_meaning_once_it_is_embedded_and_is_embedded_once() {
        let project = Project::new(&[("a.py", "engine wheel"), ("b.py", "apple"), ("tests/test_b.py", "apple")]);
        let grocer = Arc::new(Grocer::default());
        let index = project.index().with_embedder(Some(grocer.clone()));
        assert_eq!((best_files(&index, "some food"), grocer.0.load(Relaxed)), (Vec::new(), 0));
        assert_eq!(index.embed(|_, _| {}).unwrap(), Embedded::Complete { added: 2 });
        assert_eq!(best_files(&index, "some food"), ["b.py"]);

        // As a writer that was killed would leave it.
        let path = Meanings::new(&Store::new(&project.cache, &project.root), grocer).path;
        std::fs::write(&path, [std::fs::read(&path).unwrap(), vec![7; 5]].concat()).unwrap();
        project.write("a.py", "apple pie");
        project.write("c.py", "brake");
        assert_eq!(index.embed(|_, _| {}).unwrap(), Embedded::Complete { added: 2 });
        assert_eq!(best_files(&index, "some food").len(), 2);
    }
}
