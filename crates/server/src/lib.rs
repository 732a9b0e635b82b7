//! Serves the harness to other programs.

pub mod acp;
pub mod mcp;
