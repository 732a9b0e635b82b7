//! One checkout's listing on disk, and the removal of segments that no listing needs.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use shiftboss_core::Dirs;
use xxhash_rust::xxh3::xxh3_64;

use super::{Segment, Store, replace_file};
use crate::workspace::Listing;

/// It follows a checksum, and the listing follows it.
#[derive(Serialize, Deserialize)]
struct Heading {
    root: OsString,
    segments: BTreeSet<u32>,
}

impl Store {
    /// Empty if there is none, or it is damaged.
    pub fn stored_listing(&self) -> Listing {
        let bytes = fs::read(self.view_path()).unwrap_or_default();
        split(&bytes).and_then(|(_, listing)| postcard::from_bytes(listing).ok()).unwrap_or_default()
    }

    pub(super) fn save(&self, listing: &Listing, segments: BTreeSet<u32>) -> io::Result<()> {
        let body = postcard::to_stdvec(&(Heading { root: self.root.clone().into(), segments }, listing))
            .map_err(io::Error::other)?;
        replace_file(&self.view_path(), &[&xxh3_64(&body).to_le_bytes(), &body], false)
    }

    pub(super) fn segment_path(&self, id: u32) -> PathBuf {
        self.folder.join(format!("{id:08x}.segment"))
    }

    pub fn segment(&self, id: u32) -> Option<Segment> {
        Segment::open(&self.segment_path(id), id)
    }

    pub fn segment_ids(&self) -> Vec<u32> {
        self.files_ending("segment")
            .filter_map(|path| u32::from_str_radix(path.file_stem()?.to_str()?, 16).ok())
            .collect()
    }

    /// Call it with the lock. A process that still has a removed segment open keeps its mapping.
    pub(super) fn collect_garbage(&self, ours: &BTreeSet<u32>) {
        let mut unused: HashSet<u32> = self.segment_ids().into_iter().filter(|id| !ours.contains(id)).collect();
        for path in self.files_ending("view").filter(|path| *path != self.view_path()) {
            if unused.is_empty() {
                break;
            }
            match split(&fs::read(&path).unwrap_or_default()).filter(|(heading, _)| Path::new(&heading.root).exists()) {
                Some((heading, _)) => unused.retain(|id| !heading.segments.contains(id)),
                None => drop(fs::remove_file(path)),
            }
        }
        for path in unused.into_iter().map(|id| self.segment_path(id)).chain(self.files_ending("tmp")) {
            let _ = fs::remove_file(path);
        }
    }

    fn view_path(&self) -> PathBuf {
        self.folder.join(Dirs::key_for(&self.root) + ".view")
    }
}

fn split(bytes: &[u8]) -> Option<(Heading, &[u8])> {
    let (_, body) =
        bytes.split_first_chunk().filter(|(checksum, body)| u64::from_le_bytes(**checksum) == xxh3_64(body))?;
    postcard::take_from_bytes(body).ok()
}
