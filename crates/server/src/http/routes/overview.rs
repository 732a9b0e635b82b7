//! What the dashboard shows beside the runs.

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::Deserialize;
use shiftboss_api::{DayStats, ProviderView};
use shiftboss_core::{Hinted, ProviderError};
use shiftboss_store::{Store, Tally};
use utoipa::IntoParams;

use super::Shared;
use crate::http::problem::{Given, Refusal, Reply};
use crate::http::service::Service;

const DAY: i64 = 24 * 3600;
const MOST_DAYS: u16 = 366;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    /// How many days, with today.
    #[param(minimum = 1, maximum = 366, default = 30)]
    days: Option<u16>,
}

/// List providers
///
/// With what keeps each from serving, such as a cool-down. No model is called.
#[utoipa::path(get, path = "/v1/providers", responses((status = 200, description = "As configured", body = [ProviderView])))]
pub async fn list_providers(State(service): Shared) -> Json<Vec<ProviderView>> {
    let engine = service.chore(|service| service.engine_in(&service.engine.directory)).await;
    let engine = engine.as_ref().unwrap_or(&service.engine);
    let views =
        engine.config.providers.iter().zip(engine.provider_health().await).map(|(configured, health)| ProviderView {
            name: health.name,
            r#type: configured.settings.kind.to_string(),
            model: configured.settings.model.clone(),
            level: health.level,
            ready: health.problem.is_none(),
            problem: health.problem.as_ref().map(|problem| engine.scrubber.scrub(&problem.to_string()).into_owned()),
            hint: health.problem.as_ref().and_then(Hinted::hint),
            cool_down_until: if let Some(ProviderError::Quota { resets_at, .. }) = health.problem {
                resets_at
            } else {
                None
            },
        });
    Json(views.collect())
}

/// List repositories
///
/// Those within three folders of the server's roots.
#[utoipa::path(get, path = "/v1/repos", responses((status = 200, description = "Absolute paths", body = [String])))]
pub async fn list_repos(State(service): Shared) -> Json<Vec<String>> {
    let found = service.chore(|service| service.roots.repositories()).await;
    Json(found.iter().map(|path| path.to_string_lossy().into_owned()).collect())
}

/// Get cost and verified runs, by day and provider
#[utoipa::path(get, path = "/v1/stats", params(Period), responses((status = 200, description = "Oldest first", body = [DayStats])))]
pub async fn get_stats(
    State(service): Shared,
    Given(Query(Period { days })): Given<Query<Period>>,
) -> Reply<Json<Vec<DayStats>>> {
    let days = Some(days.unwrap_or(30)).filter(|days| (1..=MOST_DAYS).contains(days));
    let days = days.ok_or_else(|| Refusal::new(StatusCode::BAD_REQUEST, format!("`days` is from 1 to {MOST_DAYS}")))?;
    let since =
        Timestamp::from_second((Timestamp::now().as_second() / DAY + 1 - i64::from(days)) * DAY).unwrap_or_default();
    let tallies = service
        .chore(move |service: &Service| Store::open(service.dirs())?.tallies(service.roots.all(), since))
        .await?;
    let view = |Tally { date, provider, runs, verified, cost_usd, unpriced }| DayStats {
        date,
        provider,
        runs,
        verified,
        cost_usd,
        unpriced,
    };
    Ok(Json(tallies.into_iter().map(view).collect()))
}
