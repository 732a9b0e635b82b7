//! Reads the three forms in which models write patches: unified diffs, SEARCH/REPLACE blocks, and the
//! `*** Begin Patch` form that OpenAI's models are trained on.

use std::iter::Peekable;
use std::str::Lines;

use crate::ToolResult;

#[derive(Debug, PartialEq, Eq)]
pub struct FilePatch {
    pub path: String,
    pub operation: Operation,
    pub mode: Option<u32>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Operation {
    Create(String),
    /// With the lines that the patch says it holds, if it says.
    Delete(Vec<String>),
    Update {
        hunks: Vec<Hunk>,
        rename_to: Option<String>,
    },
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Hunk {
    pub old: Vec<String>,
    pub new: Vec<String>,
    /// Where `old` starts, from 0. Models miscount, so it only chooses between equal matches.
    pub line: Option<usize>,
    /// Lines that come before it, such as its function's first.
    pub anchors: Vec<String>,
    /// It is said to reach the end of the file.
    pub ends_file: bool,
    /// Whether the file ends in a newline afterwards, when the patch says.
    pub final_newline: Option<bool>,
}

impl Hunk {
    pub fn replacing(old: &str, new: &str) -> Self {
        let lines = |text: &str| text.lines().map(str::to_owned).collect();
        Self { old: lines(old), new: lines(new), ..Self::default() }
    }

    fn new_text(&self) -> String {
        let text = self.new.join("\n");
        if self.new.is_empty() || self.final_newline == Some(false) { text } else { text + "\n" }
    }
}

type Input<'a> = Peekable<Lines<'a>>;
type Reader = fn(&mut Input<'_>) -> ToolResult<Vec<FilePatch>>;

pub fn parse(text: &str) -> ToolResult<Vec<FilePatch>> {
    // The first marker decides, since a patch may well add another form's markers to a file.
    let reader = text.lines().find_map(|line| -> Option<Reader> {
        match line {
            _ if is_marker(line, '<', "SEARCH") => Some(blocks),
            _ if line.starts_with("*** ") => Some(envelope),
            _ if line.starts_with("--- ") || line.starts_with("diff --git ") => Some(unified),
            _ => None,
        }
    });
    let patches = reader.map_or(Ok(Vec::new()), |read| read(&mut text.lines().peekable()))?;
    if patches.is_empty() {
        return Err("this is no patch: send a unified diff with ---, +++ and @@ lines, or SEARCH/REPLACE blocks".into());
    }
    Ok(patches)
}

fn update(path: &str, hunks: Vec<Hunk>, rename_to: Option<String>) -> FilePatch {
    FilePatch { path: path.to_owned(), operation: Operation::Update { hunks, rename_to }, mode: None }
}

fn is_marker(line: &str, sign: char, word: &str) -> bool {
    let rest = line.trim_start_matches(sign);
    (5..=9).contains(&(line.len() - rest.len())) && rest.trim() == word
}

fn blocks(input: &mut Input<'_>) -> ToolResult<Vec<FilePatch>> {
    let (mut patches, mut path) = (Vec::new(), None);
    while let Some(line) = input.next() {
        if !is_marker(line, '<', "SEARCH") {
            let name = line.trim().trim_start_matches("# ").trim_matches(['`', '*', ':']);
            path = if name.is_empty() || line.trim().starts_with("```") { path } else { Some(name) };
            continue;
        }
        let path = path.ok_or("a SEARCH block needs its file's path on the line before it")?;
        let mut body = Vec::new();
        while let Some(line) = input.next_if(|line| !is_marker(line, '>', "REPLACE") && !is_marker(line, '<', "SEARCH"))
        {
            body.push(line.to_owned());
        }
        input.next_if(|line| is_marker(line, '>', "REPLACE")).ok_or("a SEARCH block has no >>>>>>> REPLACE line")?;
        let mut halves = body.split(|line| is_marker(line, '=', ""));
        let (Some(old), Some(new), None) = (halves.next(), halves.next(), halves.next()) else {
            return Err(
                "a SEARCH block needs exactly one ======= line; use edit_file for text that holds such a line".into()
            );
        };
        let hunk = Hunk { old: old.to_vec(), new: new.to_vec(), ..Hunk::default() };
        patches.push(match old {
            [] => FilePatch { path: path.to_owned(), operation: Operation::Create(hunk.new_text()), mode: None },
            _ => update(path, vec![hunk], None),
        });
    }
    Ok(patches)
}

fn envelope(input: &mut Input<'_>) -> ToolResult<Vec<FilePatch>> {
    let mut patches = Vec::new();
    while let Some(line) = input.next() {
        let (command, path) =
            line.strip_prefix("*** ").map_or(("", ""), |rest| rest.split_once(':').unwrap_or((rest, "")));
        let operation = match command.trim() {
            "End Patch" => return Ok(patches),
            "Add File" => Operation::Create(hunk_body(input).new_text()),
            "Delete File" => Operation::Delete(hunk_body(input).old),
            "Update File" => {
                let moved = input.next_if(|line| line.starts_with("*** Move to:"));
                let mut hunks = Vec::new();
                while input.peek().is_some_and(|line| !line.starts_with("*** ")) {
                    let headers = std::iter::from_fn(|| input.next_if(|line| line.starts_with("@@")));
                    let anchors =
                        headers.map(|line| line[2..].trim().to_owned()).filter(|anchor| !anchor.is_empty()).collect();
                    let body = hunk_body(input);
                    let ends_file = input.next_if(|line| line.trim_end() == "*** End of File").is_some();
                    hunks.push(Hunk { anchors, ends_file, ..body });
                    if let Some(stray) =
                        input.peek().filter(|line| !line.starts_with("@@") && !line.starts_with("*** "))
                    {
                        return Err(stray_line(stray));
                    }
                }
                Operation::Update { hunks, rename_to: moved.map(|line| line["*** Move to:".len()..].trim().to_owned()) }
            }
            "Begin Patch" | "End of File" => continue,
            "" if patches.is_empty() || line.trim().is_empty() => continue,
            "" => return Err(stray_line(line)),
            unknown => return Err(format!("`*** {unknown}` is unknown; use Add File, Update File or Delete File")),
        };
        patches.push(FilePatch { path: path.trim().to_owned(), operation, mode: None });
    }
    Err("the patch has no `*** End Patch` line, so it may be cut off".into())
}

fn unified(input: &mut Input<'_>) -> ToolResult<Vec<FilePatch>> {
    let mut patches = Vec::new();
    while let Some(line) = input.peek().copied() {
        if line.starts_with("diff --git ") || starts_file(input) {
            patches.push(unified_file(input)?);
        } else if line.starts_with(['+', '-', '@']) && !patches.is_empty() {
            return Err(stray_line(line));
        } else {
            input.next();
        }
    }
    Ok(patches)
}

fn unified_file(input: &mut Input<'_>) -> ToolResult<FilePatch> {
    let (mut old, mut new, mut mode) = (None, None, None);
    if let Some(line) = input.next_if(|line| line.starts_with("diff --git ")) {
        let (a, b) = line["diff --git ".len()..].split_once(" b/").unzip();
        (old, new) = (a.map(|name| name.strip_prefix("a/").unwrap_or(name)), b);
        while let Some(header) =
            input.next_if(|line| !["--- ", "diff --git ", "@@"].iter().any(|start| line.starts_with(start)))
        {
            let value = |start| header.strip_prefix(start);
            (old, new) = (value("rename from ").or(old), value("rename to ").or(new));
            old = old.filter(|_| value("new file mode ").is_none());
            new = new.filter(|_| value("deleted file mode ").is_none());
            match value("new mode ").or(value("new file mode ")) {
                Some("100755") => mode = Some(0o755),
                Some("100644") => mode = value("new mode ").map(|_| 0o644),
                Some(_) => return Err("links and submodules cannot be patched; use a command".into()),
                None if ["GIT binary", "Binary files", "copy "].iter().any(|start| header.starts_with(start)) => {
                    return Err("binary patches and copies are not supported; use a command".into());
                }
                None => {}
            }
        }
    }
    if starts_file(input) {
        let mut name = || {
            input
                .next()
                .and_then(|line| line[4..].split('\t').next())
                .map(|name| name.trim().trim_matches('"'))
                .filter(|name| *name != "/dev/null")
        };
        (old, new) = (name(), name());
        if old.is_none_or(|name| name.starts_with("a/")) && new.is_none_or(|name| name.starts_with("b/")) {
            (old, new) = (old.map(|name| &name[2..]), new.map(|name| &name[2..]));
        }
    }

    if let Some(name) = old.into_iter().chain(new).find(|name| name.contains('\\')) {
        return Err(format!("{name} has escapes; write the file's name as it is"));
    }

    let mut hunks = Vec::new();
    while let Some(header) = input.next_if(|line| line.starts_with("@@")) {
        let after_blank =
            input.clone().take_while(|line| line.is_empty() || line.starts_with([' ', '+', '-', '\\'])).last()
                == Some("");
        let body = hunk_body(input);
        // Words may follow a patch, but these are more likely lines of it that lack their sign.
        let promised =
            header.split_once('+').and_then(|(_, rest)| rest.split(' ').next()?.split_once(',')?.1.parse().ok());
        let is_stray = |line: &&&str| {
            !["@@", "--- ", "diff ", "Index: ", "Only in ", "```", "*** "].iter().any(|start| line.starts_with(start))
        };
        if let Some(stray) = input.peek().filter(is_stray).filter(|_| !after_blank || promised > Some(body.new.len())) {
            return Err(stray_line(stray));
        }
        let start = header.split_once('-').and_then(|(_, rest)| rest.split([',', ' ']).next()?.parse::<usize>().ok());
        // With nothing to remove, the number is that of the line before.
        hunks.push(Hunk { line: start.map(|start| start.saturating_sub(usize::from(!body.old.is_empty()))), ..body });
    }
    let (path, operation) = match (old, new) {
        (None, None) => return Err("a file in the patch has no name".into()),
        (None, Some(path)) => (path, Operation::Create(hunks.iter().map(Hunk::new_text).collect())),
        (Some(path), None) => (path, Operation::Delete(hunks.into_iter().flat_map(|hunk| hunk.old).collect())),
        (Some(from), Some(to)) if from == to && hunks.is_empty() && mode.is_none() => {
            return Err(format!("the patch names {from} but has no @@ hunk for it"));
        }
        (Some(from), Some(to)) if from.strip_suffix(".orig") == Some(to) => {
            (to, Operation::Update { hunks, rename_to: None })
        }
        (Some(from), Some(to)) => (from, Operation::Update { hunks, rename_to: (from != to).then(|| to.to_owned()) }),
    };
    Ok(FilePatch { path: path.to_owned(), operation, mode })
}

/// A removed line that starts with `-- ` looks like a header too, so the next line must agree.
fn starts_file(input: &Input<'_>) -> bool {
    let mut ahead = input.clone();
    ahead.next().is_some_and(|line| line.starts_with("--- "))
        && ahead.next().is_some_and(|line| line.starts_with("+++ "))
}

/// Reads lines for as long as they look like a hunk's. The header's counts are not trusted.
fn hunk_body(input: &mut Input<'_>) -> Hunk {
    let mut hunk = Hunk::default();
    // Blank lines are context only when more of the hunk follows them.
    let (mut blanks, mut last_sign) = (0, " ");
    while !starts_file(input)
        && let Some(line) = input.next_if(|line| line.is_empty() || line.starts_with([' ', '+', '-', '\\']))
    {
        let Some((sign, text)) = line.split_at_checked(1) else {
            blanks += 1;
            continue;
        };
        if sign == "\\" {
            hunk.final_newline = Some(last_sign == "-");
            continue;
        }
        for (side, skipped) in [(&mut hunk.old, "+"), (&mut hunk.new, "-")] {
            side.resize(side.len() + blanks, String::new());
            side.extend((sign != skipped).then(|| text.to_owned()));
        }
        (blanks, last_sign) = (0, sign);
    }
    hunk
}

fn stray_line(line: &str) -> String {
    let line = shiftboss_core::text::headline(line, 80);
    format!("the patch is malformed near `{line}`: every line of a hunk must start with a space, + or -")
}
