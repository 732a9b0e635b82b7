//! One request to the model's server, and its streamed answer.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use reqwest::{Client, Response};
use serde_json::Value;
use shiftboss_core::{Api, Event, ProviderError, ToolSpec, Usage};
use sse_stream::SseStream;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::draft::{Draft, Ending};
use crate::endpoint::Endpoint;
use crate::failure::{Failure, Remedy};
use crate::transcript::{Entry, Part};
use crate::wire::{self, Options, Request};

const CONNECT_PATIENCE: Duration = Duration::from_secs(15);
/// A local model can take minutes over a long prompt before its first byte.
const STREAM_PATIENCE: Duration = Duration::from_secs(10 * 60);
/// The usage may follow the answer's end, and a connection is used again only if it was read to its own.
const LAST_WORDS: Duration = Duration::from_secs(2);
/// Each token comes wrapped in a few hundred bytes.
const LONGEST_STREAM: usize = 128 << 20;
const MOST_PARTS: usize = 1000;
const LONGEST_ERROR: usize = 64 << 10;
const OLLAMA_PORT: u16 = 11434;

pub struct Model {
    pub options: Options,
    endpoint: Endpoint,
    client: Client,
    /// What a llama.cpp server says of itself.
    properties: OnceCell<Value>,
}

/// One whole answer.
pub struct Reply {
    pub parts: Vec<Part>,
    /// It ran into the output limit.
    pub truncated: bool,
    pub usage: Usage,
    pub cost_usd: Option<f64>,
}

impl Reply {
    pub fn text(&self) -> String {
        self.parts.iter().filter_map(Part::text).collect()
    }
}

