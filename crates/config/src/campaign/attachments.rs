//! The files beside a campaign that its commands need. They are copied, so the sandbox sees them and nothing around them.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::ConfigError;
use crate::source::Source;
use crate::values::{List, Value};

pub const FILES_VARIABLE: &str = "SHIFTBOSS_FILES";
const MOST_BYTES: u64 = 10 << 20;
const INTERPRETERS: [&str; 9] = ["sh", "bash", "zsh", "python", "python3", "node", "ruby", "perl", "php"];

/// Their contents, by their names without a folder.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Attachments(pub BTreeMap<String, Vec<u8>>);

impl Attachments {
    pub(super) fn named(lists: [&List<String>; 2], (folder, home): (&Path, &Path)) -> Result<Self, ConfigError> {
        let mut attachments = Self::default();
        for value in lists.into_iter().flat_map(|list| &list.0) {
            let at_line = |cause| ConfigError::at(value.line, cause);
            let mut files =
                Source::glob(&value.get()?, folder, home).map_err(at_line)?.filter(|path| path.is_file()).peekable();
            files.peek().ok_or_else(|| at_line("no file matches this".into()))?;
            files.try_for_each(|file| attachments.add(&file, false).map(drop)).map_err(at_line)?;
        }
        Ok(attachments)
    }

    /// If the command's program, or the script that it gives an interpreter, is beside the campaign, that one is used.
    pub(super) fn take_from(
        &mut self,
        command: &Value<String>,
        (folder, home): (&Path, &Path),
    ) -> Result<String, ConfigError> {
        let line = command.get()?;
        let (first, _) = first_word(&line);
        let start = if INTERPRETERS.contains(&first) { line.len() - line[first.len()..].trim_start().len() } else { 0 };
        let (word, length) = first_word(&line[start..]);
        let (path, is_relative) = (Source::path(word, folder, home), !word.starts_with('/'));
        if !(is_relative && (start > 0 || word.contains('/')) && path.is_file()) {
            return Ok(line);
        }
        let name = self.add(&path, true).map_err(|cause| ConfigError::at(command.line, cause))?;
        Ok(format!(
            "{}\"${FILES_VARIABLE}\"/'{}'{}",
            &line[..start],
            name.replace('\'', r"'\''"),
            &line[start + length..]
        ))
    }

    /// `None` without any.
    pub fn hash(&self) -> Option<String> {
        let mut hasher = blake3::Hasher::new();
        for (name, content) in &self.0 {
            hasher.update(blake3::hash(name.as_bytes()).as_bytes()).update(blake3::hash(content).as_bytes());
        }
        (!self.0.is_empty()).then(|| hasher.finalize().to_hex()[..32].to_owned())
    }

    fn add(&mut self, file: &Path, is_script: bool) -> Result<String, String> {
        let (room, mut content) =
            (MOST_BYTES.saturating_sub(self.0.values().map(|content| content.len() as u64).sum()), Vec::new());
        let read = std::fs::File::open(file).and_then(|file| file.take(room + 1).read_to_end(&mut content));
        if read.map_err(|error| format!("cannot read {}: {error}", file.display()))? as u64 > room {
            return Err("a task's files are over the limit of 10 MB".into());
        }
        // No shell runs a script that was saved on Windows.
        if let Some(text) = str::from_utf8(&content).ok().filter(|_| is_script) {
            content = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").into();
        }
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match self.0.insert(name.clone(), content) {
            Some(other) if !is_script && other != self.0[&name] => Err(format!("two files are named {name}")),
            _ => Ok(name),
        }
    }
}

/// Without its quotes, and its length with them.
fn first_word(line: &str) -> (&str, usize) {
    let quoted = ['"', '\''].into_iter().find_map(|mark| line.strip_prefix(mark)?.split_once(mark));
    let bare = line.split(|letter: char| letter.is_whitespace() || ";&|<>".contains(letter)).next().unwrap_or(line);
    quoted.map_or((bare, bare.len()), |(word, _)| (word, word.len() + 2))
}
