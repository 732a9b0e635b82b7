//! `edit_file`, `write_file` and `apply_patch`. Each works out all its changes in memory, and writes all or none.

mod commit;
mod document;
mod matching;
mod patch;
mod preview;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use shiftboss_core::Action;
use similar::TextDiff;

use self::document::Document;
use self::patch::{FilePatch, Operation};
pub use self::preview::Previews;
use crate::files::{Content, Place};
use crate::sightings::Reach;
use crate::specs::Arguments;
use crate::{ToolResult, Toolbox};

/// A diff of two large, very different texts is cut short rather than made minimal.
pub(crate) const DIFF_PATIENCE: Duration = Duration::from_millis(200);

/// By path in the workspace. `None` is a file that does not exist.
type Draft = BTreeMap<PathBuf, Versions>;

#[derive(Default)]
struct Versions {
    before: Option<Content>,
    after: Option<Content>,
    /// What it held under its old name.
    moved: Option<Content>,
}

impl Toolbox {
    pub(crate) async fn edit_file(&self, arguments: Arguments<'_>) -> ToolResult {
        let (old, new) = (arguments.text("old_text")?, arguments.text("new_text")?);
        let mut draft = Draft::new();
        let path = self.load(&mut draft, arguments.text("path")?, Reach::Part).await?;
        self.revise(&mut draft, &path, |document| document.replace(old, new, arguments.flag("replace_all")))?;
        self.commit(draft, arguments.flag("force")).await
    }

    pub(crate) async fn write_file(&self, arguments: Arguments<'_>) -> ToolResult {
        let text = arguments.text("content")?;
        let mut draft = Draft::new();
        let path = self.load(&mut draft, arguments.text("path")?, Reach::Whole).await?;
        if !text.is_empty()
            && after(&mut draft, &path)
                .as_ref()
                .is_some_and(|content| !content.bytes.is_empty() && !content.bytes.contains(&0))
        {
            self.revise(&mut draft, &path, |document| document.rewrite(text))?;
        } else {
            *after(&mut draft, &path) = Some(Content { bytes: text.into(), mode: None });
        }
        self.commit(draft, arguments.flag("force")).await
    }

    pub(crate) async fn apply_patch(&self, arguments: Arguments<'_>) -> ToolResult {
        let mut draft = Draft::new();
        for file in patch::parse(arguments.text("patch")?)? {
            self.patch_file(&mut draft, file).await.map_err(|error| format!("no file was changed. {error}"))?;
        }
        self.commit(draft, arguments.flag("force")).await
    }

    async fn patch_file(
        &self,
        draft: &mut Draft,
        FilePatch { path: typed, operation, mode }: FilePatch,
    ) -> ToolResult<()> {
        let reach = if matches!(operation, Operation::Delete(_)) { Reach::Whole } else { Reach::Part };
        let mut path = self.load(draft, &typed, reach).await?;
        let taken = |path: &Path| format!("{} already exists", path.display());
        // Its real path is the file that it points to, which is not what was meant to go.
        let moves_a_link = matches!(operation, Operation::Delete(_) | Operation::Update { rename_to: Some(_), .. });
        if moves_a_link && self.files.root().join(&typed).is_symlink() {
            return Err(format!("{typed} is a link; use a command to remove or rename it"));
        }
        match operation {
            Operation::Create(_) if after(draft, &path).as_ref().is_some_and(|content| !content.bytes.is_empty()) => {
                return Err(taken(&path));
            }
            Operation::Create(text) => *after(draft, &path) = Some(Content { bytes: text.into(), mode: None }),
            Operation::Delete(lines) => {
                let deleted = after(draft, &path).take().ok_or_else(|| self.missing(&path))?;
                if !lines.is_empty() && !Document::new(&deleted.bytes).holds(&lines) {
                    return Err(format!("{typed} holds other lines than those that the patch deletes; read it first"));
                }
            }
            Operation::Update { hunks, rename_to } => {
                self.revise(draft, &path, |document| document.apply(&hunks))?;
                if let Some(name) = rename_to {
                    let (moved, moved_from) = (after(draft, &path).take(), draft[&path].before.clone());
                    path = self.load(draft, &name, Reach::Part).await?;
                    if let Some(file) = draft.get_mut(&path) {
                        file.moved = moved_from;
                    }
                    if std::mem::replace(after(draft, &path), moved).is_some() {
                        return Err(taken(&path));
                    }
                }
            }
        }
        if let Some(content) = after(draft, &path) {
            content.mode = mode.or(content.mode);
        }
        Ok(())
    }

    /// Brings a file into the draft, and returns its real path in the workspace.
    async fn load(&self, draft: &mut Draft, typed: &str, reach: Reach) -> ToolResult<PathBuf> {
        let failed = |error: std::io::Error| format!("cannot edit {typed}: {error}");
        let path = match self.files.locate(Path::new(typed)).map_err(failed)? {
            Place::Inside(path) => path,
            Place::Outside(path) => {
                self.gate.pass(Action::Edit { path }, None).await?;
                return Err(format!("{typed} is outside the workspace"));
            }
        };
        if !draft.contains_key(&path) {
            let before = self.files.read(&path).map_err(failed)?;
            // A miss shows the file's lines, and a hit confirms a guess, so editing a file is also reading it.
            let read = Action::Read { path: path.clone() };
            if before.is_some() && !self.gate.was_permitted(&read) {
                self.gate.pass(read, None).await?;
            }
            self.memory.sightings.check(&path, bytes(&before), self.files.changed_at(&path), reach)?;
            draft.insert(path.clone(), Versions { after: before.clone(), before, moved: None });
        }
        Ok(path)
    }

    fn revise(
        &self,
        draft: &mut Draft,
        path: &Path,
        change: impl FnOnce(&mut Document) -> ToolResult<()>,
    ) -> ToolResult<()> {
        let content = after(draft, path).as_mut().ok_or_else(|| self.missing(path))?;
        let mut document = Document::new(&content.bytes);
        change(&mut document).map_err(|error| format!("{}: {error}", path.display()))?;
        content.bytes = document.into_bytes();
        Ok(())
    }
}

fn bytes(content: &Option<Content>) -> Option<&[u8]> {
    content.as_ref().map(|content| &content.bytes[..])
}

/// The working copy of a file that was loaded.
fn after<'a>(draft: &'a mut Draft, path: &Path) -> &'a mut Option<Content> {
    &mut draft.entry(path.to_owned()).or_default().after
}

/// For people to read. `None` is a file that does not exist.
pub fn unified_diff(path: &Path, old: Option<&[u8]>, new: Option<&[u8]>) -> String {
    let name =
        |side: &str, bytes: Option<&[u8]>| bytes.map_or("/dev/null".into(), |_| format!("{side}/{}", path.display()));
    let header = format!("--- {}\n+++ {}\n", name("a", old), name("b", new));
    let sides = [old, new].map(Option::unwrap_or_default);
    if sides.iter().any(|bytes| bytes.contains(&0)) {
        // An approval is for what is shown, so two contents must not look alike.
        return format!("{header}Binary files differ; the new one has the hash {}\n", blake3::hash(sides[1]));
    }
    let [old, new] = sides.map(String::from_utf8_lossy);
    format!("{header}{}", TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&*old, &*new).unified_diff())
}

#[cfg(test)]
mod tests;
