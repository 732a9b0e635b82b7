//! What `/proc` says about the processes below this one.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use shiftboss_core::text::headline;

use crate::wire::Job;

/// Keeps a list of jobs within one packet.
const MOST_JOBS: usize = 32;
const TCP_LISTEN: &str = "0A";
const UNIX_ACCEPTS: &str = "00010000";

pub struct Table {
    children: HashMap<Pid, Vec<Pid>>,
    cpu_time: HashMap<Pid, u64>,
}

impl Table {
    pub fn read() -> Self {
        let mut table = Self { children: HashMap::new(), cpu_time: HashMap::new() };
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw) {
            if let Some(Stat { parent, cpu_time, .. }) = Stat::of(pid) {
                table.children.entry(parent).or_default().push(pid);
                table.cpu_time.insert(pid, cpu_time);
            }
        }
        table
    }

    pub fn children(&self, parent: Pid) -> impl Iterator<Item = Pid> {
        self.children.get(&parent).into_iter().flatten().copied()
    }

    /// `root` and everything below it.
    pub fn family(&self, root: Pid) -> Vec<Pid> {
        let mut family = vec![root];
        let mut next = 0;
        while let Some(&member) = family.get(next) {
            // The table is not one instant's picture, so a reused pid could close a circle.
            family.extend(self.children(member).filter(|&child| child != root));
            next += 1;
        }
        family
    }

    pub fn descendants(&self) -> Vec<Pid> {
        self.family(Pid::this()).split_off(1)
    }
}

pub struct Stat {
    pub parent: Pid,
    pub group: Pid,
    cpu_time: u64,
}

impl Stat {
    pub fn of(pid: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The name comes before these fields and may hold anything, parentheses too.
        let fields: Vec<&str> = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split(' ').collect();
        let pid_at = |index: usize| fields.get(index)?.parse().ok().map(Pid::from_raw);
        let own_and_reaped = fields.get(12..16)?.iter().filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
        Some(Self { parent: pid_at(2)?, group: pid_at(3)?, cpu_time: own_and_reaped })
    }
}

/// Returns once no child is left. A subreaper without children has no descendants.
pub fn kill_descendants() {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Err(nix::Error::ECHILD) => return,
            Ok(WaitStatus::StillAlive) => {
                for pid in Table::read().descendants() {
                    let _ = kill(pid, Signal::SIGKILL);
                }
                std::thread::sleep(Duration::from_millis(1));
            }
            _ => {}
        }
    }
}

pub fn jobs() -> Vec<Job> {
    let table = Table::read();
    let listeners = listening_sockets();
    let job = |root: Pid| {
        let family = table.family(root);
        let words = fs::read(format!("/proc/{root}/cmdline")).unwrap_or_default();
        Job {
            pid: root.as_raw(),
            command: headline(&String::from_utf8_lossy(&words).replace(char::is_control, " "), 160),
            listens: family.iter().flat_map(|&pid| sockets(pid)).any(|inode| listeners.contains(&inode)),
            cpu_time: family.iter().filter_map(|pid| table.cpu_time.get(pid)).sum(),
        }
    };
    let mut jobs: Vec<Job> = table.children(Pid::this()).map(job).collect();
    jobs.sort_by_key(|job| job.listens);
    jobs.truncate(MOST_JOBS);
    jobs
}

/// Whether the other end of an accepted loopback connection belongs to a process below this one.
pub fn descendant_made(connection: &TcpStream) -> bool {
    let (Ok(ours), Ok(theirs)) = (connection.local_addr(), connection.peer_addr()) else { return false };
    let (ours, theirs) = (format!(":{:04X}", ours.port()), format!(":{:04X}", theirs.port()));
    let ends = tcp_sockets(|local, remote, _| local.ends_with(&theirs) && remote.ends_with(&ours));
    Table::read().descendants().into_iter().flat_map(sockets).any(|inode| ends.contains(&inode))
}

fn sockets(pid: Pid) -> impl Iterator<Item = u64> {
    fs::read_dir(format!("/proc/{pid}/fd"))
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| socket_inode(&entry.path()))
}

/// The socket behind one of the links in `/proc/PID/fd`.
pub fn socket_inode(link: &Path) -> Option<u64> {
    fs::read_link(link).ok()?.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}

pub fn tcp_listeners(port: u16) -> HashSet<u64> {
    let port = format!(":{port:04X}");
    tcp_sockets(|local, _, state| state == TCP_LISTEN && local.ends_with(&port))
}

/// The sockets that have this name in the abstract namespace.
pub fn abstract_listeners(name: &[u8]) -> HashSet<u64> {
    let name = format!("@{}", String::from_utf8_lossy(name).replace('\0', "@"));
    let named = |row: &[&str]| {
        row.get(7..).filter(|words| words.join(" ") == name && row[3] == UNIX_ACCEPTS).and(row.get(6))?.parse().ok()
    };
    socket_table("unix", named).into_iter().collect()
}

fn listening_sockets() -> HashSet<u64> {
    let mut inodes = tcp_sockets(|_, _, state| state == TCP_LISTEN);
    inodes.extend(socket_table("unix", |row| row.get(6).filter(|_| row[3] == UNIX_ACCEPTS)?.parse().ok()));
    inodes
}

/// The inodes of the TCP sockets that `wanted` picks by local address, remote address and state.
fn tcp_sockets(wanted: impl Fn(&str, &str, &str) -> bool) -> HashSet<u64> {
    let inode = |row: &[&str]| row.get(9).filter(|_| wanted(row[1], row[2], row[3]))?.parse().ok();
    ["tcp", "tcp6"].into_iter().flat_map(|name| socket_table(name, inode)).collect()
}

fn socket_table(name: &str, inode: impl Fn(&[&str]) -> Option<u64>) -> Vec<u64> {
    let table = fs::read(format!("/proc/self/net/{name}")).unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    table.lines().filter_map(|line| inode(&line.split_whitespace().collect::<Vec<_>>())).collect()
}
