//! Making runs, and looking at them.

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde::Deserialize;
use shiftboss_api::{BUNDLE_PREFIX, CreatedRun, NewRun, RunFacts, RunView};
use shiftboss_core::{Address, Phase, RunResult};
use shiftboss_engine::{Record, Task};
use shiftboss_store::{Run, Selection, Store};
use utoipa::IntoParams;

use super::{Shared, blobs, replay};
use crate::http::guard::authority;
use crate::http::listener::DefaultPort;
use crate::http::problem::{Body, Given, Refusal, Reply};
use crate::http::service::Service;

const LONGEST_PAGE: usize = 1000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// How many.
    #[param(minimum = 1, maximum = 1000, default = 1000)]
    limit: Option<usize>,
    /// Only those older than the run with this id, which is the last of the page before.
    before: Option<String>,
    /// Only those with one of these statuses, written with commas.
    #[param(
        pattern = "^((idle|queued|running|verified|unchanged|unverified|needs_review|failed|unavailable|waiting|limit|interrupted),?)?$"
    )]
    status: Option<String>,
    /// Only those with this in their task, repository or id.
    search: Option<String>,
}

/// Make a run
///
/// It gets a worktree, and its questions are parked. Nothing is done until it gets a turn.
#[utoipa::path(post, path = "/v1/runs", params(replay::Key), request_body = NewRun,
    responses((status = 201, description = "The run", body = CreatedRun)))]
pub async fn create_run(
    State(service): Shared,
    Extension(port): Extension<DefaultPort>,
    headers: HeaderMap,
    Body(new): Body<NewRun>,
) -> Reply<impl IntoResponse> {
    let request = replay::request(&headers, "", &new)?;
    let creating = move |service: &Service| {
        let store = Store::open(service.dirs())?;
        let earlier = request.as_ref().map(|request| store.answered(request)).transpose()?.flatten();
        if let Some(run) = earlier.map(|id| store.get(&id)).transpose()?.flatten() {
            return service.run_in(&store, &run.id);
        }
        let guest = new.repo.strip_prefix(BUNDLE_PREFIX);
        let folder = guest.map_or_else(|| service.roots.admit(&new.repo), |id| blobs::checkout(service, id))?;
        let engine =
            service.engine_in(&folder).map_err(|cause| Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, cause))?;
        let providers = new.provider.iter().flat_map(|names| names.split(',')).filter(|name| !name.trim().is_empty());
        let task = Task {
            providers: providers.map(str::to_owned).collect(),
            model: new.model.filter(|model| !model.is_empty()),
            labels: new.labels,
            read_only: new.read_only,
            commit: new.commit,
            is_guest: guest.is_some(),
            config_file: service.config_file.clone(),
            ..Task::default()
        };
        engine.choose(&task).map_err(|error| Refusal::of(StatusCode::NOT_FOUND, &error))?;
        // The key is bound first, so a retry after a kill finishes the same run.
        let id = request.map_or_else(|| Ok(Task::new_id()), |request| store.answer(&request, &Task::new_id()))?;
        Ok(engine.create(&id, task)?)
    };
    let run = service.chore(creating).await?;
    service.secure().await?;
    let (address, worktree) = (address(&run, &server(&headers, port)), run.workspace.to_string_lossy().into_owned());
    let address = address.ok_or_else(|| Refusal::new(StatusCode::BAD_REQUEST, "it has no valid Host"))?;
    let location = [(header::LOCATION, format!("/v1/runs/{}", run.id))];
    Ok((StatusCode::CREATED, location, Json(CreatedRun { id: run.id, address, worktree })))
}

/// List runs
///
/// Newest first. Runs that were started at a terminal are among them, if they are under the server's roots.
#[utoipa::path(get, path = "/v1/runs", params(Page), responses((status = 200, description = "A page", body = [RunView])))]
pub async fn list_runs(
    State(service): Shared,
    Extension(port): Extension<DefaultPort>,
    headers: HeaderMap,
    Given(Query(Page { limit, before, status, search })): Given<Query<Page>>,
) -> Reply<impl IntoResponse> {
    let unfit = |cause: String| Refusal::new(StatusCode::BAD_REQUEST, cause);
    let limit = Some(limit.unwrap_or(LONGEST_PAGE)).filter(|limit| (1..=LONGEST_PAGE).contains(limit));
    let limit = limit.ok_or_else(|| unfit(format!("`limit` is from 1 to {LONGEST_PAGE}")))?;
    let phases = status.iter().flat_map(|names| names.split_terminator(',')).map(str::parse);
    let (phases, server) = (phases.collect::<Result<Vec<Phase>, _>>().map_err(unfit)?, server(&headers, port));
    let listing = move |service: &Service| {
        let store = Store::open(service.dirs())?;
        let before = before.map(|id| service.run_in(&store, &id)).transpose()?;
        let selection =
            Selection { before: before.as_ref(), phases: &phases, search: search.as_deref().unwrap_or_default() };
        let runs = store.page(service.roots.all(), &selection, limit)?.into_iter();
        Ok(Json(runs.map(|run| view(run, &server)).collect::<Vec<_>>()).into_response())
    };
    service.chore(listing).await
}

/// Get a run
#[utoipa::path(get, path = "/v1/runs/{id}", params(("id" = String, Path)),
    responses((status = 200, description = "The run", body = RunView)))]
pub async fn get_run(
    State(service): Shared,
    Extension(port): Extension<DefaultPort>,
    headers: HeaderMap,
    Given(Path(id)): Given<Path<String>>,
) -> Reply<Json<RunView>> {
    let run = service.read(move |service, store| service.run_in(store, &id)).await?;
    Ok(Json(view(run, &server(&headers, port))))
}

/// Get a run's changes
///
/// A patch that `git apply` takes, as of the last checkpoint. A secret in it is hidden.
#[utoipa::path(get, path = "/v1/runs/{id}/diff", params(("id" = String, Path)),
    responses((status = 200, description = "The patch", body = String, content_type = "text/plain")))]
pub async fn get_diff(State(service): Shared, Given(Path(id)): Given<Path<String>>) -> Reply<impl IntoResponse> {
    let run = service.read(move |service, store| service.run_in(store, &id)).await?;
    let diffing = move |service: &Service| {
        let (patch, _) = Record::open(service.dirs(), &run.id, &run.origin)?.patch()?;
        let engine = service.engine_in(&run.origin);
        let engine = engine.as_ref().unwrap_or(&service.engine);
        engine.learn_secrets();
        Reply::Ok(engine.scrubber.scrub_bytes(&patch))
    };
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], service.chore(diffing).await?))
}

fn view(run: Run, server: &str) -> RunView {
    let address = address(&run, server);
    let Run { id, phase, title, origin, workspace, started_at, served, provider, result, .. } = run;
    let result = result.filter(|result| phase == Phase::Ended(result.status)).unwrap_or_else(|| RunResult {
        worktree: (workspace != origin).then(|| workspace.to_string_lossy().into_owned()),
        provider,
        ..RunResult::default()
    });
    RunView {
        result: RunResult { run: id.clone(), address, ..result },
        facts: RunFacts { id, status: phase, task: title, repo: origin.to_string_lossy().into(), started_at, served },
    }
}

fn address(run: &Run, server: &str) -> Option<Address> {
    Address::new(run.provider.as_ref()?, Some(server), &run.id).ok()
}

/// As the client has reached it.
fn server(headers: &HeaderMap, DefaultPort(port): DefaultPort) -> String {
    authority(headers).map(|at| format!("{}:{}", at.host(), at.port_u16().unwrap_or(port))).unwrap_or_default()
}
