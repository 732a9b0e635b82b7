//! Pictures of a workspace, kept in a git repository of our own.
//!
//! The user's repository, if there is one, is only asked what it tracks and ignores. Files are stored byte for byte,
//! without filters or line-ending conversion, and nested repositories as plain folders.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use shiftboss_core::Dirs;

use crate::git::{self, git, path_list, paths};
use crate::{Lock, StoreError};

/// A larger file is recorded by its size and time only, which still shows that it changed.
const LARGEST_FILE: u64 = 50 * 1024 * 1024;

const CONFIG: &str = "[core]\nrepositoryformatversion = 0\nfilemode = true\ncompression = 1\nprotectNTFS = false\n";
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding !diff\n";
/// What tools leave behind, in a project that has no .gitignore to say so.
const LITTER: &str = "__pycache__/\n*.py[co]\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n.hypothesis/\n.tox/\n.venv/\n\
                      .coverage\n*.egg-info/\nnode_modules/\n.gradle/\n.DS_Store\n";

/// The hash of a checkpoint. Equal hashes mean equal files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tree(pub(crate) String);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub kind: ChangeKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// Reads one workspace's checkpoints.
#[derive(Debug, Clone)]
pub struct Checkpoints {
    repository: PathBuf,
}

impl Checkpoints {
    pub fn of(dirs: &Dirs, workspace: &Path) -> Self {
        Self { repository: dirs.state.join("checkpoints").join(Dirs::key_for(workspace)) }
    }

    pub fn changes(&self, from: &Tree, to: &Tree) -> Result<Vec<Change>, StoreError> {
        if from == to {
            return Ok(Vec::new());
        }
        let listed =
            git::run(self.git(&self.repository), &["diff-tree", "-r", "-z", "--name-status", &from.0, &to.0], &[])?;
        let mut fields = paths(&listed);
        let mut changes = Vec::new();
        while let (Some(status), Some(path)) = (fields.next(), fields.next()) {
            let kind = match status.as_os_str().as_bytes() {
                b"A" => ChangeKind::Added,
                b"D" => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            changes.push(Change { path: path.to_owned(), kind });
        }
        Ok(changes)
    }

    /// A patch that `git apply` takes.
    pub fn patch(&self, from: &Tree, to: &Tree) -> Result<Vec<u8>, StoreError> {
        git::run(self.git(&self.repository), &["diff-tree", "-p", "--binary", &from.0, &to.0], &[])
    }

    /// A file as it was in `tree`.
    pub fn read(&self, tree: &Tree, path: &Path) -> Result<Vec<u8>, StoreError> {
        git::run(self.git(&self.repository), &["cat-file", "blob", &format!("{}:{}", tree.0, path.display())], &[])
    }

    fn git(&self, directory: &Path) -> Command {
        let mut command = git(directory);
        command.env("GIT_DIR", &self.repository).env("GIT_WORK_TREE", directory);
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }
}

/// Takes one workspace's checkpoints. Only one exists at a time, across processes.
pub struct Checkpointer {
    pub checkpoints: Checkpoints,
    workspace: PathBuf,
    /// Files that the checks made, by their stamps. They are no part of the work until something else changes them.
    by_products: HashMap<PathBuf, String>,
    _lock: Lock,
}

impl Checkpointer {
    pub fn claim(dirs: &Dirs, workspace: &Path) -> Result<Self, StoreError> {
        let checkpoints = Checkpoints::of(dirs, workspace);
        let lock = Lock::try_take(&checkpoints.repository.join("run.lock"))?;
        let lock = lock.ok_or_else(|| StoreError::WorkspaceBusy(workspace.to_owned()))?;
        Ok(Self { checkpoints, workspace: workspace.to_owned(), by_products: HashMap::new(), _lock: lock })
    }

    /// The run's first checkpoint, which also settles what counts as ignored.
    pub fn take_base(&mut self) -> Result<Tree, StoreError> {
        self.prepare_repository()?;
        let ignored = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
        let excludes = self.checkpoints.repository.join("info/exclude");
        let mut tracked = BTreeSet::new();
        if self.workspace.join(".git").exists() {
            let also_ours = format!("--exclude-from={}", excludes.display());
            let listed =
                git::run(git(&self.workspace), &[&ignored[..], &[&also_ours]].concat(), &[]).unwrap_or_default();
            tracked.extend(paths(&listed).map(Path::to_owned));
        }
        // What an earlier run stored may have been ignored since.
        let stored = self.run(&ignored, &[])?;
        self.forget(&paths(&stored).filter(|path| !tracked.contains(*path)).map(Path::to_owned).collect::<Vec<_>>())?;
        self.take_with(tracked)
    }

    pub fn take(&mut self) -> Result<Tree, StoreError> {
        self.take_with(BTreeSet::new())
    }

    /// A checkpoint after the checks ran on `before`, leaving out the files that they created.
    pub fn take_after_checks(&mut self, before: &Tree) -> Result<Tree, StoreError> {
        let after = self.take()?;
        let changes = self.checkpoints.changes(before, &after)?.into_iter();
        let created: Vec<PathBuf> =
            changes.filter(|change| change.kind == ChangeKind::Added).map(|change| change.path).collect();
        if created.is_empty() {
            return Ok(after);
        }
        self.forget(&created)?;
        let stamped = created
            .into_iter()
            .filter_map(|path| Some((stamp(&self.workspace.join(&path).symlink_metadata().ok()?), path)));
        self.by_products.extend(stamped.map(|(stamp, path)| (path, stamp)));
        self.write_tree()
    }

