//! When a campaign starts no more tasks.

use std::num::NonZeroUsize;

use jiff::Timestamp;
use shiftboss_core::Status;
use shiftboss_core::text::count;

use crate::{Row, Standing};

#[derive(Debug, Clone, Copy, Default)]
pub struct Brakes {
    /// So many tasks have to end well before the others start.
    pub canary: Option<NonZeroUsize>,
    /// Dollars, over all of the campaign's attempts.
    pub budget: Option<f64>,
    pub until: Option<Timestamp>,
    /// Failures, those of earlier commands included.
    pub halt_after: Option<NonZeroUsize>,
}

/// It is kept up as rows change, so that a decision does not take longer in a large campaign.
#[derive(Debug, Default)]
pub struct Score {
    good: usize,
    failed: usize,
    to_review: usize,
    under_way: usize,
}

pub enum Signal {
    Go,
    /// Until those under way have ended.
    Wait,
    Halt(String),
}

impl Score {
    /// `is_tried`: this command has done what it can for it.
    pub fn of(row: &Row, is_tried: bool) -> Self {
        let mut score = Self::default();
        *match row.status {
            _ if row.is_good() => &mut score.good,
            Standing::Pending | Standing::Blocked | Standing::Skipped => return score,
            Standing::Ended(Status::Failed | Status::Limit) => &mut score.failed,
            Standing::Ended(Status::Unavailable) if is_tried => &mut score.failed,
            Standing::Ended(Status::NeedsReview) => &mut score.to_review,
            Standing::Running | Standing::Ended(_) => &mut score.under_way,
        } = 1;
        score
    }

    pub fn change(&mut self, from: &Self, to: &Self) {
        self.good = self.good + to.good - from.good;
        self.failed = self.failed + to.failed - from.failed;
        self.to_review = self.to_review + to.to_review - from.to_review;
        self.under_way = self.under_way + to.under_way - from.under_way;
    }
}

impl Brakes {
    /// For a task that has not been begun.
    pub fn signal(&self, Score { good, failed, to_review, under_way }: &Score) -> Signal {
        let canaries = self.canary.map(NonZeroUsize::get).filter(|canaries| good < canaries);
        match canaries {
            _ if self.halt_after.is_some_and(|most| *failed >= most.get()) => {
                Signal::Halt(format!("{} failed (--halt-after)", count(*failed, "task")))
            }
            Some(_) if failed + to_review > 0 => {
                Signal::Halt("one of the first tasks did not end well (--canary)".into())
            }
            Some(canaries) if good + under_way >= canaries => Signal::Wait,
            _ => Signal::Go,
        }
    }

    /// Why even the tasks that are under way must stop.
    pub fn stop(&self, spent: f64) -> Option<String> {
        let is_over = self.until.filter(|until| *until <= Timestamp::now()).map(|_| "the time is up (--until)".into());
        self.budget
            .filter(|budget| spent >= *budget)
            .map(|budget| format!("${spent:.2} of ${budget} is spent (--budget)"))
            .or(is_over)
    }
}
