//! The end of every edit: its changes are checked, put to the policy, written all or none, and linted.

use std::path::Path;

use shiftboss_core::{Action, Event, Scrubber};
use shiftboss_index::new_syntax_error;

use super::{Draft, Versions, bytes, unified_diff};
use crate::files::Content;
use crate::lint::Touched;
use crate::read::around;
use crate::sightings::Reach;
use crate::{ToolResult, Toolbox, blocking};

impl Toolbox {
    pub(super) async fn commit(&self, mut draft: Draft, force: bool) -> ToolResult {
        draft.retain(|_, file| file.before != file.after);
        if draft.is_empty() {
            return Ok("Nothing changed: the text was already so. Line endings are always kept.".into());
        }
        let mut doubts = Vec::new();
        if !force {
            let check = || {
                Ok::<_, String>((
                    draft.iter().map(|(path, file)| check_syntax(path, file)).collect::<ToolResult<Vec<_>>>()?,
                    draft,
                ))
            };
            (doubts, draft) = blocking(check).await?;
        }
        let mut diffs = Vec::new();
        for (path, file) in &draft {
            self.check_secrets(path, file)?;
            let diff = unified_diff(path, bytes(&file.before), bytes(&file.after));
            let [was_executable, is_executable] = [&file.before, &file.after]
                .map(|side| side.as_ref().and_then(|content| content.mode).is_some_and(|mode| mode & 0o111 != 0));
            let shown = match diff.match_indices('\n').nth(1) {
                Some((at, _)) if is_executable && !was_executable => {
                    format!("{}\nIt becomes executable{}", &diff[..at], &diff[at..])
                }
                _ => diff.clone(),
            };
            self.gate.pass(Action::Edit { path: path.clone() }, Some(&shown)).await?;
            diffs.push(diff);
        }
        let touched: Vec<Touched> = draft
            .iter()
            .zip(&diffs)
            .filter(|((_, file), _)| file.after.is_some() && file.moved.is_none())
            .map(|((path, _), diff)| Touched::by(path, diff))
            .collect();
        let known = self.lint_before(&touched).await;

        // An approval can take minutes.
        for (path, file) in &draft {
            let now = self.files.read(path).map_err(|error| format!("cannot edit {}: {error}", path.display()))?;
            if now != file.before {
                self.memory.sightings.saw(path, bytes(&file.before));
                self.memory.sightings.check(path, bytes(&now), None, Reach::Whole)?;
                return Err(format!("{} changed meanwhile, so nothing was written; read it again", path.display()));
            }
        }
        self.write_all(&draft)?;

        let mut report = Vec::new();
        for ((path, file), patch) in draft.iter().zip(diffs) {
            (self.emit)(Event::Diff { path: path.to_string_lossy().into_owned(), patch });
            self.memory.sightings.saw(path, bytes(&file.after));
            let verb = match file {
                Versions { before: None, .. } => "Created",
                Versions { after: None, .. } => "Deleted",
                _ => "Edited",
            };
            report.push(format!("{verb} {}", path.display()));
        }
        report.extend(doubts.into_iter().flatten());
        report.extend(self.lint_after(known, &touched).await);
        self.memory.ruts.edited(touched);
        Ok(report.join("\n"))
    }

    fn check_secrets(&self, path: &Path, file: &Versions) -> ToolResult<()> {
        let [old, new] =
            [&file.before, &file.after].map(|content| String::from_utf8_lossy(bytes(content).unwrap_or_default()));
        if new.matches(Scrubber::MARK).count() > old.matches(Scrubber::MARK).count() && self.scrubber.finds_in(&old) {
            return Err(format!(
                "this would overwrite a secret in {} with {}; leave those lines alone",
                path.display(),
                Scrubber::MARK
            ));
        }
        Ok(())
    }

    fn write_all(&self, draft: &Draft) -> ToolResult<()> {
        let put = |path: &Path, content: &Option<Content>| match content {
            Some(content) => self.files.write(path, content),
            None => self.files.remove(path),
        };
        // Deletions go last, so that a crash in the middle of a rename leaves two copies rather than none.
        let mut order: Vec<_> = draft.iter().collect();
        order.sort_by_key(|(_, file)| file.after.is_none());
        for (done, (path, file)) in order.iter().enumerate() {
            if let Err(error) = put(path, &file.after) {
                let stuck = order[..done].iter().filter(|(path, file)| put(path, &file.before).is_err()).count();
                let state = if stuck == 0 { "No file was changed" } else { "Some files could not be put back" };
                return Err(format!("cannot write {}: {error}. {state}", path.display()));
            }
        }
        Ok(())
    }
}

/// Returns a warning where the parser is often wrong.
fn check_syntax(path: &Path, Versions { before, after, moved }: &Versions) -> ToolResult<Option<String>> {
    let (old, new) = (bytes(before).or(bytes(moved)).unwrap_or_default(), bytes(after).unwrap_or_default());
    let Some(error) = new_syntax_error(path, old, new) else { return Ok(None) };
    if error.is_doubtful {
        return Ok(Some(format!("{} may have a syntax error at {error}", path.display())));
    }
    let text = String::from_utf8_lossy(new);
    Err(format!(
        "nothing was written, because {} would have a syntax error\nat {error}. It would read:{}\n\
         Correct the edit. If the code is right and the parser is wrong, send it again with `force`: true.",
        path.display(),
        around(&text.lines().collect::<Vec<_>>(), std::iter::once(error.line - 1..error.line), 5)
    ))
}
