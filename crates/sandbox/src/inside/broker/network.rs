//! Connections for a command that shares the machine's network. It reaches the sandbox's own servers and nothing else.
//!
//! The broker makes each socket and keeps a copy until it is connected, so that it can connect it to the address that
//! it checked. Taking the descriptor from the command later would need `pidfd_getfd`, which containers forbid.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, FcntlArg, OFlag, OpenHow, ResolveFlag, fcntl, openat2};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::socket::{SockaddrLike, SockaddrStorage, UnixAddr, connect, setsockopt, sockopt};
use nix::sys::stat::fstat;

use super::attributes::handle_of;
use super::call::{Answer, Call, Reply};
use crate::inside::filters::{Rule, Test, always};
use crate::inside::procs;
use crate::wire::Fence;

/// A socket that is closed without ever being used is only dropped here when this many newer ones wait.
const MOST_WAITING: usize = 2048;

/// The sockets that the sandbox's commands listen on, by inode or by a hash of their path. Every warden shares the one list.
pub struct Listeners(File);

impl Listeners {
    pub fn new() -> io::Result<Self> {
        let file = memfd_create(c"listeners", MFdFlags::MFD_CLOEXEC)?;
        fcntl(&file, FcntlArg::F_SETFL(OFlag::O_APPEND))?;
        Ok(Self(file.into()))
    }

    pub fn add(&self, inode: u64) -> io::Result<()> {
        (&self.0).write_all(&inode.to_ne_bytes())
    }

    /// Whether there are some, and all are ours.
    fn has_all(&self, inodes: &HashSet<u64>) -> bool {
        let mut bytes = vec![0; self.0.metadata().map_or(0, |found| found.len() as usize)];
        let known = self.0.read_exact_at(&mut bytes, 0).is_ok();
        known && !inodes.is_empty() && inodes.iter().all(|inode| bytes.as_chunks().0.contains(&inode.to_ne_bytes()))
    }
}

pub struct Network<'a> {
    fence: &'a Fence,
    listeners: &'a Listeners,
    /// Our copies, by inode, oldest first.
    waiting: VecDeque<(u64, OwnedFd)>,
    connected: Arc<Mutex<HashSet<u64>>>,
}

pub fn calls() -> Vec<Rule> {
    let mut rules = always(&[libc::SYS_bind, libc::SYS_listen, libc::SYS_connect]);
    rules.push((libc::SYS_socket, vec![Test::IsNot(0, libc::AF_NETLINK as u32)]));
    rules
}

impl<'a> Network<'a> {
    pub fn new(fence: &'a Fence, listeners: &'a Listeners) -> Self {
        Self { fence, listeners, waiting: VecDeque::new(), connected: Arc::default() }
    }

    pub fn answer(&mut self, call: &Call) -> Option<Answer> {
        let inode = || procs::socket_inode(&call.link_to(call.int(0))).ok_or(Errno::ENOTSOCK);
        Some(match call.number {
            libc::SYS_socket => self.create(call.int(0), call.int(1), call.int(2)),
            libc::SYS_connect => inode().and_then(|inode| self.connect(call, inode)),
            // Our copy would keep the port taken after the command had closed it.
            libc::SYS_bind => inode().and_then(|inode| {
                self.release(inode);
                self.note_socket_file(call).map(|()| Reply::Proceed)
            }),
            libc::SYS_listen => inode().and_then(|inode| {
                self.release(inode);
                self.listeners.add(inode).map(|()| Reply::Proceed).map_err(|_| Errno::ENOMEM)
            }),
            _ => return None,
        })
    }

    fn create(&mut self, family: i32, kind: i32, protocol: i32) -> Answer {
        let socket = new_socket(family, kind, protocol)?;
        if self.waiting.len() == MOST_WAITING {
            self.waiting.pop_front();
        }
        self.waiting.push_back((fstat(&socket)?.st_ino, socket.try_clone().map_err(|_| Errno::EMFILE)?));
        Ok(Reply::Descriptor { file: socket, close_on_exec: kind & libc::SOCK_CLOEXEC != 0 })
    }

    fn release(&mut self, inode: u64) -> Option<OwnedFd> {
        let position = self.waiting.iter().rposition(|(known, _)| *known == inode)?;
        self.waiting.remove(position).map(|(_, socket)| socket)
    }

    /// A socket's file says nothing of who listens behind it, so those that commands make are remembered.
    fn note_socket_file(&self, call: &Call) -> nix::Result<()> {
        match address_of(call)?.split_first_chunk() {
            Some((family, name @ [1..=u8::MAX, ..])) if i32::from(u16::from_ne_bytes(*family)) == libc::AF_UNIX => {
                let path = call.resolve(libc::AT_FDCWD, file_name(name), false)?;
                if path.symlink_metadata().is_ok() {
                    Err(Errno::EADDRINUSE)
                } else {
                    self.listeners.add(key_of(&path)).map_err(|_| Errno::ENOMEM)
                }
            }
            _ => Ok(()),
        }
    }

