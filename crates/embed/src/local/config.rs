//! A model's description of itself, and whether it is one that this crate can run.

use std::path::Path;
use std::{fs, io};

use serde::Deserialize;
use serde_json::Value;

use super::{CONFIG, MODULES, POOLING, damaged, unreadable, unsupported};

#[derive(Deserialize)]
pub struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_attention_heads: usize,
    pub num_hidden_layers: usize,
    pub max_position_embeddings: usize,
    pub vocab_size: usize,
    pub type_vocab_size: usize,
    pub layer_norm_eps: Option<f32>,
    #[serde(skip)]
    pub pooling: Pooling,
}

#[derive(Clone, Copy, Default)]
pub enum Pooling {
    #[default]
    Mean,
    FirstToken,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self, String> {
        let json = read_json(folder, CONFIG)?.ok_or_else(|| unreadable(CONFIG, &io::ErrorKind::NotFound.into()))?;
        for (setting, known) in
            [("model_type", "bert"), ("hidden_act", "gelu"), ("position_embedding_type", "absolute")]
        {
            if let Some(other) = json[setting].as_str().filter(|value| *value != known) {
                return Err(unsupported(format_args!("the {setting} `{other}`")));
            }
        }
        let config: Self = serde_json::from_value(json).map_err(|error| damaged(CONFIG, error))?;
        if [config.hidden_size, config.intermediate_size, config.type_vocab_size].contains(&0)
            || !config.hidden_size.is_multiple_of(config.num_attention_heads)
            || config.max_position_embeddings < 2
        {
            return Err(damaged(CONFIG, "its sizes do not fit together"));
        }
        check_modules(folder)?;
        Ok(Self { pooling: read_pooling(folder)?, ..config })
    }
}

/// Skipping a stage such as `Dense` would give wrong vectors without a sign.
fn check_modules(folder: &Path) -> Result<(), String> {
    let modules = read_json(folder, MODULES)?.unwrap_or_default();
    modules
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|module| module["type"].as_str()?.rsplit('.').next())
        .find(|kind| !["Transformer", "Pooling", "Normalize"].contains(kind))
        .map_or(Ok(()), |kind| Err(unsupported(format_args!("the module `{kind}`"))))
}

fn read_pooling(folder: &Path) -> Result<Pooling, String> {
    let Some(json) = read_json(folder, POOLING)? else { return Ok(Pooling::Mean) };
    let flags = json.as_object().into_iter().flatten().filter(|(_, on)| **on == true);
    let modes: Vec<_> = match json["pooling_mode"].as_str() {
        Some(mode) => vec![mode],
        None => flags.filter_map(|(flag, _)| flag.strip_prefix("pooling_mode_")).collect(),
    };
    match modes[..] {
        ["mean" | "mean_tokens"] => Ok(Pooling::Mean),
        ["cls" | "cls_token"] => Ok(Pooling::FirstToken),
        _ => Err(unsupported(format_args!("pooling by {modes:?}"))),
    }
}

fn read_json(folder: &Path, file: &str) -> Result<Option<Value>, String> {
    match fs::read(folder.join(file)) {
        Ok(bytes) => serde_json::from_slice(&bytes).map(Some).map_err(|error| damaged(file, error)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(unreadable(file, &error)),
    }
}
