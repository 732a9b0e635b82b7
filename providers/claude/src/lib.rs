//! Claude Code as a provider, over the two-way stream that Anthropic's Agent SDK uses.
//!
//! It has none of its own tools, and so no sub-agents. Flags and fields were checked against 2.1.358.

mod stream;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use shiftboss_core::{
    Billing, Host, Launch, Level, Probe, Provider, ProviderError, ProviderSettings, Session, SessionSpec, Vault,
};
use shiftboss_kit::{Framing, Link, Login, SERVER_NAME, SignIn, Variables, Vendor, processor, read_json};

use crate::stream::Stream;

const NAME: &str = "Claude Code";
const ARGUMENTS: &str = "--print --verbose --input-format stream-json --output-format stream-json --include-partial-messages \
    --permission-prompt-tool stdio --permission-mode manual --strict-mcp-config --disable-slash-commands --no-session-persistence";
const VARIABLES: [(&str, &str); 7] = [
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    // It would read any file that a prompt names with `@`, its own sign-in too.
    ("CLAUDE_CODE_DISABLE_FILE_MENTIONS", "1"),
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    // Only then does it say how long a server wants it to wait. It is stopped long before it would give up.
    ("CLAUDE_CODE_RETRY_WATCHDOG", "1"),
    ("CLAUDE_AGENT_SDK_MCP_NO_PREFIX", "1"),
    ("ENABLE_TOOL_SEARCH", "false"),
    // Our tools have time limits of their own, and a person may be thinking about a question.
    ("MCP_TOOL_TIMEOUT", "2000000000"),
];

pub struct Claude(pub ProviderSettings);

impl Claude {
    fn sign_in(&self) -> SignIn<'static> {
        let file = Variables(&self.0).folder("CLAUDE_CONFIG_DIR", ".claude").join(".credentials.json");
        let billing = |saved: &serde_json::Value| saved["claudeAiOauth"].is_object().then_some(Billing::Subscription);
        SignIn {
            tokens: &["CLAUDE_CODE_OAUTH_TOKEN"],
            login: Some(Login { file, place: ".claude/.credentials.json", billing, is_expected: false }),
            keys: &["ANTHROPIC_API_KEY"],
            server: ("https://api.anthropic.com", Some("ANTHROPIC_BASE_URL")),
            hosts: &["api.anthropic.com", "platform.claude.com"],
            command: "claude auth login",
        }
    }

    async fn saved_model(&self, vault: &dyn Vault) -> Option<String> {
        let variables = Variables(&self.0);
        let saved = read_json(&variables.folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"), vault).await;
        variables.get("ANTHROPIC_MODEL").or_else(|| Some(saved?["model"].as_str()?.to_owned()))
    }
}

#[async_trait]
impl Provider for Claude {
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
        launch.env.extend(VARIABLES.map(|(name, value)| (name.into(), value.into())));
        let credential = self.sign_in().equip(&mut launch, "ANTHROPIC_API_KEY", &self.0, &*host).await?;
        launch.env.retain(|(name, _)| name != "CLAUDE_CONFIG_DIR");
        launch.env.extend(credential.base_url().map(|url| ("ANTHROPIC_BASE_URL".into(), url.into())));

        let options = [
            ("tools", Some(String::new())),
            ("setting-sources", Some(String::new())),
            ("allowedTools", Some(format!("mcp__{SERVER_NAME}"))),
            ("model", spec.model.clone().or(self.saved_model(&*host).await)),
            ("effort", self.0.effort.clone()),
        ];
        let options = options.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        launch.args.splice(..0, ARGUMENTS.split_whitespace().map(String::from).chain(options));
        Link::open((NAME, Framing::Lines), launch, Stream::new(credential), spec, host).await
    }
}

fn vendor() -> Vendor {
    let (processor, is_musl) = processor();
    let builds =
        vec![format!("@anthropic-ai/claude-code-linux-{processor}{}/claude", if is_musl { "-musl" } else { "" })];
    Vendor { title: NAME, command: "claude", package: "@anthropic-ai/claude-code", builds }
}
