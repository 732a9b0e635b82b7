//! The API's paths. The comments on the handlers become the OpenAPI document's descriptions.

mod approvals;
mod blobs;
mod campaigns;
mod events;
mod overview;
mod replay;
mod runs;
mod turns;

use std::sync::Arc;

pub use approvals::view as approval_view;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use shiftboss_api::Problem;
use shiftboss_core::Event;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::problem::{LARGEST_BODY, Refusal};
use super::service::Service;

type Shared = axum::extract::State<Arc<Service>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "shiftboss", description = "Hands tasks to coding agents, and lets the project's checks judge the work."),
    components(schemas(Problem, Event)),
    security(("token" = []))
)]
struct Api;

pub fn router() -> Router<Arc<Service>> {
    let unknown =
        |status, cause| std::future::ready(Refusal::new(status, cause).with_hint("/openapi.json lists the requests"));
    Router::from(described())
        .route("/openapi.json", get(async || Json(openapi())))
        .method_not_allowed_fallback(move || {
            unknown(StatusCode::METHOD_NOT_ALLOWED, "this path does not take that method")
        })
        .fallback(move || unknown(StatusCode::NOT_FOUND, "there is no such path"))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
}

pub fn openapi() -> utoipa::openapi::OpenApi {
    let mut document = described().into_openapi();
    let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", token);
    let refusal = ResponseBuilder::new()
        .description("It was refused or has failed: the body has the cause and the fix")
        .content("application/json", Content::new(Some(Ref::from_schema_name("Problem"))))
        .build();
    for operation in
        document.paths.paths.values_mut().flat_map(|path| [&mut path.get, &mut path.post, &mut path.put]).flatten()
    {
        operation.tags = None;
        operation.responses.responses.extend(["4XX", "5XX"].map(|class| (class.into(), refusal.clone().into())));
    }
    document
}

fn described() -> OpenApiRouter<Arc<Service>> {
    OpenApiRouter::with_openapi(Api::openapi())
        .routes(routes!(runs::create_run, runs::list_runs))
        .routes(routes!(runs::get_run))
        .routes(routes!(runs::get_diff))
        .routes(routes!(turns::add_turn, turns::list_turns))
        .routes(routes!(turns::get_turn))
        .routes(routes!(turns::abort_turn))
        .routes(routes!(events::follow_events))
        .routes(routes!(approvals::list_approvals))
        .routes(routes!(approvals::list_approvals_of_run))
        .routes(routes!(approvals::decide))
        .routes(routes!(blobs::put_blob, blobs::get_blob))
        .routes(routes!(blobs::get_bundle_of_run))
        .routes(routes!(campaigns::list_campaigns))
        .routes(routes!(campaigns::get_campaign))
        .routes(routes!(overview::list_providers))
        .routes(routes!(overview::list_repos))
        .routes(routes!(overview::get_stats))
}
