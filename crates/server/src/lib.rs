//! Serves the harness to other programs.

pub mod acp;
pub mod http;
pub mod mcp;

/// Gives the engine for a folder that a client names, or the cause and the fix.
pub type Engines = Box<dyn Fn(&std::path::Path) -> Result<shiftboss_engine::Engine, String> + Send + Sync>;
