//! Gives a worktree the packages of the checkout's Python environment, without a download.
//!
//! Packages are linked to. Whatever names the checkout, as an editable install and a script's first line do, is copied
//! with the worktree's path in its place.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

/// A larger file in `bin` is a program, not a script.
const LARGEST_SCRIPT: u64 = 1 << 20;

pub fn of(checkout: &Path) -> Option<PathBuf> {
    // A link could come from a stranger's repository, and lead anywhere.
    [".venv", "venv"]
        .map(|name| checkout.join(name))
        .into_iter()
        .find(|folder| !folder.is_symlink() && folder.join("pyvenv.cfg").is_file())
}

/// Says whether the checkout has one.
pub fn borrow(checkout: &Path, worktree: &Path) -> io::Result<bool> {
    let Some(environment) = of(checkout) else { return Ok(false) };
    let copy = worktree.join(environment.file_name().unwrap_or_default());
    if copy.symlink_metadata().is_ok() {
        fs::remove_dir_all(&copy)?;
    }
    mirror(&environment, &copy, [checkout, worktree])?;
    fs::write(copy.join(".gitignore"), "*\n")?;
    Ok(true)
}

fn mirror(from: &Path, to: &Path, roots: [&Path; 2]) -> io::Result<()> {
    fs::create_dir(to)?;
    let holds_packages = from.ends_with("site-packages");
    for entry in from.read_dir()? {
        let entry = entry?;
        let (source, place, found) = (entry.path(), to.join(entry.file_name()), entry.metadata()?);
        let name = entry.file_name().to_string_lossy().into_owned();
        let may_name_the_checkout =
            !holds_packages || name.ends_with(".pth") || name.ends_with(".egg-link") || name.contains("editable");
        let text = (found.is_file() && may_name_the_checkout && found.len() < LARGEST_SCRIPT)
            .then(|| fs::read_to_string(&source).ok())
            .flatten();
        match text {
            _ if name == ".gitignore" => {}
            Some(text) => {
                fs::write(&place, moved(&text, roots.map(|root| root.to_string_lossy().into_owned())))?;
                fs::set_permissions(&place, found.permissions())?;
            }
            None if found.is_symlink() => symlink(source.read_link()?, place)?,
            None if found.is_dir() && !holds_packages && !["share", "include"].contains(&name.as_str()) => {
                mirror(&source, &place, roots)?
            }
            None => symlink(source, place)?,
        }
    }
    Ok(())
}

/// A sibling whose name merely starts the same stays as it is.
fn moved(text: &str, [from, to]: [String; 2]) -> String {
    let text = ["/", "'", "\"", "\n"]
        .iter()
        .fold(text.to_owned(), |text, end| text.replace(&format!("{from}{end}"), &format!("{to}{end}")));
    text.strip_suffix(&from).map_or(text.clone(), |start| format!("{start}{to}"))
}
