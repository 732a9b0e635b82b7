//! Lists the files that belong in the index, on every core.
//!
//! A folder whose own stamp and ignore rules are as they were has the same entries, so only its files are looked at.
//! One that a watcher vouches for is not looked at at all.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, Dir, FileType, OFlags, Stat, fstat, statat};
use shiftboss_core::is_secret_file;
use xxhash_rust::xxh3::xxh3_64;

use super::ignores::Ignores;
use super::listing::{Entry, Folder, Listing, Stamp};
use super::{LARGEST_FILE, READ, Watcher, Workspace};
use crate::role::Role;

const NEVER_ENTERED: &[&str] = &[".git", ".hg", ".svn", ".jj", "__pycache__", "node_modules", ".tox", ".gradle"];
const CACHE_MARKERS: [&str; 2] = ["pyvenv.cfg", "CACHEDIR.TAG"];
/// The weaker first.
const RULE_FILES: [&str; 2] = [".gitignore", ".ignore"];

struct Walk<'a> {
    workspace: &'a Workspace,
    scope: &'a str,
    before: &'a Listing,
    watcher: Option<&'a Watcher>,
    started: Duration,
    found: Mutex<Vec<Arc<Folder>>>,
}

impl Workspace {
    /// The files at or under `scope`, a relative path that is empty for the whole workspace.
    pub fn list(&self, scope: &str) -> Listing {
        self.walk(scope, &Listing::default(), None)
    }

    /// The whole workspace now. Files that have not changed since `before` keep what is known about them.
    pub fn list_again(&self, before: &Listing, watcher: Option<&Watcher>) -> Listing {
        self.walk("", before, watcher)
    }

    fn walk(&self, scope: &str, before: &Listing, watcher: Option<&Watcher>) -> Listing {
        let started = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let walk = Walk { workspace: self, scope, before, watcher, started, found: Mutex::default() };
        rayon::in_place_scope(|tasks| walk.visit(String::new(), Ignores::inherited(self), tasks));
        let mut folders = walk.found.into_inner().unwrap_or_else(PoisonError::into_inner);
        folders.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Listing(folders)
    }
}

