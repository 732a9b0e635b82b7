//! The one integration binary. It runs the real program against the scripted model.
//!
//! Without the `full-suite` feature it needs only Rust and git.

mod cli;
mod context;
mod contract;
mod copilot;
mod crashes;
mod editing;
mod fleet;
mod long_tasks;
mod native;
mod parking;
mod results;
mod routing;
mod secrets;
mod service;
mod strangers;
mod support;
mod undo;
mod verdicts;
mod worktrees;

#[cfg(feature = "full-suite")]
mod approvals;
#[cfg(feature = "full-suite")]
mod baseline;
#[cfg(feature = "full-suite")]
mod chat;
#[cfg(feature = "full-suite")]
mod cheating;
#[cfg(feature = "full-suite")]
mod copilot_accounts;
#[cfg(feature = "full-suite")]
mod dashboard;
#[cfg(feature = "full-suite")]
mod editors;
#[cfg(feature = "full-suite")]
mod feedback;
#[cfg(feature = "full-suite")]
mod languages;
#[cfg(feature = "full-suite")]
mod mcp;
#[cfg(feature = "full-suite")]
mod mcp_servers;
#[cfg(feature = "full-suite")]
mod real_project;
#[cfg(feature = "full-suite")]
mod real_server;
#[cfg(feature = "full-suite")]
mod sandbox;
#[cfg(feature = "full-suite")]
mod sign_ins;
#[cfg(feature = "full-suite")]
mod vendors;

#[test]
fn no_test_file_is_left_out() {
    let this = include_str!("main.rs");
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests")).unwrap() {
        let name = entry.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        assert!(
            name == "main" || name == "clients" || this.contains(&format!("mod {name};")),
            "add `mod {name};` to tests/main.rs"
        );
    }
}
