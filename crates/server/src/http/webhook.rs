//! Announces questions and results: in order, at least once, and signed as the Standard Webhooks specification has it.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use reqwest::{Client, StatusCode, header};
use serde_json::{Value, json};
use shiftboss_config::ServeSettings;
use shiftboss_core::{HostPattern, RunResult};
use shiftboss_store::{Announcement, Run, Store, StoreError, Turn};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use url::Url;

use super::ServeError;
use super::routes::approval_view;
use super::service::Service;

const PATIENCE: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const GIVEN_UP_AFTER: Duration = Duration::from_secs(24 * 3600);

pub struct Webhook {
    url: Url,
    /// The address may be a secret, so only its hash is stored.
    name: String,
    key: Option<hmac::Key>,
    client: Client,
    news: Notify,
}

impl Webhook {
    pub fn of(settings: &ServeSettings) -> Result<Option<Self>, ServeError> {
        let Some(url) = settings.webhook.clone() else { return Ok(None) };
        let key = settings.webhook_key_env.as_deref().map(key_in).transpose()?;
        let mut client = Client::builder().timeout(PATIENCE).redirect(reqwest::redirect::Policy::none());
        if HostPattern::of(&url).is_some_and(|host| host.loopback().is_some()) {
            client = client.no_proxy();
        }
        let (client, name) = (client.build().map_err(std::io::Error::other)?, blake3::hash(url.as_str().as_bytes()));
        Ok(Some(Self { url, name: name.to_string(), key, client, news: Notify::new() }))
    }

    fn announce(&self, store: &Store, id: &str, kind: &str, data: Value) -> Result<(), StoreError> {
        let body = json!({"type": kind, "timestamp": Timestamp::now(), "data": data});
        store.announce(&self.name, id, &body.to_string()).inspect(|()| self.news.notify_one())
    }

    /// Says whether trying again would be of no use.
    async fn send(&self, Announcement { id, body, .. }: &Announcement) -> bool {
        let now = Timestamp::now().as_second();
        let mut request = self.client.post(self.url.clone()).header(header::CONTENT_TYPE, "application/json");
        if let Some(key) = &self.key {
            let signature = hmac::sign(key, format!("{id}.{now}.{body}").as_bytes());
            request = request.header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)));
        }
        let sent = request.header("webhook-id", id).header("webhook-timestamp", now).body(body.clone()).send().await;
        let status = sent.map(|response| response.status()).map_err(reqwest::Error::without_url);
        if !status.as_ref().is_ok_and(StatusCode::is_success) {
            tracing::warn!(?status, "the webhook did not take an announcement");
        }
        status.is_ok_and(|status| !matches!(status.as_u16(), 408 | 429 | 500..))
    }
}

pub fn announce_result(service: &Service, store: &Store, turn: &Turn, result: &RunResult) -> Result<(), StoreError> {
    service.webhook.iter().try_for_each(|webhook| webhook.announce(store, &turn.id, "result", json!(result)))
}

pub fn announce_asks(service: &Service, store: &Store, run: &Run) -> Result<(), StoreError> {
    let Some(webhook) = &service.webhook else { return Ok(()) };
    let mut asks = store.pending_approvals_of(run)?.into_iter().map(|approval| approval_view(approval, run));
    asks.try_for_each(|ask| webhook.announce(store, &ask.id, "approval", json!(ask)))
}

pub async fn deliver(service: Arc<Service>) {
    let Some(webhook) = &service.webhook else { return std::future::pending().await };
    let mut pause = FIRST_PAUSE;
    loop {
        let name = webhook.name.clone();
        let Ok(Some(oldest)) = service.tend(move |_, store| store.oldest_announcement(&name)).await else {
            let _ = timeout(LONGEST_PAUSE, webhook.news.notified()).await;
            continue;
        };
        let is_done = oldest.made_at + GIVEN_UP_AFTER < Timestamp::now() || webhook.send(&oldest).await;
        if is_done && service.tend(move |_, store| store.drop_announcement(&oldest.id)).await.is_ok() {
            pause = FIRST_PAUSE;
        } else {
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

fn key_in(variable: &str) -> Result<hmac::Key, ServeError> {
    let refused = |why| ServeError::refused(format!("{variable} {why}"), "export it with the webhook's secret");
    let secret =
        std::env::var(variable).ok().filter(|text| !text.trim().is_empty()).ok_or_else(|| refused("is not set"))?;
    let bytes = match secret.trim().strip_prefix("whsec_") {
        Some(encoded) => BASE64_STANDARD.decode(encoded).map_err(|_| refused("is not base64 after `whsec_`"))?,
        None => secret.trim().into(),
    };
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes))
}
