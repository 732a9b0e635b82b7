use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use shiftboss_core::Dirs;

use crate::search::{self, Unit};
use crate::store::{Fault, Snapshot, Store};
use crate::workspace::Workspace;
use crate::{Hit, IndexError, Match, Refreshed, Symbol, map, symbols};

/// The index of one workspace. Any number of threads and processes may use it at once.
///
/// Queries answer from the last refresh. Only a missing or damaged index is built without being asked for.
pub struct Index {
    root: PathBuf,
    store: Store,
    latest: Mutex<Option<Arc<Snapshot>>>,
}

impl Index {
    /// Reads and builds nothing. `root` must be canonical.
    pub fn open(root: &Path, cache_dir: &Path) -> Result<Index, IndexError> {
        Workspace::open(root)?;
        let store = Store::new(cache_dir.join("index").join(Dirs::key_for(root)));
        Ok(Self { root: root.into(), store, latest: Mutex::default() })
    }

    /// Walks the workspace and brings the index up to date.
    pub fn refresh(&self) -> Result<Refreshed, IndexError> {
        let workspace = Workspace::open(&self.root)?;
        let update = || contained(|| self.update(&workspace, false));
        let (_, refreshed) =
            update().or_else(|_| contained(|| self.update(&workspace, true))).map_err(self.failed())?;
        Ok(refreshed)
    }

    /// The best chunks for anything from a word to a whole issue.
    pub fn search(&self, query: &str, limit: usize) -> Result<Vec<Hit>, IndexError> {
        self.ask(|snapshot, workspace| search::hits(snapshot, workspace, query, Unit::Chunk, limit))
    }

    /// The best files, each as its best chunk.
    pub fn search_files(&self, query: &str, limit: usize) -> Result<Vec<Hit>, IndexError> {
        self.ask(|snapshot, workspace| search::hits(snapshot, workspace, query, Unit::File, limit))
    }

    /// Where `name` is defined, source before tests. It may be qualified: `Class.method`, `module::function`.
    pub fn definitions(&self, name: &str) -> Result<Vec<Symbol>, IndexError> {
        self.ask(|snapshot, workspace| symbols::definitions(snapshot, workspace, name))
    }

    /// The lines that use `name`, other than in a comment, a string or its definition.
    pub fn references(&self, name: &str, limit: usize) -> Result<Vec<Match>, IndexError> {
        self.ask(|snapshot, workspace| symbols::references(snapshot, workspace, name, limit))
    }

    /// The central files and their definitions in about `tokens` tokens, leaning toward `task`.
    pub fn map(&self, task: Option<&str>, tokens: usize) -> Result<String, IndexError> {
        self.ask(|snapshot, workspace| map::draw(snapshot, workspace, &self.store.lock()?.imports()?, task, tokens))
    }

    fn ask<T>(&self, query: impl Fn(&Snapshot, &Workspace) -> Result<T, Fault>) -> Result<T, IndexError> {
        let workspace = Workspace::open(&self.root)?;
        contained(|| query(&*self.snapshot(&workspace)?, &workspace))
            .or_else(|_| contained(|| query(&self.update(&workspace, true)?.0, &workspace)))
            .map_err(self.failed())
    }

    fn snapshot(&self, workspace: &Workspace) -> Result<Arc<Snapshot>, Fault> {
        if let Some(snapshot) = self.latest().clone() {
            return Ok(snapshot);
        }
        let stored = self.store.lock()?.load(None);
        match stored {
            Ok(snapshot) => Ok(self.latest().get_or_insert(snapshot).clone()),
            Err(_) => Ok(self.update(workspace, false)?.0),
        }
    }

    fn update(&self, workspace: &Workspace, from_scratch: bool) -> Result<(Arc<Snapshot>, Refreshed), Fault> {
        let store = self.store.lock()?;
        let known = self.latest().clone();
        let base = if from_scratch { None } else { store.load(known).ok() };
        let (snapshot, refreshed) = store.update(base, workspace, &workspace.walk(""))?;
        // Set under the store's lock, so that an older snapshot never replaces a newer one.
        *self.latest() = Some(snapshot.clone());
        Ok((snapshot, refreshed))
    }

    fn latest(&self) -> MutexGuard<'_, Option<Arc<Snapshot>>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn failed(&self) -> impl Fn(Fault) -> IndexError {
        |fault| IndexError::Cache { folder: self.store.folder().into(), cause: fault.to_string() }
    }
}

