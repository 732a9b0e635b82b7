use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::ListenerExt;
use futures::StreamExt;
use tokio::sync::oneshot;

use crate::answer::{Answer, Manner, SpelledCall};
use crate::request::Format;
use crate::rules::{self, IssuedCalls};
use crate::wire::{self, Stream};
use crate::{Request, Step, errors};

/// What usage reports until a window is set.
const INPUT_TOKENS: usize = 1000;
const BYTES_PER_TOKEN: usize = 4;

/// Serves on loopback, from a thread of its own, until it is dropped.
pub struct StubModel {
    address: SocketAddr,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

struct Shared {
    next_step: Box<dyn Fn(&Request) -> Step + Send + Sync>,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    requests: Vec<Arc<Request>>,
    violations: Vec<String>,
    sent: Vec<(Instant, String)>,
    issued: IssuedCalls,
    window: Option<usize>,
}

impl StubModel {
    /// Port 0 picks a free one.
    pub fn start(script: Vec<Step>, port: u16) -> io::Result<Self> {
        let used = AtomicUsize::new(0);
        Self::serve(port, move |_| {
            script.get(used.fetch_add(1, Ordering::Relaxed)).or(script.last()).cloned().unwrap_or(Step::Stall)
        })
    }

    /// Asks the function instead of a script, for each request that is not refused.
    pub fn answering(next_step: impl Fn(&Request) -> Step + Send + Sync + 'static) -> io::Result<Self> {
        Self::serve(0, next_step)
    }

    fn serve(port: u16, next_step: impl Fn(&Request) -> Step + Send + Sync + 'static) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let shared = Arc::new(Shared { next_step: Box::new(next_step), record: Mutex::default() });
        let routes = Router::new().fallback(post(respond).fallback(StatusCode::NOT_FOUND));
        let app = routes.layer(DefaultBodyLimit::disable()).with_state(shared.clone());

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

    /// From now on a request's input tokens are a quarter of its bytes, and one with more than these is refused.
    pub fn set_window(&self, tokens: usize) {
        self.shared.record().window = Some(tokens);
    }

    /// The refused ones too.
    pub fn requests(&self) -> Vec<Request> {
        let requests = self.shared.record().requests.clone();
        requests.into_iter().map(Arc::unwrap_or_clone).collect()
    }

    /// Why requests were refused as malformed. Being too long for the window is not among the reasons.
    pub fn violations(&self) -> Vec<String> {
        self.shared.record().violations.clone()
    }

    /// Each event of the slow steps as it is on the wire, and when it was written.
    pub fn sent(&self) -> Vec<(Instant, String)> {
        self.shared.record().sent.clone()
    }
}

impl Shared {
    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn respond(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let Some(format) = Format::served_at(uri.path()) else { return StatusCode::NOT_FOUND.into_response() };
    let request = Arc::new(Request::read(&uri, &headers, &body));
    let (number, window) = {
        let mut record = shared.record();
        record.requests.push(request.clone());
        if let Err(reason) = rules::check(format, &request, &headers, &record.issued) {
            record.violations.push(reason.clone());
            return errors::reject(format, 400, &reason);
        }
        (record.requests.len() - 1, record.window)
    };
    let input_tokens = window.map_or(INPUT_TOKENS, |_| request.bytes / BYTES_PER_TOKEN);
    if let Some(window) = window.filter(|window| input_tokens > *window) {
        let overflow = errors::overflow(format, input_tokens, window);
        return match format {
            Format::Responses => send(wire::failed_response(&request, &overflow["error"]), None, shared),
            _ => errors::respond(400, overflow),
        };
    }

    let step = (shared.next_step)(&request);
    let (manner, step) = Manner::of(&step);
    let (text, reason, calls) = match step {
        Step::Say(text) => (text, None, &[][..]),
        Step::Stop { text, reason } => (text, Some(reason.as_str()), &[][..]),
        Step::Call { text, calls } => (text, None, &calls[..]),
        Step::Fail { status, retry_after } => return errors::scripted(format, *status, *retry_after, &request.key),
        Step::Reject { status, message } => return errors::reject(format, *status, message),
        Step::Stall | Step::Cut(_) | Step::With(..) => return std::future::pending().await,
    };
    let calls = calls.iter().enumerate();
    let calls = calls.map(|(index, call)| SpelledCall::new(call, format!("call_{number}_{index}"), &request)).collect();
    let input_tokens = input_tokens.max(manner.cached_tokens);
    let answer = Answer { request: &request, number, manner, text, reason, calls, input_tokens };
    if format == Format::Gemini {
        shared.record().issued.note(&answer);
    }
    send(wire::stream(format, &answer), answer.manner.pause, shared)
}

fn send(stream: Stream, pause: Option<Duration>, shared: Arc<Shared>) -> Response {
    let content_type = [(header::CONTENT_TYPE, stream.content_type)];
    let Some(pause) = pause else { return (content_type, stream.events.concat()).into_response() };
    let paced = futures::stream::iter(stream.events).then(move |event| {
        let shared = shared.clone();
        async move {
            tokio::time::sleep(pause).await;
            shared.record().sent.push((Instant::now(), event.clone()));
            Ok::<_, Infallible>(event)
        }
    });
    (content_type, Body::from_stream(paced)).into_response()
}