    fn take_with(&self, mut candidates: BTreeSet<PathBuf>) -> Result<Tree, StoreError> {
        let (new, touched) = std::thread::scope(|scope| {
            let new = scope.spawn(|| self.untracked(Path::new("")));
            let touched = self.run(&["diff-files", "-z", "--name-only"], &[]);
            (new.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), touched)
        });
        candidates.extend(new?.into_iter().chain(paths(&touched?).map(Path::to_owned)));

        let (mut present, mut gone, mut stand_ins) = (Vec::new(), Vec::new(), Vec::new());
        for path in candidates {
            let file = self.workspace.join(&path);
            let behind_link =
                || file.parent().is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real != folder));
            match file.symlink_metadata().ok().filter(|found| (found.is_file() || found.is_symlink()) && !behind_link())
            {
                None => gone.push(path),
                Some(found) if self.by_products.get(&path) == Some(&stamp(&found)) => {}
                Some(found) if found.is_file() && (found.len() > LARGEST_FILE || File::open(&file).is_err()) => {
                    let blob = self.run(
                        &["hash-object", "-w", "--stdin"],
                        format!("not stored: {}\n", stamp(&found)).as_bytes(),
                    )?;
                    stand_ins
                        .extend([b"100644 ", blob.trim_ascii(), b"\t", path.as_os_str().as_bytes(), b"\0"].concat());
                }
                Some(_) => present.push(path),
            }
        }
        self.forget(&gone)?;
        self.update_index(&["--add", "--remove", "--replace", "--stdin"], &path_list(&present))?;
        self.update_index(&["--index-info"], &stand_ins)?;
        self.write_tree()
    }

    /// The files below `folder` that are neither stored nor ignored.
    fn untracked(&self, folder: &Path) -> Result<Vec<PathBuf>, StoreError> {
        let mut command = self.checkpoints.git(&self.workspace.join(folder));
        if folder != "" {
            command.env("GIT_INDEX_FILE", self.checkpoints.repository.join("no-index"));
        }
        let listed = git::run(command, &["ls-files", "-z", "--others", "--exclude-standard"], &[])?;
        let mut files = Vec::new();
        for path in paths(&listed) {
            // Git stops at a nested repository until one of its files is stored, and then goes in like anywhere else.
            if path.as_os_str().as_bytes().ends_with(b"/") {
                files.extend(self.untracked(&folder.join(path))?);
            } else {
                files.push(folder.join(path));
            }
        }
        Ok(files)
    }

    fn prepare_repository(&self) -> Result<(), StoreError> {
        let repository = &self.checkpoints.repository;
        for folder in ["objects", "refs", "info"] {
            Dirs::create_private(&repository.join(folder))?;
        }
        // We hold the run lock, so only a killed run can have left this.
        let _ = fs::remove_file(repository.join("index.lock"));

        let mut excludes = LITTER.to_owned();
        if ["Cargo.toml", "pom.xml"].iter().any(|manifest| self.workspace.join(manifest).exists()) {
            excludes += "/target/\n";
        }
        let asked = |arguments: &[&str]| git::run(git(&self.workspace), arguments, &[]).unwrap_or_default();
        if self.workspace.join(".git").exists() {
            for answer in
                [asked(&["config", "--path", "core.excludesFile"]), asked(&["rev-parse", "--git-path", "info/exclude"])]
            {
                let file = self.workspace.join(std::ffi::OsStr::from_bytes(answer.trim_ascii_end()));
                if file.is_file() {
                    excludes = format!("{excludes}\n{}", String::from_utf8_lossy(&fs::read(file).unwrap_or_default()));
                }
            }
        }
        let files = [
            ("HEAD", "ref: refs/heads/none\n"),
            ("config", CONFIG),
            ("info/attributes", ATTRIBUTES),
            ("info/exclude", &excludes),
        ];
        for (name, content) in files {
            if !fs::read(repository.join(name)).is_ok_and(|existing| existing == content.as_bytes()) {
                fs::write(repository.join(name), content)?;
            }
        }
        Ok(())
    }

    fn forget(&self, files: &[PathBuf]) -> Result<(), StoreError> {
        self.update_index(&["--force-remove", "--stdin"], &path_list(files))
    }

    fn update_index(&self, options: &[&str], input: &[u8]) -> Result<(), StoreError> {
        if !input.is_empty() {
            self.run(&[&["update-index", "-z"], options].concat(), input)?;
        }
        Ok(())
    }

    fn write_tree(&self) -> Result<Tree, StoreError> {
        Ok(Tree(String::from_utf8_lossy(self.run(&["write-tree"], &[])?.trim_ascii()).into_owned()))
    }

    fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, StoreError> {
        git::run(self.checkpoints.git(&self.workspace), arguments, input)
    }
}

fn stamp(file: &Metadata) -> String {
    format!("{} bytes, modified at {}.{:09}", file.len(), file.mtime(), file.mtime_nsec())
}

#[cfg(test)]
mod tests;
