//! A file that lists repositories: one on each line, or a spreadsheet's table whose other columns are variables.

use std::path::Path;

use super::repos::Repo;
use super::template::variable_name;
use crate::ConfigError;
use crate::source::Source;

const HEADS: [&str; 5] = ["repo", "repos", "repository", "url", "path"];

/// Each with its line.
pub fn read(path: &Path) -> Result<Vec<(u64, Repo)>, ConfigError> {
    let bytes = Source::read(path)?.map(|source| source.bytes).unwrap_or_default();
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text =
        text.ok_or_else(|| ConfigError::new("it is not UTF-8 text").with_hint("save it as UTF-8").in_file(path))?;
    parse(&text).map_err(|error| error.in_file(path))
}

pub fn parse(text: &str) -> Result<Vec<(u64, Repo)>, ConfigError> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    // Excel names its delimiter so.
    let text = if text.starts_with("sep=") { format!("#{text}") } else { text };
    let is_content = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let first = text.lines().find(is_content).unwrap_or_default();
    let is_head = |cell: &str| HEADS.contains(&cell.trim().trim_matches('"').trim().to_lowercase().as_str());
    if let Some(mark) =
        ['\t', ';', ','].into_iter().find(|mark| first.contains(*mark) && first.split(*mark).any(is_head))
    {
        return table(&text, mark, is_head);
    }
    let lines = text.lines().zip(1..).filter(|(line, _)| is_content(line)).skip(is_head(first).into());
    lines.filter_map(|(line, at)| plain(line, at).transpose()).collect()
}

fn plain(line: &str, number: u64) -> Result<Option<(u64, Repo)>, ConfigError> {
    let line = line.split(" #").next().unwrap_or(line).split("\t#").next().unwrap_or(line).trim();
    let place = line
        .strip_prefix("- ")
        .unwrap_or(line)
        .trim_end_matches([',', ';', ' ', '\t'])
        .trim()
        .trim_matches(['"', '\'']);
    if place.contains(['\t', ',', ';']) {
        return Err(ConfigError::at(number, "this line has several values").with_hint(
            "write one repository on each line, or start the table with a row of names, one of which is `repo`",
        ));
    }
    Ok((!place.is_empty()).then(|| (number, Repo { place: place.to_owned(), ..Repo::default() })))
}

fn table(text: &str, mark: char, is_head: impl Fn(&str) -> bool) -> Result<Vec<(u64, Repo)>, ConfigError> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(mark as u8).has_headers(false).flexible(true).trim(csv::Trim::All);
    let (mut heads, mut rows) = (None::<Vec<String>>, Vec::new());
    for record in reader.from_reader(text.as_bytes()).into_records() {
        let record = record.map_err(|error| ConfigError::new(error.to_string()))?;
        // Its position is before the empty lines that the reader passed over.
        let start = record.position().map_or((0, 1), |at| (at.byte() as usize, at.line()));
        let line = start.1 + text[start.0..].bytes().take_while(|byte| *byte == b'\n').count() as u64;
        if record.iter().all(str::is_empty) || record[0].starts_with('#') {
            continue;
        }
        let Some(heads) = &heads else {
            let names: Vec<String> = record.iter().map(|cell| cell.replace([' ', '-'], "_")).collect();
            if record.iter().filter(|cell| is_head(cell)).count() > 1 {
                return Err(ConfigError::at(line, "several columns could be the repository; rename all but one"));
            } else if let Some((_, name)) = names.iter().enumerate().find(|(at, name)| {
                !name.is_empty() && names[..*at].iter().any(|other| other.eq_ignore_ascii_case(name))
            }) {
                return Err(ConfigError::at(line, format!("two columns are named `{name}`")));
            }
            heads = Some(names);
            continue;
        };
        let mut repo = Repo::default();
        for (column, cell) in record.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            let head = heads.get(column).map_or("", String::as_str);
            match head.to_lowercase().as_str() {
                "" => return Err(ConfigError::at(line, format!("column {} has a value but no name", column + 1))),
                _ if is_head(head) => repo.place = cell.to_owned(),
                "base" => repo.base = Some(cell.to_owned()),
                "label" | "labels" => {
                    repo.labels = cell.split([',', ' ']).filter(|word| !word.is_empty()).map(Into::into).collect()
                }
                _ => drop(repo.variables.insert(variable_name(head, line)?, cell.to_owned())),
            }
        }
        if repo.place.is_empty() {
            return Err(ConfigError::at(line, "this row names no repository"));
        }
        rows.push((line, repo));
    }
    Ok(rows)
}
