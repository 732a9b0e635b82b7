//! Queueing turns, and calling them off.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use shiftboss_api::{AcceptedTurn, NewTurn, TurnView};
use shiftboss_core::text::tidied;
use shiftboss_store::{Store, Turn, new_id};

use super::{Shared, replay};
use crate::http::problem::{Body, Given, Refusal, Reply};
use crate::http::service::Service;
use crate::http::worker;

/// Queue a turn
///
/// It is on disk when the answer comes. A run's turns are served in order, and one that is parked holds up the rest.
#[utoipa::path(post, path = "/v1/runs/{id}/turns", params(("id" = String, Path), replay::Key), request_body = NewTurn,
    responses((status = 202, description = "The turn", body = AcceptedTurn)))]
pub async fn add_turn(
    State(service): Shared,
    Given(Path(id)): Given<Path<String>>,
    headers: HeaderMap,
    Body(new): Body<NewTurn>,
) -> Reply<(StatusCode, Json<AcceptedTurn>)> {
    let (request, prompt) = (replay::request(&headers, &id, &new)?, tidied(&new.prompt));
    if prompt.is_empty() {
        return Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, "the prompt is empty").with_hint("say what to do"));
    }
    let queueing = move |service: &Service, store: &Store| {
        let run = service.run_in(store, &id)?;
        if !run.served {
            let refusal =
                Refusal::new(StatusCode::CONFLICT, "that run was not made through the API, and can only be watched");
            return Err(refusal.with_hint(format!("use `shiftboss continue {id} MESSAGE`")));
        }
        Ok(store.atomically(|| {
            let fresh = new_id();
            let id = request.map_or(Ok(fresh.clone()), |request| store.answer(&request, &fresh))?;
            if id == fresh {
                store.queue_turn(&service.shift, &run, &id, &service.engine.scrubber.scrub(&prompt))?;
            }
            Ok(id)
        })?)
    };
    let id = service.write(queueing).await?;
    service.secure().await?;
    Ok((StatusCode::ACCEPTED, Json(AcceptedTurn { id })))
}

/// List a run's turns
#[utoipa::path(get, path = "/v1/runs/{id}/turns", params(("id" = String, Path)),
    responses((status = 200, description = "Oldest first", body = [TurnView])))]
pub async fn list_turns(State(service): Shared, Given(Path(id)): Given<Path<String>>) -> Reply<Json<Vec<TurnView>>> {
    let turns = service.read(move |service, store| Reply::Ok(store.turns(&service.run_in(store, &id)?)?)).await?;
    Ok(Json(turns.into_iter().map(view).collect()))
}

/// Get a turn
#[utoipa::path(get, path = "/v1/runs/{id}/turns/{turn}", params(("id" = String, Path), ("turn" = String, Path)),
    responses((status = 200, description = "The turn", body = TurnView)))]
pub async fn get_turn(
    State(service): Shared,
    Given(Path(ids)): Given<Path<(String, String)>>,
) -> Reply<Json<TurnView>> {
    Ok(Json(view(service.read(move |service, store| find(service, store, &ids)).await?)))
}

/// Abort a turn
///
/// It stops that turn only, and soon ends `interrupted`. One that has ended stays as it is.
#[utoipa::path(post, path = "/v1/runs/{id}/turns/{turn}/abort", params(("id" = String, Path), ("turn" = String, Path)),
    responses((status = 200, description = "The turn, which may still be stopping", body = TurnView)))]
pub async fn abort_turn(
    State(service): Shared,
    Given(Path(ids)): Given<Path<(String, String)>>,
) -> Reply<Json<TurnView>> {
    let aborting = move |service: &Service, store: &Store| {
        let turn = find(service, store, &ids)?;
        store.atomically(|| match store.abort_turn(&turn.id)? {
            true => worker::end(service, store, &turn, &worker::unserved(&turn)),
            false => Ok(()),
        })?;
        find(service, store, &ids)
    };
    let turn = service.write(aborting).await?;
    service.secure().await?;
    Ok(Json(view(turn)))
}

fn find(service: &Service, store: &Store, (run, turn): &(String, String)) -> Reply<Turn> {
    store.turn(&service.run_in(store, run)?, turn)?.ok_or_else(|| Refusal::missing("turn", "GET /v1/runs/{id}/turns"))
}

fn view(Turn { id, prompt, phase, accepted_at, result, .. }: Turn) -> TurnView {
    TurnView { id, prompt, status: phase, accepted_at, result }
}
