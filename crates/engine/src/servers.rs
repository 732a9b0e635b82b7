//! Starts the configured MCP servers. Each program gets a sandbox of its own, so no command can see its credentials.

use std::path::{Path, PathBuf};

use shiftboss_config::{McpProgram, McpServer, McpTransport};
use shiftboss_core::{Lookup, SandboxSettings, Vault};
use shiftboss_sandbox::Invocation;
use shiftboss_tools::Server;

use crate::Engine;
use crate::vault::Credentials;

impl Engine {
    /// Those that answer, and what is wrong with the others.
    pub(crate) async fn start_servers(&self, read_only: bool) -> (Vec<Server>, Vec<String>) {
        let (mut servers, mut problems) = (Vec::new(), Vec::new());
        let starts = self
            .config
            .mcp_servers
            .iter()
            .map(|server| async move { (&server.name, self.start_server(server, read_only).await) });
        for (name, started) in futures::future::join_all(starts).await {
            match started {
                Ok(server) => servers.push(server),
                Err(why) => problems.push(format!("going on without the MCP server {name}: {why}")),
            }
        }
        (servers, problems)
    }

    async fn start_server(&self, server: &McpServer, read_only: bool) -> Result<Server, String> {
        let McpProgram { argv, env, hosts, read } = match &server.transport {
            McpTransport::Program(program) => program,
            McpTransport::Http { url, api_key_env } => {
                let mut token = None;
                if let Some(name) = api_key_env {
                    token = Some(
                        Credentials(self.scrubber.clone())
                            .credential(Lookup::Env(name))
                            .await
                            .ok_or(format!("{name} is not set"))?,
                    );
                }
                return Server::over_http(&server.name, &server.tools, url, token).await;
            }
        };
        let apart = (!server.is_confined()).then_some(server.name.as_str());
        let mut invocation = Invocation::new(argv);
        for (name, value) in env {
            let value = value.clone().or_else(|| std::env::var(name).ok()).ok_or(format!("{name} is not set"))?;
            invocation.env.push((name.into(), value.into()));
        }
        if apart.is_some() {
            // A virtual environment in the workspace is often on PATH, and an agent can write there.
            let path = std::env::var_os("PATH").unwrap_or_default();
            let outside = std::env::split_paths(&path)
                .filter(|folder| folder.is_absolute() && !folder.starts_with(&self.workspace));
            invocation.env.extend(std::env::join_paths(outside).ok().map(|path| ("PATH".into(), path)));
        }
        let usual = self.config.sandbox.clone();
        let settings = SandboxSettings {
            network: hosts.clone(),
            read: usual
                .read
                .into_iter()
                .chain(read.clone())
                .chain(argv.iter().filter_map(|word| installation(word.as_ref())))
                .collect(),
            write: Vec::new(),
            env: Vec::new(),
            ..usual
        };
        let starting =
            async { self.sandbox_with(&settings, read_only || apart.is_some(), apart).await?.attach(invocation).await };
        Server::over_pipes(&server.name, &server.tools, starting.await.map_err(|error| error.to_string())?).await
    }
}

/// A file that the server's command names, or the virtual environment or `node_modules` that it is in.
fn installation(word: &Path) -> Option<PathBuf> {
    let file = Some(word).filter(|path| path.is_absolute() && path.is_file())?;
    let environment = file.ancestors().nth(2).filter(|root| root.join("pyvenv.cfg").exists());
    Some(
        environment
            .or(file.ancestors().filter(|folder| folder.ends_with("node_modules")).last())
            .unwrap_or(file)
            .to_owned(),
    )
}
