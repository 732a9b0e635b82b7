//! The index's tools for any outside agent, over MCP on stdin and stdout.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use shiftboss_core::{Scrubber, ToolCall, ToolOutput};
use shiftboss_tools::{Finder, presentable};

struct Server {
    finder: Finder,
    scrubber: Scrubber,
}

/// Ends when the client closes stdin.
pub async fn serve(finder: Finder, scrubber: Scrubber) -> Result<(), String> {
    match (Server { finder, scrubber }).serve(rmcp::transport::stdio()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| error.to_string()),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(error.to_string()),
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("shiftboss", env!("CARGO_PKG_VERSION")))
            .with_instructions(format!(
                "Finds code in {}, as it is now. Start with `search`, which takes anything from a word to a whole issue.",
                self.finder.index.root().display()
            ))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = Finder::specs().into_iter().map(|spec| {
            let schema = spec.parameters.as_object().cloned().unwrap_or_default();
            Tool::new(spec.name, spec.description, schema)
                .annotate(ToolAnnotations::new().read_only(true).open_world(false))
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.map_or(Value::Null, Value::Object);
        let call = ToolCall { id: context.id.to_string(), name: request.name.into(), arguments };
        let answer = self.finder.call(&call, &context.ct).await;
        let output = presentable(answer.map_or_else(ToolOutput::error, ToolOutput::ok), &self.scrubber);
        let result = if output.ok { CallToolResult::success } else { CallToolResult::error };
        Ok(result(vec![ContentBlock::text(output.text)]).into())
    }
}
