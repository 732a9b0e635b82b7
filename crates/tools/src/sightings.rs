//! What the agent last saw of each file, so that it never edits over a change that it does not know of.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::edit::DIFF_PATIENCE;
use crate::read::around;
use crate::{ToolResult, lock};

const MOST_LINES_SHOWN: usize = 150;
/// Files get their times from a clock that lags by up to a tick.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Lines that must match, so that whatever else has changed stays.
    Part,
    Whole,
}

pub struct Sightings {
    /// A hash for each line.
    files: Mutex<HashMap<PathBuf, Vec<u32>>>,
    /// A file that changed while no command ran was changed by somebody else.
    commands: Mutex<Vec<RangeInclusive<SystemTime>>>,
}

impl Default for Sightings {
    fn default() -> Self {
        // What the first prompt and the searches show is no older than this.
        Self { files: Mutex::default(), commands: vec![SystemTime::UNIX_EPOCH..=SystemTime::now()].into() }
    }
}

impl Sightings {
    /// `None` is a file that does not exist.
    pub fn saw(&self, path: &Path, content: Option<&[u8]>) {
        lock(&self.files).insert(path.to_owned(), hashes(content.unwrap_or_default()));
    }

    pub fn command_ran(&self, since: SystemTime) {
        lock(&self.commands).push(since - TICK..=SystemTime::now());
    }

    /// The time before the run stays.
    pub fn forget_commands(&self) {
        lock(&self.commands).truncate(1);
    }

    /// Refuses an edit of a file that is not as the agent knows it. The refusal shows what is new, so it comes once.
    pub fn check(
        &self,
        path: &Path,
        content: Option<&[u8]>,
        changed_at: Option<SystemTime>,
        reach: Reach,
    ) -> ToolResult<()> {
        let Some(content) = content else { return Ok(()) };
        let by_command =
            changed_at.is_some_and(|time| lock(&self.commands).iter().rev().any(|ran| ran.contains(&time)));
        let (now, known) = (hashes(content), lock(&self.files).get(path).cloned());
        // The user may save a file while a command runs, so only an edit that must match goes ahead after one.
        if known.as_ref().map_or(by_command, |known| *known == now || by_command && reach == Reach::Part) {
            return Ok(());
        }
        let steps = capture_diff_slices_deadline(
            Algorithm::Myers,
            &known.unwrap_or_default(),
            &now,
            Some(Instant::now() + DIFF_PATIENCE),
        );
        let changed = steps.iter().filter(|step| step.tag() != DiffTag::Equal).map(|step| step.new_range());
        self.saw(path, Some(content));
        Err(format!(
            "nothing was written, because {} has changed since you last saw it. Keep that change, and try again. The file now reads:{}",
            path.display(),
            around(&String::from_utf8_lossy(content).lines().collect::<Vec<_>>(), changed, MOST_LINES_SHOWN)
        ))
    }
}

fn hashes(content: &[u8]) -> Vec<u32> {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    content.split_inclusive(|&byte| byte == b'\n').map(|line| hasher.hash_one(line) as u32).collect()
}
