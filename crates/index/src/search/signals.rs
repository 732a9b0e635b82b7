//! The evidence about each file and chunk. Every signal lies between 0 and 1.

use std::collections::HashMap;

use super::query::Query;
use crate::role::Role;
use crate::store::{DEFINED, Fault, PATH, Snapshot, TEXT};

const K1: f32 = 1.2;
const B: f32 = 0.75;

#[derive(Clone, Copy, Default)]
pub(super) struct FileSignals {
    /// BM25 of the whole file.
    pub text: f32,
    /// The same for the query's first line.
    pub title: f32,
    /// How much of the first line is in the file's path.
    pub path: f32,
    /// The query gives its path or module name.
    pub mentioned: f32,
    pub size: f32,
    /// It is a test, a document, an example or vendored, and the query asks for no such thing.
    pub peripheral: f32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct ChunkSignals {
    /// BM25 of the chunk.
    pub text: f32,
    /// It defines names that the query uses.
    pub defines: f32,
    /// The same, if the query is little more than a name.
    pub looked_up: f32,
    /// A traceback frame points into it.
    pub frame: f32,
    /// It lies in the test module of a Rust source file, and the query asks for no tests.
    pub inline_test: f32,
}

/// By the numbers of a [`Snapshot`].
pub(super) struct Signals {
    pub files: Vec<FileSignals>,
    pub chunks: Vec<ChunkSignals>,
}

impl Signals {
    pub fn gather(snapshot: &Snapshot, query: &Query) -> Result<Self, Fault> {
        let mut signals = Self {
            files: vec![FileSignals::default(); snapshot.files.len()],
            chunks: vec![ChunkSignals::default(); snapshot.chunks.len()],
        };
        signals.score_text(snapshot, query)?;
        signals.score_paths(snapshot, query)?;
        signals.score_definitions(snapshot, query)?;
        signals.score_mentions(snapshot, query);
        if !query.asks_for(Role::Test) {
            signals.mark_inline_tests(snapshot)?;
        }
        let asked: Vec<_> = [Role::Test, Role::Example, Role::Docs, Role::Vendored]
            .into_iter()
            .filter(|&role| query.asks_for(role))
            .collect();
        for ((file, record), length) in signals.files.iter_mut().zip(&snapshot.files).zip(&snapshot.file_lengths) {
            if file.text + file.path + file.mentioned > 0.0 {
                let role = Role::of(&record.path);
                file.peripheral = f32::from(role != Role::Source && !asked.contains(&role));
                file.size = (length.ln_1p() / 10.0).min(1.0);
            }
        }
        Ok(signals)
    }

    /// One pass over each term's postings scores both chunks and files. tantivy's own union takes seconds on an issue.
    fn score_text(&mut self, snapshot: &Snapshot, query: &Query) -> Result<(), Fault> {
        let total_length: f32 = snapshot.file_lengths.iter().sum();
        let mean_chunk = total_length / self.chunks.len() as f32;
        let mean_file = total_length / self.files.len() as f32;
        let mut counts = vec![0; self.files.len()];
        let mut holders = Vec::new();
        for (text, term) in &query.terms {
            let postings = snapshot.postings(TEXT, text)?;
            let weight = term.weight() * rarity(postings.len(), self.chunks.len());
            for (chunk, count) in postings {
                self.chunks[chunk].text += weight * saturated(count, snapshot.chunks[chunk].length / mean_chunk);
                let file = snapshot.file_of(chunk);
                if counts[file] == 0 {
                    holders.push(file);
                }
                counts[file] += count;
            }
            let rarity = rarity(holders.len(), self.files.len());
            for file in holders.drain(..) {
                let score =
                    rarity * saturated(std::mem::take(&mut counts[file]), snapshot.file_lengths[file] / mean_file);
                self.files[file].text += term.weight() * score;
                self.files[file].title += if term.in_title { score } else { 0.0 };
            }
        }
        scale_to_best(&mut self.chunks, |chunk| &mut chunk.text, 0.0);
        scale_to_best(&mut self.files, |file| &mut file.text, 0.0);
        scale_to_best(&mut self.files, |file| &mut file.title, 0.0);
        Ok(())
    }

