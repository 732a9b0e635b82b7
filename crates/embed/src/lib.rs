//! The two [`Embedder`]s behind semantic matching: a model run in this process, and an OpenAI-compatible endpoint.
//!
//! Making one does no I/O. The first `embed` does the setting up, and a failure is tried afresh by the next.

mod endpoint;
mod http;
mod local;
#[cfg(test)]
mod tests;
mod vector;

use std::path::Path;

use shiftboss_core::{Embedder, Secret};
use url::Url;

/// A BERT sentence-transformers model, run on the CPU. Texts are cut at 128 tokens.
///
/// `model` is a folder, or a Hugging Face name such as `sentence-transformers/all-MiniLM-L6-v2`. A named model that is
/// not in Hugging Face's own cache is downloaded to `cache/models/`, as `HF_ENDPOINT`, `HF_TOKEN` and `HF_HUB_OFFLINE`
/// direct.
pub fn local(model: &str, cache: &Path) -> Box<dyn Embedder> {
    Box::new(local::Local::new(model, cache))
}

/// A server that answers `POST {base_url}/embeddings` as OpenAI does. Texts are cut at 8,000 bytes.
pub fn endpoint(base_url: &Url, model: &str, key: Option<Secret>) -> Box<dyn Embedder> {
    Box::new(endpoint::Endpoint::new(base_url, model, key))
}
