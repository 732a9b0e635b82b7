//! Serves the harness to other programs.

pub mod mcp;
