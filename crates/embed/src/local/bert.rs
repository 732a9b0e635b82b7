//! BERT's forward pass. The texts of a batch lie end to end, one row a token, so no work goes on padding.

use super::config::Config;
use super::math::{self, Matrix};
use super::weights::{Tensor, Weights};

pub struct Bert {
    width: usize,
    heads: usize,
    words: Tensor,
    positions: Tensor,
    token_types: Tensor,
    input_norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: Norm,
    expand: Linear,
    contract: Linear,
    output_norm: Norm,
}

struct Linear {
    weight: Tensor,
    bias: Tensor,
    inputs: usize,
}

struct Norm {
    weight: Tensor,
    bias: Tensor,
    epsilon: f32,
}

/// One thread's working memory, kept from batch to batch.
#[derive(Default)]
pub struct Scratch {
    states: Vec<f32>,
    queries: Vec<f32>,
    keys: Vec<f32>,
    values: Vec<f32>,
    scores: Vec<f32>,
    attended: Vec<f32>,
    expanded: Vec<f32>,
}

impl Bert {
    pub fn new(config: &Config, weights: &Weights) -> Result<Self, String> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let table = |name: &str, rows| weights.tensor(&format!("embeddings.{name}_embeddings.weight"), &[rows, width]);
        let norm = |name: &str| -> Result<_, String> {
            Ok(Norm {
                weight: weights.tensor(&format!("{name}.LayerNorm.weight"), &[width])?,
                bias: weights.tensor(&format!("{name}.LayerNorm.bias"), &[width])?,
                epsilon: config.layer_norm_eps.unwrap_or(1e-12),
            })
        };
        let layer = |number| -> Result<_, String> {
            let linear = |name: &str, inputs, outputs| -> Result<_, String> {
                Ok(Linear {
                    weight: weights.tensor(&format!("encoder.layer.{number}.{name}.weight"), &[outputs, inputs])?,
                    bias: weights.tensor(&format!("encoder.layer.{number}.{name}.bias"), &[outputs])?,
                    inputs,
                })
            };
            Ok(Layer {
                query: linear("attention.self.query", width, width)?,
                key: linear("attention.self.key", width, width)?,
                value: linear("attention.self.value", width, width)?,
                attention_output: linear("attention.output.dense", width, width)?,
                attention_norm: norm(&format!("encoder.layer.{number}.attention.output"))?,
                expand: linear("intermediate.dense", width, inner)?,
                contract: linear("output.dense", inner, width)?,
                output_norm: norm(&format!("encoder.layer.{number}.output"))?,
            })
        };
        Ok(Self {
            width,
            heads: config.num_attention_heads,
            words: table("word", config.vocab_size)?,
            positions: table("position", config.max_position_embeddings)?,
            token_types: table("token_type", config.type_vocab_size)?,
            input_norm: norm("embeddings")?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_, _>>()?,
        })
    }

    /// The final state of each token of each text, in order.
    pub fn forward<'a>(&self, texts: &[Vec<u32>], scratch: &'a mut Scratch) -> std::slice::ChunksExact<'a, f32> {
        self.look_up(texts, &mut scratch.states);
        for layer in &self.layers {
            layer.query.apply(&scratch.states, &mut scratch.queries);
            layer.key.apply(&scratch.states, &mut scratch.keys);
            layer.value.apply(&scratch.states, &mut scratch.values);
            self.attend(texts, scratch);
            layer.attention_output.add_to(&scratch.attended, &mut scratch.states);
            layer.attention_norm.apply(&mut scratch.states);

            layer.expand.apply(&scratch.states, &mut scratch.expanded);
            math::gelu(&mut scratch.expanded);
            layer.contract.add_to(&scratch.expanded, &mut scratch.states);
            layer.output_norm.apply(&mut scratch.states);
        }
        scratch.states.chunks_exact(self.width)
    }

    fn look_up(&self, texts: &[Vec<u32>], states: &mut Vec<f32>) {
        states.clear();
        for (position, &id) in texts.iter().flat_map(|ids| ids.iter().enumerate()) {
            let start = states.len();
            states.extend_from_slice(&self.words[id as usize * self.width..][..self.width]);
            math::add(&mut states[start..], &self.positions[position * self.width..]);
            math::add(&mut states[start..], &self.token_types);
        }
        self.input_norm.apply(states);
    }

    fn attend(&self, texts: &[Vec<u32>], scratch: &mut Scratch) {
        let Scratch { queries, keys, values, scores, attended, .. } = scratch;
        let head_width = self.width / self.heads;
        attended.resize(values.len(), 0.0);
        let mut text_start = 0;
        for tokens in texts.iter().map(Vec::len) {
            scores.resize(tokens * tokens, 0.0);
            for start in (0..self.heads).map(|head| text_start + head * head_width) {
                let [queries, keys, values] =
                    [&*queries, &*keys, &*values].map(|all| Matrix::new(&all[start..], tokens, head_width, self.width));
                math::multiply(queries, keys.transposed(), 0.0, scores, tokens);
                math::softmax(scores, tokens, (head_width as f32).sqrt().recip());
                let shares = Matrix::new(scores, tokens, tokens, tokens);
                math::multiply(shares, values, 0.0, &mut attended[start..], self.width);
            }
            text_start += tokens * self.width;
        }
    }
}

impl Linear {
    fn apply(&self, input: &[f32], output: &mut Vec<f32>) {
        output.clear();
        (0..input.len() / self.inputs).for_each(|_| output.extend_from_slice(&self.bias));
        self.add_product(input, output);
    }

    fn add_to(&self, input: &[f32], residual: &mut [f32]) {
        residual.chunks_exact_mut(self.bias.len()).for_each(|row| math::add(row, &self.bias));
        self.add_product(input, residual);
    }

    fn add_product(&self, input: &[f32], output: &mut [f32]) {
        let input = Matrix::new(input, input.len() / self.inputs, self.inputs, self.inputs);
        let weight = Matrix::new(&self.weight, self.bias.len(), self.inputs, self.inputs);
        math::multiply(input, weight.transposed(), 1.0, output, self.bias.len());
    }
}

impl Norm {
    fn apply(&self, rows: &mut [f32]) {
        math::layer_norm(rows, &self.weight, &self.bias, self.epsilon);
    }
}
