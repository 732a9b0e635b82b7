//! Lends a vendor's program the user's sign-in, without showing it the folder that holds it.
//!
//! Vendors replace the file when they refresh a token, and the old token then stops working. So a refreshed copy goes
//! back to the user, and what the user's own program or another run has refreshed comes to the copy.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use shiftboss_core::Dirs;
use tokio::task::JoinSet;

const LOOK_EVERY: Duration = Duration::from_millis(100);

struct Loan {
    original: PathBuf,
    copy: PathBuf,
    /// What both held when they last agreed.
    agreed: Vec<u8>,
}

/// The two follow each other until the result is shut down.
pub fn lend(original: &Path, copy: &Path) -> io::Result<JoinSet<()>> {
    Dirs::create_private(copy.parent().unwrap_or(copy))?;
    let agreed = fs::read(original)?;
    replace(copy, &agreed)?;
    let mut loan = Loan { original: original.canonicalize()?, copy: copy.canonicalize()?, agreed };
    let mut following = JoinSet::new();
    following.spawn(async move {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let _ = loan.reconcile();
        }
    });
    Ok(following)
}

impl Loan {
    fn reconcile(&mut self) -> io::Result<()> {
        // A link would lead us outside the sandbox.
        if self.copy.canonicalize()? != self.copy {
            return Ok(());
        }
        for (from, to) in [(&self.original, &self.copy), (&self.copy, &self.original)] {
            let content = fs::read(from)?;
            if content != self.agreed {
                // Neither half a file, nor the empty one of a program that has given up on its sign-in.
                if content.len() >= self.agreed.len() / 2
                    && serde_json::from_slice::<serde_json::Value>(&content).is_ok()
                {
                    replace(to, &content)?;
                    self.agreed = content;
                }
                break;
            }
        }
        Ok(())
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let _ = self.reconcile();
    }
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(content)?;
    draft.as_file().sync_data()?;
    Ok(draft.persist(path).map(drop)?)
}
