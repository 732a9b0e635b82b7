//! One module for each group of commands. Each returns the exit code.

mod chat;
mod conformance;
mod demo;
mod doctor;
mod exec;
mod fleet;
mod inbox;
mod init;
mod lookup;
mod results;
mod run;
mod serve;
mod settings;
mod work;

use std::io::{self, IsTerminal};

use clap::CommandFactory;
pub use fleet::FleetCommand;
pub use serve::parse_address;
use shiftboss_core::Scrubber;

use crate::cli::{Cli, Command, ConfigCommand, PolicyCommand, RunArgs};
use crate::failure::Failure;
use crate::render::style;
use crate::surroundings::Surroundings;

type Outcome = Result<u8, Failure>;

pub async fn dispatch(Cli { command, options }: Cli, scrubber: &Scrubber) -> Outcome {
    let here = || Surroundings::find(&options, scrubber);
    let Some(command) = command else {
        if io::stdin().is_terminal() && io::stdout().is_terminal() {
            return chat::chat(&here()?, None, RunArgs::default()).await;
        }
        style::say(Cli::command().render_help().ansi());
        return Ok(crate::failure::BAD_USAGE);
    };
    match command {
        Command::Run { task, race, how } => run::run(&here()?, task, race, how).await,
        Command::Chat { message, how } => chat::chat(&here()?, message, how).await,
        Command::Continue { run, message, terms } => run::resume(&here()?, &run.run, message, terms).await,
        Command::Demo { provider, model } => demo::demo(&options, scrubber, provider, model).await,
        Command::List { limit, all } => results::list(&here()?, (!all).then_some(limit)),
        Command::Show { run, events } => results::show(&here()?, &run.run, events),
        Command::Diff(run) => results::diff(&here()?, &run.run),
        Command::Apply(run) => work::apply(&here()?, &run.run),
        Command::Accept { run, commit } => work::accept(&here()?, &run.run, commit),
        Command::Undo(run) => work::undo(&here()?, &run.run),
        Command::Gc { older_than, dry_run } => work::gc(&here()?, older_than, dry_run),
        Command::Lookup(lookup) => lookup::look_up(&here()?, lookup),
        Command::Acp(how) => run::acp(&here()?, how).await,
        Command::Serve(how) => serve::serve(&here()?, how).await,
        Command::Mcp => lookup::mcp(&here()?).await,
        Command::Policy(PolicyCommand::Check { command }) => settings::policy_check(&here()?, &command),
        Command::Exec { argv, timeout } => exec::exec(&here()?, argv, timeout).await,
        Command::Doctor { conformance: true, provider, .. } => conformance::conformance(&here()?, &provider).await,
        Command::Doctor { provider, end_cool_downs, .. } => doctor::doctor(&here()?, &provider, end_cool_downs).await,
        Command::Init { print } => init::init(&here()?, print).await,
        Command::Inbox => inbox::inbox(&here()?),
        Command::Approve { id, campaign } => inbox::decide(&here()?, &id, true, None, campaign),
        Command::Deny { id, message, campaign } => inbox::decide(&here()?, &id, false, message, campaign),
        Command::Fleet(command) => fleet::fleet(&here()?, command).await,
        Command::Stats => results::stats(&here()?),
        Command::Trust => settings::trust(&here()?),
        Command::Config(ConfigCommand::Check) => settings::config_check(&here()?),
        Command::Config(ConfigCommand::Schema) => Ok(settings::config_schema(options.json)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "shiftboss", &mut script);
            style::print(String::from_utf8_lossy(&script));
            Ok(0)
        }
    }
}
