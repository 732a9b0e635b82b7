use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::ListenerExt;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::wire::{self, Answer};
use crate::{Call, Step};

/// Serves on loopback, from a thread of its own, until it is dropped.
pub struct StubModel {
    address: SocketAddr,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

struct Shared {
    script: Vec<Step>,
    requests: Mutex<Vec<Request>>,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub at: Instant,
    pub key: String,
    pub body: Value,
}

impl StubModel {
    /// Port 0 picks a free one.
    pub fn start(script: Vec<Step>, port: u16) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let shared = Arc::new(Shared { script, requests: Mutex::default() });
        let routes = ["/v1/chat/completions", "/v1/messages", "/chat/completions"].into_iter();
        let app = routes.fold(Router::new(), |app, path| app.route(path, post(respond)));
        let app = app.layer(DefaultBodyLimit::disable()).with_state(shared.clone());

        let (stop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::spawn(move || {
            runtime.block_on(async {
                let listener =
                    tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
                tokio::select! {
                    served = axum::serve(listener, app) => served,
                    _ = stopped => Ok(()),
                }
            })
        });
        Ok(Self { address, shared, _stop: stop })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Without `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Request {
    pub fn tool_names(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.filter_map(|tool| tool["name"].as_str().or(tool["function"]["name"].as_str())).collect()
    }

    /// The text of the newest message: a prompt, or tool results.
    pub fn last_text(&self) -> String {
        fn text_of(content: &Value) -> String {
            match content {
                Value::String(text) => text.clone(),
                Value::Array(parts) => parts.iter().map(text_of).collect(),
                Value::Object(part) => part.get("text").or(part.get("content")).map(text_of).unwrap_or_default(),
                _ => String::new(),
            }
        }
        self.body["messages"].as_array().and_then(|messages| messages.last()).map(text_of).unwrap_or_default()
    }
}

async fn respond(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let key = ["x-api-key", "authorization"].into_iter().find_map(|name| headers.get(name)?.to_str().ok());
    let key = key.unwrap_or_default().trim_start_matches("Bearer ").to_owned();
    let request = Request { at: Instant::now(), key, body: serde_json::from_slice(&body).unwrap_or_default() };
    let number = {
        let mut requests = shared.requests.lock().unwrap_or_else(PoisonError::into_inner);
        requests.push(request.clone());
        requests.len() - 1
    };

    let (step, whole) = match shared.script.get(number).or(shared.script.last()).unwrap_or(&Step::Stall) {
        Step::Cut(step) => (&**step, false),
        step => (step, true),
    };
    let (text, calls) = match step {
        Step::Say(text) | Step::Stop { text, .. } => (text, &[][..]),
        Step::Call { text, calls } => (text, &calls[..]),
        Step::Fail { status, retry_after } => return failure(*status, *retry_after, &request.key),
        Step::Stall | Step::Cut(_) => return std::future::pending().await,
    };
    let answer = Answer {
        model: request.body["model"].as_str().unwrap_or_default(),
        text,
        reason: if let Step::Stop { reason, .. } = step { Some(reason) } else { None },
        calls: calls
            .iter()
            .enumerate()
            .map(|(index, call)| spell(call, format!("call_{number}_{index}"), &request))
            .collect(),
    };
    let mut events =
        if uri.path().ends_with("/messages") { wire::anthropic(&answer) } else { wire::openai_chat(&answer) };
    if !whole {
        // In both formats this loses the last piece of content and all that follows it.
        events.truncate(events.len().saturating_sub(4));
    }
    ([(header::CONTENT_TYPE, "text/event-stream")], events.concat()).into_response()
}

fn spell(call: &Call, id: String, request: &Request) -> (String, String, String) {
    let name = if call.name == "run_command" && request.tool_names().contains(&"bash") { "bash" } else { &call.name };
    (id, name.to_owned(), call.arguments.as_str().map_or_else(|| call.arguments.to_string(), str::to_owned))
}

fn failure(status: u16, retry_after: Option<u32>, key: &str) -> Response {
    let kind = match status {
        401 => "authentication_error",
        429 => "rate_limit_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    let body =
        json!({"type": "error", "error": {"type": kind, "message": format!("scripted {kind} for the key {key}")}});
    let wait = retry_after.map(|seconds| [(header::RETRY_AFTER, seconds.to_string())]);
    (StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST), wait, axum::Json(body)).into_response()
}
