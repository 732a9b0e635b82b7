//! `fleet`.

mod cli;
mod live;
mod report;
#[cfg(feature = "temporal")]
mod temporal;
#[cfg(not(feature = "temporal"))]
#[path = "without_temporal.rs"]
mod temporal;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

pub use cli::FleetCommand;
use shiftboss_config::Campaign;
use shiftboss_core::{CancellationToken, Status};
use shiftboss_fleet::{Brakes, Crew, Edits, Fleet, Orders, Place, Publishing, Roster, Row, Standing, ThisMachine};

use self::cli::{Format, Pace};
use self::live::Live;
use super::Outcome;
use crate::failure::Failure;
use crate::render::style;
use crate::signals;
use crate::surroundings::Surroundings;

const LOCAL_JOBS: usize = 4;
/// The workers' own limits decide.
const TEMPORAL_JOBS: usize = 1000;

pub async fn fleet(here: &Surroundings, command: FleetCommand) -> Outcome {
    match command {
        FleetCommand::Plan { file, engine } => plan(here, &file, engine).await,
        FleetCommand::Run { file, engine, redo, keep, pace } => {
            let (fleet, live) = site(here)?;
            let (campaign, crew) = (load(here, &fleet, &file)?, crew(&fleet, engine, &pace).await?);
            let edits = if redo {
                Edits::Redo
            } else if keep {
                Edits::Keep
            } else {
                Edits::Refuse
            };
            let roster = Roster::enlist(&fleet, &campaign, engine, edits)?;
            drop(campaign);
            run(here, (fleet, live), roster, orders(&pace, engine, crew, false)).await
        }
        FleetCommand::Status { name: None, .. } => report::campaigns(here),
        FleetCommand::Status { name: Some(name), format } => {
            let roster = open(here, &name)?;
            let rows = roster.rows();
            report::status(&roster, &rows, if here.json { Format::Json } else { format });
            Ok(shiftboss_fleet::exit_code(&rows))
        }
        FleetCommand::Retry { name, status, repo, provider, pace } => {
            retry(here, &name, (&status, &repo), &provider, &pace).await
        }
        FleetCommand::Publish { name, draft, max_open, dry_run } => {
            publish(here, &name, Publishing { draft, most_open: max_open, dry_run }).await
        }
        FleetCommand::Worker { provider, jobs, hub } => {
            temporal::work(site(here)?.0, &hub, &provider, jobs.get()).await
        }
        FleetCommand::Schema => {
            style::print_document(&shiftboss_config::campaign_schema(), here.json);
            Ok(0)
        }
    }
}

async fn plan(here: &Surroundings, file: &Path, place: Place) -> Outcome {
    let (fleet, _) = site(here)?;
    let campaign = load(here, &fleet, file)?;
    let planned = shiftboss_fleet::plan(&fleet, &campaign, place).await?;
    if here.json {
        planned.iter().for_each(style::print_json)
    } else {
        report::plan(&campaign.name, &planned)
    }
    Ok(planned.iter().any(|task| !task.problems.is_empty()).into())
}

async fn retry(
    here: &Surroundings,
    name: &str,
    (statuses, repos): (&[Standing], &[String]),
    providers: &[String],
    pace: &Pace,
) -> Outcome {
    let mut roster = open(here, name)?;
    let (terms, mut there) = (roster.campaign.settings.clone(), here.clone());
    there.config_file = there.config_file.or(terms.config_file.map(Into::into));
    let (fleet, live) = site(&there)?;
    providers.iter().try_for_each(|name| fleet.engine.config.provider(name).map(drop))?;
    let crew = crew(&fleet, terms.place, pace).await?;
    // It is the task as the file has it now that is meant.
    if terms.file.exists() {
        roster = Roster::enlist(&fleet, &load(here, &fleet, &terms.file)?, terms.place, Edits::Keep)?;
    }
    let paths: HashMap<_, _> =
        repos.iter().map(|typed| (typed, here.directory.join(typed).canonicalize().unwrap_or_default())).collect();
    let is_in = |row: &Row, typed: &String| {
        row.repo == *typed || report::short(&row.repo) == typed || Path::new(&row.repo) == paths[typed]
    };
    if let Some(unknown) = repos.iter().find(|typed| !roster.rows().iter().any(|row| is_in(row, typed))) {
        return Err(Failure::new(
            format!("the campaign has no repository `{unknown}`"),
            "`shiftboss fleet status` lists them",
        ));
    }
    let is_named =
        |row: &Row| statuses.contains(&row.status) && (repos.is_empty() || repos.iter().any(|typed| is_in(row, typed)));
    if roster.retry(&here.dirs, providers, is_named)? == 0 {
        style::note(&format!("no task is {}", Vec::from_iter(statuses.iter().map(Standing::to_string)).join(" or ")));
    }
    run(here, (fleet, live), roster, orders(pace, terms.place, crew, true)).await
}