impl Model {
    pub fn new(endpoint: Endpoint, options: Options) -> Result<Self, ProviderError> {
        // A redirect would carry the key's header to a host that nobody configured.
        let mut client = Client::builder()
            .user_agent(concat!("shiftboss/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_PATIENCE)
            .read_timeout(STREAM_PATIENCE)
            .redirect(reqwest::redirect::Policy::none());
        if endpoint.local_address().is_some() {
            client = client.no_proxy();
            if endpoint.url.scheme() == "http" {
                // Loading the system's certificates is most of the start-up time.
                client = client.tls_certs_only([]);
            }
        }
        let client = client.build().map_err(|error| ProviderError::Protocol(format!("cannot set up HTTP: {error}")))?;
        Ok(Self { options, endpoint, client, properties: OnceCell::new() })
    }

    /// Anthropic signs a thought together with all that came before it, and refuses it after any of that has changed.
    pub fn binds_thoughts(&self) -> bool {
        self.endpoint.api == Api::Anthropic || self.options.model.contains("claude")
    }

    pub async fn ask(
        &self,
        (instructions, tools): (&str, &[ToolSpec]),
        entries: &[Entry],
        emit: &(dyn Fn(Event) + Sync),
    ) -> Result<Reply, Failure> {
        let response = self.send(&Request { options: &self.options, instructions, tools, entries }).await?;
        // llama.cpp leaves the tools out without a word when the model's template has no place for them.
        if response.headers().get("server").is_some_and(|name| name == "llama.cpp") && !tools.is_empty() {
            let properties = self.properties.get_or_init(async || self.get("/props").await.unwrap_or_default()).await;
            if properties["chat_template_caps"]["supports_tools"] == false {
                return Err(Failure {
                    remedy: Remedy::DropTools,
                    ..Failure::broken("the model cannot call tools".into())
                });
            }
        }
        let mut draft = Draft::new(emit);
        let streamed = self.read(response, &mut draft).await;
        let server = self.endpoint.origin();
        match &draft.ending {
            Ending::Open => {
                Err(streamed.err().unwrap_or_else(|| Failure::outage(format!("{server} ended its answer early"))))
            }
            Ending::Error(body) => Err(Failure::in_stream(body, &self.endpoint)),
            Ending::Withheld(why) => Err(Failure::broken(format!("{server} withheld the model's answer ({why})"))),
            Ending::Complete | Ending::Truncated => Ok(Reply {
                truncated: draft.ending == Ending::Truncated,
                usage: draft.usage,
                cost_usd: draft.cost_usd,
                parts: draft.into_parts(),
            }),
        }
    }

    /// The window that a local server has loaded the model with. Ollama cuts a longer request instead of refusing it.
    pub async fn loaded_window(&self) -> Option<usize> {
        if self.endpoint.url.port() != Some(OLLAMA_PORT) {
            return self.properties.get()?["default_generation_settings"]["n_ctx"]
                .as_u64()
                .filter(|size| *size > 0)?
                .try_into()
                .ok();
        }
        let loaded = self.get("/api/ps").await?;
        let is_ours = |model: &&Value| {
            model["name"]
                .as_str()
                .is_some_and(|name| name.trim_end_matches(":latest") == self.options.model.trim_end_matches(":latest"))
        };
        loaded["models"].as_array()?.iter().find(is_ours)?["context_length"].as_u64()?.try_into().ok()
    }

    async fn get(&self, path: &str) -> Option<Value> {
        let mut call = self.client.get(self.endpoint.url.join(path).ok()?).timeout(LAST_WORDS);
        if let Some((_, key)) = &self.endpoint.key {
            call = call.bearer_auth(key.expose());
        }
        call.send().await.ok()?.json().await.ok()
    }

    async fn send(&self, request: &Request<'_>) -> Result<Response, Failure> {
        let format = wire::of(self.endpoint.api);
        let mut call =
            self.client.post(self.endpoint.url_of(&format.path(&self.options.model))).json(&format.body(request));
        if let Some((name, value)) = self.endpoint.key.as_ref().map(|(_, key)| format.key_header(key.expose())) {
            call = call.header(name, value);
        }
        if self.endpoint.api == Api::Anthropic {
            call = call.header("anthropic-version", "2023-06-01");
        }
        let mut response = call.send().await.map_err(|error| Failure::of_connection(&error, &self.endpoint))?;
        let kind = response.headers().get("content-type").and_then(|kind| kind.to_str().ok()).unwrap_or_default();
        let is_stream = !kind.contains("json") && !kind.contains("html");
        if response.status().is_success() && is_stream {
            return Ok(response);
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.ok().flatten().filter(|_| body.len() < LONGEST_ERROR) {
            body.extend(chunk);
        }
        Err(Failure::of_response(
            response.status().as_u16(),
            response.headers(),
            &String::from_utf8_lossy(&body),
            &self.endpoint,
        ))
    }

    async fn read(&self, response: Response, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let (server, mut received) = (self.endpoint.origin(), 0);
        let bytes = response.bytes_stream().try_take_while(move |chunk| {
            received += chunk.len();
            std::future::ready(Ok(received <= LONGEST_STREAM))
        });
        let mut events = std::pin::pin!(SseStream::from_bytes_stream(bytes));
        loop {
            let next = match draft.ending {
                Ending::Open => events.next().await,
                Ending::Error(_) => None,
                _ => timeout(LAST_WORDS, events.next()).await.unwrap_or_default(),
            };
            let Some(event) = next else { return Ok(()) };
            match event.map_err(|error| Failure::of_connection(&error, &self.endpoint))?.data.as_deref().map(str::trim)
            {
                None | Some("") => {}
                // Some servers say this, and never why the answer ended.
                Some("[DONE]") if draft.ending == Ending::Open && draft.size() > 0 => draft.ending = Ending::Complete,
                Some("[DONE]") => {}
                Some(json) => {
                    let broken = |error| Failure::outage(format!("{server} sent a broken event: {error}"));
                    wire::of(self.endpoint.api).read(serde_json::from_str(json).map_err(broken)?, draft);
                }
            }
            if draft.size() > MOST_PARTS {
                return Err(Failure::broken(format!("{server} sent an answer of over {MOST_PARTS} parts")));
            }
        }
    }
}
