//! Creating, writing, renaming and removing files for a command.
//!
//! The broker only adds to what the command may do. Whatever it does not recognise goes back to the kernel, where
//! Landlock or a read-only mount refuses it.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use libc::AT_FDCWD;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, FcntlArg, OFlag, OpenHow, RenameFlags, fcntl, renameat2};
use nix::sys::stat::{Mode, SFlag, fstat, fstatat, mkdirat, mknodat};
use nix::unistd::{UnlinkatFlags, ftruncate, linkat, symlinkat, unlinkat};

use super::call::{Answer, Call, Reply};
use super::git::{self, Right};
use super::places::{Places, Zone};
use crate::inside::filters::{Rule, Test, always};

const WRITING: [i32; 4] = [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT, libc::O_TRUNC];

/// A folder's descriptor, and the position of the argument that holds a path from there.
type Name = (i32, usize);

enum Request {
    Open(Name, OFlag, u64),
    Truncate(Name, i64),
    MakeFolder(Name, u64),
    MakeNode(Name, u64),
    Symlink { text: usize, at: Name },
    Remove(Name, i32),
    Rename(Name, Name, u32),
    Link(Name, Name, i32),
}

pub fn calls() -> Vec<Rule> {
    let mut rules =
        always(&[libc::SYS_openat2, libc::SYS_truncate, libc::SYS_mkdirat, libc::SYS_mknodat, libc::SYS_symlinkat]);
    rules.extend(always(&[libc::SYS_unlinkat, libc::SYS_renameat, libc::SYS_renameat2, libc::SYS_linkat]));
    let when_writing = |call, flags_at| WRITING.map(|flag| (call, vec![Test::Has(flags_at, flag as u32)]));
    rules.extend(when_writing(libc::SYS_openat, 2));
    #[cfg(target_arch = "x86_64")]
    {
        rules.extend(when_writing(libc::SYS_open, 1));
        rules.extend(always(&[libc::SYS_creat, libc::SYS_mkdir, libc::SYS_mknod, libc::SYS_symlink, libc::SYS_unlink]));
        rules.extend(always(&[libc::SYS_rmdir, libc::SYS_rename, libc::SYS_link]));
    }
    rules
}

/// `openat2` is not among them. Its flags are out of the filter's sight, and programs do without it.
fn decode(call: &Call) -> Option<Request> {
    let (at, here) = (|position| (call.int(position), position + 1), |position| (AT_FDCWD, position));
    let flags = |position| OFlag::from_bits_truncate(call.int(position));
    Some(match call.number {
        libc::SYS_openat => Request::Open(at(0), flags(2), call.args[3]),
        libc::SYS_truncate => Request::Truncate(here(0), call.args[1].cast_signed()),
        libc::SYS_mkdirat => Request::MakeFolder(at(0), call.args[2]),
        libc::SYS_mknodat => Request::MakeNode(at(0), call.args[2]),
        libc::SYS_symlinkat => Request::Symlink { text: 0, at: at(1) },
        libc::SYS_unlinkat => Request::Remove(at(0), call.int(2)),
        libc::SYS_renameat => Request::Rename(at(0), at(2), 0),
        libc::SYS_renameat2 => Request::Rename(at(0), at(2), call.args[4] as u32),
        libc::SYS_linkat => Request::Link(at(0), at(2), call.int(4)),
        #[cfg(target_arch = "x86_64")]
        older => match older {
            libc::SYS_open => Request::Open(here(0), flags(1), call.args[2]),
            libc::SYS_creat => Request::Open(here(0), OFlag::O_CREAT | OFlag::O_WRONLY | OFlag::O_TRUNC, call.args[1]),
            libc::SYS_mkdir => Request::MakeFolder(here(0), call.args[1]),
            libc::SYS_mknod => Request::MakeNode(here(0), call.args[1]),
            libc::SYS_symlink => Request::Symlink { text: 0, at: here(1) },
            libc::SYS_unlink => Request::Remove(here(0), 0),
            libc::SYS_rmdir => Request::Remove(here(0), libc::AT_REMOVEDIR),
            libc::SYS_rename => Request::Rename(here(0), here(1), 0),
            libc::SYS_link => Request::Link(here(0), here(1), 0),
            _ => return None,
        },
        #[cfg(not(target_arch = "x86_64"))]
        _ => return None,
    })
}

