//! Lends a vendor's program the user's sign-in, without showing it the folder that holds it.
//!
//! Vendors replace the file when they refresh a token, and the old token then stops working. So a refreshed copy goes
//! back to the user, and what the user's own program or another run has refreshed comes to the copy.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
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
                // Neither half a file, nor the blank one of a program that has given up on its sign-in.
                if tokens_in(&content) >= tokens_in(&self.agreed).map(|tokens| tokens.min(2)) {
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

/// `None` if it is not JSON.
fn tokens_in(login: &[u8]) -> Option<usize> {
    fn count(value: &Value) -> usize {
        let is_token = |name: &str| ["access", "refresh", "key"].iter().any(|word| name.to_lowercase().contains(word));
        let fields = value.as_object().into_iter().flatten();
        fields
            .map(|(name, value)| {
                value.as_str().map_or_else(
                    || count(value),
                    |text| usize::from(is_token(name) && name != "last_refresh" && !text.is_empty()),
                )
            })
            .sum()
    }
    serde_json::from_slice(login).ok().as_ref().map(count)
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(content)?;
    draft.as_file().sync_data()?;
    Ok(draft.persist(path).map(drop)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_follows_the_other_unless_the_change_would_sign_the_user_out() {
        let folder = tempfile::tempdir().unwrap();
        let [original, copy] = ["original", "copy"].map(|name| folder.path().canonicalize().unwrap().join(name));
        let login = |token: &str| format!(r#"{{"a": {{"accessToken": "{token}", "refreshToken": "{token}"}}}}"#);
        let mut loan = Loan { original: original.clone(), copy: copy.clone(), agreed: login("1").into() };
        let mut after = |mine: &str, theirs: &str| {
            fs::write(&original, mine).and_then(|()| fs::write(&copy, theirs)).and_then(|()| loan.reconcile()).unwrap();
            [&original, &copy].map(|file| fs::read_to_string(file).unwrap())
        };
        assert_eq!(after(&login("1"), &login(""))[0], login("1"));
        assert_eq!(after(&login("1"), r#"{"a": {"acc"#)[0], login("1"));
        assert_eq!(after(&login("1"), &login("2")), [login("2"), login("2")]);
        assert_eq!(after(&login("3"), &login("4")), [login("3"), login("3")]);
    }
}
