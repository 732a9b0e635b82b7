//! Finds the files that a path or a shell glob really names.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use crate::wildcard;

/// The kernel's own limits.
const MOST_LINKS: u32 = 40;
const LONGEST_PATH: usize = 4096;

/// Makes `path` absolute and resolves `..` and symbolic links, dangling ones too. The path need not exist.
///
/// `workspace`, against which a relative path is taken, must be canonical.
pub fn resolve(workspace: &Path, path: &Path) -> io::Result<PathBuf> {
    if path.as_os_str().len() > LONGEST_PATH || path.as_os_str().as_encoded_bytes().contains(&0) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the path is too long or holds a NUL byte"));
    }
    let mut resolved = workspace.to_path_buf();
    follow(&mut resolved, path.strip_prefix(workspace).unwrap_or(path), &mut 0)?;
    Ok(resolved)
}

fn follow(resolved: &mut PathBuf, path: &Path, links: &mut u32) -> io::Result<()> {
    use io::ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound, PermissionDenied};
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            Component::RootDir | Component::Prefix(_) => resolved.push(component),
            Component::Normal(name) => {
                resolved.push(name);
                match fs::read_link(&*resolved) {
                    Ok(_) if *links == MOST_LINKS => return Err(io::Error::other("its symbolic links form a loop")),
                    Ok(target) => {
                        *links += 1;
                        resolved.pop();
                        follow(resolved, &target, links)?;
                    }
                    // Not a link, or nothing that the same user could follow either.
                    Err(error)
                        if matches!(error.kind(), InvalidInput | NotFound | NotADirectory | PermissionDenied) => {}
                    Err(error) if error.kind() == InvalidFilename && name.len() > 255 => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }
    Ok(())
}

/// The existing paths that a shell glob may match, from at most `budget` directory entries.
pub(crate) fn expand_glob(pattern: &Path, budget: &mut usize) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for component in pattern {
        let glob = widen(&component.to_string_lossy());
        if !glob.contains('*') {
            found.iter_mut().for_each(|path| path.push(component));
            continue;
        }
        let entries = found.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
        let entries: Vec<_> = entries.take(*budget).map(|entry| entry.path()).collect();
        *budget -= entries.len();
        let wants_hidden = glob.starts_with('.');
        let is_match = |name: &str| name.starts_with('.') == wants_hidden && wildcard::matches(&glob, name);
        found = entries;
        found.retain(|path| path.file_name().is_some_and(|name| is_match(&name.to_string_lossy())));
    }
    found
}

/// Turns `?` and `[…]` into `*`: matching too much errs on the strict side.
pub(crate) fn widen(glob: &str) -> String {
    match (glob.find('['), glob.rfind(']')) {
        (Some(open), Some(close)) if open < close => format!("{}*{}", &glob[..open], &glob[close + 1..]),
        _ => glob.to_owned(),
    }
    .replace('?', "*")
}
