//! Serves the harness to other programs.

pub mod acp;
pub mod http;
pub mod mcp;
