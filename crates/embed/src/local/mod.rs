//! The embedder that runs a model in this process.

mod bert;
mod config;
pub(crate) mod hub;
mod math;
mod model;
mod weights;
mod wordpiece;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::UNIX_EPOCH;

use shiftboss_core::Embedder;

use hub::Hub;
use model::{MAX_TOKENS, Model};

const CONFIG: &str = "config.json";
const POOLING: &str = "1_Pooling/config.json";
const MODULES: &str = "modules.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";

pub struct Local {
    name: String,
    cache: PathBuf,
    identity: OnceLock<String>,
    model: OnceLock<Model>,
    loading: Mutex<()>,
}

impl Embedder for Local {
    fn identity(&self) -> &str {
        self.identity.get_or_init(|| {
            let source = self.own_folder().map_or_else(|| self.name.clone(), |folder| fingerprint(&folder));
            format!("local:{MAX_TOKENS}:{source}")
        })
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, String> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        self.model()
            .and_then(|model| model.embed(texts))
            .map_err(|problem| format!("cannot use the embedding model `{}`: {problem}", self.name))
    }
}

impl Local {
    pub fn new(name: &str, cache: &Path) -> Self {
        Self {
            name: name.to_owned(),
            cache: cache.to_owned(),
            identity: OnceLock::new(),
            model: OnceLock::new(),
            loading: Mutex::new(()),
        }
    }

    fn own_folder(&self) -> Option<PathBuf> {
        fs::canonicalize(&self.name).ok().filter(|path| path.is_dir())
    }

    fn model(&self) -> Result<&Model, String> {
        let _one_at_a_time = self.loading.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(model) = self.model.get() {
            return Ok(model);
        }
        let folder = match self.own_folder() {
            Some(folder) => folder,
            None => Hub::from_vars(|name| std::env::var(name).ok()).folder_of(&self.name, &self.cache)?,
        };
        let model = Model::load(&folder).map_err(|problem| format!("in {}, {problem}", folder.display()))?;
        Ok(self.model.get_or_init(|| model))
    }
}

/// A folder's model can be replaced under the same name. Hashing the weights would cost more than loading them.
fn fingerprint(folder: &Path) -> String {
    let stamps = [CONFIG, POOLING, TOKENIZER, WEIGHTS].map(|file| {
        let metadata = fs::metadata(folder.join(file)).ok()?;
        let modified = metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
        Some(format!("{:x}-{:x}", metadata.len(), modified.as_nanos()))
    });
    format!("{}:{}", folder.display(), stamps.map(Option::unwrap_or_default).join(":"))
}

fn damaged(file: &str, cause: impl std::fmt::Display) -> String {
    format!("{file} cannot be used ({cause}); replace it, or delete it if it was downloaded")
}

fn unreadable(file: &str, error: &std::io::Error) -> String {
    format!("{file} cannot be read ({error}); a model needs {CONFIG}, {TOKENIZER} and {WEIGHTS}")
}

fn unsupported(what: impl std::fmt::Display) -> String {
    format!(
        "{what} is not supported; choose a BERT model such as sentence-transformers/all-MiniLM-L6-v2, \
         or serve this one from an embeddings endpoint"
    )
}
