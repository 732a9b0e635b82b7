//! Brings the store into line with a listing of the workspace.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::manifest::{Change, FileRecord};
use super::writer::Writer;
use super::{Fault, LockedStore, Snapshot, fingerprint};
use crate::Refreshed;
use crate::language::Language;
use crate::syntax::{scan_definitions, scan_imports};
use crate::workspace::{Entry, Listing, Workspace};

impl LockedStore {
    /// `base` is what [`Self::load`] gave. Without one, the store is emptied first.
    pub fn update(
        &self,
        base: Option<Arc<Snapshot>>,
        workspace: &Workspace,
        listing: &Listing,
    ) -> Result<(Arc<Snapshot>, Refreshed), Fault> {
        let records = base.as_ref().map_or(&[][..], |base| &base.files);
        let mut unlisted: HashMap<_, _> = records.iter().map(|record| (record.path.as_str(), record)).collect();
        let suspects: Vec<_> = (listing.files.iter())
            .map(|entry| (entry, unlisted.remove(entry.path.as_str())))
            .filter(|(entry, old)| entry.stamp.is_none() || old.is_none_or(|old| old.stamp != entry.stamp))
            .collect();

        let mut batch = Batch {
            store: self,
            writer: None,
            expected_files: suspects.len(),
            changes: Vec::new(),
            counts: Refreshed::default(),
        };
        if base.is_none() {
            self.reset()?;
            // Even an empty workspace needs its first commit.
            batch.writer()?;
        }
        let taken: HashSet<_> = records.iter().map(|record| record.id).collect();
        let mut next_id = 0;
        for (entry, old) in suspects {
            match workspace.read(&entry.path) {
                Ok(text) => {
                    while taken.contains(&next_id) {
                        next_id += 1;
                    }
                    batch.put(old.map_or(next_id, |old| old.id), entry, text.as_deref(), old)?;
                    next_id += u32::from(old.is_none());
                }
                // Not recorded, so that the next refresh tries again.
                Err(_) => old.into_iter().try_for_each(|old| batch.remove(old))?,
            }
        }
        unlisted.into_values().try_for_each(|old| batch.remove(old))?;

        let (counts, unchanged) = (batch.counts, batch.changes.is_empty());
        batch.commit()?;
        let snapshot = base.filter(|_| unchanged).map_or_else(|| self.load(None), Ok)?;
        let files = snapshot.files.iter().filter(|record| record.content.is_some()).count();
        Ok((snapshot, Refreshed { files, skipped: listing.skipped + listing.files.len() - files, ..counts }))
    }
}

struct Batch<'a> {
    store: &'a LockedStore,
    /// Started on first use: most refreshes change nothing.
    writer: Option<Writer>,
    expected_files: usize,
    changes: Vec<Change>,
    counts: Refreshed,
}

impl Batch<'_> {
    fn writer(&mut self) -> Result<&Writer, Fault> {
        let writer = match self.writer.take() {
            Some(writer) => writer,
            None => Writer::new(&self.store.postings()?, self.expected_files)?,
        };
        Ok(self.writer.insert(writer))
    }

    fn put(&mut self, id: u32, entry: &Entry, text: Option<&str>, old: Option<&FileRecord>) -> Result<(), Fault> {
        let content = text.map(|text| fingerprint(text.as_bytes()));
        match old {
            Some(old) if old.content == content => {
                self.changes.extend((old.stamp != entry.stamp).then_some(Change::Restamp { id, stamp: entry.stamp }));
                return Ok(());
            }
            Some(FileRecord { content: Some(_), .. }) => {
                self.writer()?.remove(id);
                self.counts.removed += usize::from(text.is_none());
            }
            _ => {}
        }
        let mut imports = Vec::new();
        if let Some(text) = text {
            let mut definitions = Vec::new();
            if let Some(language) = Language::of_file(&entry.path, text) {
                definitions = scan_definitions(language, text);
                imports = scan_imports(language, text);
            }
            self.writer()?.add(id, &entry.path, text, &definitions)?;
            self.counts.updated += 1;
        }
        let record = FileRecord { id, path: entry.path.clone(), stamp: entry.stamp, content };
        self.changes.push(Change::Put { record, imports: imports.join("\n") });
        Ok(())
    }

    fn remove(&mut self, old: &FileRecord) -> Result<(), Fault> {
        if old.content.is_some() {
            self.writer()?.remove(old.id);
            self.counts.removed += 1;
        }
        self.changes.push(Change::Remove { id: old.id });
        Ok(())
    }

    fn commit(self) -> Result<(), Fault> {
        let generation = self.writer.map(Writer::commit).transpose()?;
        if generation.is_some() || !self.changes.is_empty() {
            self.store.manifest()?.commit(&self.changes, generation.as_deref())?;
        }
        Ok(())
    }
}
