//! Tells subscribers that there is something to read. Each reads the journal at its own pace, so none holds up another.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use shiftboss_core::Event;
use shiftboss_tools::lock;
use tokio::sync::{broadcast, watch};

/// A subscriber that is further behind loses parts of texts, which the stored events repeat.
const BACKLOG: usize = 128;

#[derive(Default)]
pub struct Feeds {
    runs: Mutex<HashMap<String, broadcast::WeakSender<News>>>,
    /// Changes when the store has, for runs that other processes work on.
    pub store: watch::Sender<i64>,
}

#[derive(Clone)]
pub struct News {
    /// The number of the last event that is stored.
    pub stored: i64,
    /// Part of a text or an edit that follows it, as JSON.
    pub delta: Option<Arc<str>>,
}

impl Feeds {
    /// It lasts for as long as anyone holds it.
    pub fn of(&self, run: &str) -> broadcast::Sender<News> {
        let mut runs = lock(&self.runs);
        runs.get(run).and_then(broadcast::WeakSender::upgrade).unwrap_or_else(|| {
            runs.retain(|_, feed| feed.strong_count() > 0);
            let feed = broadcast::Sender::new(BACKLOG);
            runs.insert(run.to_owned(), feed.downgrade());
            feed
        })
    }

    pub fn tell(&self, run: &str, stored: i64) {
        let _ = self.of(run).send(News { stored, delta: None });
    }

    /// For all of a run's events from now on. `stored` is the number of its last.
    pub fn herald(&self, run: &str, stored: i64) -> impl Fn(&Event) + Send + Sync + use<> {
        let (feed, stored) = (self.of(run), Mutex::new(stored));
        move |event| {
            let (mut stored, is_delta) =
                (lock(&stored), matches!(event, Event::TextDelta { .. } | Event::EditDelta { .. }));
            *stored += i64::from(!is_delta);
            if feed.receiver_count() > 0 {
                let delta = is_delta.then(|| serde_json::json!(event).to_string().into());
                let _ = feed.send(News { stored: *stored, delta });
            }
        }
    }
}
