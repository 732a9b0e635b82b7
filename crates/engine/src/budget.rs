//! Counts what a run spends, and says when it must stop.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use shiftboss_config::Limits;
use shiftboss_core::{CancellationToken, Status, Usage};
use shiftboss_store::Note;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::verdict::Verdict;

pub struct Budget {
    limits: Limits,
    spent: watch::Sender<Spent>,
    opened: Instant,
}

#[derive(Default, Clone)]
struct Spent {
    usage: Usage,
    known_cost: f64,
    any_price_unknown: bool,
    /// How long the run took before it was continued.
    earlier: Duration,
    message: Message,
}

/// The limits hold for each message of the user's.
#[derive(Default, Clone)]
struct Message {
    requests: u32,
    tokens: u64,
    known_cost: f64,
    /// What the agent has used and not yet reported, and its price.
    foreseen: (Usage, Option<f64>),
    time: Duration,
    /// The clock runs only while the agent has the turn.
    running_since: Option<Instant>,
    cancel: CancellationToken,
    stop: CancellationToken,
    halted: Option<Verdict>,
}

/// What has been spent, as it is kept for `continue`.
#[derive(Default, Serialize, Deserialize)]
pub struct Spending {
    pub usage: Usage,
    known_cost: f64,
    any_price_unknown: bool,
    /// Requests, tokens, dollars and the agent's time, for the latest message.
    message: (u32, u64, f64, Duration),
    pub elapsed: Duration,
}

impl Note for Spending {
    const NAME: &str = "spending";
}

impl Spent {
    fn add(&mut self, usage: Usage, cost: Option<f64>) {
        self.usage += usage;
        self.known_cost += cost.unwrap_or_default();
        self.any_price_unknown |= cost.is_none();
        self.message.requests = self.message.requests.saturating_add(usage.requests);
        self.message.tokens = self.message.tokens.saturating_add(usage.tokens());
        self.message.known_cost += cost.unwrap_or_default();
    }
}

