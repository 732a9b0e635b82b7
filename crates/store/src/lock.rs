use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use shiftboss_core::Dirs;

/// A lock between processes. The kernel releases it when its holder dies, so it is never stale.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// `None` when someone else holds it.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Waits a moment for a holder that only has a quick look.
    pub(crate) fn take_soon(path: &Path) -> io::Result<Option<Self>> {
        for _ in 0..50 {
            if let Some(lock) = Self::try_take(path)? {
                return Ok(Some(lock));
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        Ok(None)
    }

    pub(crate) fn touch(&self) {
        let _ = self.0.set_modified(std::time::SystemTime::now());
    }

    /// Waits for it.
    pub fn take(path: &Path) -> io::Result<Self> {
        let file = open(path)?;
        file.lock()?;
        Ok(Self(file))
    }

    pub(crate) fn share(path: &Path) -> io::Result<Self> {
        let file = open(path)?;
        file.lock_shared()?;
        Ok(Self(file))
    }

    pub(crate) fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

/// Closing the file is not enough: a child that another thread is just starting holds a copy of it.
impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn open(path: &Path) -> io::Result<File> {
    Dirs::create_private(path.parent().unwrap_or(path))?;
    File::options().create(true).append(true).open(path)
}
