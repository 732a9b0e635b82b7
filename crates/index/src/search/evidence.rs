//! What the postings say about every file and chunk.

use foldhash::HashMap;
use rayon::prelude::*;

use super::bm25::{self, DocumentScores, Scores, rarity};
use super::query::{NAMES, PROSE, Query, Readings, TITLE, WHOLE};
use super::signals::{Signal, Signals};
use crate::language::Language;
use crate::meaning::Closeness;
use crate::role::Role;
use crate::store::{Place, Snapshot};
use crate::terms::{Field, Term, in_path};

/// A name that more chunks define says nothing.
const MOST_DEFINITIONS: u32 = 2_000;
/// The signals that are scaled by their best value.
const RELATIVE: [Signal; 5] =
    [Signal::PathTitle, Signal::PathWhole, Signal::Defines, Signal::DefinesProse, Signal::DefinesTitle];

pub(super) struct Evidence {
    scores: Vec<Scores>,
    rarities: HashMap<Term, f32>,
    /// The best scores among source files, by which the others are divided.
    best: DocumentScores,
    /// By file: what few files have.
    special: HashMap<usize, Signals>,
    /// What points at one chunk of a file rather than another.
    pointers: HashMap<Place, f32>,
    closeness: Option<Closeness>,
}

impl Evidence {
    pub fn gather(snapshot: &Snapshot, query: &Query, closeness: Option<Closeness>) -> Self {
        let mut evidence = Self {
            scores: Vec::new(),
            rarities: HashMap::default(),
            best: DocumentScores::default(),
            special: HashMap::default(),
            pointers: HashMap::default(),
            closeness,
        };
        let (scores, ()) = rayon::join(
            || bm25::score(snapshot, query),
            || {
                evidence.find_paths(snapshot, query);
                evidence.find_definitions(snapshot, query);
                evidence.scale(rarity(1, snapshot.files.len()));
                evidence.find_mentions(snapshot, query);
                evidence.find_inline_tests(snapshot, query);
            },
        );
        (evidence.scores, evidence.rarities) = scores;
        evidence.best = evidence.best_scores(snapshot);
        evidence
    }

