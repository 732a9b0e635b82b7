//! The client of an OpenAI-compatible embeddings endpoint.

use std::io::Read;
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::{Client, Response};
use reqwest::header::RETRY_AFTER;
use serde::Deserialize;
use serde_json::{Value, json};
use shiftboss_core::{Embedder, Scrubber, Secret, text};
use url::Url;

use crate::{http, vector};

// A token is at least a byte, so these keep within OpenAI's 8,192 tokens a text and 300,000 a request.
const TEXT_BYTES: usize = 8000;
const BATCH_TEXTS: usize = 32;

const REPLY_BYTES: u64 = 64 << 20;
const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
const CHECK_API: &str = "check that the base URL is an OpenAI-compatible API, which usually ends in /v1";

pub struct Endpoint {
    url: Url,
    model: String,
    key: Option<Secret>,
    identity: String,
    pub(crate) patience: Duration,
    client: OnceLock<Client>,
    vector_size: OnceLock<usize>,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    index: usize,
    embedding: Vec<f32>,
}

impl Embedder for Endpoint {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, String> {
        http::outside_runtime(|| {
            let mut vectors = Vec::with_capacity(texts.len());
            for batch in texts.chunks(BATCH_TEXTS) {
                vectors.extend(self.read_vectors(self.post(batch)?, batch.len())?);
            }
            Ok(vectors)
        })
        .map_err(|problem: String| {
            self.without_key(&format!("cannot get embeddings from {}: {problem}", http::shown(&self.url)))
        })
    }
}

impl Endpoint {
    pub fn new(base_url: &Url, model: &str, key: Option<Secret>) -> Self {
        let url = http::below(base_url, "embeddings");
        Self {
            identity: format!("endpoint:{}:{model}", http::shown(&url)),
            url,
            model: model.to_owned(),
            key: key.map(|key| Secret::new(key.expose().trim())).filter(|key| !key.expose().is_empty()),
            patience: Duration::from_secs(60),
            client: OnceLock::new(),
            vector_size: OnceLock::new(),
        }
    }

    fn client(&self) -> Result<&Client, String> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        // A redirect would carry the code to a host that nobody configured.
        let client = http::client(&self.url, http::Redirects::Refuse, self.patience)?;
        Ok(self.client.get_or_init(|| client))
    }

    fn post(&self, texts: &[&str]) -> Result<Response, String> {
        // OpenAI refuses an empty text.
        let input = texts.iter().map(|t| if t.is_empty() { " " } else { &t[..t.floor_char_boundary(TEXT_BYTES)] });
        let body = json!({ "model": self.model, "input": input.collect::<Vec<_>>(), "encoding_format": "float" });
        let mut retries = 0;
        loop {
            let mut request = self.client()?.post(self.url.clone()).timeout(self.patience).json(&body);
            if let Some(key) = &self.key {
                request = request.bearer_auth(key.expose());
            }
            let response = request.send().map_err(|error| {
                let fix = if error.is_builder() {
                    "check the base URL, and that the key has no stray characters"
                } else {
                    "check the base URL, and that the server is running"
                };
                format!("{}; {fix}", http::causes(&error.without_url()))
            })?;
            let status = response.status();
            if status.is_success() {
                return Ok(response);
            }
            if retries == RETRIES || !(status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error()) {
                return Err(self.refusal(response));
            }
            thread::sleep(asked_pause(&response).unwrap_or(FIRST_PAUSE * (1 << retries)).min(LONGEST_PAUSE));
            retries += 1;
        }
    }

    fn refusal(&self, response: Response) -> String {
        let status = response.status();
        let fix = match status.as_u16() {
            300..=399 => "redirects are not followed, so set the base URL to the final address",
            401 | 403 if self.key.is_none() => "configure a key",
            401 | 403 => "check the key",
            429 => "try again later, or check the account's quota",
            500.. => "try again later, or read the server's log",
            _ => "check the base URL and the model's name",
        };
        let body = read_body(response).unwrap_or_default();
        let json: Value = serde_json::from_str(&body).unwrap_or_default();
        let message = json["error"]["message"].as_str().or(json["error"].as_str()).unwrap_or(&body);
        // The key goes before the cut, which could leave half of it.
        match text::headline(&self.without_key(message.trim()), 300).as_str() {
            "" => format!("it answered {status}; {fix}"),
            message => format!("it answered {status} ({message}); {fix}"),
        }
    }

    fn read_vectors(&self, response: Response, expected: usize) -> Result<Vec<Vec<f32>>, String> {
        let Reply { mut data } = serde_json::from_str(&read_body(response)?)
            .map_err(|error| format!("the reply is not a list of embeddings ({error}); {CHECK_API}"))?;
        data.sort_by_key(|item| item.index);
        if !data.iter().map(|item| item.index).eq(0..expected) {
            return Err(format!("the reply does not have one vector for each text; {CHECK_API}"));
        }
        data.into_iter()
            .map(|item| {
                let vector = vector::normalised(item.embedding)
                    .ok_or("a vector is empty, zero or not finite; check that the model is one for embeddings")?;
                let size = *self.vector_size.get_or_init(|| vector.len());
                if vector.len() != size {
                    return Err(format!("vectors differ in size ({size}, {}); serve one model per name", vector.len()));
                }
                Ok(vector)
            })
            .collect()
    }

    /// Servers quote the key that they refuse.
    fn without_key(&self, message: &str) -> String {
        self.key.as_ref().map_or_else(|| message.to_owned(), |key| message.replace(key.expose(), Scrubber::MARK))
    }
}

fn asked_pause(response: &Response) -> Option<Duration> {
    Duration::try_from_secs_f64(response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?).ok()
}

fn read_body(response: Response) -> Result<String, String> {
    let mut body = Vec::new();
    match response.take(REPLY_BYTES).read_to_end(&mut body) {
        Ok(_) => Ok(String::from_utf8_lossy(&body).into_owned()),
        Err(error) => Err(format!("the reply broke off ({}); try again", error.kind())),
    }
}
