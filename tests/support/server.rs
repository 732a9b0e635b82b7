//! `shiftboss serve` on a free port, and a plain HTTP client for it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::{Rig, wait_until};

pub const TOKEN: &str = "made-up-token-0123456789";

/// It is killed when it is dropped.
pub struct Server {
    pub url: String,
    pub process: Child,
    client: Client,
}

impl Server {
    /// In the folder above the rig's project, which has to be a repository.
    pub fn start(rig: &Rig) -> Self {
        Self::with(rig, &["--listen", "0"])
    }

    pub fn with(rig: &Rig, flags: &[&str]) -> Self {
        let mut command = rig.program_itself();
        if !rig.env.contains_key("SHIFTBOSS_TOKEN") {
            command.env("SHIFTBOSS_TOKEN", TOKEN);
        }
        command.current_dir(&rig.root).args(["serve", "--json"]).args(flags).stderr(Stdio::inherit());
        let (mut process, mut line) = (command.spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let listening: Value = serde_json::from_str(&line).expect("the server did not start");
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(60)).build().unwrap();
        Self { url: listening["url"].as_str().unwrap().to_owned(), process, client }
    }

    /// `HOST:PORT`.
    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    /// Without the token.
    pub fn bare(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.bare(method, path).bearer_auth(TOKEN)
    }

    /// Asserts that it succeeds.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let (status, body) = answer(self.request(Method::GET, path));
        assert_eq!(status, 200, "{body}");
        body
    }

    pub fn post(&self, path: &str, body: Value) -> (u16, Value) {
        answer(self.request(Method::POST, path).json(&body))
    }

    /// A run in the rig's project.
    #[track_caller]
    pub fn create(&self) -> String {
        made(201, self.post("/v1/runs", json!({"repo": "my project"})))
    }

    #[track_caller]
    pub fn send(&self, run: &str, prompt: &str) -> String {
        made(202, self.post(&format!("/v1/runs/{run}/turns"), json!({"prompt": prompt})))
    }

    /// Waits until the run is neither queued nor running, and asserts its status.
    #[track_caller]
    pub fn ended(&self, run: &str, status: &str) -> Value {
        let look = || self.get(&format!("/v1/runs/{run}"));
        wait_until("the run rests", || !matches!(look()["status"].as_str(), Some("queued" | "running")));
        let result = look();
        assert_eq!(result["status"], status, "{result}");
        result
    }

    /// The id of the only question, once there is one.
    pub fn question(&self) -> String {
        wait_until("a question waits", || self.get("/v1/approvals") != json!([]));
        let inbox = self.get("/v1/approvals");
        assert_eq!(inbox.as_array().unwrap().len(), 1);
        inbox[0]["id"].as_str().unwrap().to_owned()
    }

    /// Each with its id, if it has one.
    pub fn events(&self, run: &str, query: &str, after: u64) -> impl Iterator<Item = (Option<u64>, Value)> + use<> {
        let request = self.request(Method::GET, &format!("/v1/runs/{run}/events?{query}"));
        let response = request.header("Last-Event-ID", after).send().unwrap().error_for_status().unwrap();
        let mut id = None;
        BufReader::new(response).lines().map_while(Result::ok).filter_map(move |line| {
            id = line.strip_prefix("id: ").map(|id| id.parse().unwrap()).or(id);
            line.strip_prefix("data: ").map(|json| (id.take(), serde_json::from_str(json).unwrap()))
        })
    }

    pub fn stored_events(&self, run: &str, kind: &str) -> Vec<Value> {
        self.events(run, "follow=false", 0).map(|(_, event)| event).filter(|event| event["type"] == kind).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A body that is not JSON comes as a string.
pub fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().unwrap();
    let (status, text) = (response.status().as_u16(), response.text().unwrap());
    (status, serde_json::from_str(&text).unwrap_or(Value::String(text)))
}

#[track_caller]
pub fn made(expected: u16, (status, body): (u16, Value)) -> String {
    assert_eq!(status, expected, "{body}");
    body["id"].as_str().unwrap().to_owned()
}
