//! JSON-RPC with a program on its stdin and stdout. A crash, junk or silence becomes an error that says which.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::{Value, json};
use shiftboss_core::{AgentProcess, ProcessHandle, ProviderError};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout_at};

use crate::Framing;

const METHOD_NOT_FOUND: i32 = -32601;
/// How many notifications may pile up while an answer is awaited.
const LONGEST_BACKLOG: usize = 10_000;
/// How long a program's last messages may take to arrive after it has exited.
const LAST_WORDS: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub enum Incoming {
    Notification {
        method: String,
        params: Value,
    },
    /// It must get [`Peer::answer`] or [`Peer::decline`].
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    /// The answer to [`Peer::send`].
    Answer {
        id: u64,
        result: Result<Value, RpcError>,
    },
    /// An object of another protocol.
    Other(Value),
}

#[derive(Debug)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
}

pub fn not_offered(id: &Value, method: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": METHOD_NOT_FOUND, "message": format!("shiftboss does not offer {method}")}})
}

pub struct Peer {
    /// What to call the program in errors.
    pub name: &'static str,
    framing: Framing,
    outgoing: Option<mpsc::UnboundedSender<Vec<u8>>>,
    incoming: mpsc::Receiver<Result<Value, String>>,
    backlog: VecDeque<Incoming>,
    handle: Option<Box<dyn ProcessHandle>>,
    last_id: u64,
    _pipes: JoinSet<()>,
}

impl Peer {
    pub fn new(
        name: &'static str,
        framing: Framing,
        AgentProcess { mut stdin, stdout, handle, .. }: AgentProcess,
    ) -> Self {
        // Each pipe has a task, so that a program which writes before it reads cannot deadlock with a large prompt.
        let mut pipes = JoinSet::new();
        let (outgoing, mut to_write) = mpsc::unbounded_channel::<Vec<u8>>();
        pipes.spawn(async move {
            while let Some(bytes) = to_write.recv().await
                && stdin.write_all(&bytes).await.is_ok()
            {}
        });
        let (received, incoming) = mpsc::channel(64);
        pipes.spawn(async move {
            let mut stdout = BufReader::new(stdout);
            while let Some(message) = framing.decode(&mut stdout).await.transpose()
                && received.send(message).await.is_ok()
            {}
        });
        Self {
            name,
            framing,
            outgoing: Some(outgoing),
            incoming,
            backlog: VecDeque::new(),
            handle: Some(handle),
            last_id: 0,
            _pipes: pipes,
        }
    }

    /// Sends a request without waiting, and returns its id.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        tracing::trace!(method, "to {}", self.name);
        self.write(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.write(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub fn answer(&self, id: &Value, result: Value) {
        self.write(&json!({"jsonrpc": "2.0", "id": id, "result": result}));
    }

    pub fn decline(&self, id: &Value, method: &str) {
        self.write(&not_offered(id, method));
    }

    /// Sends a request and waits for its answer. What arrives meanwhile is kept for [`Peer::next`].
    pub async fn call(
        &mut self,
        method: &str,
        params: Value,
        patience: Duration,
    ) -> Result<Result<Value, RpcError>, ProviderError> {
        let (sent, deadline) = (self.send(method, params), Instant::now() + patience);
        while self.backlog.len() < LONGEST_BACKLOG
            && let Ok(incoming) = timeout_at(deadline, self.receive()).await
        {
            match incoming? {
                Incoming::Answer { id, result } if id == sent => return Ok(result),
                other => self.backlog.push_back(other),
            }
        }
        Err(self.broken(&format!("did not answer `{method}` within {} s", patience.as_secs())).await)
    }

    /// Safe to cancel.
    pub async fn next(&mut self, patience: Duration) -> Result<Incoming, ProviderError> {
        if let Some(kept) = self.backlog.pop_front() {
            return Ok(kept);
        }
        match timeout_at(Instant::now() + patience, self.receive()).await {
            Ok(incoming) => incoming,
            Err(_) => Err(self.broken(&format!("sent nothing for {} s", patience.as_secs())).await),
        }
    }

    /// Closes the program's input, and ends it.
    pub async fn close(mut self) {
        self.outgoing = None;
        if let Some(handle) = self.handle.take() {
            handle.end().await;
        }
    }

    async fn receive(&mut self) -> Result<Incoming, ProviderError> {
        let exited = async {
            if let Some(handle) = &self.handle {
                handle.exited().await;
                sleep(LAST_WORDS).await;
            }
        };
        let received = tokio::select! {
            biased;
            received = self.incoming.recv() => received,
            () = exited => None,
        };
        let mut message = match received {
            Some(Ok(message)) if message.is_object() => message,
            Some(Ok(_)) => return Err(self.broken("sent JSON that is not a message").await),
            Some(Err(junk)) => return Err(self.broken(&format!("sent {junk} where a message was due")).await),
            None => return Err(self.broken("stopped unexpectedly").await),
        };
        Ok(match (message["method"].take(), message["id"].take()) {
            (Value::String(method), Value::Null) => Incoming::Notification { method, params: message["params"].take() },
            (Value::String(method), id) => Incoming::Request { id, method, params: message["params"].take() },
            (_, Value::Null) => Incoming::Other(message),
            (_, id) => {
                let result = match message["error"].take() {
                    Value::Null => Ok(message["result"].take()),
                    error => Err(RpcError {
                        code: error["code"].as_i64().unwrap_or_default(),
                        message: error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned),
                    }),
                };
                Incoming::Answer { id: id.as_u64().unwrap_or_default(), result }
            }
        })
    }

    pub fn write(&self, message: &Value) {
        // If the program is gone, the next read says so.
        let _ = self.outgoing.as_ref().map(|outgoing| outgoing.send(self.framing.encode(message)));
    }

    /// Ends the program, and tells what it did with its exit code and last words.
    async fn broken(&mut self, what: &str) -> ProviderError {
        let mut cause = format!("{} {what}", self.name);
        if let Some(handle) = self.handle.take() {
            let exit = handle.finish().await;
            cause.extend(exit.code.map(|code| format!(" (exit code {code})")));
            cause.extend((!exit.stderr.is_empty()).then(|| format!(": {}", exit.stderr.trim())));
        }
        ProviderError::Protocol(cause)
    }
}
