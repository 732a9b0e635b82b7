//! Counts what a run spends, and says when it must stop.

use std::time::Duration;

use genai_prices::{PriceRequest, UsageKey};
use shiftboss_config::Limits;
use shiftboss_core::{CancellationToken, Usage};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

pub struct Budget {
    limits: Limits,
    spent: watch::Sender<Spent>,
    /// Fires when a limit is reached, and when the run is cancelled.
    pub stop: CancellationToken,
}

#[derive(Default, Clone)]
struct Spent {
    usage: Usage,
    known_cost: f64,
    any_price_unknown: bool,
    time: Duration,
    /// The clock runs only while the agent has the turn.
    running_since: Option<Instant>,
    reached: Option<Limit>,
}

#[derive(Clone)]
pub struct Limit {
    pub reason: String,
    pub setting: &'static str,
}

impl Budget {
    pub fn new(limits: Limits, cancel: &CancellationToken) -> Self {
        Self { limits, spent: watch::Sender::default(), stop: cancel.child_token() }
    }

    pub fn record(&self, usage: Usage, cost: Option<f64>) {
        // An agent that calls only tools which do not exist never asks for one of ours, so it is stopped here.
        self.may_go_on();
        self.spent.send_modify(|spent| {
            spent.usage += usage;
            spent.known_cost += cost.unwrap_or_default();
            spent.any_price_unknown |= cost.is_none();
        });
    }

    /// Whether another model request is within the limits. If not, the run is stopped.
    pub fn may_go_on(&self) -> bool {
        let Spent { usage, known_cost, .. } = *self.spent.borrow();
        if usage.requests >= self.limits.turns {
            self.reach(format!("the limit of {} turns was reached", self.limits.turns), "limits.turns");
        } else if known_cost >= self.limits.usd {
            self.reach(format!("the limit of ${} was reached", self.limits.usd), "limits.usd");
        }
        !self.stop.is_cancelled()
    }

    /// Runs the clock while `work` goes on, and stops the run when the time is up.
    pub async fn timed<T>(&self, work: impl Future<Output = T>) -> T {
        self.set_running(true);
        let result = tokio::select! {
            result = work => result,
            never = self.watch_clock() => match never {},
        };
        self.set_running(false);
        result
    }

    /// Stops the clock while a person thinks. `None` if the run is stopped meanwhile.
    pub async fn untimed<T>(&self, waiting: impl Future<Output = T>) -> Option<T> {
        self.set_running(false);
        let result = self.stop.run_until_cancelled(waiting).await;
        self.set_running(true);
        result
    }

    pub fn reached(&self) -> Option<Limit> {
        self.spent.borrow().reached.clone()
    }

    pub fn totals(&self) -> (Usage, Option<f64>) {
        let spent = self.spent.borrow();
        (spent.usage, (spent.known_cost > 0.0 && !spent.any_price_unknown).then_some(spent.known_cost))
    }

    async fn watch_clock(&self) -> std::convert::Infallible {
        let mut changes = self.spent.subscribe();
        loop {
            let Spent { time, running_since, .. } = *changes.borrow_and_update();
            let deadline = running_since
                .filter(|_| !self.stop.is_cancelled())
                .map(|since| since + self.limits.time.saturating_sub(time));
            tokio::select! {
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    let limit = humantime::format_duration(self.limits.time);
                    self.reach(format!("the time limit of {limit} was reached"), "limits.time");
                }
                _ = changes.changed() => {}
            }
        }
    }

    fn set_running(&self, running: bool) {
        self.spent.send_modify(|spent| {
            spent.time += spent.running_since.take().map_or(Duration::ZERO, |since| since.elapsed());
            spent.running_since = running.then(Instant::now);
        });
    }

    fn reach(&self, reason: String, setting: &'static str) {
        if !self.stop.is_cancelled() {
            self.spent.send_modify(|spent| spent.reached = Some(Limit { reason, setting }));
            self.stop.cancel();
        }
    }
}

/// The list price in dollars. `None` for a model that the table does not know, or a server that reports no tokens.
pub fn price(model: &str, usage: Usage) -> Option<f64> {
    let tokens = [
        (UsageKey::INPUT_TOKENS, usage.input_tokens),
        (UsageKey::OUTPUT_TOKENS, usage.output_tokens),
        (UsageKey::CACHE_READ_TOKENS, usage.cache_read_tokens),
        (UsageKey::CACHE_WRITE_TOKENS, usage.cache_write_tokens),
    ];
    let tokens = genai_prices::Usage::from(tokens.map(|(key, count)| (key, count as f64)));
    let price = genai_prices::calculate(&PriceRequest::new(model, &tokens)).ok()?;
    Some(price.total_price).filter(|total| *total > 0.0)
}

/// In tokens, for a model that the price table knows.
pub fn context_window(model: &str) -> Option<usize> {
    let priced = genai_prices::calculate(&PriceRequest::new(model, &genai_prices::Usage::default())).ok()?;
    let provider =
        genai_prices::Calculator::bundled().providers().find(|provider| provider.id() == priced.provider_id)?;
    provider.models().find(|known| known.id() == priced.model_id)?.context_window()?.try_into().ok()
}

/// Decoding the price table takes tens of milliseconds, which can pass while the first request is under way.
pub fn load_prices_early() {
    tokio::task::spawn_blocking(genai_prices::Calculator::bundled);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_is_known_only_for_a_published_model() {
        assert_eq!((context_window("gpt-4o-2024-08-06"), context_window("my-own")), (Some(128_000), None));
    }

    #[test]
    fn one_unknown_price_makes_the_total_unknown_and_the_known_part_still_counts() {
        let usage = Usage { requests: 1, input_tokens: 1_000_000, ..Usage::default() };
        assert_eq!((price("gpt-4.1", usage), price("my-own-model", usage)), (Some(2.0), None));

        let budget = Budget::new(Limits { usd: 3.0, ..Limits::default() }, &CancellationToken::new());
        budget.record(usage, Some(2.0));
        assert_eq!((budget.totals().1, budget.may_go_on()), (Some(2.0), true));
        budget.record(usage, None);
        budget.record(usage, Some(2.0));
        assert_eq!((budget.totals().1, budget.may_go_on()), (None, false));
    }
}