    /// The best `count` files so far, best first.
    pub fn leading(&self, snapshot: &Snapshot, query: &Query, count: usize) -> Vec<(usize, Signals)> {
        let asked =
            [Role::Test, Role::Example, Role::Docs, Role::Vendored].map(|role| query.asks_for(role).then_some(role));
        let signals = |file| self.signals(snapshot, query, &asked, file);
        let mut ranked: Vec<(f32, usize)> = (0..snapshot.files.len())
            .into_par_iter()
            .with_min_len(4096)
            .filter_map(|file| Some((signals(file)?.score(), file)))
            .collect();
        let best_first = |a: &(f32, usize), b: &(f32, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        if ranked.len() > count {
            ranked.select_nth_unstable_by(count, best_first);
            ranked.truncate(count);
        }
        ranked.sort_unstable_by(best_first);
        ranked.into_iter().filter_map(|(_, file)| Some((file, signals(file)?))).collect()
    }

    /// How well a file's best chunk matches, whatever the file is.
    pub fn fit(&self, snapshot: &Snapshot, file: usize) -> f32 {
        let chunk = relative(self.of_file(snapshot, file).best_chunk, self.best.best_chunk);
        (chunk[WHOLE] + chunk[TITLE]) / 2.0
    }

    /// A file's chunks that match, with how well, best first. The first chunk stands for a file found by its path.
    pub fn chunks_of(&self, snapshot: &Snapshot, file: usize) -> Vec<(Place, f32)> {
        let scores = &self.scores[snapshot.files[file].segment].chunks;
        let places = snapshot.chunks_of(file).map(|chunk| Place { file, chunk });
        let fit = |place: Place| {
            let text = relative(scores[place.chunk], self.best.best_chunk);
            let meaning = self.closeness.as_ref().map_or(0.0, |closeness| closeness.of_chunk(place));
            let pointed_at = self.pointers.get(&place).copied().unwrap_or_default();
            (text[WHOLE] + meaning + pointed_at.max(0.0) > 0.0)
                .then(|| (place, (text[WHOLE] + text[TITLE] + meaning) / 2.0 + pointed_at))
        };
        let mut chunks: Vec<(Place, f32)> = places.clone().filter_map(fit).collect();
        chunks.sort_by(|a, b| b.1.total_cmp(&a.1));
        if chunks.is_empty() { places.take(1).map(|place| (place, 0.0)).collect() } else { chunks }
    }

    pub fn rarity(&self, term: Term) -> f32 {
        self.rarities.get(&term).copied().unwrap_or_default()
    }

    fn of_file(&self, snapshot: &Snapshot, file: usize) -> &DocumentScores {
        &self.scores[snapshot.files[file].segment].documents[snapshot.files[file].document as usize]
    }

    /// `None` for a file that nothing speaks for.
    fn signals(&self, snapshot: &Snapshot, query: &Query, asked: &[Option<Role>], file: usize) -> Option<Signals> {
        let (scores, record) = (self.of_file(snapshot, file), &snapshot.files[file]);
        let (special, meaning) =
            (self.special.get(&file), self.closeness.as_ref().map_or(0.0, |closeness| closeness.of_file(file)));
        if scores.whole[WHOLE] == 0.0 && special.is_none() && meaning == 0.0 {
            return None;
        }
        let mut signals = special.copied().unwrap_or(Signals::NONE);
        signals.0[Signal::File as usize..][..4].copy_from_slice(&relative(scores.whole, self.best.whole));
        signals.0[Signal::Chunk as usize..][..4].copy_from_slice(&relative(scores.best_chunk, self.best.best_chunk));
        signals[Signal::SecondChunk] = (scores.second_chunk / self.best.best_chunk[WHOLE]).min(1.0);
        signals[Signal::Size] = ((snapshot.document(file).terms as f32).ln_1p() / 10.0).min(1.0);
        signals[Signal::Meaning] = meaning;
        match record.role {
            Role::Source => signals[Signal::NotCode] = f32::from(Language::of_path(&record.path).is_none()),
            role if asked.contains(&Some(role)) => signals[Signal::Asked] = 1.0,
            Role::Test => signals[Signal::Test] = 1.0,
            _ => signals[Signal::Peripheral] = 1.0,
        }
        let short = query.shortness();
        signals[Signal::ShortFile] = short * signals[Signal::File];
        signals[Signal::ShortChunk] = short * signals[Signal::Chunk];
        signals[Signal::ShortAsked] = short * signals[Signal::Asked];
        signals[Signal::ShortSize] = short * signals[Signal::Size];
        Some(signals)
    }

    fn best_scores(&self, snapshot: &Snapshot) -> DocumentScores {
        let mut best = DocumentScores { whole: [f32::EPSILON; 4], best_chunk: [f32::EPSILON; 4], second_chunk: 0.0 };
        for (file, record) in snapshot.files.iter().enumerate() {
            // A test or a document often repeats an issue's words better than the code can.
            let (scores, share) = (self.of_file(snapshot, file), if record.role == Role::Source { 1.0 } else { 0.7 });
            let pairs =
                best.whole.iter_mut().zip(scores.whole).chain(best.best_chunk.iter_mut().zip(scores.best_chunk));
            pairs.for_each(|(best, score)| *best = best.max(share * score));
        }
        best
    }

    fn note(&mut self, file: usize) -> &mut Signals {
        self.special.entry(file).or_insert(Signals::NONE)
    }

    fn find_paths(&mut self, snapshot: &Snapshot, query: &Query) {
        for (term, weights) in query.terms.iter().filter(|(_, weights)| weights[PROSE] + weights[NAMES] > 0.0) {
            let holders: u32 = snapshot.segments.iter().map(|segment| segment.postings(in_path(*term)).chunks).sum();
            let rarity = rarity(holders as usize, snapshot.files.len());
            for file in (holders <= MOST_DEFINITIONS).then(|| snapshot.files_with(in_path(*term))).into_iter().flatten()
            {
                let signals = self.note(file);
                signals[Signal::PathTitle] += rarity * weights[TITLE].min(1.0);
                signals[Signal::PathWhole] += rarity * weights[WHOLE];
            }
        }
    }

    fn find_definitions(&mut self, snapshot: &Snapshot, query: &Query) {
        let mut defined: HashMap<&str, Vec<Place>> = HashMap::default();
        for (text, name) in &query.names {
            let term = Field::Defined.term(text);
            if snapshot.segments.iter().map(|segment| segment.postings(term).chunks).sum::<u32>() > MOST_DEFINITIONS {
                continue;
            }
            let places = defined.entry(text).or_insert(snapshot.places(term));
            let homes = || places.chunk_by(|a, b| a.file == b.file).map(|places| places[0].file);
            // Tests make up many names of their own.
            let sources = homes().filter(|file| snapshot.files[*file].role == Role::Source).count().max(1);
            let weight = name.certainty * rarity(sources, snapshot.files.len()) / (sources as f32).sqrt();
            for file in homes() {
                let signals = self.note(file);
                signals[Signal::Defines] += weight * (1.0 + name.count.ln());
                signals[Signal::DefinesProse] += weight * f32::from(name.in_prose);
                signals[Signal::DefinesTitle] += weight * f32::from(name.in_title);
                signals[Signal::LookedUp] =
                    signals[Signal::LookedUp].max(f32::from(query.word_count <= 2) * name.certainty);
            }
            let pull = name.certainty
                * if query.word_count <= 2 {
                    1.0
                } else if name.in_title {
                    0.3
                } else {
                    0.1
                };
            places.iter().for_each(|place| self.point_at(*place, pull));
        }
        for (owners, members) in
            query.members.iter().filter_map(|(owner, member)| defined.get(&**owner).zip(defined.get(&**member)))
        {
            // The member's first definition from the owner's on.
            let own = owners.iter().filter_map(|owner| {
                members.get(members.partition_point(|member| member < owner)).filter(|member| member.file == owner.file)
            });
            for place in own {
                self.note(place.file)[Signal::DefinesMember] = 1.0;
                self.point_at(*place, 0.7);
            }
        }
    }

    /// Divides by the best value, or by `floor` if that is more: the best of weak evidence is still weak.
    fn scale(&mut self, floor: f32) {
        for signal in RELATIVE {
            let best = self.special.values().map(|signals| signals[signal]).fold(floor, f32::max);
            self.special.values_mut().for_each(|signals| signals[signal] /= best);
        }
    }

    fn find_mentions(&mut self, snapshot: &Snapshot, query: &Query) {
        let mut frames_seen = 0.0;
        for mention in query.mentions.iter().rev() {
            let files = snapshot.modules().mentioned_by(&mention.text);
            let share = 1.0 / files.len() as f32;
            let is_path = |file: usize| snapshot.files[file].path.rsplit('/').next() == mention.text.rsplit('/').next();
            for &file in &files {
                let found = match mention.line {
                    Some(_) => vec![(Signal::Frame, share), (Signal::FrameDepth, share / (1.0 + frames_seen))],
                    None if is_path(file) => vec![(Signal::PathMentioned, share)],
                    None => vec![(Signal::ModuleMentioned, share)],
                };
                for (signal, strength) in found {
                    self.note(file)[signal] = self.note(file)[signal].max(strength);
                }
                let places = snapshot.chunks_of(file).map(|chunk| Place { file, chunk });
                let line = mention.line.unwrap_or_default();
                let inside = places.take_while(|place| snapshot.chunk(*place).line <= line).last();
                inside.inspect(|place| self.point_at(*place, 0.3 + 0.5 / (1.0 + frames_seen)));
            }
            frames_seen += f32::from(mention.line.is_some() && !files.is_empty());
        }
    }

    /// By convention a Rust file's `mod tests` runs to its end.
    fn find_inline_tests(&mut self, snapshot: &Snapshot, query: &Query) {
        for start in
            (!query.asks_for(Role::Test)).then(|| snapshot.places(Field::Defined.term("tests"))).into_iter().flatten()
        {
            for chunk in (start.chunk + 1..snapshot.chunks_of(start.file).end)
                .filter(|_| snapshot.files[start.file].path.ends_with(".rs"))
            {
                self.pointers.insert(Place { chunk, ..start }, -0.6);
            }
        }
    }

    fn point_at(&mut self, place: Place, strength: f32) {
        let known = self.pointers.entry(place).or_default();
        *known = known.max(strength);
    }
}

fn relative(scores: Readings, best: Readings) -> Readings {
    std::array::from_fn(|reading| scores[reading] / best[reading])
}
