//! Reads the leading files, and compares their wording with the query's.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::evidence::Evidence;
use super::query::{PROSE, Query, TITLE};
use super::signals::{Signal, Signals};
use crate::language::Language;
use crate::role::Role;
use crate::store::Snapshot;
use crate::syntax::scan_definitions;
use crate::terms::{Stems, identifiers, parts};
use crate::workspace::Workspace;

const MOST_BYTES_READ: usize = 300_000;

/// How often a file holds each of the query's names, pairs of words and triples, by hash.
type Found = [HashMap<u64, f32>; 3];

pub(super) fn compare(
    snapshot: &Snapshot,
    workspace: &Workspace,
    query: &Query,
    evidence: &Evidence,
    files: &mut [(usize, Signals)],
) {
    let names = query.names.iter().filter(|(_, name)| name.in_prose && name.certainty > 0.5);
    let wanted: [HashSet<u64>; 3] = [
        names.flat_map(|(text, _)| runs(text)).map(|[word, ..]| word).collect(),
        runs(query.text.lines().next().unwrap_or_default()).skip(1).map(|[_, pair, _]| pair).collect(),
        runs(&query.text).skip(2).map(|[.., triple]| triple).collect(),
    ];
    // Most of a file's words are not in the query, and this says so without a look-up.
    let mut may_be_asked = vec![false; 1 << 15];
    let slot = |word: u64| (word >> 49) as usize;
    runs(&query.text).for_each(|[word, ..]| may_be_asked[slot(word)] = true);
    let read = |stems: &mut Stems, (file, signals): &mut (usize, Signals)| {
        let path = &*snapshot.files[*file].path;
        let text = workspace.text(path).unwrap_or_default();
        let text = &text[..text.floor_char_boundary(MOST_BYTES_READ)];
        [signals[Signal::DescribedByTitle], signals[Signal::DescribedByProse]] =
            best_described(path, text, query, evidence, stems);
        let mut found = Found::default();
        for runs in runs(text).filter(|[word, ..]| may_be_asked[slot(*word)]) {
            for kind in (0..3).filter(|&kind| wanted[kind].contains(&runs[kind])) {
                *found[kind].entry(runs[kind]).or_default() += 1.0;
            }
        }
        found
    };
    let found: Vec<Found> = files.par_iter_mut().map_init(Stems::default, read).collect();

    // What few of the leaders hold tells them apart.
    for (kind, signal) in [Signal::RareNames, Signal::TitlePhrases, Signal::Phrases].into_iter().enumerate() {
        let mut holders: HashMap<u64, f32> = HashMap::default();
        found.iter().flat_map(|found| found[kind].keys()).for_each(|run| *holders.entry(*run).or_default() += 1.0);
        for ((_, signals), found) in files.iter_mut().zip(&found) {
            let mut held: Vec<_> = found[kind].iter().collect();
            // Summed in the same order on every run.
            held.sort_unstable_by_key(|(run, _)| **run);
            signals[signal] = match signal {
                Signal::RareNames => held.iter().map(|(run, count)| count.ln_1p() / holders[run]).sum(),
                _ => (held.iter().map(|(run, _)| holders[run].recip()).sum::<f32>().ln_1p() / 2.0).min(1.5),
            };
        }
    }
    for signal in [Signal::RareNames, Signal::DescribedByTitle, Signal::DescribedByProse] {
        let share = |file: usize| if snapshot.files[file].role == Role::Source { 1.0 } else { 0.7 };
        let best = files.iter().map(|(file, signals)| share(*file) * signals[signal]).fold(f32::EPSILON, f32::max);
        files.iter_mut().for_each(|(_, signals)| signals[signal] /= best);
    }
}

/// A hash of each word, and of the runs of two and of three that end in it, whatever their case and what parts them.
fn runs(text: &str) -> impl Iterator<Item = [u64; 3]> {
    let words = identifiers(text).map(|(_, word)| {
        let eight = |bytes: &[u8]| bytes.iter().fold(0, |packed: u64, byte| packed << 8 | u64::from(byte | 0x20));
        word.as_bytes().chunks(8).fold(0, |hash: u64, bytes| (hash ^ eight(bytes)).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    });
    words.scan([0_u64; 3], |last, word| {
        *last = [word, last[0].rotate_left(21) ^ word, last[1].rotate_left(21) ^ word];
        Some(*last)
    })
}

/// How well the first line, and the prose, spell out the name of one of the file's definitions.
fn best_described(path: &str, text: &str, query: &Query, evidence: &Evidence, stems: &mut Stems) -> [f32; 2] {
    let mut best = [0.0_f32; 2];
    for definition in Language::of_file(path, text).into_iter().flat_map(|language| scan_definitions(language, text)) {
        let terms: Vec<_> = parts(definition.name).into_iter().map(|part| stems.stem(part)).collect();
        for (best, reading) in best.iter_mut().zip([TITLE, PROSE]) {
            let said = terms.iter().filter(|term| query.terms.get(term).is_some_and(|weights| weights[reading] > 0.0));
            *best = best.max(
                said.clone().map(|term| evidence.rarity(*term)).sum::<f32>() * said.count() as f32
                    / terms.len().max(1) as f32,
            );
        }
    }
    best
}
