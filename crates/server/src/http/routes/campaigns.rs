//! Campaigns, as far as their repositories are under the server's roots or were cloned for them.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Path, State};
use jiff::Timestamp;
use serde::Serialize;
use shiftboss_fleet::{Roster, Row, Standing};

use super::Shared;
use crate::http::problem::{Given, Refusal, Reply};
use crate::http::service::Service;

#[derive(Serialize, utoipa::ToSchema)]
pub struct CampaignView {
    name: String,
    #[schema(value_type = String, format = DateTime)]
    started_at: Timestamp,
    /// What is known of its cost, over all attempts.
    spent_usd: f64,
    /// How many have each status.
    tasks: BTreeMap<String, usize>,
}

/// List campaigns
#[utoipa::path(get, path = "/v1/campaigns", responses((status = 200, description = "Newest first", body = [CampaignView])))]
pub async fn list_campaigns(State(service): Shared) -> Reply<Json<Vec<CampaignView>>> {
    let listing = |service: &Service| {
        let mut views = Vec::new();
        for roster in Roster::all(service.dirs())? {
            let roster = roster?;
            let tally = Standing::tally(shown(service, &roster).into_iter().map(|row| row.status));
            let tasks: BTreeMap<_, _> =
                tally.into_iter().map(|(standing, number)| (standing.to_string(), number)).collect();
            let campaign = roster.campaign;
            let view =
                CampaignView { name: campaign.name, started_at: campaign.started_at, spent_usd: campaign.spent, tasks };
            views.extend(Some(view).filter(|view| !view.tasks.is_empty()));
        }
        Ok(Json(views))
    };
    service.chore(listing).await
}

/// List a campaign's tasks
#[utoipa::path(get, path = "/v1/campaigns/{name}", params(("name" = String, Path)),
    responses((status = 200, description = "As `fleet status --json` has them", body = [Row])))]
pub async fn get_campaign(State(service): Shared, Given(Path(name)): Given<Path<String>>) -> Reply<Json<Vec<Row>>> {
    let rows = service.chore(move |service| Some(shown(service, &Roster::open(service.dirs(), &name).ok()?))).await;
    rows.filter(|rows| !rows.is_empty()).map(Json).ok_or_else(|| Refusal::missing("campaign", "GET /v1/campaigns"))
}

fn shown(service: &Service, roster: &Roster) -> Vec<Row> {
    let is_shown = |row: &Row| {
        shiftboss_config::is_url(&row.repo) || service.roots.holds(row.checkout.as_ref().unwrap_or(&row.repo).as_ref())
    };
    roster.rows().into_iter().filter(is_shown).collect()
}
