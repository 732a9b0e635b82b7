//! Finds the files of a model with a Hugging Face name, and downloads them if they are not on this machine.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::{Client, Response};
use serde::de::IgnoredAny;
use shiftboss_core::Secret;
use url::Url;

use super::config::Config;
use super::weights::Weights;
use super::wordpiece::WordPiece;
use super::{CONFIG, MODULES, POOLING, TOKENIZER, WEIGHTS};
use crate::http;

const REQUIRED: [&str; 3] = [CONFIG, TOKENIZER, WEIGHTS];
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Hub {
    endpoint: String,
    token: Option<Secret>,
    offline: bool,
    shared_cache: Option<PathBuf>,
    patience: Duration,
}

impl Hub {
    /// Reads the variables that Hugging Face's own clients do.
    pub fn from_vars(lookup: impl Fn(&str) -> Option<String>) -> Self {
        let var = |name| lookup(name).filter(|value| !value.is_empty());
        let below = |name, path| var(name).map(|folder| Path::new(&folder).join(path));
        let seconds = var("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse::<u32>().ok());
        Self {
            endpoint: var("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            token: var("HF_TOKEN").map(|token| Secret::new(token.trim())),
            offline: var("HF_HUB_OFFLINE").is_some_and(|on| ["1", "true", "yes", "on"].contains(&&*on.to_lowercase())),
            shared_cache: var("HF_HUB_CACHE")
                .map(PathBuf::from)
                .or_else(|| below("HF_HOME", "hub"))
                .or_else(|| below("XDG_CACHE_HOME", "huggingface/hub"))
                .or_else(|| below("HOME", ".cache/huggingface/hub")),
            patience: seconds.map_or(PATIENCE, |seconds| Duration::from_secs(seconds.into())),
        }
    }

    pub fn folder_of(&self, name: &str, cache: &Path) -> Result<PathBuf, String> {
        if !is_hub_name(name) {
            return Err("it is neither a folder nor a Hugging Face name; give a folder's path, or `owner/model`".into());
        }
        let flat_name = name.replace('/', "--");
        let folder = cache.join("models").join(&flat_name);
        if is_complete(&folder) {
            return Ok(folder);
        }
        if let Some(snapshot) = self.shared_snapshot(&flat_name) {
            return Ok(snapshot);
        }
        if self.offline {
            return Err("it is not downloaded and HF_HUB_OFFLINE is set; unset that, or give a folder's path".into());
        }
        http::outside_runtime(|| self.download(name, &folder))?;
        Ok(folder)
    }

    fn shared_snapshot(&self, flat_name: &str) -> Option<PathBuf> {
        let model = self.shared_cache.as_ref()?.join(format!("models--{flat_name}"));
        let commit = fs::read_to_string(model.join("refs/main")).ok()?;
        let [snapshot, absent] = ["snapshots", ".no_exist"].map(|kind| model.join(kind).join(commit.trim()));
        // A client that had no use for the pooling file did not fetch it, and guessing could give wrong vectors.
        let knows_pooling = snapshot.join(POOLING).is_file() || absent.join(POOLING).exists();
        let has_no_pooling_step = absent.join(MODULES).exists();
        (is_complete(&snapshot) && (knows_pooling || has_no_pooling_step)).then_some(snapshot)
    }

    fn download(&self, name: &str, folder: &Path) -> Result<(), String> {
        let endpoint =
            Url::parse(&self.endpoint).map_err(|error| format!("HF_ENDPOINT is wrong ({error}); set it to a URL"))?;
        // The client drops the token when a redirect leaves the host.
        let client = http::client(&endpoint, http::Redirects::Follow, self.patience)?;
        // The system releases the lock if this process is killed.
        let _lock = create(&folder.join(".lock"))
            .and_then(|lock| lock.lock().map(|()| lock))
            .map_err(|error| unwritable(folder, &error))?;
        let fetch = |file: &str| {
            if folder.join(file).is_file() {
                return Ok(());
            }
            let url = http::below(&endpoint, &format!("{name}/resolve/main/{file}"));
            self.get(&client, &url, REQUIRED.contains(&file))
                .and_then(|response| response.map_or(Ok(()), |response| save(response, folder, file)))
                .map_err(|problem| format!("cannot download {}: {problem}", http::shown(&url)))
        };
        // The weights come last: a model that cannot run is refused cheaply, and once they are there, an optional file
        // that is missing is known not to exist.
        let in_folder = |problem| format!("in {}, {problem}", folder.display());
        [CONFIG, POOLING, MODULES].into_iter().try_for_each(fetch)?;
        let config = Config::read(folder).map_err(in_folder)?;
        fetch(TOKENIZER)?;
        WordPiece::read(folder, config.vocab_size).map_err(in_folder)?;
        fetch(WEIGHTS)
    }

    fn get(&self, client: &Client, url: &Url, required: bool) -> Result<Option<Response>, String> {
        let mut request = client.get(url.clone());
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose());
        }
        let response = request.send().map_err(|error| {
            format!("{}; check the network, or give a folder's path", http::causes(&error.without_url()))
        })?;
        let fix = match response.status() {
            StatusCode::OK => return Ok(Some(response)),
            StatusCode::NOT_FOUND if !required => return Ok(None),
            StatusCode::NOT_FOUND => "check the model's name, and that it has this file",
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                "check the model's name, and set HF_TOKEN if it is private"
            }
            _ => "try again later",
        };
        Err(format!("the server answered {}; {fix}", response.status()))
    }
}

/// A file gets its name only once it is whole. What a killed download leaves is overwritten by the next.
fn save(mut response: Response, folder: &Path, file: &str) -> Result<(), String> {
    let (partial, target) = (folder.join(".partial"), folder.join(file));
    let mut write = || {
        let mut out = BufWriter::with_capacity(1 << 20, create(&partial).map_err(|error| unwritable(folder, &error))?);
        io::copy(&mut response, &mut out)
            .and_then(|_| out.into_inner()?.sync_all())
            .map_err(|error| format!("it broke off ({}); check the network and the free disk space", error.kind()))?;
        // A network's sign-in page also comes with status 200.
        let well_formed = match file {
            WEIGHTS => Weights::open(&partial).is_ok(),
            _ => fs::read(&partial).is_ok_and(|json| serde_json::from_slice::<IgnoredAny>(&json).is_ok()),
        };
        if !well_formed {
            return Err("something else arrived in its place; check the network and HF_ENDPOINT".into());
        }
        create_parent(&target).and_then(|()| fs::rename(&partial, &target)).map_err(|error| unwritable(folder, &error))
    };
    write().inspect_err(|_| drop(fs::remove_file(&partial)))
}

fn create(path: &Path) -> io::Result<File> {
    create_parent(path).and_then(|()| File::create(path))
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn unwritable(folder: &Path, error: &io::Error) -> String {
    format!("cannot write to {} ({error}); check its permissions and the free disk space", folder.display())
}

fn is_complete(folder: &Path) -> bool {
    REQUIRED.iter().all(|file| folder.join(file).is_file())
}

/// The name becomes part of a path and of a URL, so nothing but the hub's own alphabet may pass.
fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            && !part.contains("--")
    };
    name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}
