//! Brings the store into line with a listing of the workspace.

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::builder::Builder;
use super::{Segment, Snapshot, Store};
use crate::Refreshed;
use crate::workspace::{Entry, Listing, Stored, Workspace};

/// Each holds a builder, so this bounds the memory.
const MOST_THREADS: usize = 4;
/// Neighbours share most of their terms, so a thread takes this many in a row.
const FILES_AT_A_TIME: usize = 64;
/// Every update adds a segment. When this many hold little, their files are indexed again as one.
const MOST_SMALL_SEGMENTS: usize = 12;
const SMALL_SEGMENT: u64 = 2 << 20;

/// How far the update under way has come, in files.
#[derive(Default)]
pub(crate) struct Progress {
    pub done: AtomicUsize,
    pub total: AtomicUsize,
}

struct Update<'a> {
    store: &'a Store,
    workspace: &'a Workspace,
    /// Every sound segment on disk that is to stay, other worktrees' too.
    segments: Vec<Arc<Segment>>,
    by_key: OnceLock<HashMap<u64, Stored>>,
}

/// What became of a file. `Err` when it could not be read, and should be tried again.
type Outcome = Result<Option<Stored>, ()>;

impl Store {
    /// `listing` is a later one than `before`'s.
    pub fn update(
        &self,
        workspace: &Workspace,
        before: &Snapshot,
        mut listing: Listing,
        progress: &Progress,
    ) -> io::Result<(Snapshot, Refreshed)> {
        let _lock = self.lock("index")?;
        let retiring = retiring(before);
        let open = |id| {
            before.segments.iter().find(|segment| segment.id == id).cloned().or_else(|| self.segment(id).map(Arc::new))
        };
        let segments: Vec<_> =
            self.segment_ids().into_iter().filter(|id| !retiring.contains(id)).filter_map(open).collect();
        let staying: BTreeSet<u32> = segments.iter().map(|segment| segment.id).collect();
        let is_due =
            |entry: &Entry| !entry.is_read || entry.stored.is_some_and(|stored| !staying.contains(&stored.segment));

        let due: Vec<&Entry> = listing.entries().filter(|entry| is_due(entry)).collect();
        let update = Update { store: self, workspace, segments, by_key: OnceLock::new() };
        let mut outcomes = update.read_all(&due, progress)?.into_iter();
        let mut read_again = Vec::new();
        for folder in listing.0.iter_mut().filter(|folder| folder.files.iter().any(is_due)) {
            for (entry, outcome) in
                Arc::make_mut(folder).files.iter_mut().filter(|entry| is_due(entry)).zip(&mut outcomes)
            {
                read_again.push((entry.stored, outcome.ok().flatten()));
                (entry.stored, entry.is_read) = (outcome.ok().flatten(), outcome.is_ok());
            }
        }

        let after = Snapshot::open(self, listing, &update.segments);
        if !after.listing.is_same_as(&before.listing) {
            let ours: BTreeSet<u32> = after.segments.iter().map(|segment| segment.id).collect();
            self.save(&after.listing, ours.clone())?;
            self.collect_garbage(&ours);
        }
        let updated =
            read_again.iter().filter(|(old, new)| new.is_some() && key(before, *old) != key(&after, *new)).count();
        let added = read_again.iter().filter(|(old, new)| old.is_none() && new.is_some()).count();
        let counts = Refreshed {
            updated,
            removed: (before.files.len() + added).saturating_sub(after.files.len()),
            ..Refreshed::default()
        };
        Ok((after, counts))
    }
}

/// What a document is known by.
pub(crate) fn key_of(path: &str, text: &str) -> u64 {
    xxh3_64_with_seed(text.as_bytes(), xxh3_64(path.as_bytes()))
}

fn key(snapshot: &Snapshot, stored: Option<Stored>) -> Option<u64> {
    key_among(&snapshot.segments, stored?)
}

