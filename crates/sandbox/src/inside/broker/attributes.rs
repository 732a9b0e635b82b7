//! Changing a file's mode, owner and times for a command. Landlock does not judge these calls, so none is let through.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use libc::AT_FDCWD;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, OpenHow};
use nix::sys::stat::{FchmodatFlags, Mode, SFlag, UtimensatFlags, fchmodat, fstat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, fchownat};

use super::call::{Answer, Call, Reply, read_link};
use super::files::kind_of;
use super::git::Right;
use super::places::{Places, Zone};
use crate::inside::filters::{Rule, always};

const SYS_FCHMODAT2: libc::c_long = 452;
/// They can hold access lists. Programs cope with a file system that has none.
const EXTENDED: [libc::c_long; 6] = [
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
];

struct Subject {
    descriptor: i32,
    /// The position of a path from that descriptor. Without one, the descriptor is the file.
    path: Option<usize>,
    flags: i32,
}

enum Change {
    Mode(usize),
    /// The position of the user, which the group follows.
    Owner(usize),
    /// Where the two times are, and how many nanoseconds make a unit of their second halves. With none, they have none.
    Times(usize, Option<i64>),
}

pub fn calls() -> Vec<Rule> {
    let mut rules =
        always(&[libc::SYS_fchmod, libc::SYS_fchmodat, SYS_FCHMODAT2, libc::SYS_fchown, libc::SYS_fchownat]);
    rules.extend(always(&EXTENDED));
    #[cfg(target_arch = "x86_64")]
    rules.extend(always(&[libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown]));
    rules
}

pub fn time_calls() -> Vec<Rule> {
    #[cfg(target_arch = "x86_64")]
    return always(&[libc::SYS_utimensat, libc::SYS_utime, libc::SYS_utimes, libc::SYS_futimesat]);
    #[cfg(not(target_arch = "x86_64"))]
    always(&[libc::SYS_utimensat])
}

