//! Reads and writes beneath the workspace, from outside the sandbox.
//!
//! A path is resolved first, so that the policy judges the real file, and then opened with links forbidden. A command
//! that swaps a link in between the two gets an error instead of another file.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2, renameat};
use nix::sys::stat::{Mode, mkdirat};
use nix::unistd::{UnlinkatFlags, unlinkat};

pub const LARGEST_FILE: u64 = 32 * 1024 * 1024;

pub struct Files {
    root: PathBuf,
    folder: OwnedFd,
}

/// Where a path really leads.
pub enum Place {
    /// Relative to the workspace.
    Inside(PathBuf),
    Outside(PathBuf),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Content {
    pub bytes: Vec<u8>,
    /// `None` keeps an existing file's mode, and gives a new one the usual.
    pub mode: Option<u32>,
}

impl Files {
    /// `root` is a real path.
    pub fn open(root: &Path) -> io::Result<Self> {
        Ok(Self { root: root.to_owned(), folder: File::open(root)?.into() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn locate(&self, path: &Path) -> io::Result<Place> {
        let real = shiftboss_policy::resolve(&self.root, path)?;
        Ok(real
            .strip_prefix(&self.root)
            .map_or_else(|_| Place::Outside(real.clone()), |inside| Place::Inside(inside.to_owned())))
    }

    /// The text of one of the project's own files, for our own use. `None` if it is missing, or is a link to a secret
    /// or to something outside.
    pub fn project_text(&self, path: impl AsRef<Path>) -> Option<String> {
        let Place::Inside(inside) = self.locate(path.as_ref()).ok()? else { return None };
        let public = !shiftboss_core::is_secret_file(&inside) && !inside.starts_with(".git");
        let content = self.read(&inside).ok().flatten().filter(|_| public)?;
        Some(String::from_utf8_lossy(&content.bytes).trim_start_matches('\u{feff}').to_owned())
    }

    /// When a file's content, name or mode last changed. Unlike the time of modification, it cannot be set back.
    pub(crate) fn changed_at(&self, path: &Path) -> Option<SystemTime> {
        let found = self.root.join(path).symlink_metadata().ok()?;
        Some(SystemTime::UNIX_EPOCH + Duration::new(found.ctime().try_into().ok()?, found.ctime_nsec() as u32))
    }

    /// `None` when there is no such file.
    pub fn read(&self, path: &Path) -> io::Result<Option<Content>> {
        let Some(file) = self.existing(path, OFlag::O_RDONLY)? else { return Ok(None) };
        let found = file.metadata()?;
        if found.len() > LARGEST_FILE {
            return Err(io::Error::other("it is over 32 MB; use a command to work on it"));
        }
        let mut bytes = Vec::with_capacity(found.len() as usize);
        file.take(LARGEST_FILE).read_to_end(&mut bytes)?;
        Ok(Some(Content { bytes, mode: Some(found.mode() & 0o7777) }))
    }

    /// Replaces a file in one step, so that a crash or a full disk leaves the old one whole.
    pub(crate) fn write(&self, path: &Path, content: &Content) -> io::Result<()> {
        let existing = self.existing(path, OFlag::O_WRONLY)?;
        let before = existing.as_ref().map(File::metadata).transpose()?;
        let mode = content.mode.or(before.as_ref().map(MetadataExt::mode)).map(Permissions::from_mode);
        let fill = |file: &mut File| {
            file.write_all(&content.bytes)?;
            file.set_len(content.bytes.len() as u64)?;
            mode.clone().map_or(Ok(()), |mode| file.set_permissions(mode))
        };
        // Replacing a file parts it from its other names, as it must when one is outside, in a package manager's store.
        if let Some(mut file) = existing
            .filter(|_| before.as_ref().is_some_and(|before| before.nlink() > 1 && self.holds_all_names(before)))
        {
            return fill(&mut file);
        }

        let (folder, name) = self.parent(path, true)?;
        let temporary = format!(".shiftboss-{:016x}.tmp", fastrand::u64(..));
        let mut file = beneath(&folder, Path::new(&temporary), OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL)?;
        if let Some(before) = &before {
            // Only root can give a file away, and only root needs to.
            let _ = fchown(&file, Some(before.uid()), Some(before.gid()));
        }
        let replaced = fill(&mut file).and_then(|()| Ok(renameat(&folder, temporary.as_str(), &folder, name)?));
        if replaced.is_err() {
            let _ = unlinkat(&folder, temporary.as_str(), UnlinkatFlags::NoRemoveDir);
        }
        replaced
    }

    pub(crate) fn remove(&self, path: &Path) -> io::Result<()> {
        let (folder, name) = self.parent(path, false)?;
        Ok(unlinkat(&folder, name, UnlinkatFlags::NoRemoveDir)?)
    }

    fn holds_all_names(&self, file: &Metadata) -> bool {
        let names = shiftboss_index::list_files(&self.root, "", usize::MAX).map(|page| page.items).unwrap_or_default();
        let same = |name: &&String| {
            self.root
                .join(name)
                .symlink_metadata()
                .is_ok_and(|found| (found.dev(), found.ino()) == (file.dev(), file.ino()))
        };
        names.iter().filter(same).count() as u64 == file.nlink()
    }

    fn existing(&self, path: &Path, access: OFlag) -> io::Result<Option<File>> {
        // Without O_NONBLOCK, opening a named pipe would wait for ever.
        match beneath(&self.folder, &Path::new(".").join(path), access | OFlag::O_NONBLOCK) {
            Ok(file) if file.metadata()?.is_file() => Ok(Some(file)),
            Ok(file) if file.metadata()?.is_dir() => {
                Err(io::Error::other("it is a folder; list_files shows what is in it"))
            }
            Ok(_) => Err(io::Error::other("it is not an ordinary file")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn parent<'a>(&self, path: &'a Path, create: bool) -> io::Result<(File, &'a OsStr)> {
        let name = path.file_name().ok_or(io::ErrorKind::IsADirectory)?;
        let mut folder = File::from(self.folder.try_clone()?);
        for part in path.parent().into_iter().flatten() {
            if create {
                // If it cannot be made, opening it says why.
                let _ = mkdirat(&folder, part, Mode::from_bits_truncate(0o777));
            }
            folder = beneath(&folder, Path::new(part), OFlag::O_DIRECTORY)?;
        }
        Ok((folder, name))
    }
}

fn beneath(folder: impl std::os::fd::AsFd, path: &Path, flags: OFlag) -> io::Result<File> {
    let mode = Mode::from_bits_truncate(if flags.contains(OFlag::O_CREAT) { 0o666 } else { 0 });
    let how = OpenHow::new().flags(flags | OFlag::O_CLOEXEC).mode(mode);
    Ok(openat2(folder, path, how.resolve(ResolveFlag::RESOLVE_BENEATH | ResolveFlag::RESOLVE_NO_SYMLINKS))?.into())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    fn text(text: &str) -> Content {
        Content { bytes: text.into(), mode: None }
    }

    #[test]
    fn a_link_swapped_in_after_the_policy_looked_is_not_followed() {
        let (inside, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::write(outside.path().join("key"), "secret").unwrap();
        symlink(outside.path(), inside.path().join("folder")).unwrap();
        symlink(outside.path().join("key"), inside.path().join("file")).unwrap();
        let files = Files::open(&inside.path().canonicalize().unwrap()).unwrap();
        for path in ["folder/key", "file"].map(Path::new) {
            assert!(files.read(path).is_err() && files.write(path, &text("x")).is_err());
            assert_eq!(files.project_text(path), None);
        }
        assert_eq!(fs::read_to_string(outside.path().join("key")).unwrap(), "secret");
    }

    #[test]
    fn modes_and_hard_links_survive_a_write() {
        let root = tempfile::tempdir().unwrap();
        let files = Files::open(root.path()).unwrap();
        files.write(Path::new("bin/tool"), &Content { mode: Some(0o750), ..text("one") }).unwrap();
        files.write(Path::new("bin/tool"), &text("a longer two")).unwrap();
        fs::hard_link(root.path().join("bin/tool"), root.path().join("alias")).unwrap();
        files.write(Path::new("bin/tool"), &text("three")).unwrap();
        assert_eq!(files.read(Path::new("alias")).unwrap(), Some(Content { mode: Some(0o750), ..text("three") }));
        assert_eq!(fs::read_dir(root.path().join("bin")).unwrap().count(), 1);

        let store = tempfile::tempdir().unwrap();
        fs::hard_link(root.path().join("alias"), store.path().join("shared")).unwrap();
        files.write(Path::new("alias"), &text("four")).unwrap();
        assert_eq!(fs::read_to_string(store.path().join("shared")).unwrap(), "three");
    }
}