    fn connect(&mut self, call: &Call, inode: u64) -> Answer {
        let connected = self.connected.clone();
        if connected.lock().is_ok_and(|known| known.contains(&inode)) {
            // Some programs ask again to learn how it went.
            return Err(Errno::EISCONN);
        }
        let (address, held) = self.judge(call, &address_of(call)?)?;
        let socket = match self.release(inode) {
            Some(socket) => socket,
            // It was bound, or has failed before, so our copy is gone. A fresh one takes its place.
            None => {
                let flags = call.field(&format!("fdinfo/{}", call.int(0)), "flags:", 8).ok_or(Errno::EBADF)? as i32;
                let family = address.family().ok_or(Errno::EAFNOSUPPORT)? as i32;
                let socket = new_socket(family, libc::SOCK_STREAM | flags & libc::O_NONBLOCK, 0)?;
                call.give(&socket, Some(call.int(0)), flags & libc::O_CLOEXEC != 0)?;
                socket
            }
        };
        Ok(Reply::Later(Box::new(move |_| {
            let outcome = connect(socket.as_raw_fd(), &*address);
            if let (Ok(()) | Err(Errno::EINPROGRESS), Ok(mut known)) = (outcome, connected.lock()) {
                known.insert(fstat(&socket)?.st_ino);
            }
            drop((socket, held));
            outcome.map(|()| Reply::Done)
        })))
    }

    /// The address to use, and a file that must stay open while it is used.
    fn judge(&self, call: &Call, bytes: &[u8]) -> nix::Result<(Box<dyn SockaddrLike + Send>, Option<OwnedFd>)> {
        let (family, rest) = bytes.split_first_chunk().ok_or(Errno::EINVAL)?;
        let internet = |ip: Option<IpAddr>| {
            let (ip, port) = (ip.ok_or(Errno::EINVAL)?, u16::from_be_bytes([rest[0], rest[1]]));
            if !ip.to_canonical().is_loopback() && !ip.is_unspecified() {
                return Err(Errno::ENETUNREACH);
            }
            if !self.fence.ports.contains(&port) && !self.listeners.has_all(&procs::tcp_listeners(port)) {
                return Err(Errno::ECONNREFUSED);
            }
            Ok((Box::new(SockaddrStorage::from(SocketAddr::new(ip, port))) as _, None))
        };
        match (i32::from(u16::from_ne_bytes(*family)), rest) {
            (libc::AF_INET, _) => {
                internet(rest.get(2..).and_then(<[u8]>::first_chunk::<4>).map(|octets| (*octets).into()))
            }
            (libc::AF_INET6, _) => {
                internet(rest.get(6..).and_then(<[u8]>::first_chunk::<16>).map(|octets| (*octets).into()))
            }
            (libc::AF_UNIX, [0, name @ ..]) if self.listeners.has_all(&procs::abstract_listeners(name)) => {
                Ok((Box::new(UnixAddr::new_abstract(name)?), None))
            }
            (libc::AF_UNIX, [0, ..]) => Err(Errno::ECONNREFUSED),
            (libc::AF_UNIX, name) => {
                let path = call.resolve(libc::AT_FDCWD, file_name(name), true)?;
                let how =
                    OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
                let file = openat2(AT_FDCWD, &path, how)?;
                let opened = self.fence.socket_places.iter().any(|place| path.starts_with(place));
                if !opened && !self.listeners.has_all(&[key_of(&path)].into()) {
                    return Err(Errno::EACCES);
                }
                Ok((Box::new(UnixAddr::new(&handle_of(&file))?), Some(file)))
            }
            _ => Err(Errno::EAFNOSUPPORT),
        }
    }
}

fn new_socket(family: i32, kind: i32, protocol: i32) -> nix::Result<OwnedFd> {
    let is_tcp = kind & 0xf == libc::SOCK_STREAM && matches!(protocol, 0 | libc::IPPROTO_TCP);
    if family != libc::AF_UNIX && !is_tcp {
        return Err(Errno::EPROTONOSUPPORT);
    }
    // SAFETY: the call takes only numbers, and on success nothing else owns the descriptor.
    let socket =
        unsafe { OwnedFd::from_raw_fd(Errno::result(libc::socket(family, kind | libc::SOCK_CLOEXEC, protocol))?) };
    if family != libc::AF_UNIX {
        // A server on 0.0.0.0 is then still out of other machines' reach. Undoing this takes a capability.
        setsockopt(&socket, sockopt::BindToDevice, &"lo".into())?;
    }
    Ok(socket)
}

fn address_of(call: &Call) -> nix::Result<Vec<u8>> {
    call.bytes(call.args[1], (call.args[2] as usize).min(size_of::<libc::sockaddr_storage>()))
}

fn file_name(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes.split(|&byte| byte == 0).next().unwrap_or_default()))
}

fn key_of(path: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    hasher.finish()
}
