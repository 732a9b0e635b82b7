//! Our tools, for a program that takes them from an MCP server.

use std::sync::Arc;

use serde_json::{Value, json};
use shiftboss_core::{Host, ToolCall};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::rpc::not_offered;
use crate::{Framing, Link};

pub const SERVER_NAME: &str = "shiftboss";
/// Every vendor's client takes it.
const VERSION: &str = "2025-06-18";

/// A request to call a tool, and where its answer goes.
pub type Call = (Value, oneshot::Sender<Value>);

impl Link {
    /// The answer to one message of the client's.
    pub async fn serve_mcp(&mut self, request: &Value) -> Value {
        if let Some(answer) = answer_at_once(request, &*self.host) {
            return answer;
        }
        let params = &request["params"];
        let made_up = || format!("call_{:x}", jiff::Timestamp::now().as_nanosecond());
        let call = ToolCall {
            id: params["_meta"]["claudecode/toolUseId"].as_str().map_or_else(made_up, str::to_owned),
            name: params["name"].as_str().unwrap_or_default().to_owned(),
            arguments: params.get("arguments").cloned().unwrap_or_else(|| json!({})),
        };
        // A failure says so in words. Flagged as one, some clients show the model the whole call again instead.
        reply(request, json!({"content": [{"type": "text", "text": self.call_tool(call).await.text}]}))
    }
}

/// `None` for a call to a tool.
fn answer_at_once(request: &Value, host: &dyn Host) -> Option<Value> {
    let result = match request["method"].as_str().unwrap_or_default() {
        "tools/call" => return None,
        "initialize" => {
            let server = json!({"name": SERVER_NAME, "version": env!("CARGO_PKG_VERSION")});
            json!({"protocolVersion": VERSION, "capabilities": {"tools": {}}, "serverInfo": server})
        }
        "tools/list" => {
            let tools = host.tools().iter().map(
                |tool| json!({"name": tool.name, "description": tool.description, "inputSchema": tool.parameters}),
            );
            json!({"tools": tools.collect::<Vec<_>>()})
        }
        method if method == "ping" || request["id"].is_null() => json!({}),
        method => return Some(not_offered(&request["id"], method)),
    };
    Some(reply(request, result))
}

fn reply(request: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
}

/// Calls are left to the session, which makes them in order and only during a turn.
pub async fn listen(listener: UnixListener, host: Arc<dyn Host>, calls: mpsc::Sender<Call>) {
    let mut clients = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        clients.spawn(serve(client, host.clone(), calls.clone()));
    }
}

async fn serve(client: UnixStream, host: Arc<dyn Host>, calls: mpsc::Sender<Call>) -> Option<()> {
    let mut client = BufReader::new(client);
    loop {
        let request = Framing::Lines.decode(&mut client).await.ok()??;
        if request["id"].is_null() {
            continue;
        }
        let answer = match answer_at_once(&request, &*host) {
            Some(answer) => answer,
            None => {
                let (answering, answer) = oneshot::channel();
                calls.send((request, answering)).await.ok()?;
                answer.await.ok()?
            }
        };
        client.write_all(&Framing::Lines.encode(&answer)).await.ok()?;
    }
}
