//! When the run was able to write, which is how its changes are told from those that the user makes meanwhile.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use nix::sys::statfs::{FUSE_SUPER_MAGIC, FsType, NFS_SUPER_MAGIC, statfs};
use serde::{Deserialize, Serialize};
use shiftboss_store::{Change, Note};

/// Files get their times from a clock that lags.
const LAG: Duration = Duration::from_millis(20);
/// How often a run shows that it is alive.
pub const HEARTBEAT: Duration = Duration::from_millis(250);
/// Their times come from another machine's clock: NFS, FUSE, 9p, CIFS, SMB2 and Ceph.
const REMOTE: [FsType; 6] = [
    NFS_SUPER_MAGIC,
    FUSE_SUPER_MAGIC,
    FsType(0x0102_1997),
    FsType(0xff53_4d42),
    FsType(0xfe53_4d42),
    FsType(0xc3_6400),
];

/// Since the last checkpoint.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Activity {
    since: Option<SystemTime>,
    spans: Vec<(SystemTime, SystemTime)>,
    open: Option<SystemTime>,
    /// Something ran that could have changed any file.
    commands: bool,
    /// What the file tools have changed.
    pub edited: BTreeSet<String>,
    pub checking: Option<Checking>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Checking {
    /// No write of the agent's can have happened yet.
    Baseline,
    Work,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Author {
    Run,
    User,
    Both,
}

impl Note for Activity {
    const NAME: &str = "activity";
}

impl Activity {
    pub fn begin(&mut self, runs_commands: bool) {
        let now = SystemTime::now();
        let joined = self.spans.pop_if(|(_, end)| *end + 2 * LAG >= now).map(|(start, _)| start);
        self.open = self.open.or(joined).or(Some(now));
        self.commands |= runs_commands;
    }

    pub fn rest(&mut self) {
        self.spans.extend(self.open.take().map(|start| (start, SystemTime::now())));
    }

    /// For a run that was killed some time after its last `heartbeat`.
    pub fn cut_off(&mut self, heartbeat: Option<SystemTime>) {
        let uptime = nix::sys::sysinfo::sysinfo().map_or(Duration::ZERO, |system| system.uptime());
        let booted = SystemTime::now() - uptime;
        // A loss of power loses the last heartbeats too.
        let end = heartbeat
            .map_or_else(SystemTime::now, |beat| booted.clamp(beat + 2 * HEARTBEAT, beat + Duration::from_secs(60)));
        self.commands |= self.open.is_some();
        self.spans.extend(self.open.take().map(|start| (start, end)));
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty() && self.open.is_none()
    }

    /// For how long only the user can have been at work.
    pub fn idle(&self) -> Duration {
        let last = self.spans.last().map(|(_, end)| *end).or(self.since).filter(|_| self.open.is_none());
        last.and_then(|last| last.elapsed().ok()).unwrap_or_default()
    }

    /// Starts anew, for a checkpoint that is about to be taken, and returns what has been until now.
    pub fn turn_over(&mut self) -> Self {
        let since = Some(SystemTime::now());
        let next = Self {
            since,
            open: self.open.and(since),
            commands: self.open.is_some(),
            checking: self.checking,
            ..Self::default()
        };
        std::mem::replace(self, next)
    }

    /// In doubt a change is the run's, so that none escapes the verdict.
    pub fn authors<'a>(&'a self, workspace: &'a Path) -> impl Fn(&Change) -> Author + 'a {
        let is_our_clock = statfs(workspace).is_ok_and(|found| !REMOTE.contains(&found.filesystem_type()));
        move |change| {
            let was_edited = self.edited.contains(&change.name());
            let found = workspace
                .join(&change.path)
                .symlink_metadata()
                .ok()
                .filter(|found| is_our_clock && found.ctime_nsec() != 0);
            let time = found.map(|found| {
                SystemTime::UNIX_EPOCH + Duration::new(found.ctime().cast_unsigned(), found.ctime_nsec() as u32)
            });
            // An older file came here in a folder that was moved.
            match time.filter(|time| self.since.is_none_or(|since| *time + LAG >= since)) {
                Some(time) if self.covers(time) => Author::Run,
                Some(_) if was_edited => Author::Both,
                None if self.commands || was_edited => Author::Run,
                _ => Author::User,
            }
        }
    }

    fn covers(&self, time: SystemTime) -> bool {
        self.open.is_some_and(|start| time + LAG >= start)
            || self.spans.iter().any(|(start, end)| time + LAG >= *start && time <= *end)
    }
}
