//! Keeps a command that shares the machine's process table from signalling or slowing anything but the sandbox's commands.
//!
//! Landlock's own rule for this needs Linux 6.12, and would also keep one command from stopping another's server.

use nix::errno::Errno;
use nix::unistd::Pid;

use super::call::{Answer, Call, Reply};
use crate::inside::filters::{Rule, Test, always};
use crate::inside::procs::{Stat, Table};

const DEEPEST_FAMILY: usize = 1000;
const SCHEDULING: [libc::c_long; 4] =
    [libc::SYS_sched_setaffinity, libc::SYS_sched_setscheduler, libc::SYS_sched_setparam, libc::SYS_sched_setattr];
const IOPRIO_WHO_PROCESS: i32 = 1;

pub fn calls() -> Vec<Rule> {
    let mut rules = always(&[
        libc::SYS_kill,
        libc::SYS_tkill,
        libc::SYS_tgkill,
        libc::SYS_rt_sigqueueinfo,
        libc::SYS_rt_tgsigqueueinfo,
    ]);
    rules.extend(SCHEDULING.map(|call| (call, vec![Test::IsNot(0, 0)])));
    rules.extend(always(&[libc::SYS_setpriority, libc::SYS_ioprio_set]));
    // A limit can kill too, and a file's owner gets its signals.
    rules.push((libc::SYS_prlimit64, vec![Test::IsNot(0, 0)]));
    rules.push((libc::SYS_fcntl, vec![Test::Is(1, libc::F_SETOWN as u32)]));
    rules
}

/// The target is in a register, which the command cannot change, so the call itself can go ahead.
pub fn answer(call: &Call, init: Pid) -> Option<Answer> {
    let target = match call.number {
        libc::SYS_fcntl => call.int(2),
        libc::SYS_kill | libc::SYS_tkill | libc::SYS_tgkill | libc::SYS_prlimit64 => call.int(0),
        libc::SYS_rt_sigqueueinfo | libc::SYS_rt_tgsigqueueinfo => call.int(0),
        number if SCHEDULING.contains(&number) => call.int(0),
        libc::SYS_setpriority if call.int(0) == libc::PRIO_PROCESS as i32 => call.int(1),
        libc::SYS_ioprio_set if call.int(0) == IOPRIO_WHO_PROCESS => call.int(1),
        // A whole group, or all of the user's processes.
        libc::SYS_setpriority | libc::SYS_ioprio_set => -1,
        _ => return None,
    };
    let allowed = match target {
        // Its own group, which lies in its warden's session.
        0 => Ok(true),
        -1 | i32::MIN => Ok(false),
        ..0 => group_is_ours(Pid::from_raw(-target), init),
        _ => is_command(Pid::from_raw(target), init),
    };
    Some(allowed.and_then(|allowed| if allowed { Ok(Reply::Proceed) } else { Err(Errno::EPERM) }))
}

/// Whether `pid` is below one of the init's wardens.
fn is_command(pid: Pid, init: Pid) -> nix::Result<bool> {
    let parent = Stat::of(pid).ok_or(Errno::ESRCH)?.parent;
    let ancestors = std::iter::successors(Some(parent), |&pid| Stat::of(pid).map(|stat| stat.parent));
    Ok(ancestors.take(DEEPEST_FAMILY).skip(1).any(|ancestor| ancestor == init))
}

/// A group cannot span sessions, so one member says it all.
fn group_is_ours(group: Pid, init: Pid) -> nix::Result<bool> {
    is_command(group, init).or_else(|_| {
        let mut members =
            Table::read().family(init).into_iter().filter(|&pid| Stat::of(pid).is_some_and(|stat| stat.group == group));
        is_command(members.next().ok_or(Errno::ESRCH)?, init)
    })
}
