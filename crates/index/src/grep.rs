//! `grep` and `list_files`. They read the workspace as it is and need no index.

use std::path::{Component, Path};

use grep_matcher::Matcher;
use grep_regex::RegexMatcherBuilder;
use grep_searcher::Searcher;
use grep_searcher::sinks::UTF8;
use ignore::gitignore::GitignoreBuilder;
use rayon::prelude::*;

use crate::results::clip_line;
use crate::workspace::Workspace;
use crate::{IndexError, Match, Page};

/// Enough to keep the cores busy, and few enough to stop soon after the limit.
const FILES_AT_ONCE: usize = 256;

/// A search for the lines that match a regular expression.
#[derive(Debug, Clone, Copy)]
pub struct Grep<'a> {
    pub pattern: &'a str,
    /// A file or folder, relative to the workspace.
    pub path: Option<&'a Path>,
    /// As for [`list_files`].
    pub glob: Option<&'a str>,
    pub ignore_case: bool,
    pub limit: usize,
}

/// A long line is clipped around its first match.
pub(crate) fn grep(
    root: &Path,
    query: &Grep,
    may_show: impl Fn(&str) -> bool + Sync,
) -> Result<Page<Match>, IndexError> {
    let bad_pattern = |error: &dyn std::error::Error| IndexError::Pattern { cause: error.to_string() };
    let matcher = RegexMatcherBuilder::new()
        .case_insensitive(query.ignore_case)
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build(query.pattern)
        .map_err(|error| bad_pattern(&error))?;
    let selects = glob_filter(query.glob.unwrap_or_default())?;
    let workspace = Workspace::open(root)?;
    let scope = query.path.map(|path| scope_of(root, path)).transpose()?.unwrap_or_default();
    let listing = workspace.list(&scope);
    let mut files = listing.paths();
    if !scope.is_empty() && files.is_empty() {
        let cause = if workspace.exists(&scope) {
            "it is empty, ignored, secret, over 1 MB or reached through a link"
        } else {
            "there is no such file or folder"
        };
        return Err(IndexError::Path { path: scope.into(), cause });
    }

    files.retain(|path| selects(path));
    let matches_in = |searcher: &mut Searcher, path: &&str| {
        let mut matches = Vec::new();
        let sink = UTF8(|number, line| {
            let focus = matcher.find(line.as_bytes()).ok().flatten().map_or(0, |found| found.start());
            matches.push(Match { path: (*path).into(), line: number as u32, text: clip_line(line, focus) });
            Ok(matches.len() <= query.limit)
        });
        // Text in memory cannot fail to be read.
        let _ = searcher.search_slice(&matcher, workspace.text(path).unwrap_or_default().as_bytes(), sink);
        if matches.is_empty() || may_show(path) { matches } else { Vec::new() }
    };
    let mut matches = Vec::new();
    for batch in files.chunks(FILES_AT_ONCE) {
        matches.par_extend(batch.par_iter().map_init(Searcher::new, matches_in).flatten_iter());
        if matches.len() > query.limit {
            break;
        }
    }
    Ok(Page::first(query.limit, matches))
}

/// The sorted paths that match `glob`, which is written as in `.gitignore`: `*.py` matches at any depth, a folder
/// matches all that is in it, and a leading `!` selects the rest. No file is read, so binary ones are listed too.
pub fn list_files(root: &Path, glob: &str, limit: usize) -> Result<Page<String>, IndexError> {
    let selects = glob_filter(
        root.to_str().and_then(|root| glob.strip_prefix(root)).filter(|rest| rest.starts_with('/')).unwrap_or(glob),
    )?;
    let listing = Workspace::open(root)?.list("");
    let paths = listing.paths().into_iter().filter(|path| selects(path));
    Ok(Page::first(limit, paths.take(limit.saturating_add(1)).map(str::to_owned).collect()))
}

