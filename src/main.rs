//! The `shiftboss` program: commands and rendering over libraries that never print.

mod approver;
mod cli;
mod commands;
mod failure;
mod logging;
mod registry;
mod render;
mod signals;
mod surroundings;

use std::process::ExitCode;

use clap::Parser;
use shiftboss_core::Scrubber;

use crate::cli::Cli;
use crate::failure::Failure;

fn main() -> ExitCode {
    shiftboss_sandbox::run_if_inside();
    let cli = Cli::parse();
    let scrubber = Scrubber::default();
    logging::start(cli.options.verbose, &scrubber);
    match execute(cli, &scrubber) {
        Ok(code) => code.into(),
        Err(failure) => failure.report(&scrubber),
    }
}

fn execute(cli: Cli, scrubber: &Scrubber) -> Result<u8, Failure> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(commands::dispatch(cli, scrubber));
    // An index build or a question at the terminal may still be under way, and neither is worth waiting for.
    runtime.shutdown_background();
    outcome
}