/// tantivy trusts its files, so damage that no checksum was asked about surfaces as a panic.
fn contained<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Fault::Damaged))
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::os::unix::fs::symlink;
    use std::thread;
    use std::time::Duration;

    use super::*;
    use crate::testing::{Project, best_files};

    #[test]
    fn a_refresh_does_only_what_changed() {
        let project = Project::new(&[("a.py", "apple"), ("b.py", "banana"), ("c.py", "cherry"), ("bin", "\0")]);
        let index = project.index();
        assert_eq!(index.refresh().unwrap(), Refreshed { files: 3, updated: 3, removed: 0, skipped: 1 });
        assert_eq!(project.index().refresh().unwrap(), Refreshed { files: 3, updated: 0, removed: 0, skipped: 1 });

        fs::remove_file(project.root.join("a.py")).unwrap();
        project.write("b.py", "\0");
        project.write("c.py", "cherry");
        project.write("d.py", "damson");
        assert!(best_files(&index, "damson").is_empty());
        assert_eq!(index.refresh().unwrap(), Refreshed { files: 2, updated: 1, removed: 2, skipped: 2 });
        assert_eq!(best_files(&index, "damson"), ["d.py"]);
        assert!(best_files(&index, "apple banana").is_empty());
    }

    #[test]
    fn an_edit_that_keeps_the_size_and_mtime_is_noticed() {
        let project = Project::new(&[("a.py", "apple")]);
        let (index, path) = (project.index(), project.root.join("a.py"));
        let modified = path.metadata().unwrap().modified().unwrap();
        // Long enough for the stamp to be trusted, where an instant edit would be caught by its content.
        thread::sleep(Duration::from_millis(40));
        index.refresh().unwrap();
        project.write("a.py", "melon");
        File::open(&path).unwrap().set_modified(modified).unwrap();
        thread::sleep(Duration::from_millis(40));
        assert_eq!(index.refresh().unwrap().updated, 1);
    }

    #[test]
    fn a_link_or_pipe_swapped_in_after_the_walk_is_not_read() {
        let code = "def apple(): apple()";
        let project = Project::new(&[("src/a.py", code), ("b.py", code), ("../outside/a.py", code)]);
        let index = project.index();
        index.refresh().unwrap();
        fs::remove_dir_all(project.root.join("src")).unwrap();
        symlink("../outside", project.root.join("src")).unwrap();
        fs::remove_file(project.root.join("b.py")).unwrap();
        project.make_pipe("b.py");
        assert_eq!(index.search("apple", 5).unwrap(), []);
        assert_eq!(index.definitions("apple").unwrap(), []);
        assert_eq!(index.references("apple", 5).unwrap(), []);
        assert_eq!(index.map(None, 100).unwrap(), "");
    }

    #[test]
    fn damage_to_any_stored_file_is_repaired() {
        let project = Project::new(&[("a.py", "apple")]);
        let data = project.index().store.data();
        let damages: [fn(&Path); 3] = [
            |file| fs::remove_file(file).unwrap(),
            |file| fs::write(file, "").unwrap(),
            |file| fs::write(file, [&b"junk"[..], &fs::read(file).unwrap()[4..]].concat()).unwrap(),
        ];
        for damage in damages {
            for ending in ["meta.json", "manifest.db", ".idx", ".term", ".fast"] {
                project.index().refresh().unwrap();
                let mut files = fs::read_dir(&data).unwrap().map(|entry| entry.unwrap().path());
                damage(&files.find(|file| file.to_string_lossy().ends_with(ending)).unwrap());
                assert_eq!(best_files(&project.index(), "apple"), ["a.py"], "{ending}");
            }
        }
    }

    #[test]
    fn a_build_killed_between_its_two_commits_is_redone() {
        let project = Project::new(&[("a.py", "apple")]);
        let manifest = project.index().store.data().join("manifest.db");
        project.index().refresh().unwrap();
        let before = fs::read(&manifest).unwrap();
        project.write("b.py", "banana");
        project.index().refresh().unwrap();
        fs::write(&manifest, before).unwrap();
        assert_eq!(best_files(&project.index(), "banana"), ["b.py"]);
    }

    #[test]
    fn separate_handles_share_one_index_at_once() {
        let project = &Project::new(&[]);
        thread::scope(|scope| {
            for word in ["apple", "banana", "cherry"] {
                scope.spawn(move || {
                    let index = project.index();
                    for round in 1..=4 {
                        project.write(&format!("{word}{round}.py"), word);
                        index.refresh().unwrap();
                        assert_eq!(index.search(word, 10).unwrap().len(), round);
                    }
                });
            }
        });
        assert_eq!(project.index().refresh().unwrap(), Refreshed { files: 12, ..Refreshed::default() });
    }

    #[test]
    fn a_handle_outlives_the_deletion_of_its_cache() {
        let project = Project::new(&[("a.py", "apple")]);
        let index = project.index();
        index.refresh().unwrap();
        fs::remove_dir_all(&project.cache).unwrap();
        assert_eq!(best_files(&index, "apple"), ["a.py"]);
        assert!(!project.cache.exists(), "a query needs no file that it has not already opened");
        assert_eq!(index.refresh().unwrap().updated, 1);
    }

    #[test]
    fn an_empty_workspace_has_empty_answers() {
        let project = Project::new(&[]);
        assert_eq!(project.index().refresh().unwrap(), Refreshed::default());
        assert_eq!(project.index().search("apple", 5).unwrap(), []);
        assert_eq!(project.index().map(Some("apple"), 100).unwrap(), "");
    }

    #[test]
    fn an_unusable_cache_is_named() {
        let project = Project::new(&[("../cache", "a file")]);
        let error = project.index().refresh().unwrap_err().to_string();
        assert!(error.starts_with(&format!("cannot keep an index in {}", project.cache.display())), "{error}");
    }
}