/// Tells which relative paths match a glob of [`list_files`].
pub fn glob_filter(glob: &str) -> Result<impl Fn(&str) -> bool + use<>, IndexError> {
    let (negated, glob) = glob.strip_prefix('!').map_or((false, glob), |rest| (true, rest));
    let line = match glob {
        "" | "." | "./" => "*".to_owned(),
        _ if glob.starts_with("./") => glob[1..].to_owned(),
        _ if glob.starts_with('#') => format!("\\{glob}"),
        _ => glob.to_owned(),
    };
    let rules = GitignoreBuilder::new(".").add_line(None, &line).and_then(|builder| builder.build());
    let rules = rules.map_err(|error| IndexError::Glob { cause: error.to_string() })?;
    Ok(move |path: &str| rules.matched_path_or_any_parents(path, false).is_ignore() != negated)
}

fn scope_of(root: &Path, path: &Path) -> Result<String, IndexError> {
    let mut parts = Vec::new();
    for component in path.strip_prefix(root).unwrap_or(path).components() {
        match component {
            Component::Normal(part) => parts.push(part.to_string_lossy()),
            Component::CurDir => {}
            Component::ParentDir if parts.pop().is_some() => {}
            _ => return Err(IndexError::Path { path: path.into(), cause: "it is outside the workspace" }),
        }
    }
    Ok(parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Project, shown};

    const NEEDLE: Grep = Grep { pattern: "needle", path: None, glob: None, ignore_case: false, limit: 10 };

    fn project() -> Project {
        let project = Project::new(&[("b.py", "x\nNeedle\r\n"), ("src/a.py", "needle\n"), (".env", "needle\n")]);
        project.write("src/latin.txt", b"caf\xe9 needle\n");
        project.write("src/binary", b"needle\0");
        project.write("src/large", "needle\n".repeat(200_000));
        project
    }

    #[test]
    fn grep_reads_text_files_in_order_of_path() {
        let project = project();
        let lines = |query| shown(project.index().grep(&query).unwrap().items);
        assert_eq!(lines(NEEDLE), ["src/a.py:1: needle", "src/latin.txt:1: caf\u{fffd} needle"]);
        let anchored = Grep { pattern: "^needle$", ignore_case: true, ..NEEDLE };
        assert_eq!(lines(anchored), ["b.py:2: Needle", "src/a.py:1: needle"]);
        let narrowed = Grep { path: Some(Path::new("./src/")), glob: Some("*.py"), ignore_case: true, ..NEEDLE };
        assert_eq!(lines(narrowed), ["src/a.py:1: needle"]);
        assert_eq!([1, 2].map(|limit| project.index().grep(&Grep { limit, ..NEEDLE }).unwrap().more), [true, false]);
    }

    #[test]
    fn a_long_line_is_clipped_around_the_match() {
        let project = Project::new(&[("a.js", &format!("{0}needle{0}", "é".repeat(5000)))]);
        let text = &project.index().grep(&NEEDLE).unwrap().items[0].text;
        assert!(text.contains("éneedleé") && text.len() < 320, "{text}");
    }

    #[test]
    fn bad_input_is_explained() {
        let project = project();
        let error = |query| project.index().grep(&query).unwrap_err().to_string();
        for (path, cause) in [("../x", "outside"), ("/x", "outside"), (".env", "secret"), ("nope", "no such file")] {
            assert!(error(Grep { path: Some(Path::new(path)), ..NEEDLE }).contains(cause), "{path}");
        }
        assert!(error(Grep { pattern: "f(", ..NEEDLE }).contains("unclosed group"));
        assert!(error(Grep { glob: Some("{a"), ..NEEDLE }).contains("glob"));
    }

    #[test]
    fn globs_work_as_in_gitignore() {
        let project = project();
        let listed = |glob| list_files(&project.root, glob, 10).unwrap().items;
        assert_eq!(listed("*.py"), ["b.py", "src/a.py"]);
        assert_eq!(listed("./*.{py,rs}"), ["b.py"]);
        assert_eq!(listed("!src"), ["b.py"]);
        assert_eq!(list_files(&project.root, "", 1).unwrap(), Page { items: vec!["b.py".into()], more: true });
    }
}