    fn score_paths(&mut self, snapshot: &Snapshot, query: &Query) -> Result<(), Fault> {
        for (text, _) in query.terms.iter().filter(|(_, term)| term.in_title) {
            let files = snapshot.files_with(PATH, text)?;
            let rarity = rarity(files.len(), self.files.len());
            files.into_iter().for_each(|file| self.files[file].path += rarity);
        }
        let unique = rarity(1, self.files.len());
        scale_to_best(&mut self.files, |file| &mut file.path, unique);
        Ok(())
    }

    fn score_definitions(&mut self, snapshot: &Snapshot, query: &Query) -> Result<(), Fault> {
        for (name, certainty) in &query.names {
            let postings = snapshot.postings(DEFINED, name)?;
            let score = certainty * rarity(postings.len(), self.chunks.len());
            postings.into_iter().for_each(|(chunk, _)| self.chunks[chunk].defines += score);
        }
        let unique = rarity(1, self.chunks.len());
        scale_to_best(&mut self.chunks, |chunk| &mut chunk.defines, unique);
        if query.names.len() <= 2 {
            self.chunks.iter_mut().for_each(|chunk| chunk.looked_up = chunk.defines);
        }
        Ok(())
    }

    /// By convention `mod tests` runs to the end of its file.
    fn mark_inline_tests(&mut self, snapshot: &Snapshot) -> Result<(), Fault> {
        let mut tests_after = vec![u32::MAX; self.files.len()];
        for (chunk, _) in snapshot.postings(DEFINED, "tests")? {
            let file = snapshot.file_of(chunk);
            if snapshot.files[file].path.ends_with(".rs") {
                tests_after[file] = snapshot.chunks[chunk].line;
            }
        }
        for (signals, chunk) in self.chunks.iter_mut().zip(&snapshot.chunks) {
            signals.inline_test = f32::from(chunk.line > tests_after[chunk.file as usize]);
        }
        Ok(())
    }

    fn score_mentions(&mut self, snapshot: &Snapshot, query: &Query) {
        if query.mentions.is_empty() {
            return;
        }
        let modules = crate::map::Modules::new(snapshot.files.iter().map(|file| file.path.as_str()));
        let mut frames: HashMap<usize, Vec<(u32, f32)>> = HashMap::new();
        let mut frames_seen = 0.0;
        for mention in query.mentions.iter().rev() {
            let files = modules.mentioned_by(&mention.text);
            let mut strength = 0.7;
            if mention.line.is_some() && !files.is_empty() {
                strength = 0.4 + 0.6 / (1.0 + frames_seen);
                frames_seen += 1.0;
            }
            strength /= files.len() as f32;
            for file in files {
                self.files[file].mentioned = self.files[file].mentioned.max(strength);
                frames.entry(file).or_default().extend(mention.line.map(|line| (line, strength)));
            }
        }
        for (number, (signals, chunk)) in self.chunks.iter_mut().zip(&snapshot.chunks).enumerate() {
            let frames = frames.get(&snapshot.file_of(number)).into_iter().flatten();
            let inside = frames.filter(|(line, _)| (chunk.line..=chunk.end_line).contains(line));
            signals.frame = inside.map(|&(_, strength)| strength).fold(0.0, f32::max);
        }
    }
}

fn rarity(holders: usize, total: usize) -> f32 {
    ((total.saturating_sub(holders) as f32 + 0.5) / (holders as f32 + 0.5)).ln_1p()
}

fn saturated(count: u32, relative_length: f32) -> f32 {
    count as f32 * (K1 + 1.0) / (count as f32 + K1 * (1.0 - B + B * relative_length))
}

/// Divides by the best value, or by `floor` if that is more: the best of weak evidence is still weak.
fn scale_to_best<T>(items: &mut [T], signal: impl Fn(&mut T) -> &mut f32, floor: f32) {
    let best = items.iter_mut().map(|item| *signal(item)).fold(floor, f32::max);
    if best > 0.0 {
        items.iter_mut().for_each(|item| *signal(item) /= best);
    }
}
