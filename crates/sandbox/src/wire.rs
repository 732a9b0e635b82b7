//! What the supervisor, the init and the wardens say to each other: JSON packets, with descriptors attached.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Seek, Write};
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::path::PathBuf;

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::socket::{
    AddressFamily, ControlMessage, ControlMessageOwned, MsgFlags, SockFlag, SockType, accept4, recvmsg, sendmsg,
    socketpair,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::grants::Grants;
use crate::layout::GitFolders;

const LARGEST_PACKET: usize = 32 * 1024;
const MOST_DESCRIPTORS: usize = 8;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToInit {
    /// The first message. Carries a parcel of [`Setup`] and, if that names one, the shared git folder.
    Setup,
    /// Answered with `FromInit::Listening` and the listener.
    Listen(SocketAddr),
    /// Carries the warden's socket, a parcel of [`Start`], and the command's stdin, stdout and stderr.
    Spawn,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromInit {
    Ready,
    Listening,
    Failed(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    pub walls: Walls,
    /// To be created before any command runs.
    pub files: Vec<(OsString, String)>,
    pub git: Option<GitFolders>,
}

/// What already confines the init, or what it must build itself.
#[derive(Debug, Serialize, Deserialize)]
pub enum Walls {
    None,
    Namespaces,
    /// Namespaces too, and an image whose variables commands get.
    Container,
    Landlock(Fence),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Fence {
    pub grants: Grants,
    /// The ports of the machine's loopback that commands may use.
    pub ports: Vec<u16>,
    /// Where the user has opened the machine's unix sockets to them.
    pub socket_places: Vec<PathBuf>,
    /// Stands in for /dev/shm.
    pub shared_memory: PathBuf,
    /// For the init to remove, should the supervisor be killed.
    pub scratch: PathBuf,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Program {
    Argv(Vec<OsString>),
    /// For bash where there is one, since that is what agents write and the policy reads.
    Shell(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Start {
    pub program: Program,
    pub env: Vec<(OsString, OsString)>,
    pub directory: OsString,
    /// Whether the command gets a proxy, for its own processes only.
    pub proxy: bool,
    pub writes_git: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToWarden {
    /// For every process that the command started.
    Signal(i32),
    /// Answered with `FromWarden::Jobs`.
    List,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromWarden {
    /// `alone` says that it left nothing running. The socket closes when the last process is gone.
    Exited {
        code: i32,
        alone: bool,
    },
    Jobs(Vec<Job>),
    /// Carries a connection that the command made to its proxy.
    Connection,
}

/// A process that the command left behind, with all below it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub pid: i32,
    pub command: String,
    pub listens: bool,
    /// In hundredths of a second.
    pub cpu_time: u64,
}

pub fn pair() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)?)
}

pub fn send(socket: impl AsFd, message: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    send_with(socket.as_fd(), message, descriptors, MsgFlags::empty())
}

/// `None` once the other end is closed.
pub fn receive<T: DeserializeOwned>(socket: impl AsFd) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
    receive_with(socket.as_fd(), MsgFlags::empty())
}

fn send_with(socket: BorrowedFd, message: &impl Serialize, fds: &[BorrowedFd], flags: MsgFlags) -> io::Result<()> {
    let bytes = serde_json::to_vec(message)?;
    let raw: Vec<RawFd> = fds.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = [ControlMessage::ScmRights(&raw)];
    sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&bytes)], &rights, flags | MsgFlags::MSG_NOSIGNAL, None)?;
    Ok(())
}

fn receive_with<T: DeserializeOwned>(socket: BorrowedFd, flags: MsgFlags) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
    let mut bytes = vec![0; LARGEST_PACKET];
    let mut space = nix::cmsg_space!([RawFd; MOST_DESCRIPTORS]);
    let mut slices = [IoSliceMut::new(&mut bytes)];
    let packet = loop {
        match recvmsg::<()>(socket.as_raw_fd(), &mut slices, Some(&mut space), flags | MsgFlags::MSG_CMSG_CLOEXEC) {
            // A peer that closed with packets unread causes one reset, ahead of the packets that it sent.
            Err(nix::Error::ECONNRESET | nix::Error::EINTR) => {}
            other => break other?,
        }
    };
    let mut descriptors = Vec::new();
    for control in packet.cmsgs()? {
        if let ControlMessageOwned::ScmRights(raw) = control {
            // SAFETY: the kernel has just made these descriptors for us, so nothing else owns them.
            descriptors.extend(raw.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
        }
    }
    match packet.bytes {
        0 => Ok(None),
        length => Ok(Some((serde_json::from_slice(&bytes[..length])?, descriptors))),
    }
}

/// Wraps a value that may be too large for a packet.
pub fn parcel(value: &impl Serialize) -> io::Result<File> {
    let mut file = File::from(memfd_create(c"shiftboss", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(&serde_json::to_vec(value)?)?;
    file.rewind()?;
    Ok(file)
}

pub fn unwrap_parcel<T: DeserializeOwned>(parcel: OwnedFd) -> io::Result<T> {
    let mut bytes = Vec::new();
    File::from(parcel).read_to_end(&mut bytes)?;
    Ok(serde_json::from_slice(&bytes)?)
}

/// The supervisor's end of a socket.
pub struct Channel(AsyncFd<OwnedFd>);

impl Channel {
    pub fn new(socket: OwnedFd) -> io::Result<Self> {
        // SAFETY: an `OwnedFd` stays open, and the same descriptor, for as long as the `AsyncFd` owns it.
        Ok(Self(unsafe { AsyncFd::register(socket) }?))
    }

    /// Takes the one caller of a non-blocking listener, and closes that.
    pub async fn accept(listener: OwnedFd) -> io::Result<Self> {
        let attempt = |listener: &OwnedFd| Ok(accept4(listener, SockFlag::SOCK_CLOEXEC)?);
        Self::new(Self::new(listener)?.0.async_io(Interest::READABLE, attempt).await?)
    }

    pub async fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let attempt = |socket: &OwnedFd| send_with(socket.as_fd(), message, descriptors, MsgFlags::MSG_DONTWAIT);
        self.0.async_io(Interest::WRITABLE, attempt).await
    }

    pub async fn receive<T: DeserializeOwned>(&self) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
        self.0.async_io(Interest::READABLE, |socket| receive_with(socket.as_fd(), MsgFlags::MSG_DONTWAIT)).await
    }

    /// Tells the other end that nothing more is coming, which makes it kill its processes and exit.
    pub fn hang_up(&self) {
        let _ = nix::sys::socket::shutdown(self.0.as_raw_fd(), nix::sys::socket::Shutdown::Write);
    }
}