async fn run(here: &Surroundings, (fleet, live): (Arc<Fleet>, Arc<Live>), roster: Roster, orders: Orders) -> Outcome {
    let (name, cancel) = (roster.campaign.name.clone(), CancellationToken::new());
    let _listening = signals::cancel_on_any(&cancel)?;
    live.begin(&roster.rows());
    let ending = tokio::select! {
        ending = shiftboss_fleet::run(fleet, roster, orders, &cancel) => ending,
        never = live.draw_often() => match never {},
    };
    live.end();
    let (halted, roster) = (ending?.halted, Roster::open(&here.dirs, &name)?);
    let rows = roster.rows();
    report::status(&roster, &rows, if here.json { Format::Json } else { Format::Table });
    if rows.iter().all(|row| row.status == Standing::Skipped) {
        style::note("every task was skipped; check the campaign's `if`");
    }
    halted.iter().for_each(|reason| style::note(&format!("stopped, since {reason}")));
    Ok(if cancel.is_cancelled() { Status::Interrupted.exit_code() } else { shiftboss_fleet::exit_code(&rows) })
}

async fn publish(here: &Surroundings, name: &str, how: Publishing) -> Outcome {
    let (roster, (fleet, _), cancel) = (open(here, name)?, site(here)?, CancellationToken::new());
    let (_listening, mut outcomes) = (signals::cancel_on_any(&cancel)?, Vec::new());
    let tell = |published: shiftboss_fleet::Published| {
        if here.json {
            style::print_json(&published)
        } else {
            style::print(report::published(&published, how.dry_run))
        }
        outcomes.push(published.outcome);
    };
    shiftboss_fleet::publish(&fleet, &roster, &how, &cancel, tell).await?;
    let unverified = roster
        .rows()
        .iter()
        .filter(|row| !row.accepted && matches!(row.status, Standing::Ended(Status::Unverified | Status::NeedsReview)))
        .count();
    if unverified > 0 {
        style::note(&format!("{unverified} more would be published after `shiftboss accept RUN`"));
    } else if outcomes.is_empty() && !cancel.is_cancelled() {
        style::note("no task is verified or accepted");
    }
    Ok(if cancel.is_cancelled() {
        Status::Interrupted.exit_code()
    } else {
        outcomes.contains(&shiftboss_fleet::Outcome::Failed).into()
    })
}

fn site(here: &Surroundings) -> Result<(Arc<Fleet>, Arc<Live>), Failure> {
    let (engine, live) = (here.engine()?, Arc::new(Live::default()));
    engine.learn_secrets();
    shiftboss_engine::prepare_for_many_runs();
    let shown = live.clone();
    let observer = Box::new(move |news: shiftboss_fleet::News<'_>| shown.take(news));
    Ok((Arc::new(Fleet { engine, engines: here.engines(), config_file: here.config_name(), observer }), live))
}

fn load(here: &Surroundings, fleet: &Fleet, file: &Path) -> Result<Campaign, Failure> {
    let campaign = Campaign::load(&here.directory.join(file), &here.dirs.home, &fleet.engine.config)?;
    campaign.warnings.iter().for_each(|warning| style::note(warning));
    Ok(campaign)
}

fn open(here: &Surroundings, name: &str) -> Result<Roster, Failure> {
    let file = here.directory.join(name);
    Roster::open(&here.dirs, name).or_else(|unknown| match file.is_file() {
        true => Ok(Roster::open(&here.dirs, &Campaign::load(&file, &here.dirs.home, &here.engine()?.config)?.name)?),
        false => Err(unknown.into()),
    })
}

async fn crew(fleet: &Arc<Fleet>, place: Place, pace: &Pace) -> Result<Arc<dyn Crew>, Failure> {
    match place {
        Place::Local => Ok(Arc::new(ThisMachine)),
        Place::Temporal => temporal::crew(fleet.clone(), pace).await,
    }
}

fn orders(
    &Pace { jobs, canary, budget, until, halt_after, .. }: &Pace,
    place: Place,
    crew: Arc<dyn Crew>,
    retries_only: bool,
) -> Orders {
    let at_once = jobs.map_or(if place == Place::Local { LOCAL_JOBS } else { TEMPORAL_JOBS }, |jobs| jobs.get());
    Orders { at_once, brakes: Brakes { canary, budget, until, halt_after }, retries_only, crew }
}
