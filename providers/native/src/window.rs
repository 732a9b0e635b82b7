//! Keeps a conversation inside the model's window.
//!
//! Nothing is touched until the window is full, and then much goes at once, because every change costs the vendor's
//! cache of all that follows it.

use std::ops::Range;

use shiftboss_core::text::clip_middle;

use crate::transcript::Entry;

/// The shares of a full window. The remaining 8% are the instructions' and the map's.
const CODE: f64 = 0.70;
const HISTORY: f64 = 0.22;
/// Held back for the answer.
const ANSWER: f64 = 0.125;
const MOST_FOR_ANSWER: f64 = 32_000.0;
/// Whatever a server reports, an estimate stays between these.
const BYTES_PER_TOKEN: Range<f64> = 1.5..4.0;
const SHORTEST_OUTPUT: usize = 1000;
const DROPPED: &str = "[dropped to make room; ask again if you need it]\n";

pub struct Window {
    tokens: f64,
    bytes_per_token: f64,
    /// What the instructions and the tools take.
    pub fixed_bytes: usize,
}

impl Window {
    pub fn new(tokens: usize) -> Self {
        Self { tokens: tokens as f64, bytes_per_token: 3.3, fixed_bytes: 0 }
    }

    pub fn tokens_in(&self, entries: &[Entry]) -> usize {
        (self.bytes_of(entries) as f64 / self.bytes_per_token) as usize
    }

    pub fn is_full(&self, entries: &[Entry]) -> bool {
        self.bytes_of(entries) > self.share(1.0)
    }

    /// Corrects the estimate by what the server counted for `entries`.
    pub fn calibrate(&mut self, entries: &[Entry], input_tokens: u64) {
        if input_tokens > 0 {
            let measured = self.bytes_of(entries) as f64 / input_tokens as f64;
            self.bytes_per_token = measured.clamp(BYTES_PER_TOKEN.start, BYTES_PER_TOKEN.end);
        }
    }

    pub fn limit(&mut self, tokens: usize) {
        self.tokens = self.tokens.min(tokens as f64);
    }

    /// The server refused `entries` as too long, so from now on they are, whatever size it named.
    pub fn overflowed(&mut self, entries: &[Entry], named: Option<usize>) {
        self.limit(named.filter(|tokens| *tokens > 0).unwrap_or(usize::MAX));
        if !self.is_full(entries) {
            self.limit(self.tokens_in(entries) * 9 / 10);
        }
    }

    /// The bytes that the summary of a long history may take.
    pub fn summary_bytes(&self) -> usize {
        self.share(HISTORY / 4.0)
    }

    /// The bytes of history that a request for a summary may hold.
    pub fn digest_bytes(&self) -> usize {
        self.share(0.7)
    }

    /// Drops the oldest output until code fills half of its share, and other output a quarter of the history's.
    /// What the model has not yet seen stays.
    pub fn drop_old_output(&self, entries: &mut [Entry]) {
        let mut room = [self.share(HISTORY / 4.0), self.share(CODE / 2.0)];
        let seen = entries.iter().rposition(|entry| matches!(entry, Entry::Reply(_))).unwrap_or_default();
        for (place, entry) in entries.iter_mut().enumerate().rev() {
            for (text, is_code) in outputs(entry) {
                let left = &mut room[usize::from(is_code)];
                if text.len() > (*left).max(2 * DROPPED.len()) && place < seen {
                    (*text, *left) = (DROPPED.into(), 0);
                }
                *left = left.saturating_sub(text.len());
            }
        }
    }

    /// The entries to replace with a summary, if the history is over its share even without its output. The first
    /// prompt stays, and so do the latest steps.
    pub fn to_summarise(&self, entries: &mut [Entry]) -> Option<Range<usize>> {
        let output: usize = entries
            .iter_mut()
            .skip(1)
            .flat_map(outputs)
            .map(|(text, _)| text.len().saturating_sub(2 * DROPPED.len()))
            .sum();
        let history = entries.iter().skip(1).map(Entry::bytes).sum::<usize>() - output;
        if history <= self.share(HISTORY) && !self.is_full(entries) {
            return None;
        }
        let (mut room, mut kept) = (self.share(HISTORY / 2.0), None);
        for (place, entry) in entries.iter().enumerate().rev() {
            room = room.saturating_sub(entry.bytes());
            // Results are never parted from their calls.
            if !matches!(entry, Entry::Results(_)) && (room > 0 || kept.is_none()) {
                kept = Some(place);
            }
        }
        kept.filter(|kept| *kept > 2).map(|kept| 1..kept)
    }

