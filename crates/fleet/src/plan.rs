//! What `fleet run` would do. Nothing is cloned or run, and no model is called.

use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;
use serde::Serialize;
use shiftboss_config::{Campaign, JobSpec};
use shiftboss_core::Hinted;
use shiftboss_engine::{Engine, ProviderHealth};
use shiftboss_store::Store;

use crate::git::remote_branch;
use crate::job::Job;
use crate::perform::is_unfinished;
use crate::roster::{changes, stored_jobs};
use crate::sources::{Source, Sources, checkout_of, is_local, no_branch};
use crate::{Fleet, FleetError, Place, Row, Standing};

const LOOKS_AT_ONCE: usize = 16;

#[derive(Debug, Serialize)]
pub struct Planned {
    pub repo: String,
    pub task: String,
    pub needs: Option<String>,
    pub step: Step,
    /// How it has ended, or what has changed since it was begun.
    pub why: String,
    pub branch: String,
    pub script: bool,
    /// In order of preference. Empty for a task that is only a script.
    pub providers: Vec<String>,
    pub route: String,
    /// Null until the repository has been cloned.
    pub checks: Option<Vec<String>>,
    /// It would fail.
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Step {
    Run,
    Continue,
    Redo,
    Done,
}

/// What is found once for each repository.
struct Sighting {
    engine: Engine,
    source: Option<Arc<Source>>,
    checks: Option<Vec<String>>,
    problem: Option<String>,
}

pub async fn plan(fleet: &Arc<Fleet>, campaign: &Campaign, place: Place) -> Result<Vec<Planned>, FleetError> {
    let stored = stored_jobs(&Store::open(fleet.dirs())?, campaign)?;
    let (changes, sources) = (changes(campaign, &stored), Sources::new(fleet.dirs()));
    // On Temporal it is the workers that are signed in.
    let health = if place == Place::Local { fleet.engine.provider_health().await } else { Vec::new() };
    let health: HashMap<&str, &ProviderHealth> = health.iter().map(|health| (health.name.as_str(), health)).collect();
    let groups = campaign.jobs.chunk_by(|one, other| one.repo == other.repo);
    let mut sightings = futures::stream::iter(groups)
        .map(async |specs| (specs, look(fleet, &sources, &specs[0]).await))
        .buffered(LOOKS_AT_ONCE);
    let mut planned = Vec::new();
    while let Some((specs, sighting)) = sightings.next().await {
        for spec in specs {
            let (job, change) = (stored[planned.len()].as_ref(), changes[planned.len()].clone());
            planned.push(foresee(fleet, spec, &sighting, (job, change), &health));
        }
    }
    Ok(planned)
}

async fn look(fleet: &Arc<Fleet>, sources: &Sources, spec: &JobSpec) -> Sighting {
    let (checkout, wanted) = (checkout_of(fleet.dirs(), spec), spec.work.base.as_deref());
    // A route that asks for a language cannot match before there are files.
    let unseen = Engine { origin: checkout.clone(), workspace: checkout.clone(), ..fleet.engine.clone() };
    let mut sighting = Sighting { engine: unseen, source: None, checks: None, problem: None };
    let looking = async {
        if is_local(&spec.repo) {
            sighting.source = Some(sources.of(spec).await?);
        } else if spec.problem.is_none() {
            remote_branch("/".as_ref(), &spec.repo, wanted).await?.ok_or_else(|| no_branch(wanted))?;
        }
        if checkout.join(".git").exists() {
            sighting.engine = fleet.engine_in(&checkout).await?;
            sighting.checks = Some(sighting.engine.check_commands()?);
        }
        Ok::<_, FleetError>(())
    };
    sighting.problem = looking.await.err().map(|error| error.to_string());
    sighting
}

fn foresee(
    fleet: &Fleet,
    spec: &JobSpec,
    sighting: &Sighting,
    (job, change): (Option<&Job>, Option<String>),
    health: &HashMap<&str, &ProviderHealth>,
) -> Planned {
    let row = job.filter(|job| job.spec.problem == spec.problem).map(|job| Row::of(job, None));
    let (step, why) = match (change, row.as_ref().map(|row| row.status)) {
        (Some(change), _) => (Step::Redo, change),
        (_, None | Some(Standing::Pending | Standing::Blocked)) => (Step::Run, String::new()),
        (_, Some(Standing::Ended(status))) if is_unfinished(status) => (Step::Continue, status.to_string()),
        (_, Some(Standing::Running)) => (Step::Continue, Standing::Running.to_string()),
        (_, Some(standing)) => (Step::Done, standing.to_string()),
    };
    let (mut problems, mut warnings) = (Vec::from_iter(spec.problem.clone().or(sighting.problem.clone())), Vec::new());
    if let Some(source) = sighting.source.as_ref().filter(|_| matches!(step, Step::Run | Step::Redo)) {
        let own = job
            .into_iter()
            .flat_map(|job| job.progress.replaces.iter().chain(job.result.iter().flat_map(|result| &result.commit)));
        problems.extend(
            source.require_free(&spec.work.branch, &Vec::from_iter(own.cloned())).err().map(|error| error.to_string()),
        );
    }
    let choice = spec.work.text.as_ref().map(|_| sighting.engine.choose(&fleet.task_for(spec))).transpose();
    let choice = choice.inspect_err(|error| problems.push(error.to_string())).ok().flatten();
    let mut providers: Vec<String> =
        choice.iter().flat_map(|choice| &choice.providers).map(|provider| provider.settings.name.clone()).collect();
    let trouble = |name: &String| health.get(name.as_str())?.problem.as_ref();
    if let Some((name, error)) = providers
        .first()
        .and_then(|name| Some((name, trouble(name)?)))
        .filter(|_| providers.iter().all(|name| trouble(name).is_some()))
    {
        problems.push(format!(
            "no provider can serve; {name}: {error}{}",
            error.hint().map(|hint| format!(" ({hint})")).unwrap_or_default()
        ));
    } else if choice.as_ref().is_some_and(|choice| choice.automatic) {
        providers.retain(|name| trouble(name).is_none());
    } else {
        warnings.extend(providers.iter().filter_map(|name| Some(format!("{name} cannot serve: {}", trouble(name)?))));
    }
    let checks = Some(spec.work.verify.clone()).filter(|named| !named.is_empty()).or(sighting.checks.clone());
    warnings.extend(
        checks.as_ref().filter(|checks| checks.is_empty()).map(|_| "it has no check, so it cannot be verified".into()),
    );
    warnings.extend(sighting.engine.config.untrusted_notice());
    Planned {
        repo: spec.repo.clone(),
        task: spec.task.clone(),
        needs: spec.work.needs.clone(),
        branch: spec.work.branch.clone(),
        script: spec.work.script.is_some(),
        route: choice
            .map(|choice| if spec.providers.is_empty() { choice.reason } else { "named for the campaign".into() })
            .unwrap_or_default(),
        step,
        why,
        providers,
        checks,
        problems,
        warnings,
    }
}
