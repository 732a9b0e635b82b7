use std::borrow::Cow;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use serde_json::Value;

/// Shorter values are placeholders such as `none`, and replacing them would mangle ordinary text.
const SHORTEST_SECRET: usize = 8;
/// What people give to a local server that wants no key.
const PLACEHOLDERS: &[&str] = &["placeholder", "not-needed", "lm-studio", "anything"];

/// Replaces known secret values in text. Clones share what they know.
#[derive(Clone, Default)]
pub struct Scrubber {
    /// Longest first, so that a secret which contains another is replaced whole.
    secrets: Arc<RwLock<Vec<String>>>,
    parent: Option<Box<Self>>,
}

impl Scrubber {
    pub const MARK: &str = "[redacted]";

    /// One that starts empty and tells this one what it learns. A word that is one project's password is plain text in
    /// another, but the log is for all.
    #[must_use]
    pub fn child(&self) -> Self {
        Self { secrets: Arc::default(), parent: Some(self.clone().into()) }
    }

    pub fn add(&self, secret: &str) {
        self.parent.iter().for_each(|parent| parent.add(secret));
        let mut secrets = self.secrets.write().unwrap_or_else(PoisonError::into_inner);
        if secret.len() >= SHORTEST_SECRET
            && !PLACEHOLDERS.contains(&secret)
            && !secrets.iter().any(|known| known == secret)
        {
            let place = secrets.partition_point(|known| known.len() > secret.len());
            secrets.insert(place, secret.to_owned());
        }
    }

    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.known().iter().fold(Cow::Borrowed(text), |text, secret| {
            if text.contains(secret) { Cow::Owned(text.replace(secret, Self::MARK)) } else { text }
        })
    }

    /// Leaves bytes that are not UTF-8 as they are.
    pub fn scrub_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        bytes.utf8_chunks().flat_map(|chunk| [self.scrub(chunk.valid()).as_bytes(), chunk.invalid()].concat()).collect()
    }

    pub fn finds_in(&self, text: &str) -> bool {
        self.known().iter().any(|secret| text.contains(secret))
    }

    /// Scrubs every string in `value`, and says whether any changed.
    pub fn scrub_json(&self, value: &mut Value) -> bool {
        match value {
            Value::String(text) => match self.scrub(text) {
                Cow::Owned(scrubbed) => {
                    *text = scrubbed;
                    true
                }
                Cow::Borrowed(_) => false,
            },
            Value::Array(items) => items.iter_mut().filter_map(|item| self.scrub_json(item).then_some(())).count() > 0,
            Value::Object(map) => map.values_mut().filter_map(|item| self.scrub_json(item).then_some(())).count() > 0,
            _ => false,
        }
    }

    fn known(&self) -> RwLockReadGuard<'_, Vec<String>> {
        self.secrets.read().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Scrubs text that arrives in pieces, where a secret may be split between two of them.
#[derive(Default)]
pub struct ScrubbedStream {
    held: String,
}

impl ScrubbedStream {
    /// Returns what is safe to show now, holding back an ending that could be the start of a secret.
    pub fn push(&mut self, scrubber: &Scrubber, piece: &str) -> String {
        self.held.push_str(piece);
        let mut text = scrubber.scrub(&self.held).into_owned();
        let secrets = scrubber.known();
        let earliest = text.len().saturating_sub(secrets.first().map_or(0, String::len));
        let split = (earliest..text.len())
            .find(|&at| text.get(at..).is_some_and(|ending| secrets.iter().any(|secret| secret.starts_with(ending))))
            .unwrap_or(text.len());
        self.held = text.split_off(split);
        text
    }

    pub fn finish(&mut self) -> String {
        std::mem::take(&mut self.held)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_secret_inside_another_is_replaced_whole_and_placeholders_stay() {
        let scrubber = Scrubber::default();
        for secret in ["sk-12345678", "sk-12345678-longer", "none"] {
            scrubber.add(secret);
        }
        assert_eq!(scrubber.scrub("sk-12345678-longer, sk-12345678, none"), "[redacted], [redacted], none");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_stream_gives_the_same_text_however_it_is_split(
            parts in prop::collection::vec(prop::sample::select(vec!["sk-sk-é12345", "sk-", "é", " and ", "s"]), 0..12),
            size in 1usize..9,
        ) {
            let scrubber = Scrubber::default();
            scrubber.add("sk-sk-é12345");
            let whole = parts.concat();
            let characters: Vec<char> = whole.chars().collect();
            let mut stream = ScrubbedStream::default();
            let mut shown: String =
                characters.chunks(size).map(|piece| stream.push(&scrubber, &String::from_iter(piece))).collect();
            shown += &stream.finish();
            prop_assert_eq!(shown, scrubber.scrub(&whole));
        }
    }
}
