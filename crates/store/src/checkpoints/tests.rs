use std::fs;

use super::*;

struct Project {
    _root: tempfile::TempDir,
    dirs: Dirs,
    workspace: PathBuf,
}

impl Project {
    fn new(script: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap();
        let dirs = Dirs { config: home.join("config"), state: home.join("state"), cache: home.join("cache"), home };
        let project = Self { workspace: dirs.home.join("project"), dirs, _root: root };
        fs::create_dir(&project.workspace).unwrap();
        project.sh(script);
        project
    }

    fn sh(&self, script: &str) {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.workspace).env("GIT_CONFIG_GLOBAL", "/dev/null");
        assert!(shell.status().unwrap().success(), "{script}");
    }

    fn changes_by(&self, script: &str) -> Vec<String> {
        let mut checkpointer = Checkpointer::claim(&self.dirs, &self.workspace, &self.workspace).unwrap();
        let base = checkpointer.take_base().unwrap();
        self.sh(script);
        let last = checkpointer.take().unwrap();
        let described = |from, to, mark| {
            let changes = checkpointer.checkpoints().changes(from, to).unwrap().into_iter();
            changes.map(move |change| format!("{mark}{:?} {}", change.kind, change.path.display()))
        };
        described(&base.work, &last.work, "").chain(described(&base.ignored, &last.ignored, "ignored: ")).collect()
    }
}

#[test]
fn a_plain_folder_shows_its_changes_without_litter() {
    let project = Project::new("echo 1 > a; echo 1 > b; echo 1 > same; mkdir d e; echo 1 > d/x; echo 1 > e/x");
    let script =
        "echo 2 > a; rm b; touch same; echo > 'é x'; mkdir __pycache__; echo > __pycache__/a.pyc; rm -r d; ln -s e d";
    assert_eq!(project.changes_by(script), ["Modified a", "Deleted b", "Added d", "Deleted d/x", "Added é x"]);
    assert_eq!(project.changes_by("rm a; mkdir -p a/deep; echo > 'a/deep/:(x)*'"), ["Deleted a", "Added a/deep/:(x)*"]);
}

#[test]
fn tracked_files_count_even_when_ignored_and_nested_repositories_count_too() {
    let project = Project::new(
        "git init -q; echo '*.log' > .gitignore; echo 1 > kept.log; git add -f kept.log; echo mine > .git/info/exclude; \
         git init -q nested; echo 1 > nested/a",
    );
    let script = "echo 2 > kept.log; echo > other.log; echo > mine; echo 2 > nested/a; echo > nested/b";
    assert_eq!(
        project.changes_by(script),
        ["Modified kept.log", "Modified nested/a", "Added nested/b", "ignored: Added mine", "ignored: Added other.log"]
    );
    project.sh("echo nested >> .gitignore");
    assert_eq!(project.changes_by("echo 3 > nested/a"), ["ignored: Modified nested/a"]);
}

#[test]
fn a_repository_s_filters_and_monitor_never_run_and_line_endings_are_kept() {
    let project = Project::new(
        "git init -q; git config core.fsmonitor 'touch ran'; git config filter.f.clean 'touch ran'; \
         echo '* filter=f text=auto' > .gitattributes; printf 'a\\n' > file",
    );
    assert_eq!(project.changes_by("printf 'a\\r\\n' > file"), ["Modified file"]);
    assert!(!project.workspace.join("ran").exists());
}

#[test]
fn a_huge_file_is_noticed_without_being_stored() {
    let project = Project::new("truncate -s 20G data");
    assert_eq!(project.changes_by("true"), [""; 0]);
    assert_eq!(project.changes_by("echo >> data"), ["Modified data"]);
    assert_eq!(project.changes_by("echo small > data"), ["Modified data"]);
}

#[test]
fn what_the_checks_create_stays_out_until_something_else_changes_it() {
    let project = Project::new("echo 1 > a");
    let mut checkpointer = Checkpointer::claim(&project.dirs, &project.workspace, &project.workspace).unwrap();
    assert!(matches!(
        Checkpointer::claim(&project.dirs, &project.workspace, &project.workspace),
        Err(StoreError::WorkspaceBusy(_))
    ));
    let base = checkpointer.take_base().unwrap();
    project.sh("echo 1 > report.xml");
    assert_ne!(checkpointer.take().unwrap(), base);
    assert_eq!(checkpointer.leave_out(&["report.xml".into()]).unwrap(), base.work);
    assert_eq!(checkpointer.take().unwrap(), base);
    project.sh("echo edited > report.xml");
    assert_ne!(checkpointer.take().unwrap(), base);
}

#[test]
fn what_was_ignored_at_the_start_never_passes_for_new_work() {
    let project = Project::new(
        "printf 'data/\\n*.log\\n' > .gitignore; mkdir data logs; echo 1 > data/rows; echo 1 > logs/a.log",
    );
    let expected = ["Modified .gitignore", "Added logs/README", "ignored: Modified logs/a.log"];
    assert_eq!(project.changes_by("echo > .gitignore; echo > logs/README; echo 2 > logs/a.log"), expected);
}

#[test]
fn reverting_restores_bytes_modes_and_links_and_leaves_later_work() {
    let project = Project::new(
        "printf 'a\\r\\n' > a; chmod 640 a; echo b > run; chmod 755 run; ln -s a link; echo .env > .gitignore; \
         echo K=1 > .env; chmod 600 .env; echo mine > mine",
    );
    let mut checkpointer = Checkpointer::claim(&project.dirs, &project.workspace, &project.workspace).unwrap();
    let before = checkpointer.take_base().unwrap();
    project.sh("echo x > a; rm run link .env; mkdir -p new/deep; echo n > new/deep/file");
    let after = checkpointer.take().unwrap();
    project.sh("echo later > mine");
    let now = checkpointer.take().unwrap();

    assert_eq!(checkpointer.revert([&before, &after, &now], std::time::SystemTime::now()).unwrap().len(), 5);
    project.sh("[ $(stat -c %a a) = 640 ]; [ $(stat -c %a .env) = 600 ]; [ -x run ]; [ -L link ]; [ ! -e new ]");
    let later = checkpointer.checkpoints().changes(&after.work, &now.work).unwrap();
    assert_eq!(checkpointer.take().unwrap().work, checkpointer.graft(&before.work, &later).unwrap());
    assert_eq!(fs::read_to_string(project.workspace.join("mine")).unwrap(), "later\n");
}

#[test]
fn nothing_is_reverted_over_a_later_change() {
    for later in ["echo later > a", "echo later > gone", "mkdir gone; echo later > gone/file"] {
        let project = Project::new("echo a > a; echo b > b; echo g > gone");
        let mut checkpointer = Checkpointer::claim(&project.dirs, &project.workspace, &project.workspace).unwrap();
        let before = checkpointer.take_base().unwrap();
        project.sh("echo x > a; echo x > b; rm gone");
        let after = checkpointer.take().unwrap();
        project.sh(later);
        let now = checkpointer.take().unwrap();
        assert!(
            checkpointer
                .revert([&before, &after, &now], std::time::SystemTime::now())
                .unwrap_err()
                .to_string()
                .contains("changed since")
        );
        assert_eq!(checkpointer.take().unwrap(), now);
    }
}
