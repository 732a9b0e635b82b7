use std::fs;

use serde_json::json;
use shiftboss_core::Embedder;
use tempfile::TempDir;

use super::tiny_model::{self, write_json};
use super::{assert_fails, dot};

fn open(folder: &TempDir) -> Box<dyn Embedder> {
    crate::local(folder.path().to_str().unwrap(), &folder.path().join("cache"))
}

fn embed(folder: &TempDir, text: &str) -> Result<Vec<f32>, String> {
    Ok(open(folder).embed(&[text])?.remove(0))
}

#[test]
fn a_vector_does_not_depend_on_its_batch() {
    let folder = tiny_model::folder();
    let texts: Vec<_> = (0..30).map(|n| "red green, ".repeat(n * 7 % 50)).collect();
    let together = open(&folder).embed(&texts.iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
    assert_eq!(together.len(), texts.len());
    for (text, vector) in texts.iter().zip(together) {
        assert!((dot(&vector, &embed(&folder, text).unwrap()) - 1.0).abs() < 1e-6);
    }
}

#[test]
fn text_is_split_as_bert_splits_it() {
    let folder = tiny_model::folder();
    assert_eq!(embed(&folder, "RED,Caf\u{200b}és\tgreen中").unwrap(), embed(&folder, "red , cafes green 中").unwrap());
    assert_eq!(embed(&folder, "redx").unwrap(), embed(&folder, "blue").unwrap());
    assert_ne!(embed(&folder, "reds").unwrap(), embed(&folder, "blue").unwrap());
}

#[test]
fn text_is_cut_at_128_tokens() {
    let folder = tiny_model::folder();
    let ending = |words, last| embed(&folder, &("red ".repeat(words) + last)).unwrap();
    assert_ne!(ending(125, "green"), ending(125, "cafe"));
    assert_eq!(ending(126, "green"), ending(126, "cafe"));
}

#[test]
fn the_pooling_file_changes_the_vectors_and_the_identity() {
    let folder = tiny_model::folder();
    let (mean, identity) = (embed(&folder, "red").unwrap(), open(&folder).identity().to_owned());
    write_json(folder.path(), "1_Pooling/config.json", &json!({ "pooling_mode_mean_tokens": true }));
    assert_eq!(embed(&folder, "red").unwrap(), mean);
    write_json(folder.path(), "1_Pooling/config.json", &json!({ "pooling_mode_cls_token": true }));
    assert_ne!(embed(&folder, "red").unwrap(), mean);
    assert_ne!(open(&folder).identity(), identity);
}

#[test]
fn misaligned_weights_give_the_same_vectors() {
    let folder = tiny_model::folder();
    let aligned = embed(&folder, "red").unwrap();
    fs::write(folder.path().join("model.safetensors"), tiny_model::weights(1)).unwrap();
    assert_eq!(embed(&folder, "red").unwrap(), aligned);
}

#[test]
fn models_that_cannot_run_are_refused_with_the_reason() {
    let config_with = |setting: &str, value| {
        let mut config = tiny_model::config();
        config[setting] = value;
        config
    };
    for (file, json, expected) in [
        ("config.json", json!({ "model_type": "mpnet" }), "`mpnet` is not supported"),
        ("config.json", config_with("num_attention_heads", json!(0)), "sizes do not fit"),
        ("config.json", config_with("hidden_size", json!(16)), "does not have the shape"),
        ("config.json", config_with("vocab_size", json!(3)), "more tokens than the model"),
        ("tokenizer.json", json!({ "model": { "type": "Unigram", "vocab": [] } }), "Unigram tokenizer"),
        ("1_Pooling/config.json", json!({ "pooling_mode_max_tokens": true }), "max_tokens"),
        ("modules.json", json!([{ "type": "sentence_transformers.models.Dense" }]), "`Dense` is not supported"),
        ("model.safetensors", json!("a pointer to the real file"), "not a safetensors file"),
    ] {
        let folder = tiny_model::folder();
        write_json(folder.path(), file, &json);
        assert_fails(embed(&folder, "red"), expected);
    }
}

#[test]
fn a_failed_load_is_tried_again() {
    let folder = tiny_model::folder();
    let (embedder, path, weights) = (open(&folder), folder.path().join("model.safetensors"), tiny_model::weights(0));
    fs::write(&path, &weights[..weights.len() - 1]).unwrap();
    assert_fails(embedder.embed(&["red"]), "cut short");
    fs::write(&path, weights).unwrap();
    assert_eq!(embedder.embed(&["red"]).unwrap().len(), 1);
}
