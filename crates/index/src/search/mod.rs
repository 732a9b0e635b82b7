//! Ranked search. A file's score is a weighted sum of its signals.
//!
//! Signals that come from the postings are worked out for every file. The leading files then get those that cost more,
//! which need their text or their imports.

mod bm25;
mod close_look;
mod evidence;
mod query;
mod signals;
mod wording;

use evidence::Evidence;
use query::Query;
pub use signals::{SIGNALS, Signals, WEIGHTS};

use crate::Hit;
use crate::meaning::Closeness;
use crate::results::clip_line;
use crate::store::{Place, Snapshot};
use crate::terms::{Stems, identifiers};
use crate::workspace::Workspace;

/// How many files get the close look.
const LEADERS: usize = 50;
/// What a chunk loses for each better one in its file, so that one file does not fill the page.
const REPEAT_PENALTY: f32 = 0.6;
/// What a chunk loses for matching worse than its file's best.
const GAP_PENALTY: f32 = 3.0;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Chunk,
    File,
}

pub(crate) struct Search<'a> {
    snapshot: &'a Snapshot,
    workspace: &'a Workspace,
    query: Query,
    evidence: Evidence,
    /// Best first.
    pub files: Vec<(usize, Signals)>,
}

impl<'a> Search<'a> {
    /// Finds at least `wanted` files, if so many match.
    pub fn run(
        snapshot: &'a Snapshot,
        workspace: &'a Workspace,
        query: &str,
        closeness: Option<Closeness>,
        wanted: usize,
    ) -> Self {
        let query = Query::parse(query);
        let evidence = Evidence::gather(snapshot, &query, closeness);
        let mut files = evidence.leading(snapshot, &query, wanted.max(LEADERS));
        let leaders = files.len().min(LEADERS);
        close_look::examine(snapshot, workspace, &query, &evidence, &mut files[..leaders]);
        // A stable sort, so ties go by path and not by the order in which files happened to be indexed.
        files[..leaders].sort_by(|a, b| b.1.score().total_cmp(&a.1.score()));
        Self { snapshot, workspace, query, evidence, files }
    }

    pub fn hits(&self, unit: Unit, limit: usize) -> Vec<Hit> {
        let (mut ranked, mut ceiling) = (Vec::new(), f32::MAX);
        for (file, signals) in &self.files {
            // A file that got no close look never passes one that did.
            ceiling = ceiling.min(signals.score());
            let chunks = self.evidence.chunks_of(self.snapshot, *file);
            let best = chunks.first().map_or(0.0, |(_, fit)| *fit);
            let scored = chunks.iter().zip(0_u16..).map(|((place, fit), better)| {
                (*place, ceiling - GAP_PENALTY * (best - fit) - REPEAT_PENALTY * f32::from(better))
            });
            ranked.extend(scored.take(if unit == Unit::File { 1 } else { limit }));
        }
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.into_iter().filter_map(|(place, score)| self.hit(place, score)).take(limit).collect()
    }

    /// `None` if the file has shrunk or gone since the last refresh.
    fn hit(&self, place: Place, score: f32) -> Option<Hit> {
        let (chunk, path) = (self.snapshot.chunk(place), &self.snapshot.files[place.file].path);
        let text = self.workspace.text(path)?;
        let lines = text.lines().skip(chunk.line as usize - 1).take(chunk.lines.into());
        let lines: Vec<_> = lines.map(|line| clip_line(line, self.focus(line))).collect();
        let end_line = chunk.line + lines.len().checked_sub(1)? as u32;
        Some(Hit { path: path.to_string(), line: chunk.line, end_line, score: squashed(score), text: lines.join("\n") })
    }

    /// Where a line that must be clipped first matches.
    fn focus(&self, line: &str) -> usize {
        const SHORT_LINE: usize = 200;
        const MOST_STEMMED: usize = 200;
        if line.len() <= SHORT_LINE {
            return 0;
        }
        let exact = identifiers(line).find(|(_, word)| self.query.names.contains_key(*word));
        let matches = |word| Stems::default().terms_of(word).iter().any(|term| self.query.terms.contains_key(term));
        exact.or_else(|| identifiers(line).take(MOST_STEMMED).find(|(_, word)| matches(word))).map_or(0, |(at, _)| at)
    }
}

/// The numbers of the best files that match, best first.
pub(crate) fn ranked_files(snapshot: &Snapshot, workspace: &Workspace, query: &str) -> Vec<usize> {
    Search::run(snapshot, workspace, query, None, 0).files.into_iter().map(|(file, _)| file).collect()
}

/// Into 0..1, in the same order: a negative score would read as "does not match".
fn squashed(score: f32) -> f32 {
    1.0 / (1.0 + (1.5 - score / 5.0).exp())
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