impl Spending {
    pub fn cost(&self) -> Option<f64> {
        (self.known_cost > 0.0 && !self.any_price_unknown).then_some(self.known_cost)
    }
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        Self { limits, spent: watch::Sender::default(), opened: Instant::now() }
    }

    pub fn spending(&self) -> Spending {
        let Spent { usage, known_cost, any_price_unknown, earlier, message } = self.with_foreseen();
        let time = message.time + message.running_since.map_or(Duration::ZERO, |since| since.elapsed());
        Spending {
            usage,
            known_cost,
            any_price_unknown,
            message: (message.requests, message.tokens, message.known_cost, time),
            elapsed: earlier + self.opened.elapsed(),
        }
    }

    /// With `same_message`, its share counts against the limits again.
    pub fn restore(
        &self,
        Spending { usage, known_cost, any_price_unknown, message, elapsed }: Spending,
        same_message: bool,
    ) {
        self.spent.send_modify(|spent| {
            (spent.usage, spent.known_cost, spent.any_price_unknown, spent.earlier) =
                (usage, known_cost, any_price_unknown, elapsed);
            if same_message {
                (spent.message.requests, spent.message.tokens, spent.message.known_cost, spent.message.time) = message;
            }
        });
    }

    pub fn begin(&self, cancel: &CancellationToken) {
        let message = Message { cancel: cancel.clone(), stop: cancel.child_token(), ..Message::default() };
        self.spent.send_modify(|spent| spent.message = message);
    }

    /// The user's. Unlike [`Budget::stop`] it does not fire at a limit, which must not cut a check short.
    pub fn cancel(&self) -> CancellationToken {
        self.spent.borrow().message.cancel.clone()
    }

    /// Fires when the agent must stop, for whatever reason.
    pub fn stop(&self) -> CancellationToken {
        self.spent.borrow().message.stop.clone()
    }

    /// `None` if the agent must stop first.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.stop().run_until_cancelled_owned(work).await
    }

    pub fn record(&self, usage: Usage, cost: Option<f64>) {
        self.spent.send_modify(|spent| spent.message.foreseen = Default::default());
        // An agent that calls only tools which do not exist never asks for one of ours, so it is stopped here.
        self.may_go_on();
        self.spent.send_modify(|spent| spent.add(usage, cost));
    }

    /// It holds until the next [`Budget::record`]. Says whether it has more requests than what it replaces.
    pub fn foresee(&self, usage: Usage, cost: Option<f64>) -> bool {
        let is_new = usage.requests > self.spent.borrow().message.foreseen.0.requests;
        if is_new {
            self.may_go_on();
        }
        self.spent.send_modify(|spent| spent.message.foreseen = (usage, cost));
        is_new
    }

    /// Whether another model request is within the limits. If not, the run is stopped.
    pub fn may_go_on(&self) -> bool {
        let Message { requests, tokens, known_cost, .. } = self.with_foreseen().message;
        if requests >= self.limits.turns {
            self.reach(format!("the limit of {} turns was reached", self.limits.turns), "limits.turns");
        } else if tokens >= self.limits.tokens {
            self.reach(format!("the limit of {} tokens was reached", self.limits.tokens), "limits.tokens");
        } else if known_cost >= self.limits.usd {
            self.reach(format!("the limit of ${} was reached", self.limits.usd), "limits.usd");
        }
        !self.stop().is_cancelled()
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
        let was_running = self.spent.borrow().message.running_since.is_some();
        self.set_running(false);
        let result = self.unless_stopped(waiting).await;
        self.set_running(was_running);
        result
    }

    /// Stops the agent, unless something else already has.
    pub fn halt(&self, verdict: Verdict) {
        if !self.stop().is_cancelled() {
            self.spent.send_modify(|spent| spent.message.halted = Some(verdict));
            self.stop().cancel();
        }
    }

    /// Why the agent was stopped.
    pub fn stopped(&self) -> Verdict {
        self.spent
            .borrow()
            .message
            .halted
            .clone()
            .unwrap_or_else(|| Verdict::new(Status::Interrupted, "it was cancelled"))
    }

    pub fn totals(&self) -> (Usage, Option<f64>) {
        let spending = self.spending();
        (spending.usage, spending.cost())
    }

    async fn watch_clock(&self) -> std::convert::Infallible {
        let mut changes = self.spent.subscribe();
        loop {
            let Message { time, running_since, .. } = changes.borrow_and_update().message;
            let deadline = running_since
                .filter(|_| !self.stop().is_cancelled())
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

    fn with_foreseen(&self) -> Spent {
        let mut spent = self.spent.borrow().clone();
        if let (usage @ Usage { requests: 1.., .. }, cost) = spent.message.foreseen {
            spent.add(usage, cost);
        }
        spent
    }

    fn set_running(&self, running: bool) {
        self.spent.send_modify(|Spent { message, .. }| {
            message.time += message.running_since.take().map_or(Duration::ZERO, |since| since.elapsed());
            message.running_since = running.then(Instant::now);
        });
    }

    fn reach(&self, reason: String, setting: &str) {
        self.halt(Verdict::new(Status::Limit, reason).with_hint(format!("raise `{setting}` to continue")));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_unknown_price_makes_the_total_unknown_and_the_known_part_still_counts() {
        let (budget, usage) = (Budget::new(Limits { usd: 3.0, ..Limits::default() }), Usage::default());
        budget.record(usage, Some(2.0));
        assert_eq!((budget.totals().1, budget.may_go_on()), (Some(2.0), true));
        budget.record(usage, None);
        budget.record(usage, Some(2.0));
        assert_eq!((budget.totals().1, budget.may_go_on()), (None, false));

        budget.begin(&CancellationToken::new());
        assert!(budget.may_go_on(), "each message of a chat has the whole of the limits");
    }
}
