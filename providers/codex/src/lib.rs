//! The Codex CLI as a provider, over its app-server protocol.
//!
//! Its thread has no environment, and so no shell and no files. Settings and fields were checked against 0.177.4.

mod thread;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use shiftboss_core::{
    Billing, Host, Launch, Level, Probe, Provider, ProviderError, ProviderSettings, Session, SessionSpec, ToolOutput,
    Vault,
};
use shiftboss_kit::{Framing, Link, Login, SignIn, Variables, Vendor, processor};

use crate::thread::Thread;

const NAME: &str = "the Codex CLI";
const KEY_VARIABLE: &str = "SHIFTBOSS_MODEL_KEY";
/// They are turned off in its file and not by flags, since only the file may name one that a version does not know.
const FEATURES: &str = "shell_tool shell_snapshot view_image plugins apps hooks goals image_generation sleep_tool tool_suggest \
    browser_use computer_use unbounded_connection_retries";

pub struct Codex(pub ProviderSettings);

impl Codex {
    fn sign_in(&self) -> SignIn<'static> {
        let file = Variables(&self.0).folder("CODEX_HOME", ".codex").join("auth.json");
        let billing = |saved: &Value| match (
            saved["tokens"].is_object() && saved["auth_mode"] != "apikey",
            saved["OPENAI_API_KEY"].is_string(),
        ) {
            (true, _) => Some(Billing::Subscription),
            (false, has_key) => has_key.then_some(Billing::Metered),
        };
        let saved = self.saved();
        let says = |key: &str, values: &[&str]| {
            saved.get(key).and_then(toml::Value::as_str).is_some_and(|value| values.contains(&value))
        };
        let is_expected =
            says("cli_auth_credentials_store", &["keyring", "auto"]) || says("forced_login_method", &["chatgpt"]);
        SignIn {
            tokens: &[],
            login: Some(Login { file, place: ".codex/auth.json", billing, is_expected }),
            keys: &["CODEX_API_KEY", "OPENAI_API_KEY"],
            server: ("https://api.openai.com/v1", Some("OPENAI_BASE_URL")),
            hosts: &["chatgpt.com", "*.chatgpt.com", "auth.openai.com", "api.openai.com"],
            command: "codex login",
        }
    }

    fn saved(&self) -> toml::Table {
        let file = Variables(&self.0).folder("CODEX_HOME", ".codex").join("config.toml");
        std::fs::read_to_string(file).unwrap_or_default().parse().unwrap_or_default()
    }

    fn settings(&self, base_url: Option<&str>) -> String {
        let off = json!({"enabled": false});
        let mut settings = json!({
            "features": Value::from_iter(FEATURES.split_whitespace().map(|name| (name, false))),
            "agents": off,
            "analytics": off,
            "tools": {"experimental_request_user_input": off},
            "skills": {"bundled": off, "include_instructions": false},
            "web_search": "disabled",
            // No token is shorter than a byte.
            "tool_output_token_limit": ToolOutput::LIMIT,
            "cli_auth_credentials_store": "file",
            "check_for_update_on_startup": false,
            // They would say that nothing can be written.
            "include_permissions_instructions": false,
        });
        if let Some(url) = base_url {
            let server = json!({"name": "model", "base_url": url, "env_key": KEY_VARIABLE, "wire_api": "responses", "stream_max_retries": 3, "request_max_retries": 1});
            (settings["model_provider"], settings["model_providers"]) = ("own".into(), json!({"own": server}));
        }
        let mut settings = toml::Table::try_from(settings).expect("it has no null");
        // The user's model may be another server's.
        let saved = Some(self.saved()).filter(|saved| !saved.contains_key("model_provider")).unwrap_or_default();
        settings.extend(saved.into_iter().filter(|(key, _)| key == "model" || key == "model_reasoning_effort"));
        settings.extend(self.0.effort.clone().map(|effort| ("model_reasoning_effort".into(), effort.into())));
        settings.to_string()
    }
}

#[async_trait]
impl Provider for Codex {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn default_model(&self) -> Option<&str> {
        self.0.model.as_deref()
    }

    fn level(&self) -> Level {
        Level::AllTools
    }

    fn program(&self, workspace: &Path) -> Result<Option<Launch>, ProviderError> {
        vendor().launch(&self.0, workspace).map(Some)
    }

    async fn probe(&self, workspace: &Path, vault: &dyn Vault) -> Result<Probe, ProviderError> {
        self.program(workspace)?;
        Ok(self.sign_in().find(&self.0, vault).await?.probe())
    }

    async fn open(&self, spec: SessionSpec, host: Arc<dyn Host>) -> Result<Box<dyn Session>, ProviderError> {
        let mut launch = vendor().launch(&self.0, &spec.workspace)?;
        let credential = self.sign_in().equip(&mut launch, KEY_VARIABLE, &self.0, &*host).await?;
        launch.env.retain(|(name, _)| name != "CODEX_HOME");
        launch.home_files.push((".codex/config.toml".into(), self.settings(credential.base_url())));
        launch.args.insert(0, "app-server".into());
        Link::open((NAME, Framing::Lines), launch, Thread::new(credential), spec, host).await
    }
}

fn vendor() -> Vendor {
    let build =
        format!("@openai/codex-linux-{}/vendor/{}-unknown-linux-musl/bin/codex", processor().0, std::env::consts::ARCH);
    Vendor { title: NAME, command: "codex", package: "@openai/codex", builds: vec![build] }
}