pub fn answer(call: &Call, places: &Places<'_>) -> Option<Answer> {
    let request = decode(call)?;
    Some(Writer { call, places }.carry_out(request).unwrap_or(Ok(Reply::Proceed)))
}

struct Writer<'a> {
    call: &'a Call,
    places: &'a Places<'a>,
}

/// A path that the command may write in some way.
struct Target {
    path: PathBuf,
    /// It was written with a final slash, which says that it must be a folder.
    slash: bool,
    /// The command cannot do it itself.
    needs_us: bool,
    /// `None` outside `.git`.
    git: Option<Right>,
}

impl Writer<'_> {
    /// `None` leaves it to the kernel.
    fn carry_out(&self, request: Request) -> Option<Answer> {
        let done = |outcome: nix::Result<()>| Some(outcome.map(|()| Reply::Done));
        let call = self.call;
        match request {
            // O_PATH overrides the other flags, and would hand out a folder from outside the sandbox.
            Request::Open(_, flags, _) if flags.contains(OFlag::O_PATH) => None,
            Request::Open(name, flags, mode) => {
                let follow = !flags.contains(OFlag::O_NOFOLLOW) && !flags.contains(OFlag::O_CREAT | OFlag::O_EXCL);
                Some(self.open(&self.single(name, follow)?, flags, mode))
            }
            Request::Truncate(name, length) => {
                let how = OpenHow::new().flags(OFlag::O_WRONLY | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC);
                done(self.places.open(&self.single(name, true)?.path, how).and_then(|file| ftruncate(file, length)))
            }
            Request::MakeFolder(name, mode) => {
                done(self.at(&self.single(name, false)?, |folder, name| mkdirat(folder, name, call.masked(mode))))
            }
            Request::MakeNode(name, mode) => {
                let kind = SFlag::from_bits_truncate(mode as u32) & SFlag::S_IFMT;
                let target = self
                    .single(name, false)
                    .filter(|target| target.git.is_none() && ![SFlag::S_IFCHR, SFlag::S_IFBLK].contains(&kind))?;
                done(self.at(&target, |folder, name| mknodat(folder, name, kind, call.masked(mode), 0)))
            }
            Request::Symlink { text, at } => {
                let (text, target) =
                    (call.text(text).ok()?, self.single(at, false).filter(|target| target.git.is_none())?);
                done(self.at(&target, |folder, name| symlinkat(text.as_os_str(), folder, name)))
            }
            Request::Remove(name, flags) => {
                let kind =
                    if flags & libc::AT_REMOVEDIR == 0 { UnlinkatFlags::NoRemoveDir } else { UnlinkatFlags::RemoveDir };
                let target = self.single(name, false).filter(|target| !self.places.is_pinned(&target.path))?;
                done(self.at(&target, |folder, name| unlinkat(folder, name, kind)))
            }
            Request::Rename(from, to, flags) => {
                let (from, to) = self.pair(from, to, false)?;
                done(self.rename(
                    &from,
                    &to,
                    RenameFlags::from_bits(flags).filter(|flags| !flags.contains(RenameFlags::RENAME_WHITEOUT))?,
                ))
            }
            Request::Link(from, to, flags) => {
                let (from, to) = self.pair(from, to, flags & libc::AT_SYMLINK_FOLLOW != 0)?;
                // A second name for an object would be a way to rewrite it. Git renames instead.
                if to.git.is_some() {
                    return done(Err(Errno::EPERM));
                }
                done(self.at(&from, |old_folder, old| {
                    self.at(&to, |folder, name| linkat(old_folder, old, folder, name, AtFlags::empty()))
                }))
            }
        }
    }

    fn target(&self, (folder, position): Name, follow: bool) -> Option<Target> {
        // Resolving would lose a final `/.`, for which the kernel has errors of its own.
        let written = self.call.text(position).ok().filter(|text| !text.as_encoded_bytes().ends_with(b"/."))?;
        let (path, redirected) = self.places.redirect(self.call.resolve(folder, Path::new(&written), follow).ok()?);
        let (needs_us, git) = match self.places.zone(&path) {
            Zone::Unmanaged => return None,
            Zone::Open { direct } => (redirected || !direct, None),
            Zone::Git(repository) => (true, Some(repository.right(&path))),
        };
        Some(Target { path, slash: written.as_encoded_bytes().ends_with(b"/"), needs_us, git })
    }

    fn single(&self, name: Name, follow: bool) -> Option<Target> {
        self.target(name, follow).filter(|target| target.needs_us && target.git.is_none_or(|right| right == Right::Any))
    }

    /// Nothing moves into or out of `.git`.
    fn pair(&self, from: Name, to: Name, follow: bool) -> Option<(Target, Target)> {
        let (from, to) = (self.target(from, follow)?, self.target(to, false)?);
        let allowed = match (from.git, to.git) {
            (None, None) => !self.places.is_pinned(&from.path) && !self.places.is_pinned(&to.path),
            (Some(Right::Any), Some(right)) => right != Right::None,
            _ => false,
        };
        (allowed && (from.needs_us || to.needs_us)).then_some((from, to))
    }

    fn at<T>(&self, target: &Target, act: impl FnOnce(&OwnedFd, &std::ffi::OsStr) -> nix::Result<T>) -> nix::Result<T> {
        let (folder, name) = self.places.parent(&target.path)?;
        act(&folder, &OsString::from_iter([name, if target.slash { "/" } else { "" }.as_ref()]))
    }

    fn rename(&self, from: &Target, to: &Target, flags: RenameFlags) -> nix::Result<()> {
        self.at(from, |old_folder, old| {
            self.at(to, |folder, name| match to.git {
                None => renameat2(old_folder, old, folder, name, flags),
                // A folder could bring in, or take away, what no right covers.
                Some(_)
                    if !flags.is_empty()
                        || kind_of(fstatat(old_folder, old, AtFlags::AT_SYMLINK_NOFOLLOW)?.st_mode)
                            != SFlag::S_IFREG =>
                {
                    Err(Errno::EROFS)
                }
                Some(Right::Head) => git::replace_head((old_folder, old), (folder, name)),
                Some(Right::Add) => match renameat2(old_folder, old, folder, name, RenameFlags::RENAME_NOREPLACE) {
                    // An object's name is its content, so the one that is there will do.
                    Err(Errno::EEXIST) => unlinkat(old_folder, old, UnlinkatFlags::NoRemoveDir),
                    other => other,
                },
                Some(_) => renameat2(old_folder, old, folder, name, flags),
            })
        })
    }

    fn open(&self, target: &Target, flags: OFlag, mode: u64) -> Answer {
        if flags.contains(OFlag::O_TMPFILE) {
            // Such a file could not be given a name later. Programs fall back on a named one.
            return Err(Errno::EOPNOTSUPP);
        }
        if target.slash {
            return Err(Errno::EISDIR);
        }
        let close_on_exec = flags.contains(OFlag::O_CLOEXEC);
        let mode = if flags.contains(OFlag::O_CREAT) { self.call.masked(mode) } else { Mode::empty() };
        let (folder, name) = self.places.parent(&target.path)?;
        let (name, flags) = (name.to_owned(), flags | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC | OFlag::O_NOCTTY);
        let found = fstatat(&folder, name.as_os_str(), AtFlags::AT_SYMLINK_NOFOLLOW);
        let is_pipe = found.is_ok_and(|found| kind_of(found.st_mode) == SFlag::S_IFIFO);
        let open = move || {
            let file = nix::fcntl::openat(&folder, name.as_os_str(), flags | OFlag::O_NONBLOCK, mode)?;
            if kind_of(fstat(&file)?.st_mode) == SFlag::S_IFDIR {
                return Err(Errno::EISDIR);
            }
            fcntl(&file, FcntlArg::F_SETFL(flags))?;
            Ok(Reply::Descriptor { file, close_on_exec })
        };
        match open() {
            // A named pipe without a reader. Blocking on it would outlast a caller that gave up.
            Err(Errno::ENXIO) if is_pipe && !flags.contains(OFlag::O_NONBLOCK) => {
                Ok(Reply::Later(Box::new(move |call| {
                    while !call.has_signal() {
                        match open() {
                            Err(Errno::ENXIO) => std::thread::sleep(std::time::Duration::from_millis(2)),
                            other => return other,
                        }
                    }
                    Ok(Reply::Interrupted)
                })))
            }
            other => other,
        }
    }
}

pub fn kind_of(mode: libc::mode_t) -> SFlag {
    SFlag::from_bits_truncate(mode) & SFlag::S_IFMT
}
