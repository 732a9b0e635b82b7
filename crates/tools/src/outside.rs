//! The tools of MCP servers, offered beside ours and put to the same policy.

use std::sync::Mutex;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, ClientConfig, ContentBlock, Implementation, ResourceContents, Tool};
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;
use shiftboss_core::text::{clip_middle, headline};
use shiftboss_core::{Action, AgentProcess, HostPattern, ProcessHandle, Secret, ToolCall, ToolOutput, ToolSpec};
use tokio::time::timeout;
use url::Url;

use crate::logs::Log;
use crate::{ToolResult, Toolbox, lock};

/// `npx` and `uvx` may have to download the server first.
const START_PATIENCE: Duration = Duration::from_secs(60);
const CALL_PATIENCE: Duration = Duration::from_secs(600);
/// Vendors take 63, and some of their CLIs put `mcp_shiftboss_` before it.
const LONGEST_NAME: usize = 49;
const LONGEST_DESCRIPTION: usize = 2000;

pub struct Server {
    name: String,
    client: RunningService<RoleClient, ClientConfig>,
    /// With the names that they are offered under.
    tools: Vec<(String, Tool)>,
    process: Mutex<Option<Box<dyn ProcessHandle>>>,
}

impl Server {
    /// `wanted` is empty for all of its tools.
    pub async fn over_pipes(
        name: &str,
        wanted: &[String],
        AgentProcess { stdin, stdout, handle, .. }: AgentProcess,
    ) -> Result<Self, String> {
        match Self::greet(name, wanted, (stdout, stdin)).await {
            Ok(server) => Ok(Self { process: Some(handle).into(), ..server }),
            Err(error) => Err(Some(handle.finish().await.stderr).filter(|said| !said.is_empty()).unwrap_or(error)),
        }
    }

    pub async fn over_http(name: &str, wanted: &[String], url: &Url, token: Option<Secret>) -> Result<Self, String> {
        // A redirect would carry the token to a host that nobody configured.
        let mut client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        if HostPattern::of(url).is_some_and(|host| host.loopback().is_some()) {
            client = client.no_proxy();
        }
        let mut settings = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        settings.auth_header = token.map(|token| token.expose().to_owned());
        let client = client.build().map_err(|error| error.to_string())?;
        Self::greet(name, wanted, StreamableHttpClientTransport::with_client(client, settings)).await
    }

    async fn greet<E: std::error::Error + Send + Sync + 'static, A>(
        name: &str,
        wanted: &[String],
        transport: impl IntoTransport<RoleClient, E, A>,
    ) -> Result<Self, String> {
        let mut us = ClientConfig::default();
        us.client_info = Implementation::new("shiftboss", env!("CARGO_PKG_VERSION"));
        let greeting = async {
            let client = us.serve(transport).await.map_err(|error| error.to_string())?;
            client.list_all_tools().await.map(|listed| (client, listed)).map_err(|error| error.to_string())
        };
        let (client, mut listed) = timeout(START_PATIENCE, greeting).await.map_err(|_| "it does not answer")??;
        if let Some(missing) = wanted.iter().find(|wanted| !listed.iter().any(|tool| tool.name == **wanted)) {
            return Err(format!(
                "`tools` is wrong: {}",
                crate::specs::unknown_tool(missing, listed.iter().map(|tool| &*tool.name))
            ));
        }
        // In a fixed order, since they are part of the prefix that vendors cache.
        listed.sort_by(|a, b| a.name.cmp(&b.name));
        let mut tools: Vec<(String, Tool)> = Vec::new();
        for tool in listed.into_iter().filter(|tool| wanted.is_empty() || wanted.iter().any(|name| tool.name == *name))
        {
            let mut offered = format!("{name}__{}", tool.name)
                .replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
            if offered.len() > LONGEST_NAME || tools.iter().any(|(taken, _)| *taken == offered) {
                offered = format!("{offered:.44}_{}", tools.len());
            }
            tools.push((offered, tool));
        }
        Ok(Self { name: name.to_owned(), client, tools, process: Mutex::default() })
    }

    pub(crate) async fn stop(&self) {
        self.client.cancellation_token().cancel();
        let process = lock(&self.process).take();
        if let Some(process) = process {
            process.finish().await;
        }
    }

    pub fn specs(&self) -> impl Iterator<Item = ToolSpec> {
        self.tools.iter().map(|(name, tool)| {
            let mut schema = (*tool.input_schema).clone();
            schema.insert("type".into(), "object".into());
            schema.entry("properties").or_insert(Value::Object(Default::default()));
            let description =
                clip_middle(tool.description.as_deref().unwrap_or(&tool.name), LONGEST_DESCRIPTION).into();
            ToolSpec { name: name.clone(), description, parameters: schema.into(), only_looks: false }
        })
    }
}

impl Toolbox {
    /// `None` if no server has such a tool.
    pub(crate) async fn call_outside(&self, call: &ToolCall) -> Option<ToolResult<ToolOutput>> {
        let (server, (_, tool)) = self
            .servers
            .iter()
            .find_map(|server| Some((server, server.tools.iter().find(|(offered, _)| *offered == call.name)?)))?;
        Some(self.call_server(server, tool, &call.arguments).await)
    }

    async fn call_server(&self, server: &Server, tool: &Tool, arguments: &Value) -> ToolResult<ToolOutput> {
        if self.is_planning() && tool.annotations.as_ref().and_then(|hints| hints.read_only_hint) != Some(true) {
            return Err(crate::ONLY_PLANNING.into());
        }
        self.gate
            .pass(
                Action::Mcp {
                    server: server.name.clone(),
                    tool: tool.name.to_string(),
                    arguments: arguments.to_string(),
                },
                None,
            )
            .await?;
        let mut request = CallToolRequestParams::new(tool.name.clone());
        request.arguments = arguments.as_object().cloned();
        let started = std::time::SystemTime::now();
        let answer =
            self.cancel().run_until_cancelled_owned(timeout(CALL_PATIENCE, server.client.call_tool(request))).await;
        self.memory.sightings.command_ran(started);
        let failed = |why: &str| format!("the MCP server {} {why}", server.name);
        let result = answer
            .ok_or_else(|| failed("had not answered when the turn was cancelled"))?
            .map_err(|_| failed("does not answer"))?
            .map_err(|error| failed(&format!("failed: {}", headline(&error.to_string(), 1000))))?;

        let texts = result.content.iter().map(|block| match block {
            ContentBlock::Text(text) => &text.text,
            ContentBlock::Resource(embedded)
                if let ResourceContents::TextResourceContents { text, .. } = &embedded.resource =>
            {
                text
            }
            ContentBlock::ResourceLink(link) => &link.uri,
            _ => "[content that is not text]",
        });
        let text = Some(texts.collect::<Vec<&str>>().join("\n")).filter(|text| !text.trim().is_empty());
        let text = text.or_else(|| result.structured_content.as_ref().map(Value::to_string)).unwrap_or("Done.".into());
        let text = match text.len() > ToolOutput::LIMIT {
            true => format!(
                "{text}\n[read_log has all of it, as log {}]",
                self.memory.logs.keep(Log::Text(text.as_bytes().into()))
            ),
            false => text,
        };
        if result.is_error == Some(true) { Err(text) } else { Ok(ToolOutput::ok(text)) }
    }
}
