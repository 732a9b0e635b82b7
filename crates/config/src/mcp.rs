//! The entries of `mcp_servers`.

use std::path::{Path, PathBuf};

use shiftboss_core::HostPattern;
use url::Url;

use crate::file::McpEntry;
use crate::source::Source;
use crate::values::Value;
use crate::{ConfigError, providers};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct McpServer {
    pub name: String,
    pub transport: McpTransport,
    /// Empty for all of them.
    pub tools: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum McpTransport {
    Program(McpProgram),
    Http { url: Url, api_key_env: Option<String> },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct McpProgram {
    /// Never empty.
    pub argv: Vec<String>,
    /// One without a value is copied from our environment.
    pub env: Vec<(String, Option<String>)>,
    pub hosts: Vec<HostPattern>,
    pub read: Vec<PathBuf>,
}

impl McpServer {
    /// Whether it has neither a network nor a variable of ours, and so can do no more than a command can.
    pub fn is_confined(&self) -> bool {
        matches!(&self.transport, McpTransport::Program(program)
            if program.hosts.is_empty() && program.env.iter().all(|(_, value)| value.is_some()))
    }

    /// The variables of ours that it is given.
    pub fn variables(&self) -> Vec<&str> {
        match &self.transport {
            McpTransport::Program(program) => {
                program.env.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| name.as_str()).collect()
            }
            McpTransport::Http { api_key_env, .. } => api_key_env.as_deref().into_iter().collect(),
        }
    }
}

pub(crate) fn read(
    key: &Value<String>,
    entry: &McpEntry,
    (base, home): (&Path, &Path),
) -> Result<McpServer, ConfigError> {
    let name = key.get()?;
    let fault = |why: &str| ConfigError::at(key.line, format!("the MCP server `{name}` {why}"));
    // It becomes part of tools' names, and these are the only ones that every vendor takes.
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    if name.len() > 24 || !name.starts_with(|first: char| first.is_ascii_alphabetic()) || !name.chars().all(is_plain) {
        return Err(fault("needs a name of up to 24 letters, digits, `_` and `-`, with a letter first"));
    }
    let (mut argv, args) = (entry.command.get()?, entry.args.get()?);
    if let ([line], []) = (&argv[..], &args[..])
        && !Source::path(line, base, home).is_file()
    {
        argv = shlex::split(line).ok_or_else(|| fault("has an unclosed quote in its `command`"))?;
    }
    let (env, hosts) = (providers::variables(&entry.env)?, entry.hosts.get()?);
    let api_key_env = entry.api_key_env.get()?.map(|variable| variable.0);
    let transport = match (entry.url.get()?, argv.is_empty()) {
        (Some(url), true) if env.is_empty() => McpTransport::Http { url, api_key_env },
        (Some(_), true) => return Err(fault("has a `url`, so it takes its token from `api_key_env`, not `env`")),
        (None, false) if api_key_env.is_some() => {
            return Err(fault("has a `command`, so it takes its token from `env`, not `api_key_env`"));
        }
        (None, false) => {
            let placed = |(place, word): (usize, String)| match word {
                _ if ["~/", "$HOME/", "./", "../"].iter().any(|start| word.starts_with(start))
                    || place == 0 && word.contains('/') =>
                {
                    Source::path(&word, base, home).to_string_lossy().into_owned()
                }
                _ => word,
            };
            let read = entry.read.get()?.iter().map(|path| Source::path(path, base, home)).collect();
            McpTransport::Program(McpProgram {
                argv: argv.into_iter().chain(args).enumerate().map(placed).collect(),
                env,
                hosts,
                read,
            })
        }
        _ => return Err(fault("needs either a `command` or a `url`")),
    };
    Ok(McpServer { name, transport, tools: entry.tools.get()? })
}