    /// The last resort: cuts the longest outputs, new ones too. What the user wrote is never cut.
    pub fn clip_output(&self, entries: &mut [Entry]) {
        while self.is_full(entries) {
            let longest = entries.iter_mut().flat_map(outputs).map(|(text, _)| text).max_by_key(|text| text.len());
            let Some(text) = longest.filter(|text| text.len() > SHORTEST_OUTPUT) else { return };
            *text = clip_middle(text, text.len() * 2 / 3).into_owned();
        }
    }

    fn bytes_of(&self, entries: &[Entry]) -> usize {
        self.fixed_bytes + entries.iter().map(Entry::bytes).sum::<usize>()
    }

    fn share(&self, part: f64) -> usize {
        (part * (self.tokens - (ANSWER * self.tokens).min(MOST_FOR_ANSWER)) * self.bytes_per_token) as usize
    }
}

/// Each text that could be had again, and whether it is code.
fn outputs(entry: &mut Entry) -> Vec<(&mut String, bool)> {
    match entry {
        Entry::Prompt(prompt) => vec![(&mut prompt.excerpts, true)],
        Entry::Reply(_) => Vec::new(),
        Entry::Results(outcomes) => outcomes.iter_mut().map(|outcome| (&mut outcome.text, outcome.is_code)).collect(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::Map;
    use shiftboss_core::Prompt;

    use super::*;
    use crate::transcript::{Content, Outcome, Part};

    fn step(talk: usize, output: usize, is_code: bool) -> [Entry; 2] {
        let outcome =
            Outcome { id: "1".into(), name: "tool".into(), ok: true, text: "x\n".repeat(output / 2), is_code };
        [
            Entry::Reply(vec![Part { content: Content::Text("y".repeat(talk)), extra: Map::new() }]),
            Entry::Results(vec![outcome]),
        ]
    }

    fn task() -> Entry {
        Entry::Prompt(Prompt { excerpts: "code\n".repeat(1000), text: "the task".into(), ..Prompt::default() })
    }

    #[test]
    fn the_oldest_output_goes_first_and_code_keeps_the_larger_share() {
        let window = Window::new(128_000);
        let mut entries = vec![task()];
        entries.extend((0..40).flat_map(|n| step(10, 10_000, n % 2 == 0)));
        assert!(window.is_full(&entries));
        window.drop_old_output(&mut entries);
        let kept = |code: bool| -> String {
            let outputs =
                entries.iter().filter_map(|entry| if let Entry::Results(all) = entry { all.first() } else { None });
            outputs
                .filter(|outcome| outcome.is_code == code)
                .map(|outcome| if outcome.text == DROPPED { '-' } else { '#' })
                .collect()
        };
        assert_eq!([kept(true), kept(false)], ["--------############", "------------------##"]);
        assert_eq!(window.to_summarise(&mut entries), None);
    }

    #[test]
    fn an_overflow_always_leaves_the_refused_request_too_large() {
        let entries = [task()];
        for named in [None, Some(1000), Some(1_000_000)] {
            let mut window = Window::new(128_000);
            window.overflowed(&entries, named);
            assert!(window.is_full(&entries));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 48, ..ProptestConfig::default() })]

        #[test]
        fn any_conversation_is_made_to_fit_with_its_task_and_its_pairs(
            tokens in 4000usize..40_000,
            steps in prop::collection::vec((0usize..3000, 0usize..30_000, any::<bool>()), 1..80),
        ) {
            let (window, mut entries) = (Window::new(tokens), vec![task()]);
            for (talk, output, is_code) in steps {
                entries.extend(step(talk, output, is_code));
                if window.is_full(&entries) {
                    window.drop_old_output(&mut entries);
                    if let Some(range) = window.to_summarise(&mut entries) {
                        entries.splice(range, [Entry::Prompt("s".repeat(window.summary_bytes()).into())]);
                    }
                    window.clip_output(&mut entries);
                }
                prop_assert!(!window.is_full(&entries));
                prop_assert!(matches!(&entries[0], Entry::Prompt(prompt) if prompt.text == "the task"));
                prop_assert!(entries.windows(2).all(|pair| matches!(pair[0], Entry::Reply(_)) == matches!(pair[1], Entry::Results(_))));
            }
        }
    }
}
