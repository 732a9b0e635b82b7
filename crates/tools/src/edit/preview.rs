//! Turns the arguments of an edit into the lines of a diff while the model is still writing them.

use shiftboss_core::Event;

use crate::specs::EDITORS;

const LONGEST_LINE: usize = 64 << 10;

/// Models write one call at a time, so a new id ends the one before.
#[derive(Default)]
pub struct Previews {
    id: String,
    /// `None` for a call that is no edit.
    reader: Option<Reader>,
}

impl Previews {
    /// Takes a piece of a call's JSON, and returns the lines that it completes.
    pub fn push(&mut self, id: &str, tool: &str, piece: &str) -> Vec<Event> {
        if id != self.id {
            *self = Self { id: id.to_owned(), reader: EDITORS.contains(&tool).then(Reader::default) };
        }
        let Some(reader) = &mut self.reader else { return Vec::new() };
        piece
            .chars()
            .filter_map(|letter| reader.take(letter))
            .map(|line| Event::EditDelta { id: id.to_owned(), line })
            .collect()
    }
}

/// No JSON parser gives part of a string, so this finds the lines in one, and leaves their decoding to the parser.
#[derive(Default)]
struct Reader {
    in_string: bool,
    escaped: bool,
    is_value: bool,
    key: String,
    /// The string's current line, still encoded.
    line: String,
    /// Inside a SEARCH/REPLACE block, the mark for its lines.
    block: &'static str,
}

impl Reader {
    fn take(&mut self, letter: char) -> Option<String> {
        match (self.in_string, std::mem::take(&mut self.escaped), letter) {
            (false, _, '"') => self.in_string = true,
            (false, _, ':' | ',') => self.is_value = letter == ':',
            (false, ..) => {}
            (true, true, 'n') => return self.end_line(),
            (true, false, '"') => {
                self.in_string = false;
                return if self.line.is_empty() { None } else { self.end_line() };
            }
            (true, false, '\\') => self.escaped = true,
            _ if self.line.len() > LONGEST_LINE => {}
            (true, escaped, _) => self.line.extend(escaped.then_some('\\').into_iter().chain([letter])),
        }
        None
    }

    fn end_line(&mut self) -> Option<String> {
        let encoded = Some(std::mem::take(&mut self.line)).filter(|line| line.len() <= LONGEST_LINE)?;
        let text: String = serde_json::from_str(&format!("\"{encoded}\"")).ok()?;
        if !self.is_value {
            self.key = text;
            return None;
        }
        let mark = match self.key.as_str() {
            "path" => "+++ ",
            "old_text" => "-",
            "new_text" | "content" => "+",
            "patch" => {
                let markers = [("<<<<<", "", "-"), ("=====", "-", "+"), (">>>>>", "+", "")];
                if let Some((.., next)) =
                    markers.iter().find(|(start, during, _)| text.starts_with(start) && self.block == *during)
                {
                    self.block = next;
                    return None;
                }
                self.block
            }
            _ => return None,
        };
        Some(format!("{mark}{}", text.trim_end_matches('\r')))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn lines(tool: &str, json: &str, size: usize) -> Vec<String> {
        let (mut previews, letters) = (Previews::default(), json.chars().collect::<Vec<_>>());
        let events = letters.chunks(size).flat_map(|piece| previews.push("1", tool, &String::from_iter(piece)));
        events.filter_map(|event| if let Event::EditDelta { line, .. } = event { Some(line) } else { None }).collect()
    }

    #[test]
    fn each_editor_s_arguments_read_as_a_diff() {
        let edit = json!({"path": "a.py", "replace_all": true, "old_text": "x\r\n\ny", "new_text": "\"é\\n\"\n"});
        assert_eq!(lines("edit_file", &edit.to_string(), 3), ["+++ a.py", "-x", "-", "-y", "+\"é\\n\""]);
        let patch = json!({"patch": "a.py\n<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE\n"});
        assert_eq!(lines("apply_patch", &patch.to_string(), 5), ["a.py", "-x", "+y"]);
        assert!(lines("read_file", r#"{"path": "a.py"}"#, 1).is_empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_file_s_lines_come_whole_however_its_json_is_cut(content in "[an\\\\\n\t\":,é😀\u{1}]{0,30}", size in 1usize..9) {
            let expected: Vec<String> = content.lines().map(|line| format!("+{line}")).collect();
            prop_assert_eq!(lines("write_file", &json!({"content": content}).to_string(), size), expected);
        }
    }
}
