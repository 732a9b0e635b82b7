use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Something an agent wants done, as the policy sees it. Paths are absolute or relative to the workspace.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    /// A line for `bash -c`, started in the workspace's root.
    Command { command: String },
    Read {
        #[schema(value_type = String)]
        path: PathBuf,
    },
    /// Creating, changing or deleting a file.
    Edit {
        #[schema(value_type = String)]
        path: PathBuf,
    },
    /// A call to a tool of one of the `mcp_servers`, with its arguments as JSON.
    Mcp { server: String, tool: String, arguments: String },
}

/// Written as a policy rule would name it.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command { command } => f.write_str(command),
            Self::Read { path } => write!(f, "read:{}", path.display()),
            Self::Edit { path } => write!(f, "edit:{}", path.display()),
            Self::Mcp { server, tool, arguments } => write!(f, "mcp:{server}/{tool} {arguments}"),
        }
    }
}

/// Ordered by strictness, so the `max` of several decisions is the one that holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Decision {
    Allow,
    Ask,
    Deny,
}
