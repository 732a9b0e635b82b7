//! `read_file` and `outline`.

use std::fmt::Write;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use shiftboss_core::text::{clip_middle, headline, nearest};
use shiftboss_core::{Action, ToolOutput};
use shiftboss_sandbox::Invocation;

use crate::files::Place;
use crate::specs::Arguments;
use crate::{ToolResult, Toolbox};

pub(crate) const LONGEST_LINE: usize = 4000;
const MOST_NAMES_COMPARED: usize = 5000;

impl Toolbox {
    pub(crate) async fn read_file(&self, arguments: Arguments<'_>) -> ToolResult {
        let path = arguments.text("path")?;
        let (place, bytes) = self.bytes_of(path).await?;
        if bytes.iter().take(8000).any(|&byte| byte == 0) {
            return Err(format!("{path} is a binary file of {} bytes", bytes.len()));
        }
        if let Place::Inside(inside) = place {
            self.memory.sightings.saw(&inside, Some(&bytes));
        }
        let text = String::from_utf8_lossy(&bytes);
        Ok(page(
            text.trim_start_matches('\u{feff}'),
            arguments.number("offset").unwrap_or(1),
            arguments.number("limit"),
        ))
    }

    pub(crate) async fn outline(&self, arguments: Arguments<'_>) -> ToolResult {
        let path = arguments.text("path")?;
        crate::lookup::outline(path, &self.bytes_of(path).await?.1)
    }

    async fn bytes_of(&self, path: &str) -> ToolResult<(Place, Vec<u8>)> {
        let unreadable = |error: &dyn std::fmt::Display| format!("cannot read {path}: {error}");
        let place = self.files.locate(Path::new(path)).map_err(|error| unreadable(&error))?;
        let (Place::Inside(real) | Place::Outside(real)) = &place;
        self.gate.pass(Action::Read { path: real.clone() }, None).await?;
        match &place {
            Place::Inside(inside) => match self.files.read(inside).map_err(|error| unreadable(&error))? {
                Some(content) => Ok((place, content.bytes)),
                None => Err(self.missing(inside)),
            },
            // Read from inside the sandbox, so that a file tool sees no more than a command does, and the same /tmp.
            Place::Outside(outside) => {
                let cat = Invocation::new([Path::new("/bin/cat"), outside]);
                let read = self
                    .sandbox()
                    .capture(cat, Duration::from_secs(10), &self.cancel())
                    .await
                    .map_err(|error| unreadable(&error))?;
                if read.code != 0 {
                    let cause = headline(&read.output, 200);
                    return Err(format!("{cause}. Outside the workspace, the user can add paths with `sandbox.read`"));
                }
                Ok((place, read.output.into_bytes()))
            }
        }
    }

    /// Says that a file does not exist, and which one was probably meant.
    pub(crate) fn missing(&self, path: &Path) -> String {
        let globs = [
            path.file_name().map(|name| name.to_string_lossy().into_owned()),
            path.extension().map(|ending| format!("*.{}", ending.display())),
        ];
        let mut lists = globs
            .iter()
            .flatten()
            .filter_map(|glob| shiftboss_index::list_files(self.files.root(), glob, MOST_NAMES_COMPARED).ok());
        let names = lists.find(|page| !page.items.is_empty()).map(|page| page.items).unwrap_or_default();
        let best = nearest(&path.to_string_lossy(), names.iter().map(String::as_str));
        format!(
            "{} does not exist{}",
            path.display(),
            best.map(|name| format!("; did you mean {name}?")).unwrap_or_default()
        )
    }
}

/// Numbers the lines from `first`, and stops where the output would grow too long.
pub(crate) fn page(text: &str, first: usize, limit: Option<usize>) -> String {
    let mut page = String::new();
    let mut next = first;
    for line in text.lines().skip(first - 1).take(limit.unwrap_or(usize::MAX)) {
        if page.len() + line.len().min(LONGEST_LINE) + 200 > ToolOutput::LIMIT {
            break;
        }
        let _ = writeln!(page, "{next}\t{}", clip_middle(line, LONGEST_LINE));
        next += 1;
    }
    match text.lines().count() {
        0 => "The file is empty.".into(),
        total if first > total => format!("The file has only {total} lines."),
        total if next <= total => format!("{page}[{total} lines in all; offset {next} continues]"),
        _ => page,
    }
}

/// These ranges of `lines`, which must be in order, numbered and with two lines of context. Each starts a new line.
pub(crate) fn around(lines: &[impl AsRef<str>], ranges: impl Iterator<Item = Range<usize>>, most: usize) -> String {
    let (mut shown, mut next) = (String::new(), 0);
    let numbers = ranges.flat_map(|range| range.start.saturating_sub(2)..lines.len().min(range.end + 2));
    let mut count = 0;
    for number in numbers {
        if number < next {
            continue;
        }
        if count == most || number > next && count > 0 {
            shown += "\n...";
        }
        if count == most {
            break;
        }
        let _ = write!(shown, "\n{}\t{}", number + 1, clip_middle(lines[number].as_ref(), LONGEST_LINE));
        (next, count) = (number + 1, count + 1);
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_file_comes_in_pages_that_say_how_to_go_on() {
        assert_eq!(page("a\r\nb\r\nc", 2, Some(1)), "2\tb\n[3 lines in all; offset 3 continues]");
        let long = page(&"some text\n".repeat(50_000), 1, None);
        assert!(long.len() <= ToolOutput::LIMIT && long.ends_with("continues]"));
    }
}
