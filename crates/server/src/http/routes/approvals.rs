//! The inbox.

use axum::Json;
use axum::extract::{Path, State};
use shiftboss_api::{Answer, ApprovalView, Choice};
use shiftboss_store::{Approval, Run, Store};

use super::Shared;
use crate::http::problem::{Body, Given, Refusal, Reply};
use crate::http::service::Service;

/// List the questions that wait
#[utoipa::path(get, path = "/v1/approvals", responses((status = 200, description = "Oldest first", body = [ApprovalView])))]
pub async fn list_approvals(State(service): Shared) -> Reply<Json<Vec<ApprovalView>>> {
    let listing = |service: &Service, store: &Store| {
        let shown = |approval: Approval| service.run_in(store, &approval.run).ok().map(|run| view(approval, &run));
        Ok(Json(store.pending_approvals()?.into_iter().filter_map(shown).collect()))
    };
    service.read(listing).await
}

/// List one run's questions that wait
#[utoipa::path(get, path = "/v1/runs/{id}/approvals", params(("id" = String, Path)),
    responses((status = 200, description = "Oldest first", body = [ApprovalView])))]
pub async fn list_approvals_of_run(
    State(service): Shared,
    Given(Path(id)): Given<Path<String>>,
) -> Reply<Json<Vec<ApprovalView>>> {
    let listing = move |service: &Service, store: &Store| {
        let run = service.run_in(store, &id)?;
        Ok(Json(store.pending_approvals_of(&run)?.into_iter().map(|approval| view(approval, &run)).collect()))
    };
    service.read(listing).await
}

/// Answer a question
///
/// The turn then goes on by itself. Repeating a decision is fine, and reversing it is 409.
#[utoipa::path(post, path = "/v1/approvals/{id}", params(("id" = String, Path)), request_body = Answer,
    responses((status = 200, description = "The question, with its decision", body = ApprovalView)))]
pub async fn decide(
    State(service): Shared,
    Given(Path(id)): Given<Path<String>>,
    Body(Answer { decision, message, campaign }): Body<Answer>,
) -> Reply<Json<ApprovalView>> {
    let deciding = move |service: &Service, store: &Store| {
        let run = store.approval(&id)?.and_then(|approval| service.run_in(store, &approval.run).ok());
        let run = run.ok_or_else(|| Refusal::missing("question", "GET /v1/approvals"))?;
        let message = service.engine.scrubber.scrub(&message);
        let decided = match (campaign, decision == Choice::Approve) {
            (true, approves) => store.decide_for_campaign(&id, approves, &message)?.0,
            (false, approves) => store.decide(&id, approves, &message)?,
        };
        Reply::Ok(view(decided, &run))
    };
    let decided = service.write(deciding).await?;
    service.secure().await?;
    Ok(Json(decided))
}

pub fn view(
    Approval { id, run, asked_at, action, reason, diff, approved, campaign, .. }: Approval,
    of: &Run,
) -> ApprovalView {
    let decision = approved.map(|approved| if approved { Choice::Approve } else { Choice::Deny });
    let (repo, task) = (of.origin.to_string_lossy().into_owned(), of.title.clone());
    ApprovalView { id, run, repo, task, asked_at, action, reason, diff, campaign, decision }
}
