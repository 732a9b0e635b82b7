//! seccomp filters: the system calls that are refused outright, and those that are stopped for the broker.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::c_long;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

/// Everything from here up was added after these lists were written, or belongs to the x32 ABI.
const FIRST_UNKNOWN_CALL: u32 = 463;
const SOCKET_TYPE: u64 = 0xf;
const F_SETOWN_EX: u32 = 15;
const FIOSETOWN: u32 = 0x8901;
const SIOCSPGRP: u32 = 0x8902;
const FS_IOC_FSSETXATTR: u32 = 0x401c_5820;

/// A test of one of a call's arguments, by its position.
#[derive(Clone)]
pub enum Test {
    Is(u8, u32),
    IsNot(u8, u32),
    Has(u8, u32),
    SocketType(i32),
}

/// A system call, when all of the tests hold. A call that is listed twice matches when either entry does.
pub type Rule = (c_long, Vec<Test>);

pub fn always(calls: &[c_long]) -> Vec<Rule> {
    calls.iter().map(|&call| (call, Vec::new())).collect()
}

/// Installs the filters that hold for the init and everything below it. `shared` says that there are no namespaces, so
/// that the network, the process table and IPC are the machine's.
pub fn refuse_for_good(shared: bool) -> io::Result<()> {
    // "Not implemented" makes programs take another way. io_uring would bypass every other rule.
    let mut absent = always(&[libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key]);
    let ioctl = |request: u32| (libc::SYS_ioctl, vec![Test::Is(1, request)]);
    let families =
        [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].map(|family| Test::IsNot(0, family as u32));
    let mut refused = always(&[libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd, libc::SYS_syslog]);
    // Typing into the user's terminal, and sockets such as vsock, which no network namespace holds.
    refused.extend([ioctl(libc::TIOCSTI as u32), ioctl(libc::TIOCLINUX as u32), (libc::SYS_socket, families.into())]);

    if shared {
        absent.extend(always(&[libc::SYS_pidfd_send_signal, libc::SYS_mq_open, libc::SYS_mq_unlink]));
        absent.extend(always(&[
            libc::SYS_shmget,
            libc::SYS_shmat,
            libc::SYS_shmctl,
            libc::SYS_semget,
            libc::SYS_semop,
        ]));
        absent.extend(always(&[
            libc::SYS_semtimedop,
            libc::SYS_semctl,
            libc::SYS_msgget,
            libc::SYS_msgsnd,
            libc::SYS_msgrcv,
            libc::SYS_msgctl,
        ]));
        // A datagram needs no `connect`, nor does TCP Fast Open, so the broker would not see where they go.
        for (call, kind) in [libc::SYS_socket, libc::SYS_socketpair]
            .into_iter()
            .flat_map(|call| [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| (call, kind)))
        {
            refused.push((call, vec![Test::IsNot(0, libc::AF_NETLINK as u32), Test::SocketType(kind)]));
        }
        let fast_open = |call, flags_at| (call, vec![Test::Has(flags_at, libc::MSG_FASTOPEN as u32)]);
        refused.extend([
            fast_open(libc::SYS_sendto, 3),
            fast_open(libc::SYS_sendmsg, 2),
            fast_open(libc::SYS_sendmmsg, 3),
        ]);
        refused.push((
            libc::SYS_socket,
            vec![Test::Is(0, libc::AF_NETLINK as u32), Test::IsNot(2, libc::NETLINK_ROUTE as u32)],
        ));
        // Ways to aim a signal, or to change a file's flags, that Landlock does not cover.
        refused.push((libc::SYS_fcntl, vec![Test::Is(1, F_SETOWN_EX)]));
        refused.extend([FIOSETOWN, SIOCSPGRP, libc::FS_IOC_SETFLAGS as u32, FS_IOC_FSSETXATTR].map(ioctl));
    }
    let programs = [
        compile(&absent, SeccompAction::Errno(libc::ENOSYS as u32))?,
        compile(&refused, SeccompAction::Errno(libc::EPERM as u32))?,
    ];
    programs
        .iter()
        .chain([&unknown_calls()])
        .try_for_each(|program| seccompiler::apply_filter(program).map_err(io::Error::other))
}

/// A filter that stops these calls until the broker answers.
pub fn stopping(rules: &[Rule]) -> io::Result<BpfProgram> {
    // seccompiler has no such action, so another stands in for it.
    let mut program = compile(rules, SeccompAction::Trace(0))?;
    for instruction in program
        .iter_mut()
        .filter(|instruction| instruction.code == libc::BPF_RET as u16 && instruction.k == libc::SECCOMP_RET_TRACE)
    {
        instruction.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    Ok(program)
}

/// Returns the descriptor from which the stopped calls are read.
pub fn install_for_broker(program: &BpfProgram) -> io::Result<OwnedFd> {
    let description = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut().cast() };
    let install = |flags: libc::c_ulong| {
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: `description` points to `program`, whose instructions have the kernel's layout.
        nix::Error::result(unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const description)
        })
    };
    // Without this flag, from Linux 5.19, a signal can make a call start again after the broker has made it.
    let descriptor = install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))?;
    // SAFETY: the kernel has just made this descriptor for us.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) })
}

fn compile(rules: &[Rule], action: SeccompAction) -> io::Result<BpfProgram> {
    let condition = |test: &Test| {
        let (position, operator, value) = match *test {
            Test::Is(position, value) => (position, SeccompCmpOp::Eq, value),
            Test::IsNot(position, value) => (position, SeccompCmpOp::Ne, value),
            Test::Has(position, flag) => (position, SeccompCmpOp::MaskedEq(flag.into()), flag),
            Test::SocketType(kind) => (1, SeccompCmpOp::MaskedEq(SOCKET_TYPE), kind as u32),
        };
        // The kernel ignores the upper half of these arguments, so the filter must too.
        SeccompCondition::new(position, SeccompCmpArgLen::Dword, operator, value.into())
    };
    let build = || {
        let mut by_call = std::collections::BTreeMap::<_, Vec<SeccompRule>>::new();
        for (call, tests) in rules {
            let alternatives = by_call.entry(*call).or_default();
            if !tests.is_empty() {
                alternatives.push(SeccompRule::new(tests.iter().map(condition).collect::<Result<_, _>>()?)?);
            }
        }
        SeccompFilter::new(by_call, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?.try_into()
    };
    build().map_err(io::Error::other::<seccompiler::BackendError>)
}

/// seccompiler cannot express a range of calls.
fn unknown_calls() -> BpfProgram {
    let instruction = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, FIRST_UNKNOWN_CALL, 1),
        instruction(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
        instruction(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ]
}
