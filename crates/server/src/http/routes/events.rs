//! A run's events as a stream. Stored ones always come from the journal, by number, so none is missed or repeated.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use futures::StreamExt;
use serde::Deserialize;
use shiftboss_api::LAST_EVENT_ID;
use shiftboss_store::{Cursor, Piece, Run, Store};
use tokio::sync::{Semaphore, SemaphorePermit, broadcast, watch};
use tokio::time::{Instant, sleep_until};
use utoipa::IntoParams;

use super::Shared;
use crate::http::feeds::News;
use crate::http::problem::{Given, Refusal, Reply};
use crate::http::service::Service;

const MOST_SUBSCRIBERS: usize = 1000;
const BATCH_BYTES: usize = 64 << 10;
const SIGN_OF_LIFE: Duration = Duration::from_secs(10);
const COMMENT: &[u8] = b":\n\n";

static PLACES: Semaphore = Semaphore::const_new(MOST_SUBSCRIBERS);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Manner {
    /// With `false`, the stream ends after the events that are stored.
    #[param(default = true)]
    follow: Option<bool>,
    /// Also send `text_delta` and `edit_delta`. They have no id, and a slow reader loses some.
    #[param(default = false)]
    deltas: Option<bool>,
}

/// One server-sent event.
#[derive(utoipa::ToSchema)]
#[expect(dead_code, reason = "it only describes a body")]
struct Frame {
    /// A delta has none.
    id: Option<String>,
    /// An `Event`, with its time as `at`.
    #[schema(content_media_type = "application/json")]
    data: String,
}

struct Subscriber {
    service: Arc<Service>,
    run: Arc<Run>,
    cursor: Cursor,
    follows: bool,
    wants_deltas: bool,
    is_behind: bool,
    /// One that waits for the stored events before it.
    held: Option<News>,
    news: broadcast::Receiver<News>,
    store: watch::Receiver<i64>,
    _holding: (broadcast::Sender<News>, SemaphorePermit<'static>),
}

/// Follow a run's events
///
/// Server-sent events. Their ids count from 1. A turn ends with a
/// `result` that names it, and the stream stays open for the next.
#[utoipa::path(get, path = "/v1/runs/{id}/events",
    params(("id" = String, Path), Manner, ("Last-Event-ID" = Option<u64>, Header, nullable = false, description = "Resume after this one")),
    responses((status = 200, description = "The stream", body = Frame, content_type = "text/event-stream")))]
pub async fn follow_events(
    State(service): Shared,
    Given(Path(id)): Given<Path<String>>,
    Given(Query(Manner { follow, deltas })): Given<Query<Manner>>,
    headers: HeaderMap,
) -> Reply<impl IntoResponse> {
    let number = match headers.get(LAST_EVENT_ID).filter(|id| !id.is_empty()) {
        None => 0,
        Some(id) => id.to_str().ok().and_then(|id| id.parse::<i64>().ok()).filter(|id| *id >= 0).ok_or_else(|| {
            Refusal::new(StatusCode::BAD_REQUEST, "Last-Event-ID is not an event's id").with_hint("send a whole number")
        })?,
    };
    let run = Arc::new(service.read(move |service, store| service.run_in(store, &id)).await?);
    let place = PLACES.try_acquire().map_err(|_| {
        Refusal::new(StatusCode::TOO_MANY_REQUESTS, format!("{MOST_SUBSCRIBERS} streams are open, which is the limit"))
    })?;
    let feed = service.feeds.of(&run.id);
    let subscriber = Subscriber {
        follows: follow.unwrap_or(true),
        wants_deltas: deltas.unwrap_or_default(),
        is_behind: true,
        held: None,
        news: feed.subscribe(),
        store: service.feeds.store.subscribe(),
        _holding: (feed, place),
        service,
        run,
        cursor: Cursor { number, offset: 0 },
    };
    let rest =
        futures::stream::unfold(subscriber, |mut subscriber| async { Some((subscriber.next().await?, subscriber)) });
    // Some clients and proxies show nothing before the first byte of the body.
    let frames = futures::stream::iter([COMMENT.to_vec()]).chain(rest).map(Ok::<_, Infallible>);
    Ok(([("content-type", "text/event-stream"), ("x-accel-buffering", "no")], Body::from_stream(frames)))
}

impl Subscriber {
    /// `None` ends the stream.
    async fn next(&mut self) -> Option<Vec<u8>> {
        let deadline = Instant::now() + SIGN_OF_LIFE;
        loop {
            if self.is_behind {
                let (run, mut cursor) = (self.run.clone(), self.cursor);
                let reading = move |_: &Service, store: &Store| (store.read_on(&run, &mut cursor, BATCH_BYTES), cursor);
                let (Ok(pieces), cursor) = self.service.read(reading).await else { return None };
                let size: usize = pieces.iter().map(|piece| piece.bytes.len()).sum();
                (self.cursor, self.is_behind) = (cursor, size == BATCH_BYTES);
                if size > 0 {
                    return Some(pieces.into_iter().map(framed).collect::<Vec<_>>().concat());
                }
            }
            if let Some(json) =
                self.held.take().filter(|news| news.stored == self.cursor.number).and_then(|news| news.delta)
            {
                return Some(format!("data: {json}\n\n").into());
            }
            if !self.follows {
                return None;
            }
            tokio::select! {
                biased;
                news = self.news.recv() => {
                    self.is_behind = news.as_ref().map_or(true, |news| news.stored > self.cursor.number);
                    self.held = news.ok().filter(|_| self.wants_deltas);
                }
                () = sleep_until(deadline) => return Some(COMMENT.into()),
                _ = self.store.changed() => self.is_behind = true,
            }
        }
    }
}

/// Framed by hand, since an event goes out in pieces. The time takes the place of its closing brace.
fn framed(Piece { number, at, mut bytes, is_first, is_last }: Piece) -> Vec<u8> {
    if is_last {
        bytes.pop();
        bytes.extend(format!(",\"at\":\"{at}\"}}\n\n").bytes());
    }
    if is_first { [format!("id: {number}\ndata: ").into(), bytes].concat() } else { bytes }
}
