//! What the user's own Copilot CLI has saved. It is only ever read, so no run can damage a sign-in.

use std::fs;

use json_comments::StripComments;
use serde_json::Value;
use shiftboss_kit::Variables;

pub struct Saved {
    /// `config.json`, which the CLI manages.
    state: Value,
    settings: Value,
}

/// The account of the last `copilot login`.
pub struct Login<'a> {
    /// Such as `https://github.com`.
    pub host: &'a str,
    pub user: &'a str,
}

impl Saved {
    pub fn read(variables: Variables<'_>) -> Self {
        let home = variables.folder("COPILOT_HOME", ".copilot");
        let read = |name| {
            let text = fs::read_to_string(home.join(name)).unwrap_or_default();
            serde_json::from_reader(StripComments::new(text.trim_start_matches('\u{feff}').as_bytes()))
                .unwrap_or_default()
        };
        Self { state: read("config.json"), settings: read("settings.json") }
    }

    pub fn model(&self) -> Option<String> {
        self.settings["model"].as_str().or(self.state["model"].as_str()).map(str::to_owned)
    }

    pub fn login(&self) -> Option<Login<'_>> {
        let users = [&self.state["lastLoggedInUser"], &self.state["loggedInUsers"][0]];
        users.into_iter().find_map(|user| Some(Login { host: user["host"].as_str()?, user: user["login"].as_str()? }))
    }

    /// A token in plain text, which is where it goes on a machine without a keychain.
    pub fn token(&self, key: &str) -> Option<&str> {
        self.state["authTokens"][key]["token"].as_str().or(self.state["copilotTokens"][key].as_str())
    }
}

impl Login<'_> {
    /// The names under which the keychain and the file hold its token.
    pub fn keys(&self) -> [String; 2] {
        [format!("{}:{}:github", self.host, self.user), format!("{}:{}", self.host, self.user)]
    }
}
