//! A stand-in for GitHub's pull requests, for the real `gh`, which reaches `github.localhost` through it as a proxy.

use std::io::Write;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::Rig;
use super::lossy::Message;

pub struct Forge(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    /// As `createPullRequest` got them, with `state` and `url`.
    pub requests: Vec<Value>,
    /// The next one that is created gets no answer: before it is stored, or after.
    pub outage: Option<bool>,
}

impl Forge {
    /// `https://github.localhost/acme/NAME.git` leads git to the bare repository `forge/NAME.git`.
    pub fn serve(rig: &mut Rig) -> Self {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<State>>::default());
        rig.export("HTTP_PROXY", format!("http://{}", listener.local_addr().unwrap()));
        rig.export("GH_HOST", "github.localhost");
        ["GH_TOKEN", "GH_ENTERPRISE_TOKEN"].iter().for_each(|name| rig.export(name, "made-up-forge-token"));
        rig.sh(&format!(
            "git config --global url.{}/forge/.insteadOf https://github.localhost/acme/",
            rig.root.display()
        ));
        let shared = state.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(request) = Message::read(&stream) else { continue };
                let Some(body) = shared.lock().unwrap().answer(&request) else { continue };
                let _ = write!(
                    stream,
                    "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n{body}"
                );
            }
        });
        Self(state)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl State {
    fn answer(&mut self, request: &Message) -> Option<Value> {
        let body: Value = serde_json::from_slice(&request.body).unwrap();
        if let Some((_, number)) = request.target().split_once("/pulls/") {
            let edited = &mut self.requests[number.parse::<usize>().unwrap() - 1];
            (edited["title"], edited["body"]) = (body["title"].clone(), body["body"].clone());
            return Some(json!({}));
        }
        let (query, variables) = (body["query"].as_str().unwrap(), &body["variables"]);
        let name = variables["name"].as_str().or(variables["repo"].as_str()).unwrap_or_default();
        let data = if query.contains("createPullRequest") {
            let mut created = variables["input"].clone();
            let url = format!(
                "http://github.localhost/acme/{}/pull/{}",
                created["repositoryId"].as_str()?,
                self.requests.len() + 1
            );
            (created["state"], created["url"]) = ("OPEN".into(), url.as_str().into());
            let outage = self.outage.take();
            self.requests.extend((outage != Some(false)).then_some(created));
            outage.is_none().then(|| json!({"createPullRequest": {"pullRequest": {"id": "1", "url": url}}}))?
        } else if query.contains("pullRequests(") {
            let branch = variables["headBranch"].as_str().or(variables["headRefName"].as_str())?;
            let found =
                self.requests.iter().filter(|known| known["repositoryId"] == name && known["headRefName"] == branch);
            let node = |known: &Value| json!({"url": known["url"], "state": known["state"], "headRefName": branch, "baseRefName": known["baseRefName"]});
            json!({"repository": {"pullRequests": {"nodes": Vec::from_iter(found.map(node)), "pageInfo": {"hasNextPage": false}}}})
        } else {
            let repository = json!({"id": name, "name": name, "owner": {"login": "acme"}, "viewerPermission": "WRITE", "defaultBranchRef": {"name": "main"}});
            json!({"repository": repository, "repo_000": repository, "viewer": {"login": "acme"}})
        };
        Some(json!({"data": data}))
    }
}
