//! BERT's tokenizer. It needs only the Unicode tables that `url` already brings, and stops reading at the cut.
//!
//! Unlike Hugging Face's, it takes a `[SEP]` in the text as plain text, which is what it is in source code.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use icu_normalizer::DecomposingNormalizerBorrowed;
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};
use serde::Deserialize;
use serde_json::Value;

use super::{TOKENIZER, damaged, unreadable, unsupported};

#[derive(Deserialize)]
struct Description<Model> {
    #[serde(default)]
    normalizer: Value,
    #[serde(default)]
    pre_tokenizer: Value,
    model: Model,
}

#[derive(Deserialize)]
struct Kind {
    r#type: String,
}

#[derive(Deserialize)]
struct Vocabulary {
    vocab: HashMap<String, u32>,
    unk_token: String,
    continuing_subword_prefix: String,
    max_input_chars_per_word: usize,
}

pub struct WordPiece {
    vocabulary: Vocabulary,
    lowercase: bool,
    strip_accents: bool,
    clean_text: bool,
    split_ideographs: bool,
    start: u32,
    end: u32,
    unknown: u32,
}

impl WordPiece {
    /// Every id that the tokenizer gives is below `vocab_size`.
    pub fn read(folder: &Path, vocab_size: usize) -> Result<Self, String> {
        let json = fs::read(folder.join(TOKENIZER)).map_err(|error| unreadable(TOKENIZER, &error))?;
        let Description::<Vocabulary> { normalizer, pre_tokenizer, model } =
            serde_json::from_slice(&json).map_err(|error| {
                match serde_json::from_slice::<Description<Kind>>(&json) {
                    Ok(other) if other.model.r#type != "WordPiece" => {
                        unsupported(format_args!("the {} tokenizer", other.model.r#type))
                    }
                    _ => damaged(TOKENIZER, error),
                }
            })?;
        if normalizer["type"] != "BertNormalizer" || pre_tokenizer["type"] != "BertPreTokenizer" {
            return Err(unsupported("a tokenizer that prepares text differently from BERT's"));
        }
        if model.vocab.values().any(|&id| id as usize >= vocab_size) {
            return Err(damaged(TOKENIZER, "it has more tokens than the model"));
        }
        let id =
            |token| model.vocab.get(token).copied().ok_or_else(|| damaged(TOKENIZER, format!("it has no {token}")));
        let flag = |name: &str, default| normalizer[name].as_bool().unwrap_or(default);
        let lowercase = flag("lowercase", true);
        Ok(Self {
            lowercase,
            strip_accents: flag("strip_accents", lowercase),
            clean_text: flag("clean_text", true),
            split_ideographs: flag("handle_chinese_chars", true),
            start: id("[CLS]")?,
            end: id("[SEP]")?,
            unknown: id(&model.unk_token)?,
            vocabulary: model,
        })
    }

    /// At most `limit` ids, counting the two that mark the start and the end.
    pub fn encode(&self, text: &str, limit: usize) -> Vec<u32> {
        let mut ids = vec![self.start];
        let cleaned = text.chars().filter(|&c| !(self.clean_text && is_noise(c)));
        if self.strip_accents {
            let decomposed = DecomposingNormalizerBorrowed::new_nfd().normalize_iter(cleaned);
            self.push_words(decomposed.filter(|&c| category(c) != GeneralCategory::NonspacingMark), limit, &mut ids);
        } else {
            self.push_words(cleaned, limit, &mut ids);
        }
        ids.truncate(limit - 1);
        ids.push(self.end);
        ids
    }

    fn push_words(&self, characters: impl Iterator<Item = char>, limit: usize, ids: &mut Vec<u32>) {
        let mut word = String::new();
        for c in characters.chain([' ']) {
            let stands_alone = is_punctuation(c) || (self.split_ideographs && is_ideograph(c));
            if stands_alone || c.is_whitespace() {
                self.push_pieces(&word, ids);
                word.clear();
                if stands_alone {
                    self.push_pieces(c.encode_utf8(&mut [0; 4]), ids);
                }
                if ids.len() >= limit {
                    return;
                }
            } else if self.lowercase {
                word.extend(c.to_lowercase());
            } else {
                word.push(c);
            }
        }
    }

    fn push_pieces(&self, word: &str, ids: &mut Vec<u32>) {
        if word.chars().count() > self.vocabulary.max_input_chars_per_word {
            return ids.push(self.unknown);
        }
        let before = ids.len();
        let (mut prefix, mut rest) = ("", word);
        while !rest.is_empty() {
            let Some((id, length)) = self.longest_piece(prefix, rest) else {
                ids.truncate(before);
                return ids.push(self.unknown);
            };
            ids.push(id);
            (prefix, rest) = (&self.vocabulary.continuing_subword_prefix, &rest[length..]);
        }
    }

    fn longest_piece(&self, prefix: &str, rest: &str) -> Option<(u32, usize)> {
        let mut piece = [prefix, rest].concat();
        while piece.len() > prefix.len() {
            if let Some(&id) = self.vocabulary.vocab.get(&piece) {
                return Some((id, piece.len() - prefix.len()));
            }
            piece.pop();
        }
        None
    }
}

fn category(c: char) -> GeneralCategory {
    CodePointMapData::<GeneralCategory>::new().get(c)
}

fn is_noise(c: char) -> bool {
    use GeneralCategory::{Control, Format, PrivateUse};
    c == char::REPLACEMENT_CHARACTER
        || (!matches!(c, '\t' | '\n' | '\r') && matches!(category(c), Control | Format | PrivateUse))
}

fn is_punctuation(c: char) -> bool {
    c.is_ascii_punctuation() || GeneralCategoryGroup::Punctuation.contains(category(c))
}

/// The ranges that BERT was trained to take one character at a time.
fn is_ideograph(c: char) -> bool {
    matches!(
        u32::from(c),
        0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x2A6DF | 0x2A700..=0x2CEAF | 0x2F800..=0x2FA1F
    )
}