fn key_among(segments: &[Arc<Segment>], stored: Stored) -> Option<u64> {
    Some(segments.iter().find(|segment| segment.id == stored.segment)?.documents()[stored.document as usize].key)
}

/// The segments that are mostly out of date, and the small ones once they are many.
fn retiring(snapshot: &Snapshot) -> BTreeSet<u32> {
    let (mut stale, mut small) = (BTreeSet::new(), Vec::new());
    for (segment, numbers) in snapshot.segments.iter().zip(&snapshot.file_numbers) {
        let sizes = || segment.documents().iter().map(|document| u64::from(document.bytes));
        let live: u64 = sizes().zip(numbers).filter(|(_, file)| file.is_some()).map(|(bytes, _)| bytes).sum();
        if live < sizes().sum::<u64>() / 2 {
            stale.insert(segment.id);
        } else if live < SMALL_SEGMENT {
            small.push(segment.id);
        }
    }
    stale.extend(if small.len() > MOST_SMALL_SEGMENTS { small } else { Vec::new() });
    stale
}

impl Update<'_> {
    /// In the order of `due`.
    fn read_all(&self, due: &[&Entry], progress: &Progress) -> io::Result<Vec<Outcome>> {
        progress.done.store(0, Relaxed);
        progress.total.store(due.len(), Relaxed);
        let next = AtomicUsize::new(0);
        let work = || self.read_some(due, &next, progress);
        let threads = rayon::current_num_threads().min(MOST_THREADS).min(due.len().div_ceil(FILES_AT_A_TIME));
        let parts = std::thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
            let joined =
                others.into_iter().map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            [work()].into_iter().chain(joined).collect::<io::Result<Vec<_>>>()
        });
        progress.total.store(0, Relaxed);
        let mut outcomes = parts?.concat();
        outcomes.sort_unstable_by_key(|(at, _)| *at);
        Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
    }

    fn read_some(&self, due: &[&Entry], next: &AtomicUsize, progress: &Progress) -> io::Result<Vec<(usize, Outcome)>> {
        let (mut builder, mut segment, mut outcomes) = (Builder::default(), self.unused_id(), Vec::new());
        let starts =
            std::iter::repeat_with(|| next.fetch_add(FILES_AT_A_TIME, Relaxed)).take_while(|start| *start < due.len());
        for at in starts.flat_map(|start| start..due.len().min(start + FILES_AT_A_TIME)) {
            let entry = due[at];
            let text = if entry.too_large { Ok(None) } else { self.workspace.read(&entry.path).map_err(drop) };
            let store = |text: String| {
                let key = key_of(&entry.path, &text);
                self.find(entry, key)
                    .unwrap_or_else(|| Stored { segment, document: builder.add(key, &entry.path, &text) })
            };
            outcomes.push((at, text.map(|text| text.map(store))));
            progress.done.fetch_add(1, Relaxed);
            if builder.is_full() {
                builder.take().write(&self.store.segment_path(segment))?;
                segment = self.unused_id();
            }
        }
        if !builder.is_empty() {
            builder.write(&self.store.segment_path(segment))?;
        }
        Ok(outcomes)
    }

    /// Where this very file is indexed already.
    fn find(&self, entry: &Entry, key: u64) -> Option<Stored> {
        let all = || {
            let mut by_key = HashMap::default();
            by_key.reserve(self.segments.iter().map(|segment| segment.documents().len()).sum());
            for segment in &self.segments {
                by_key.extend(
                    segment
                        .documents()
                        .iter()
                        .zip(0..)
                        .map(|(found, document)| (found.key, Stored { segment: segment.id, document })),
                );
            }
            by_key
        };
        let unchanged = entry.stored.filter(|stored| key_among(&self.segments, *stored) == Some(key));
        unchanged.or_else(|| self.by_key.get_or_init(all).get(&key).copied())
    }

    fn unused_id(&self) -> u32 {
        std::iter::repeat_with(|| fastrand::u32(..))
            .find(|id| !self.store.segment_path(*id).exists())
            .unwrap_or_default()
    }
}