fn decode(call: &Call) -> Option<(Subject, Change)> {
    let open = || Subject { descriptor: call.int(0), path: None, flags: 0 };
    let at = |flags| Subject { descriptor: call.int(0), path: (call.args[1] != 0).then_some(1), flags };
    Some(match call.number {
        libc::SYS_fchmod => (open(), Change::Mode(1)),
        libc::SYS_fchmodat => (at(0), Change::Mode(2)),
        SYS_FCHMODAT2 => (at(call.int(3)), Change::Mode(2)),
        libc::SYS_fchown => (open(), Change::Owner(1)),
        libc::SYS_fchownat => (at(call.int(4)), Change::Owner(2)),
        libc::SYS_utimensat => (at(call.int(3)), Change::Times(2, Some(1))),
        #[cfg(target_arch = "x86_64")]
        older => {
            let here = |flags| Subject { descriptor: AT_FDCWD, path: Some(0), flags };
            match older {
                libc::SYS_chmod => (here(0), Change::Mode(1)),
                libc::SYS_chown => (here(0), Change::Owner(1)),
                libc::SYS_lchown => (here(libc::AT_SYMLINK_NOFOLLOW), Change::Owner(1)),
                libc::SYS_utime => (here(0), Change::Times(1, None)),
                libc::SYS_utimes => (here(0), Change::Times(1, Some(1000))),
                libc::SYS_futimesat => (at(0), Change::Times(2, Some(1000))),
                _ => return None,
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        _ => return None,
    })
}

pub fn answer(call: &Call, places: &Places<'_>) -> Option<Answer> {
    if EXTENDED.contains(&call.number) {
        return Some(Err(Errno::EOPNOTSUPP));
    }
    let (subject, change) = decode(call)?;
    Some(apply(call, places, &subject, &change).map(|()| Reply::Done))
}

fn apply(call: &Call, places: &Places<'_>, subject: &Subject, change: &Change) -> nix::Result<()> {
    // From here on the file is held, so what is judged is what is changed.
    let (file, path) = hold(call, places, subject)?;
    let found = fstat(&file)?;
    let is_time = matches!(change, Change::Times(..));
    let allowed = match (path.as_deref().map(|path| (path, places.zone(path))), places.fence) {
        (Some((path, Zone::Git(repository))), _) => {
            repository.right(path) == Right::Any || is_time && repository.right(path) == Right::Add
        }
        (Some((_, Zone::Open { .. })), _) => true,
        (Some((path, Zone::Unmanaged)), None) => {
            is_time
                || !path.starts_with("/proc")
                    && (kind_of(found.st_mode) != SFlag::S_IFCHR || path.starts_with("/dev/pts"))
        }
        (Some((path, Zone::Unmanaged)), Some(_)) => !path.is_absolute() || is_time && path == "/dev/null",
        (None, _) => found.st_nlink == 0,
    };
    if !allowed {
        return Err(if places.fence.is_some() { Errno::EACCES } else { Errno::EROFS });
    }

    let (here, handle) = (nix::fcntl::AT_FDCWD, handle_of(&file));
    match *change {
        Change::Mode(_) if kind_of(found.st_mode) == SFlag::S_IFLNK => Err(Errno::EOPNOTSUPP),
        Change::Mode(position) => {
            // A program that runs as its owner would still do so outside.
            let mode = Mode::from_bits_truncate(call.args[position] as u32) - Mode::S_ISUID;
            fchmodat(here, &handle, mode, FchmodatFlags::FollowSymlink)
        }
        Change::Owner(position) => {
            let id = |position: usize| Some(call.args[position] as u32).filter(|&id| id != u32::MAX);
            fchownat(
                &file,
                "",
                id(position).map(Uid::from_raw),
                id(position + 1).map(Gid::from_raw),
                AtFlags::AT_EMPTY_PATH,
            )
        }
        Change::Times(position, unit) => {
            let [accessed, modified] = times(call, call.args[position], unit)?;
            utimensat(here, &handle, &accessed, &modified, UtimensatFlags::FollowSymlink)
        }
    }
}

/// The file, and its path unless it was deleted. That of a pipe or a socket is not absolute.
fn hold(call: &Call, places: &Places<'_>, subject: &Subject) -> nix::Result<(OwnedFd, Option<PathBuf>)> {
    let flags = OFlag::O_PATH | OFlag::O_CLOEXEC;
    let written = subject.path.map(|position| call.text(position)).transpose()?;
    match written.filter(|text| !text.is_empty() || subject.flags & libc::AT_EMPTY_PATH == 0) {
        Some(written) => {
            let follow = subject.flags & libc::AT_SYMLINK_NOFOLLOW == 0;
            let (path, _) = places.redirect(call.resolve(subject.descriptor, Path::new(&written), follow)?);
            Ok((places.open(&path, OpenHow::new().flags(flags | OFlag::O_NOFOLLOW))?, Some(path)))
        }
        None => {
            let file =
                nix::fcntl::open(&call.link_to(subject.descriptor), flags, Mode::empty()).map_err(|_| Errno::EBADF)?;
            let path = read_link(&handle_of(&file)).ok();
            Ok((file, path))
        }
    }
}

/// A name for exactly this file, even when it is a link.
pub fn handle_of(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn times(call: &Call, address: u64, unit: Option<i64>) -> nix::Result<[TimeSpec; 2]> {
    if address == 0 {
        return Ok([TimeSpec::UTIME_NOW; 2]);
    }
    let bytes = call.bytes(address, if unit.is_some() { 32 } else { 16 })?;
    let numbers: Vec<i64> = bytes.as_chunks().0.iter().copied().map(i64::from_ne_bytes).collect();
    Ok([0, 1].map(|index| match unit {
        Some(unit) => TimeSpec::new(numbers[2 * index], numbers[2 * index + 1].saturating_mul(unit)),
        None => TimeSpec::new(numbers[index], 0),
    }))
}
