//! Lists the files that belong in the index.

use std::ffi::CString;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, Dir, FileType, OFlags, Stat};
use shiftboss_core::is_secret_file;

use super::ignores::Ignores;
use super::{LARGEST_FILE, READ, Workspace};

const NEVER_ENTERED: &[&str] = &[".git", ".hg", ".svn", ".jj", "__pycache__", "node_modules", ".tox", ".gradle"];
const CACHE_MARKERS: [&str; 2] = ["pyvenv.cfg", "CACHEDIR.TAG"];
/// The weaker first.
const RULE_FILES: [&str; 2] = [".gitignore", ".ignore"];

pub(crate) struct Entry {
    pub path: String,
    /// Stands for the size, times and inode. `None` if the file is so new that a further write might change none.
    pub stamp: Option<i64>,
}

#[derive(Default)]
pub(crate) struct Listing {
    /// Sorted by path.
    pub files: Vec<Entry>,
    pub skipped: usize,
}

impl Workspace {
    /// The files at or under `scope`, a relative path that is empty for the whole workspace.
    pub fn walk(&self, scope: &str) -> Listing {
        let started = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut listing = Listing::default();
        let mut pending = vec![(String::new(), Ignores::inherited(self))];
        while let Some((folder, mut ignores)) = pending.pop() {
            let Some(children) = self.children(&folder) else { continue };
            let has = |wanted: &str| children.iter().any(|(name, _)| name.to_bytes() == wanted.as_bytes());
            if !folder.is_empty() && CACHE_MARKERS.into_iter().any(has) {
                continue;
            }
            RULE_FILES.into_iter().filter(|file| has(file)).for_each(|file| ignores.add(self, &folder, file));

            for (name, stat) in &children {
                // No tool could be given such a name back.
                let Ok(name) = name.to_str() else {
                    listing.skipped += 1;
                    continue;
                };
                let path = format!("{folder}{name}");
                let kind = FileType::from_raw_mode(stat.st_mode);
                let in_scope = scope.is_empty() || is_within(&path, scope) || is_within(scope, &path);
                if !in_scope || NEVER_ENTERED.contains(&name) || ignores.ignores(&path, kind.is_dir()) {
                    continue;
                }
                if kind.is_dir() {
                    pending.push((path + "/", ignores.clone()));
                } else if kind.is_file() && stat.st_size as u64 <= LARGEST_FILE && !is_secret_file(Path::new(&path)) {
                    listing.files.push(Entry { path, stamp: stamp(stat, started) });
                } else {
                    listing.skipped += 1;
                }
            }
        }
        listing.files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        listing
    }

    fn children(&self, folder: &str) -> Option<Vec<(CString, Stat)>> {
        let opened = self.open_beneath(folder.strip_suffix('/').unwrap_or("."), READ | OFlags::DIRECTORY).ok()?;
        let mut entries = Dir::new(opened).ok()?;
        let mut children = Vec::new();
        while let Some(Ok(entry)) = entries.read() {
            let name = entry.file_name();
            if !matches!(name.to_bytes(), b"." | b"..")
                && let Ok(stat) = rustix::fs::statat(entries.fd().ok()?, name, AtFlags::SYMLINK_NOFOLLOW)
            {
                children.push((name.into(), stat));
            }
        }
        Some(children)
    }
}

fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn stamp(stat: &Stat, now: Duration) -> Option<i64> {
    // File times advance by the kernel's tick, or by whole seconds on some file systems.
    let tick = if stat.st_ctime_nsec == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
    let changed = Duration::new(stat.st_ctime.max(0) as u64, stat.st_ctime_nsec as u32);
    let facts: [i128; 6] = [
        stat.st_size.into(),
        stat.st_ino.into(),
        stat.st_mtime.into(),
        stat.st_mtime_nsec.into(),
        stat.st_ctime.into(),
        stat.st_ctime_nsec.into(),
    ];
    (now.abs_diff(changed) > tick).then(|| crate::store::fingerprint(facts.map(i128::to_le_bytes).as_flattened()))
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::testing::Project;

    fn paths(root: &Path) -> Vec<String> {
        Workspace::open(root).unwrap().walk("").files.into_iter().map(|file| file.path).collect()
    }

    #[test]
    fn caches_and_secrets_stay_out_and_other_dot_files_are_in() {
        let out = [".git/config", "a/__pycache__/m.py", "node_modules/m.js", "py/pyvenv.cfg", "py/m.py", ".env"];
        let kept = [".env.example", ".github/ci.yml", "a/m.py"];
        let files: Vec<_> = out.iter().chain(&kept).chain(&["t/CACHEDIR.TAG", "t/m"]).map(|&path| (path, "")).collect();
        assert_eq!(paths(&Project::new(&files).root), kept);
    }

    #[test]
    fn the_nearest_ignore_rule_wins_even_from_above_the_workspace() {
        let project = Project::new(&[
            (".git/info/exclude", "mine\n"),
            (".gitignore", "*.out\n/app/built/\nscratch/\n"),
            ("app/.gitignore", "!keep.out\n/top\n"),
            ("scratch/a.out", ""),
        ]);
        for path in ["mine", "a.out", "keep.out", "built/a", "top", "deep/top"] {
            project.write(&format!("app/{path}"), "");
        }
        assert_eq!(paths(&project.root), [".gitignore", "app/.gitignore", "app/deep/top", "app/keep.out"]);
        assert_eq!(paths(&project.root.join("app")), [".gitignore", "deep/top", "keep.out"]);
        assert_eq!(paths(&project.root.join("scratch")), ["a.out"]);
    }

    #[test]
    fn links_pipes_and_odd_names_do_no_harm() {
        let project = Project::new(&[("../rules", "*\n"), ("sub/a\nb é", "")]);
        project.make_pipe(".gitignore");
        symlink("../../rules", project.root.join("sub/.gitignore")).unwrap();
        symlink(".", project.root.join("loop")).unwrap();
        std::fs::write(project.root.join(OsStr::from_bytes(b"\xff")), "").unwrap();
        assert_eq!(paths(&project.root), ["sub/a\nb é"]);
    }
}
