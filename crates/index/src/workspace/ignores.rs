//! Git's ignore rules. The `ignore` crate matches them but does not load them: it would open `.gitignore` by path,
//! following a link or waiting for ever on a pipe.

use std::rc::Rc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Workspace;

/// The rule files that apply in a folder, the weakest first.
#[derive(Clone, Default)]
pub(super) struct Ignores(Vec<Rc<Layer>>);

struct Layer {
    rules: Gitignore,
    /// For rules from above the workspace: the way from them down to it.
    way_down: String,
    /// For rules from inside the workspace: the length of their folder's path.
    folder_len: usize,
}

impl Ignores {
    /// What applies before the workspace's own files: the user's rules, and those of the repository around it.
    pub fn inherited(workspace: &Workspace) -> Self {
        let mut ignores = Self::default();
        ignores.push(Gitignore::global().0, "", 0);
        let root = &workspace.root;
        let Some(top) = root.ancestors().position(|folder| folder.join(".git").symlink_metadata().is_ok()) else {
            return ignores;
        };
        let folders: Vec<_> = root.ancestors().take(top + 1).collect();
        let gitignores = folders[1..].iter().rev().map(|&folder| (folder, ".gitignore"));
        for (folder, file) in [(folders[top], ".git/info/exclude")].into_iter().chain(gitignores) {
            let Some(rules) = Workspace::open(folder).ok().and_then(|outer| load(&outer, file)) else { continue };
            let Ok(way_down) = root.strip_prefix(folder) else { continue };
            if folder == root {
                ignores.push(rules, "", 0);
            // Whoever works in an ignored folder wants to see its files.
            } else if !rules.matched_path_or_any_parents(way_down, true).is_ignore() {
                ignores.push(rules, &format!("{}/", way_down.display()), 0);
            }
        }
        ignores
    }

    /// Adds the rules in `file` of `folder`, which is empty or ends in `/`.
    pub fn add(&mut self, workspace: &Workspace, folder: &str, file: &str) {
        if let Some(rules) = load(workspace, &format!("{folder}{file}")) {
            self.push(rules, "", folder.len());
        }
    }

    pub fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|layer| match layer.way_down.as_str() {
            "" => layer.rules.matched(&path[layer.folder_len..], is_folder),
            way_down => layer.rules.matched(format!("{way_down}{path}"), is_folder),
        });
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    fn push(&mut self, rules: Gitignore, way_down: &str, folder_len: usize) {
        if !rules.is_empty() {
            self.0.push(Rc::new(Layer { rules, way_down: way_down.into(), folder_len }));
        }
    }
}

fn load(workspace: &Workspace, path: &str) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(".");
    for line in workspace.text(path)?.lines() {
        // As in git, a bad line does not spoil the others.
        let _ = builder.add_line(None, line);
    }
    builder.build().ok()
}
