//! Knows which folders have not changed since they were last looked at.
//!
//! It has no thread. The kernel's queue is emptied just before each walk, so a write that has finished is never missed,
//! however recent. What it cannot vouch for (the queue overflowed, the watches ran out) is simply walked.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

const CHANGES: WatchFlags = WatchFlags::MODIFY
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE);

pub(crate) struct Watcher {
    queue: OwnedFd,
    /// The user's other programs need watches too.
    most_watches: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    root: Option<(u64, u64)>,
    folders: HashMap<i32, String>,
    unchanged: BTreeSet<String>,
}

impl Watcher {
    /// `None` when the user has no inotify instance left.
    pub fn new() -> Option<Self> {
        let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches")
            .ok()
            .and_then(|text| text.trim().parse().ok());
        Self::with_limit(limit.unwrap_or(8192) / 2)
    }

    pub fn with_limit(most_watches: usize) -> Option<Self> {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { queue, most_watches, state: Mutex::default() })
    }

    /// `root` tells the workspace from another folder that has taken its place, to which no watch would follow.
    pub fn catch_up(&self, root: Option<(u64, u64)>) {
        let (mut state, mut buffer) = (self.state(), [MaybeUninit::uninit(); 16 * 1024]);
        if std::mem::replace(&mut state.root, root) != root {
            state.unchanged.clear();
        }
        let mut events = inotify::Reader::new(&self.queue, &mut buffer);
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                state.unchanged.clear();
            }
            let Some(folder) = state.folders.get(&event.wd()).cloned() else { continue };
            state.unchanged.remove(&folder);
            if event.events().contains(ReadFlags::IGNORED) {
                state.folders.remove(&event.wd());
            }
            // The watches below a folder that was moved now watch somewhere else.
            if let Some(name) = event.file_name().filter(|_| event.events().contains(ReadFlags::ISDIR)) {
                let inner = format!("{folder}{}/", name.to_string_lossy());
                let below: Vec<String> = state
                    .unchanged
                    .range(inner.clone()..)
                    .take_while(|path| path.starts_with(&inner))
                    .cloned()
                    .collect();
                below.iter().for_each(|path| _ = state.unchanged.remove(path));
            }
        }
    }

    /// Makes the next walk look at everything. Network file systems and memory-mapped writes send no events.
    pub fn doubt_all(&self) {
        self.state().unchanged.clear();
    }

    pub fn vouches_for(&self, folder: &str) -> bool {
        self.state().unchanged.contains(folder)
    }

    /// Call it before looking at the folder.
    pub fn watch(&self, folder: &str, opened: &OwnedFd) {
        let Ok(watch) = inotify::add_watch(&self.queue, format!("/proc/self/fd/{}", opened.as_raw_fd()), CHANGES)
        else {
            return;
        };
        let mut state = self.state();
        if state.folders.len() >= self.most_watches && !state.folders.contains_key(&watch) {
            let _ = inotify::remove_watch(&self.queue, watch);
            return;
        }
        // One folder can have two paths, through a bind mount. Only one of them gets its events.
        if let Some(other) = state.folders.insert(watch, folder.to_owned()) {
            state.unchanged.remove(&other);
        }
        state.unchanged.insert(folder.to_owned());
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
