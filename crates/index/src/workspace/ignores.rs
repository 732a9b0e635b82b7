//! Git's ignore rules. The `ignore` crate matches them but does not load them: it would open `.gitignore` by path,
//! following a link or waiting for ever on a pipe.

use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Workspace;

/// The rule files that apply in a folder, the weakest first.
#[derive(Clone, Default)]
pub(super) struct Ignores {
    layers: Vec<Arc<Layer>>,
    /// Changes whenever any of the rules does.
    pub fingerprint: u64,
}

struct Layer {
    text: Arc<str>,
    /// Compiling is slow, and a folder that has not changed needs no matching.
    rules: OnceLock<Gitignore>,
    /// For rules from above the workspace: the way from them down to it.
    way_down: String,
    /// For rules from inside the workspace: the length of their folder's path.
    folder_len: usize,
}

impl Ignores {
    /// What applies before the workspace's own files: the user's rules, and those of the repository around it.
    pub fn inherited(workspace: &Workspace) -> Self {
        let mut ignores = Self::default();
        let global = gitconfig_excludes_path().and_then(|path| std::fs::read_to_string(path).ok());
        ignores.push(&global.unwrap_or_default().into(), "", 0);
        let root = &workspace.root;
        let Some(top) = root.ancestors().position(|folder| folder.join(".git").symlink_metadata().is_ok()) else {
            return ignores;
        };
        let folders: Vec<_> = root.ancestors().take(top + 1).collect();
        let git = super::shared_git_folder(folders[top]);
        let gitignores = folders[1..].iter().rev().map(|&folder| (folder, folder, ".gitignore"));
        for (applies_in, holder, file) in [(folders[top], git.as_path(), "info/exclude")].into_iter().chain(gitignores)
        {
            let Some(text) = Workspace::open(holder).ok().and_then(|outer| outer.text(file)) else { continue };
            let Ok(way_down) = root.strip_prefix(applies_in) else { continue };
            if applies_in == root {
                ignores.push(&text.into(), "", 0);
            // Whoever works in an ignored folder wants to see its files.
            } else if !compile(&text).matched_path_or_any_parents(way_down, true).is_ignore() {
                ignores.push(&text.into(), &format!("{}/", way_down.display()), 0);
            }
        }
        ignores
    }

    /// Adds the rules of `folder`, which is empty or ends in `/`.
    pub fn add(&mut self, folder: &str, text: &Arc<str>) {
        self.push(text, "", folder.len());
    }

    pub fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let mut verdicts = self.layers.iter().rev().map(|layer| {
            let rules = layer.rules.get_or_init(|| compile(&layer.text));
            match layer.way_down.as_str() {
                "" => rules.matched(&path[layer.folder_len..], is_folder),
                way_down => rules.matched(format!("{way_down}{path}"), is_folder),
            }
        });
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    fn push(&mut self, text: &Arc<str>, way_down: &str, folder_len: usize) {
        if !text.is_empty() {
            self.fingerprint = xxh3_64_with_seed(text.as_bytes(), self.fingerprint ^ folder_len as u64);
            self.layers.push(Arc::new(Layer {
                text: text.clone(),
                rules: OnceLock::new(),
                way_down: way_down.into(),
                folder_len,
            }));
        }
    }
}

fn compile(text: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for line in text.lines() {
        // As in git, braces are plain characters, and a bad line does not spoil the others.
        let plain = line.replace("\\{", "{").replace("\\}", "}").replace('{', "\\{").replace('}', "\\}");
        let _ = builder.add_line(None, &plain);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
