//! Ranked search. A chunk's score is a weighted sum of its own signals and its file's.

mod query;
mod signals;

use crate::Hit;
use crate::results::clip_line;
use crate::store::{Fault, Snapshot};
use crate::terms::{identifiers, terms_of};
use crate::workspace::Workspace;
use query::Query;
use signals::{ChunkSignals, FileSignals, Signals};

// The weights are chosen, not fitted.
const FILE_WEIGHTS: FileSignals =
    FileSignals { text: 0.7, title: 0.5, path: 0.3, mentioned: 0.9, size: 0.2, peripheral: -0.7 };
const CHUNK_WEIGHTS: ChunkSignals =
    ChunkSignals { text: 1.0, defines: 0.6, looked_up: 0.8, frame: 0.5, inline_test: -0.5 };
/// What a chunk loses for each better one in its file, so that one file does not fill the page.
const REPEAT_PENALTY: f32 = 0.15;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Chunk,
    File,
}

pub(crate) fn hits(
    snapshot: &Snapshot,
    workspace: &Workspace,
    query: &str,
    unit: Unit,
    limit: usize,
) -> Result<Vec<Hit>, Fault> {
    let query = Query::parse(query);
    let hits = rank(snapshot, &query, unit)?.into_iter().filter_map(|(number, score)| {
        let (chunk, path) = (&snapshot.chunks[number], &snapshot.files[snapshot.file_of(number)].path);
        // The file may have shrunk or gone since the last refresh.
        let text = workspace.text(path)?;
        let lines = text.lines().take(chunk.end_line as usize).skip(chunk.line as usize - 1);
        let lines: Vec<_> = lines.map(|line| clip_line(line, focus(line, &query))).collect();
        let end_line = chunk.line + lines.len().checked_sub(1)? as u32;
        Some(Hit { path: path.clone(), line: chunk.line, end_line, score, text: lines.join("\n") })
    });
    Ok(hits.take(limit).collect())
}

/// The numbers of the files that match, best first.
pub(crate) fn ranked_files(snapshot: &Snapshot, query: &str) -> Result<Vec<usize>, Fault> {
    let ranked = rank(snapshot, &Query::parse(query), Unit::File)?;
    Ok(ranked.into_iter().map(|(chunk, _)| snapshot.file_of(chunk)).collect())
}

/// Chunk numbers with their scores, best first.
fn rank(snapshot: &Snapshot, query: &Query, unit: Unit) -> Result<Vec<(usize, f32)>, Fault> {
    let signals = Signals::gather(snapshot, query)?;
    let mut ranked = Vec::new();
    for (number, chunk) in signals.chunks.iter().enumerate() {
        let file = &signals.files[snapshot.file_of(number)];
        let stands_for_file = snapshot.chunks[number].line == 1 && file.path + file.mentioned > 0.0;
        if chunk.text + chunk.frame > 0.0 || stands_for_file {
            ranked.push((number, score(file, chunk)));
        }
    }
    // Ties go by path and line, not by the order in which files happened to be indexed.
    let place = |number: usize| (snapshot.chunks[number].file, snapshot.chunks[number].line);
    let best_first = |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1).then_with(|| place(a.0).cmp(&place(b.0)));
    ranked.sort_unstable_by(best_first);
    let mut seen = vec![0u32; snapshot.files.len()];
    ranked.retain_mut(|(number, score)| {
        let better = &mut seen[snapshot.file_of(*number)];
        *score = squashed(*score - REPEAT_PENALTY * *better as f32);
        *better += 1;
        unit == Unit::Chunk || *better == 1
    });
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(ranked)
}

fn score(file: &FileSignals, chunk: &ChunkSignals) -> f32 {
    FILE_WEIGHTS.text * file.text
        + FILE_WEIGHTS.title * file.title
        + FILE_WEIGHTS.path * file.path
        + FILE_WEIGHTS.mentioned * file.mentioned
        + FILE_WEIGHTS.size * file.size
        + FILE_WEIGHTS.peripheral * file.peripheral
        + CHUNK_WEIGHTS.text * chunk.text
        + CHUNK_WEIGHTS.defines * chunk.defines
        + CHUNK_WEIGHTS.looked_up * chunk.looked_up
        + CHUNK_WEIGHTS.frame * chunk.frame
        + CHUNK_WEIGHTS.inline_test * chunk.inline_test
}

/// Into 0..1, in the same order: a negative score would read as "does not match".
fn squashed(score: f32) -> f32 {
    1.0 / (1.0 + (2.0 - score).exp())
}

/// Where a line that must be clipped first matches.
fn focus(line: &str, query: &Query) -> usize {
    const SHORT_LINE: usize = 200;
    const MOST_STEMMED: usize = 200;
    if line.len() <= SHORT_LINE {
        return 0;
    }
    let exact = identifiers(line).find(|(_, word)| query.names.contains_key(*word));
    let matches = |word| terms_of(word).iter().any(|term| query.terms.contains_key(term));
    exact.or_else(|| identifiers(line).take(MOST_STEMMED).find(|(_, word)| matches(word))).map_or(0, |(at, _)| at)
}

#[cfg(test)]
mod tests {
    use crate::testing::{Project, best_files};

    #[test]
    fn a_definition_leads_and_tests_trail_unless_asked_for() {
        let project = Project::new(&[
            ("app/load.py", "def parse_config(path):\n    return open(path)\n"),
            ("app/main.py", "parse_config(a)\nparse_config(b)\n"),
            ("tests/test_load.py", "def test_it():\n    parse_config(a)\n    parse_config(b)\n"),
            ("app/other.py", "unrelated\n"),
        ]);
        let index = project.index();
        assert_eq!(best_files(&index, "parse_config"), ["app/load.py", "app/main.py", "tests/test_load.py"]);
        assert_eq!(best_files(&index, "tests for parsing configs")[0], "tests/test_load.py");
        assert_eq!(best_files(&index, "other"), ["app/other.py"]);
        assert_eq!(index.search(" ?! ", 5).unwrap(), []);
    }

    #[test]
    fn a_traceback_leads_to_its_innermost_frame() {
        let body = "x = y\n".repeat(200);
        let project = Project::new(&[("app/a.py", &body), ("app/b.py", &body), ("lib/b.py", &body)]);
        let index = project.index();
        let best = |query| index.search(query, 1).unwrap().into_iter().map(|hit| (hit.path, hit.line)).next().unwrap();
        let python = "Crash\n  File \"/srv/app/a.py\", line 3, in f\n  File \"/srv/app/b.py\", line 100, in g";
        assert_eq!(best(python), ("app/b.py".into(), 81));
        assert_eq!(best("Crash\n at g (lib/b.py:170:2)\n at f (app/a.py:3:1)"), ("lib/b.py".into(), 161));
        assert_eq!(best("Crash\nin lib.b.run"), ("lib/b.py".into(), 1));
    }

    #[test]
    fn code_outranks_the_tests_in_its_own_file() {
        let source =
            format!("fn run() {{ retry() }}\nmod tests {{\n{}fn t() {{ retry(retry) }}\n}}\n", "\n".repeat(30));
        let project = Project::new(&[("a.rs", &source)]);
        assert_eq!(project.index().search("retry", 1).unwrap()[0].line, 1);
    }

    #[test]
    fn both_ends_of_a_huge_query_count() {
        let project = Project::new(&[("a.py", "apple\n"), ("b.py", "banana\n")]);
        let noise: String = (0..150_000).map(|n| format!("w{n} ")).collect();
        assert_eq!(best_files(&project.index(), &format!("apple\n{noise} banana")), ["a.py", "b.py"]);
    }
}
