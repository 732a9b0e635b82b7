use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::thread;
use std::time::Duration;

use super::*;
use crate::testing::{Project, best_files};

impl Index {
    fn snapshot(&self) -> Arc<Snapshot> {
        self.updating().snapshot.clone().unwrap()
    }
}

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
    let (snapshot, workspace) = (index.snapshot(), Workspace::open(&project.root).unwrap());
    assert_eq!(Search::run(&snapshot, &workspace, "apple", None, 5).hits(Unit::Chunk, 5), []);
    assert_eq!(symbols::definitions(&snapshot, &workspace, "apple").items, []);
    assert_eq!(symbols::references(&snapshot, &workspace, "apple", 5), []);
    assert_eq!(map::draw(&snapshot, &workspace, None, 100), "");
}

fn segments(index: &Index) -> Vec<PathBuf> {
    let files = fs::read_dir(&index.store.folder).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|ending| ending == "segment")).collect()
}

#[test]
fn damage_to_any_stored_file_is_repaired() {
    let project = Project::new(&[("a.py", "apple")]);
    let damages: [fn(&Path); 3] = [
        |file| fs::remove_file(file).unwrap(),
        |file| fs::write(file, "").unwrap(),
        |file| {
            let mut bytes = fs::read(file).unwrap();
            bytes.iter_mut().rev().take(9).for_each(|byte| *byte ^= 1);
            fs::write(file, bytes).unwrap();
        },
    ];
    for damage in damages {
        for ending in [".view", ".segment"] {
            project.index().refresh().unwrap();
            let mut files = fs::read_dir(&project.index().store.folder).unwrap().map(|entry| entry.unwrap().path());
            damage(&files.find(|file| file.to_string_lossy().ends_with(ending)).unwrap());
            assert_eq!(best_files(&project.index(), "apple"), ["a.py"], "{ending}");
        }
    }
}

#[test]
fn a_second_worktree_indexes_only_what_differs_and_takes_it_along_when_it_goes() {
    let project = Project::new(&[("a.py", "apple apple"), ("b.py", "banana"), (".git/worktrees/two/HEAD", "")]);
    for (path, text) in [("a.py", "apple apple"), ("b.py", "cherry"), (".git", "gitdir: ../project/.git/worktrees/two")]
    {
        project.write(&format!("../two/{path}"), text);
    }
    let two = project.root.with_file_name("two");
    let (first, second) = (project.index(), Index::open(&two, &project.cache).unwrap());
    assert_eq!(
        [best_files(&first, "cherry banana"), best_files(&second, "cherry"), best_files(&second, "banana")].concat(),
        ["b.py", "b.py"]
    );
    let stored: usize = second.snapshot().segments.iter().map(|segment| segment.documents().len()).sum();
    assert_eq!((stored, segments(&first).len()), (3, 2));

    fs::remove_dir_all(two).unwrap();
    project.write("empty", "\0");
    first.refresh().unwrap();
    assert_eq!(segments(&first).len(), 1);
}

#[test]
fn many_small_updates_leave_few_segments_and_lose_nothing() {
    let project = Project::new(&[]);
    let index = project.index();
    for round in 0..60 {
        project.write(&format!("{}.py", round % 40), format!("apple round{round}"));
        index.refresh().unwrap();
    }
    assert!(segments(&index).len() <= 14);
    assert_eq!(project.index().search("apple", 99).unwrap().len(), 40);
}

#[test]
fn a_watched_tree_is_never_stale_whatever_becomes_of_the_watches() {
    for most_watches in [100, 2, 0] {
        let project = Project::new(&[("a/b/one.py", "apple"), ("c/two.py", "banana"), ("spare/b/one.py", "cherry")]);
        let index = project.index();
        index.updating().watcher = Watcher::with_limit(most_watches);
        let found = |word| best_files(&index, word).concat();
        assert_eq!(found("apple"), "a/b/one.py");
        project.write("a/b/one.py", "melon");
        project.write("new/deep/three.py", "plum");
        assert_eq!([found("apple"), found("melon"), found("plum")], ["", "a/b/one.py", "new/deep/three.py"]);

        fs::rename(project.root.join("a"), project.root.join("old")).unwrap();
        fs::rename(project.root.join("spare"), project.root.join("a")).unwrap();
        assert_eq!([found("cherry"), found("melon")], ["a/b/one.py", "old/b/one.py"]);
        project.write(".gitignore", "two.py\n");
        assert_eq!(found("banana"), "");

        // More events than the kernel queues, and then the one that matters.
        let queue: usize =
            fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
        let files = ["x", "y"].map(|name| File::create(project.root.join(name)).unwrap());
        (0..=queue.min(100_000)).for_each(|round| files[round % 2].set_len(round as u64 % 3).unwrap());
        project.write("new/deep/three.py", "quince");
        assert_eq!(found("quince"), "new/deep/three.py");

        fs::rename(&project.root, project.root.with_extension("old")).unwrap();
        project.write("four.py", "lime");
        assert_eq!([found("lime"), found("quince")], ["four.py", ""]);
    }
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
    // The last to save may have looked before another's last write, which the next refresh takes in.
    assert_eq!(project.index().refresh().unwrap().files, 12);
    assert_eq!(project.index().refresh().unwrap(), Refreshed { files: 12, ..Refreshed::default() });
}

#[test]
fn a_handle_outlives_the_deletion_of_its_cache() {
    let project = Project::new(&[("a.py", "apple")]);
    let index = project.index();
    index.refresh().unwrap();
    fs::remove_dir_all(&project.cache).unwrap();
    assert_eq!(best_files(&index, "apple"), ["a.py"]);
    project.write("b.py", "apple");
    assert_eq!([best_files(&index, "apple"), best_files(&project.index(), "apple")], [["a.py", "b.py"]; 2]);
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
