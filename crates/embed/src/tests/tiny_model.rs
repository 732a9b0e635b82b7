//! A one-layer BERT with arbitrary weights, small enough to write in each test.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};
use tempfile::TempDir;

const WIDTH: usize = 8;
const INNER: usize = 12;
const TOKENS: [&str; 9] = ["[UNK]", "[CLS]", "[SEP]", "red", "green", "cafe", "##s", ",", "中"];

pub fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    write_json(folder.path(), "config.json", &config());
    let vocab: Map<_, _> = TOKENS.iter().enumerate().map(|(id, token)| (token.to_string(), id.into())).collect();
    let tokenizer = json!({
        "normalizer": { "type": "BertNormalizer", "lowercase": true },
        "pre_tokenizer": { "type": "BertPreTokenizer" },
        "model": { "vocab": vocab, "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100 },
    });
    write_json(folder.path(), "tokenizer.json", &tokenizer);
    fs::write(folder.path().join("model.safetensors"), weights(0)).unwrap();
    folder
}

pub fn config() -> Value {
    json!({
        "model_type": "bert", "hidden_size": WIDTH, "intermediate_size": INNER, "num_attention_heads": 2,
        "num_hidden_layers": 1, "max_position_embeddings": 200, "vocab_size": TOKENS.len(), "type_vocab_size": 2,
    })
}

pub fn write_json(folder: &Path, file: &str, json: &Value) {
    let path = folder.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, json.to_string()).unwrap();
}

/// The numbers start `misalignment` bytes past a multiple of eight.
pub fn weights(misalignment: usize) -> Vec<u8> {
    let tables = [("word", TOKENS.len()), ("position", 200), ("token_type", 2)];
    let mut shapes =
        tables.map(|(name, rows)| (format!("embeddings.{name}_embeddings.weight"), vec![rows, WIDTH])).to_vec();
    for (name, shape) in [
        ("embeddings.LayerNorm", vec![WIDTH]),
        ("encoder.layer.0.attention.self.query", vec![WIDTH, WIDTH]),
        ("encoder.layer.0.attention.self.key", vec![WIDTH, WIDTH]),
        ("encoder.layer.0.attention.self.value", vec![WIDTH, WIDTH]),
        ("encoder.layer.0.attention.output.dense", vec![WIDTH, WIDTH]),
        ("encoder.layer.0.attention.output.LayerNorm", vec![WIDTH]),
        ("encoder.layer.0.intermediate.dense", vec![INNER, WIDTH]),
        ("encoder.layer.0.output.dense", vec![WIDTH, INNER]),
        ("encoder.layer.0.output.LayerNorm", vec![WIDTH]),
    ] {
        shapes.extend([(format!("{name}.bias"), vec![shape[0]]), (format!("{name}.weight"), shape)]);
    }
    let (mut header, mut data) = (Map::new(), Vec::new());
    for (name, shape) in shapes {
        let start = data.len();
        data.extend((0..shape.iter().product()).flat_map(|n: usize| ((start + n * n) as f32).sin().to_le_bytes()));
        header.insert(name, json!({ "dtype": "F32", "shape": shape, "data_offsets": [start, data.len()] }));
    }
    let mut header = serde_json::to_vec(&header).unwrap();
    header.resize(header.len().next_multiple_of(8) + misalignment, b' ');
    [&(header.len() as u64).to_le_bytes()[..], &header, &data].concat()
}
