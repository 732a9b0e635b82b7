//! `stats`: how often each provider's work is verified, and what that costs.

use std::collections::BTreeMap;

use serde::Serialize;
use shiftboss_core::{Dirs, RunResult, Status};
use shiftboss_store::{Store, StoreError};

use crate::assignment::Assignment;

#[derive(Debug, Serialize)]
pub struct Stats {
    pub provider: String,
    /// `None` for all of the provider's runs.
    pub label: Option<String>,
    /// Those that came to an end by themselves.
    pub runs: usize,
    pub verified: usize,
    pub verified_rate: Option<f64>,
    /// What all runs took, cancelled ones too, for each that was verified.
    pub seconds_per_verified: Option<f64>,
    /// `None` if the cost of any is unknown.
    pub usd_per_verified: Option<f64>,
}

/// A run counts for the provider that ended it. Questions, and runs that no model answered, do not count.
pub fn stats(dirs: &Dirs) -> Result<Vec<Stats>, StoreError> {
    let store = Store::open(dirs)?;
    let (runs, mut groups) = (store.list(None)?, BTreeMap::<(&str, Option<String>), Vec<&RunResult>>::new());
    for run in &runs {
        let Some((result, provider)) =
            run.result.as_ref().and_then(|result| Some((result, result.provider.as_deref()?)))
        else {
            continue;
        };
        let task = store.note::<Assignment>(run)?.unwrap_or_default().task;
        if !task.read_only && result.usage.requests > 0 {
            let labels = task.labels.iter().map(|label| Some(label.to_lowercase())).chain([None]);
            labels
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .for_each(|label| groups.entry((provider, label)).or_default().push(result));
        }
    }
    let summary = |((provider, label), results): ((&str, _), Vec<&RunResult>)| {
        let runs =
            results.iter().filter(|result| !matches!(result.status, Status::Interrupted | Status::Waiting)).count();
        let verified = results.iter().filter(|result| result.status == Status::Verified).count();
        let share = |total: f64, among: usize| (among > 0).then(|| total / among as f64);
        Stats {
            provider: provider.to_owned(),
            label,
            runs,
            verified,
            verified_rate: share(verified as f64, runs),
            seconds_per_verified: share(results.iter().map(|result| result.duration_ms as f64 / 1e3).sum(), verified),
            usd_per_verified: results
                .iter()
                .map(|result| result.cost_usd)
                .sum::<Option<f64>>()
                .and_then(|total| share(total, verified)),
        }
    };
    Ok(groups.into_iter().map(summary).collect())
}
