//! BM25 of every chunk and every file, for each reading of the query, in one pass over the postings.

use foldhash::HashMap;
use rayon::prelude::*;

use super::query::{Query, Readings, TITLE, WHOLE};
use crate::store::{Segment, Snapshot};
use crate::terms::Term;

const K1: f32 = 1.2;
const B: f32 = 0.75;
/// A term that is in many of a large tree's chunks takes the most time and says the least.
const MANY_POSTINGS: u32 = 60_000;

/// For one segment, by its own numbers.
#[derive(Default)]
pub(super) struct Scores {
    pub chunks: Vec<Readings>,
    pub documents: Vec<DocumentScores>,
}

#[derive(Default, Clone, Copy)]
pub(super) struct DocumentScores {
    pub whole: Readings,
    pub best_chunk: Readings,
    pub second_chunk: f32,
}

struct Weighted {
    term: Term,
    rarity: f32,
    for_chunks: Readings,
    for_documents: Readings,
}

/// Also returns how rare each term that counted is among files.
pub(super) fn score(snapshot: &Snapshot, query: &Query) -> (Vec<Scores>, HashMap<Term, f32>) {
    // Counted over whole segments, so other worktrees' versions of a file count too. That changes no ratio much.
    let total = |count: fn(&Segment) -> usize| snapshot.segments.iter().map(|segment| count(segment)).sum();
    let (chunks, documents) = (total(|segment| segment.chunks().len()), total(|segment| segment.documents().len()));
    let weigh = |(&term, readings): (&Term, &Readings)| {
        let holders = snapshot.segments.iter().map(|segment| segment.postings(term));
        let (in_chunks, in_documents) =
            holders.fold((0, 0), |sum, found| (sum.0 + found.chunks, sum.1 + found.documents));
        let most_chunks = chunks as u32 / if readings[TITLE] > 0.0 { 6 } else { 16 };
        let too_common = query.terms.len() > 10 && in_chunks > MANY_POSTINGS.max(most_chunks);
        let scaled = |rarity: f32| readings.map(|weight| weight * rarity * (K1 + 1.0));
        let [for_chunks, for_documents] =
            [rarity(in_chunks as usize, chunks), rarity(in_documents as usize, documents)].map(scaled);
        (in_chunks > 0 && !too_common).then_some(Weighted {
            term,
            rarity: rarity(in_documents as usize, documents),
            for_chunks,
            for_documents,
        })
    };
    let terms: Vec<Weighted> = query.terms.par_iter().filter_map(weigh).collect();
    let means =
        [snapshot.chunk_count, snapshot.files.len()].map(|count| (snapshot.term_count as f32 / count as f32).max(1.0));
    let scores = snapshot.segments.par_iter().with_max_len(1).map(|segment| score_segment(segment, &terms, means));
    (scores.collect(), terms.iter().map(|weighted| (weighted.term, weighted.rarity)).collect())
}

fn score_segment(segment: &Segment, terms: &[Weighted], [mean_chunk, mean_document]: [f32; 2]) -> Scores {
    let (chunks, documents) = (segment.chunks(), segment.documents());
    let mut scores =
        Scores { chunks: vec![[0.0; 4]; chunks.len()], documents: vec![DocumentScores::default(); documents.len()] };
    let add = |sums: &mut Readings, weights: &Readings, count: u32, relative_length: f32| {
        let saturated = count as f32 / (count as f32 + K1 * (1.0 - B) + K1 * B * relative_length);
        sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight * saturated);
    };
    let (per_chunk_term, per_document_term) = (mean_chunk.recip(), mean_document.recip());
    for Weighted { term, for_chunks, for_documents, .. } in terms {
        let mut finish = |(document, count): (usize, u32)| {
            add(
                &mut scores.documents[document].whole,
                for_documents,
                count,
                documents[document].terms as f32 * per_document_term,
            );
        };
        let mut open = (0, 0);
        for (chunk, count) in segment.postings(*term) {
            let found = chunks[chunk];
            add(&mut scores.chunks[chunk], for_chunks, count, f32::from(found.terms) * per_chunk_term);
            if found.document as usize != open.0 {
                finish(std::mem::replace(&mut open, (found.document as usize, 0)));
            }
            open.1 += count;
        }
        finish(open);
    }
    for (chunk, readings) in chunks.iter().zip(&scores.chunks) {
        let document = &mut scores.documents[chunk.document as usize];
        document.second_chunk = document.second_chunk.max(document.best_chunk[WHOLE].min(readings[WHOLE]));
        document.best_chunk.iter_mut().zip(readings).for_each(|(best, score)| *best = best.max(*score));
    }
    scores
}

pub(super) fn rarity(holders: usize, total: usize) -> f32 {
    ((total.saturating_sub(holders) as f32 + 0.5) / (holders as f32 + 0.5)).ln_1p()
}
