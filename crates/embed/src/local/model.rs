//! From texts to vectors: tokens, batches spread over the cores, and pooling.

use std::num::NonZero;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::thread;

use super::bert::{Bert, Scratch};
use super::config::{Config, Pooling};
use super::weights::Weights;
use super::wordpiece::WordPiece;
use super::{WEIGHTS, damaged, math};
use crate::vector;

pub const MAX_TOKENS: usize = 128;
/// Enough rows to pay for repacking the weights at each product, and few enough to stay in the processor's cache.
const BATCH_TOKENS: usize = 512;

pub struct Model {
    tokenizer: WordPiece,
    bert: Bert,
    pooling: Pooling,
    token_limit: usize,
}

impl Model {
    pub fn load(folder: &Path) -> Result<Self, String> {
        let config = Config::read(folder)?;
        Ok(Self {
            tokenizer: WordPiece::read(folder, config.vocab_size)?,
            bert: Bert::new(&config, &Weights::open(&folder.join(WEIGHTS))?)?,
            pooling: config.pooling,
            token_limit: MAX_TOKENS.min(config.max_position_embeddings),
        })
    }

    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, String> {
        let texts: Vec<_> = texts.iter().map(|text| self.tokenizer.encode(text, self.token_limit)).collect();
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let batches = batches(&texts, cores);
        let mut pooled = vec![Vec::new(); batches.len()];
        let queue = Mutex::new(batches.iter().zip(&mut pooled));
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || {
            let mut scratch = Scratch::default();
            while let Some((batch, vectors)) = next() {
                *vectors = self.pool(batch, &mut scratch);
            }
        };
        thread::scope(|scope| {
            for _ in 1..cores.min(batches.len()) {
                scope.spawn(work);
            }
            work();
        });
        let vectors: Option<_> = pooled.into_iter().flatten().map(vector::normalised).collect();
        vectors.ok_or_else(|| damaged(WEIGHTS, "it gives vectors that are zero or not finite"))
    }

    /// A sum stands for the mean, since the vectors are normalised afterwards.
    fn pool(&self, batch: &[Vec<u32>], scratch: &mut Scratch) -> Vec<Vec<f32>> {
        let mut states = self.bert.forward(batch, scratch);
        let pool_text = |ids: &Vec<u32>| {
            let mut vector = states.next().unwrap_or_default().to_vec();
            for state in states.by_ref().take(ids.len() - 1) {
                if let Pooling::Mean = self.pooling {
                    math::add(&mut vector, state);
                }
            }
            vector
        };
        batch.iter().map(pool_text).collect()
    }
}

/// Runs of texts with about as many tokens each. They shrink towards the end, so that the cores finish together.
fn batches(mut texts: &[Vec<u32>], cores: usize) -> Vec<&[Vec<u32>]> {
    let mut tokens_left: usize = texts.iter().map(Vec::len).sum();
    let mut batches = Vec::new();
    while !texts.is_empty() {
        let wanted = (tokens_left / cores).clamp(MAX_TOKENS, BATCH_TOKENS);
        let (mut count, mut tokens) = (0, 0);
        while count < texts.len() && tokens < wanted {
            tokens += texts[count].len();
            count += 1;
        }
        batches.push(&texts[..count]);
        texts = &texts[count..];
        tokens_left -= tokens;
    }
    batches
}
