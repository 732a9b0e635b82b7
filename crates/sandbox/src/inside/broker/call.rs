//! One stopped system call: its arguments, its caller, and the answer.

use std::ffi::OsString;
use std::io::IoSliceMut;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, mem};

use nix::errno::Errno;
use nix::sys::stat::Mode;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

const PAGE: usize = 4096;
/// The kernel turns it into EINTR or a fresh start, as the signal's handler asks.
const ERESTARTSYS: i32 = 512;
const MOST_LINKS: usize = 40;

pub struct Call {
    pub number: libc::c_long,
    pub args: [u64; 6],
    pub caller: Pid,
    id: u64,
    source: Arc<OwnedFd>,
}

pub enum Reply {
    Done,
    Fail(Errno),
    /// The caller makes the call after all, under the kernel's own rules.
    Proceed,
    Descriptor {
        file: OwnedFd,
        close_on_exec: bool,
    },
    /// Work that may block, and so gets a thread.
    Later(Box<dyn FnOnce(&Call) -> Answer + Send>),
    /// The caller has a signal to handle first.
    Interrupted,
}

pub type Answer = nix::Result<Reply>;

/// Lets caller and broker hand the same core back and forth, from Linux 6.6.
pub fn prefer_quick_turns(source: &OwnedFd) {
    const SYNC_WAKE_UP: u64 = 1;
    // SAFETY: this request takes its flags by value.
    unsafe { libc::ioctl(source.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
}

impl Call {
    pub fn receive(source: &Arc<OwnedFd>) -> Option<Self> {
        loop {
            // SAFETY: all zeroes is a valid `seccomp_notif`, and what the kernel demands.
            let mut stopped: libc::seccomp_notif = unsafe { mem::zeroed() };
            // SAFETY: the request writes one `seccomp_notif`.
            match Errno::result(unsafe {
                libc::ioctl(source.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut stopped)
            }) {
                Ok(_) => {
                    let (number, caller) = (stopped.data.nr.into(), Pid::from_raw(stopped.pid.cast_signed()));
                    return Some(Self {
                        number,
                        args: stopped.data.args,
                        caller,
                        id: stopped.id,
                        source: source.clone(),
                    });
                }
                // The caller was killed meanwhile, or was the last one.
                Err(Errno::ENOENT | Errno::EINTR) => std::thread::sleep(std::time::Duration::from_micros(100)),
                Err(_) => return None,
            }
        }
    }

    pub fn answer(self, reply: Reply) {
        let (error, flags) = match reply {
            Reply::Done => (0, 0),
            Reply::Fail(error) => (-(error as i32), 0),
            Reply::Interrupted => (-ERESTARTSYS, 0),
            Reply::Proceed => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Reply::Later(work) => {
                std::thread::spawn(move || {
                    let reply = work(&self).unwrap_or_else(Reply::Fail);
                    self.answer(reply);
                });
                return;
            }
            Reply::Descriptor { file, close_on_exec } => {
                let given = self.give(&file, None, close_on_exec);
                // Ours must be closed before the caller goes on: a file that is open for writing cannot be run.
                drop(file);
                return self.send(given.unwrap_or_default().into(), given.err().map_or(0, |error| -(error as i32)), 0);
            }
        };
        self.send(0, error, flags);
    }

    /// Gives the caller a descriptor, new or in place of one of its own, and returns its number there.
    pub fn give(&self, file: &OwnedFd, instead_of: Option<i32>, close_on_exec: bool) -> nix::Result<i32> {
        let gift = libc::seccomp_notif_addfd {
            id: self.id,
            flags: instead_of.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD as u32),
            srcfd: file.as_raw_fd().cast_unsigned(),
            newfd: instead_of.unwrap_or_default().cast_unsigned(),
            newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: the request reads one `seccomp_notif_addfd`.
        Errno::result(unsafe { libc::ioctl(self.source.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const gift) })
    }

    fn send(&self, val: i64, error: i32, flags: u32) {
        let response = libc::seccomp_notif_resp { id: self.id, val, error, flags };
        // SAFETY: the request reads one `seccomp_notif_resp`. It fails only when the caller is gone.
        unsafe { libc::ioctl(self.source.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const response) };
    }

    pub fn int(&self, position: usize) -> i32 {
        self.args[position] as i32
    }

    pub fn bytes(&self, address: u64, length: usize) -> nix::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let remote = RemoteIoVec { base: address as usize, len: length };
        let read = process_vm_readv(self.caller, &mut [IoSliceMut::new(&mut bytes)], &[remote])?;
        if read == length { Ok(bytes) } else { Err(Errno::EFAULT) }
    }

    /// The string that an argument points to.
    pub fn text(&self, position: usize) -> nix::Result<OsString> {
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            // The next page may not be mapped.
            let address = self.args[position].wrapping_add(text.len() as u64);
            let piece = self.bytes(address, (PAGE - address as usize % PAGE).min(512))?;
            text.extend(piece.iter().take_while(|&&byte| byte != 0));
            if piece.contains(&0) {
                return Ok(OsString::from_vec(text));
            }
        }
        Err(Errno::ENAMETOOLONG)
    }

    /// The link in /proc for one of the caller's descriptors, or for its working directory.
    pub fn link_to(&self, descriptor: i32) -> PathBuf {
        match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.caller).into(),
            _ => format!("/proc/{}/fd/{descriptor}", self.caller).into(),
        }
    }

    /// Where `path` leads for the caller, with no link left in it but perhaps the last part, which need not exist.
    /// The kernel cannot be asked, since `/dev/stdout` and `/proc/self` would mean us.
    pub fn resolve(&self, folder: i32, path: &Path, follow_last: bool) -> nix::Result<PathBuf> {
        if path.as_os_str().is_empty() {
            return Err(Errno::ENOENT);
        }
        let parts = |path: &Path| path.components().rev().map(|part| part.as_os_str().to_owned()).collect::<Vec<_>>();
        let mut real = if path.is_absolute() { PathBuf::new() } else { read_link(&self.link_to(folder))? };
        let (mut pending, mut links) = (parts(path), 0);
        while let Some(part) = pending.pop() {
            match Path::new(&part).components().next() {
                Some(Component::ParentDir) => drop(real.pop()),
                Some(Component::RootDir) => real = part.into(),
                Some(Component::Normal(name))
                    if real == Path::new("/proc") && (name == "self" || name == "thread-self") =>
                {
                    real.push(self.caller.to_string());
                }
                Some(Component::Normal(name)) => {
                    real.push(name);
                    match (follow_last || !pending.is_empty()).then(|| read_link(&real)) {
                        Some(Ok(_)) if links == MOST_LINKS => return Err(Errno::ELOOP),
                        Some(Ok(target)) => {
                            links += 1;
                            real.pop();
                            pending.extend(parts(&target));
                        }
                        Some(Err(error))
                            if error != Errno::EINVAL && !(error == Errno::ENOENT && pending.is_empty()) =>
                        {
                            return Err(error);
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        Ok(real)
    }

    /// The mode that a new file gets.
    pub fn masked(&self, mode: u64) -> Mode {
        Mode::from_bits_truncate((mode & !self.field("status", "Umask:", 8).unwrap_or(0o022)) as u32)
    }

    /// Also when the caller is gone.
    pub fn has_signal(&self) -> bool {
        let set = |name| self.field("status", name, 16);
        set("SigPnd:")
            .zip(set("ShdPnd:"))
            .zip(set("SigBlk:"))
            .is_none_or(|((own, shared), blocked)| (own | shared) & !blocked != 0)
    }

    /// A number in one of the caller's files in /proc.
    pub fn field(&self, file: &str, name: &str, radix: u32) -> Option<u64> {
        let text = fs::read(format!("/proc/{}/{file}", self.caller)).ok()?;
        String::from_utf8_lossy(&text)
            .lines()
            .find_map(|line| u64::from_str_radix(line.strip_prefix(name)?.trim(), radix).ok())
    }
}

pub fn read_link(link: &Path) -> nix::Result<PathBuf> {
    let target = nix::fcntl::readlink(link)?;
    // What /proc shows for a file that is gone is not a path to it.
    let gone = target.as_encoded_bytes().ends_with(b" (deleted)") && link.starts_with("/proc");
    if gone { Err(Errno::ESTALE) } else { Ok(target.into()) }
}