impl Walk<'_> {
    fn visit<'s>(&'s self, path: String, inherited: Ignores, tasks: &rayon::Scope<'s>) {
        // What needs no system call is quicker done here than handed to another thread.
        let (mut pending, mut done) = (vec![(path, inherited)], Vec::new());
        while let Some((path, inherited)) = pending.pop() {
            let Some((folder, ignores)) = self.vouched_for(&path, &inherited).or_else(|| self.look(&path, &inherited))
            else {
                continue;
            };
            for inner in folder.folders.iter().cloned() {
                let ignores = ignores.clone();
                match self.watcher.is_some_and(|watcher| watcher.vouches_for(&inner)) {
                    true => pending.push((inner, ignores)),
                    false => tasks.spawn(move |tasks| self.visit(inner, ignores, tasks)),
                }
            }
            done.push(folder);
        }
        self.found.lock().unwrap_or_else(PoisonError::into_inner).append(&mut done);
    }

    fn vouched_for(&self, path: &str, inherited: &Ignores) -> Option<(Arc<Folder>, Ignores)> {
        let known =
            self.before.folder(path).filter(|_| self.watcher.is_some_and(|watcher| watcher.vouches_for(path)))?;
        let ignores = with_rules(inherited, path, known.own_rules.as_ref());
        (ignores.fingerprint == known.rules).then(|| (known.clone(), ignores))
    }

    fn look(&self, path: &str, inherited: &Ignores) -> Option<(Arc<Folder>, Ignores)> {
        let opened =
            self.workspace.open_beneath(path.strip_suffix('/').unwrap_or("."), READ | OFlags::DIRECTORY).ok()?;
        // Before looking, so that no change can fall between the two.
        self.watcher.inspect(|watcher| watcher.watch(path, &opened));
        let stamp = self.stamp(&fstat(&opened).ok()?);
        let known = self.before.folder(path);
        if let Some(known) = known.filter(|known| stamp.is_some() && known.stamp == stamp) {
            let ignores = with_rules(inherited, path, known.own_rules.as_ref().map(|_| self.rules_in(path)).as_ref());
            if ignores.fingerprint == known.rules {
                return Some((self.restat(known, &opened), ignores));
            }
        }

        let mut names =
            Dir::read_from(&opened).ok()?.flatten().map(|entry| entry.file_name().to_owned()).collect::<Vec<_>>();
        names.retain(|name| !matches!(name.to_bytes(), b"." | b".."));
        let has = |wanted: &str| names.iter().any(|name| name.to_bytes() == wanted.as_bytes());
        let own_rules = RULE_FILES.into_iter().any(has).then(|| self.rules_in(path));
        let ignores = with_rules(inherited, path, own_rules.as_ref());
        let mut folder = Folder {
            path: path.into(),
            stamp,
            own_rules,
            rules: ignores.fingerprint,
            folders: Vec::new(),
            files: Vec::new(),
            skipped: 0,
        };
        if !path.is_empty() && CACHE_MARKERS.into_iter().any(has) {
            names.clear();
        }
        names.sort_unstable();
        for name in &names {
            // No tool could be given a name that is not UTF-8.
            match name.to_str().ok().zip(statat(&opened, name, AtFlags::SYMLINK_NOFOLLOW).ok()) {
                Some((name, stat)) => self.add(&mut folder, name, &stat, &ignores, known),
                None => folder.skipped += 1,
            }
        }
        Some((Arc::new(folder), ignores))
    }

    fn add(&self, folder: &mut Folder, name: &str, stat: &Stat, ignores: &Ignores, known: Option<&Arc<Folder>>) {
        let (path, kind) = (format!("{}{name}", folder.path), FileType::from_raw_mode(stat.st_mode));
        let in_scope = self.scope.is_empty() || is_within(&path, self.scope) || is_within(self.scope, &path);
        if !in_scope
            || NEVER_ENTERED.contains(&name)
            || name.ends_with(".egg-info")
            || ignores.ignores(&path, kind.is_dir())
        {
            return;
        }
        if kind.is_dir() {
            folder.folders.push(path + "/");
        } else if kind.is_file() && !is_secret_file(Path::new(&path)) && name != ".envrc" {
            let old = known
                .and_then(|known| Some(&known.files[known.files.binary_search_by(|old| (*old.path).cmp(&path)).ok()?]));
            let new = || Entry {
                role: Role::of(&path),
                path: path.as_str().into(),
                stamp: None,
                too_large: false,
                stored: None,
                is_read: false,
            };
            let entry = old.cloned().unwrap_or_else(new);
            folder.files.push(self.changed(&entry, Some(stat)).unwrap_or(entry));
        } else {
            folder.skipped += 1;
        }
    }

    fn restat(&self, known: &Arc<Folder>, opened: &OwnedFd) -> Arc<Folder> {
        let mut folder = known.clone();
        for (at, entry) in known.files.iter().enumerate() {
            let stat = statat(opened, &entry.path[known.path.len()..], AtFlags::SYMLINK_NOFOLLOW).ok();
            if let Some(changed) = self.changed(entry, stat.as_ref()) {
                Arc::make_mut(&mut folder).files[at] = changed;
            }
        }
        folder
    }

    fn changed(&self, entry: &Entry, stat: Option<&Stat>) -> Option<Entry> {
        let stamp = stat.and_then(|stat| self.stamp(stat));
        let too_large = stat.is_some_and(|stat| stat.st_size as u64 > LARGEST_FILE);
        (stamp.is_none() || stamp != entry.stamp).then(|| Entry { stamp, too_large, is_read: false, ..entry.clone() })
    }

    fn rules_in(&self, folder: &str) -> Arc<str> {
        RULE_FILES.map(|file| self.workspace.text(&format!("{folder}{file}")).unwrap_or_default()).join("\n").into()
    }

    fn stamp(&self, stat: &Stat) -> Stamp {
        // File times advance by the kernel's tick, or by whole seconds on some file systems.
        let tick = if stat.st_ctime_nsec == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
        let changed = Duration::new(stat.st_ctime.max(0) as u64, stat.st_ctime_nsec as u32);
        let facts = [
            stat.st_size as u64,
            stat.st_ino,
            stat.st_mtime as u64,
            stat.st_mtime_nsec,
            stat.st_ctime as u64,
            stat.st_ctime_nsec,
        ];
        (self.started.abs_diff(changed) > tick).then(|| xxh3_64(bytemuck::bytes_of(&facts)))
    }
}

fn with_rules(inherited: &Ignores, folder: &str, own: Option<&Arc<str>>) -> Ignores {
    let mut ignores = inherited.clone();
    own.inspect(|text| ignores.add(folder, text));
    ignores
}

fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::testing::Project;

    fn paths(root: &Path) -> Vec<String> {
        Workspace::open(root).unwrap().list("").paths().into_iter().map(str::to_owned).collect()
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
