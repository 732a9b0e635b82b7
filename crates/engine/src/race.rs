//! `--race`: each provider gets the task in a worktree of its own, and the first that is verified wins.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use shiftboss_core::{CancellationToken, Event, Hinted, RunResult, Status};
use shiftboss_store::Store;
use tokio::task::JoinSet;

use crate::{Audience, Engine, EngineError, Record, Task, blocking, lock, worktree};

/// The best first. Where none is verified, only the user can have interrupted one.
const RANKING: [Status; 6] =
    [Status::Verified, Status::Interrupted, Status::Unverified, Status::NeedsReview, Status::Unchanged, Status::Failed];

type Observer = Arc<dyn Fn(&Event) + Send + Sync>;

impl Engine {
    /// Nobody is asked anything. The winner's work is applied, unless the task is to stay on its branch.
    pub async fn race(
        self: &Arc<Self>,
        task: Task,
        audience: Audience,
        cancel: &CancellationToken,
    ) -> Result<Status, EngineError> {
        let (choice, observer, over) = (self.choose(&task)?, Observer::from(audience.observer), cancel.child_token());
        let is_fit = |settings| {
            (self.registry)(settings).is_ok_and(|provider| choice.level.is_none_or(|wanted| provider.level() <= wanted))
        };
        let fit = choice.providers.iter().filter(|provider| is_fit(&provider.settings));
        let names: BTreeMap<&String, Option<&str>> =
            fit.map(|provider| (&provider.settings.name, choice.model_for(provider, task.model.as_deref()))).collect();
        if !choice.is_ranked || names.len() < 2 {
            return Err(EngineError::refused(
                "a race needs two providers or more",
                "name them with --provider A,B, or in a route",
            ));
        }
        let mut runs = JoinSet::new();
        for (name, model) in names {
            let task =
                Task { providers: vec![name.clone()], model: model.map(str::to_owned), worktree: true, ..task.clone() };
            runs.spawn(self.clone().enter(task, observer.clone(), over.clone()));
        }
        let (mut entrants, mut problem) = (Vec::new(), None);
        while let Some(Ok(ending)) = runs.join_next().await {
            match ending {
                Ok(result) => entrants.push(result),
                Err(error) => problem = Some(error),
            }
            if entrants.last().is_some_and(|result| result.status == Status::Verified) {
                over.cancel();
            }
        }
        entrants
            .sort_by_key(|result| RANKING.iter().position(|status| *status == result.status).unwrap_or(RANKING.len()));
        match (problem, entrants.is_empty()) {
            (Some(error), true) => return Err(error),
            (error, _) => {
                error.iter().for_each(|error| observer(&Event::notice(format!("a run did not start: {error}"))))
            }
        }
        observer(&Event::Race { entrants: entrants.clone() });
        let engine = self.clone();
        let best = blocking(move || engine.close_race(entrants, !task.worktree && !task.commit)).await?;
        let status = best.status;
        observer(&Event::Result(best.into()));
        Ok(status)
    }

    /// Only its milestones are shown. Its journal has the rest.
    async fn enter(
        self: Arc<Self>,
        task: Task,
        observer: Observer,
        over: CancellationToken,
    ) -> Result<RunResult, EngineError> {
        let (name, result) = (task.providers.concat(), Arc::<Mutex<RunResult>>::default());
        let kept = result.clone();
        let follow = move |event: &Event| {
            let news = match event {
                Event::RunStarted { run, .. } => format!("started run {run}"),
                Event::Diff { path, .. } => format!("changed {path}"),
                Event::CheckStarted { command, .. } => format!("runs `{command}`"),
                Event::Notice { text } => text.clone(),
                Event::Result(result) => {
                    *lock(&kept) = (**result).clone();
                    format!("{}: {}", result.status, result.reason)
                }
                _ => return,
            };
            observer(&Event::notice(format!("{name}: {news}")));
        };
        let name = task.providers.concat();
        self.run(task, Audience { observer: Box::new(follow), approver: None }, &over).await?;
        Ok(RunResult { provider: Some(name), ..lock(&result).clone() })
    }

    fn close_race(&self, mut entrants: Vec<RunResult>, applies: bool) -> Result<RunResult, EngineError> {
        let (mut best, store) = (entrants.remove(0), Store::open(&self.dirs)?);
        for RunResult { run, files, .. } in &entrants {
            store.mark_lost(run)?;
            // Its checkpoints stay, for `diff` and `apply`.
            if best.status == Status::Verified || files.is_empty() {
                worktree::remove(&self.dirs, run)?;
            }
        }
        if best.status == Status::Verified && applies {
            match Record::open(&self.dirs, &best.run, &self.origin)?.apply() {
                Ok(_) => best.applied = true,
                Err(error) => {
                    (best.status, best.reason, best.hint) =
                        (Status::NeedsReview, format!("{}, but {error}", best.reason), error.hint())
                }
            }
        }
        Ok(best)
    }
}
