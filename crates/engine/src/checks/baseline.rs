//! What the checks give before the agent has changed anything.
//!
//! They run in the workspace itself, where builds are warm and installed packages lead, while the model thinks and
//! reads. Only writes wait for them.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use shiftboss_core::Event;
use shiftboss_store::Note;

use super::Checked;
use crate::lock;
use crate::run::Run;
use crate::tracking::{Checking, Tracker};
use crate::turns::Halt;

const QUIET_WAIT: Duration = Duration::from_secs(2);

/// A check is left out if it is not known how it went.
#[derive(Default, Serialize, Deserialize)]
pub struct Baseline(pub Vec<Checked>);

impl Note for Baseline {
    const NAME: &str = "baseline";
}

impl Run {
    /// Starts on it, unless it is there or under way. It goes on when the result is dropped, until the agent is stopped.
    pub(crate) fn baseline(self: &Arc<Self>) -> impl Future<Output = Result<Arc<Baseline>, Halt>> + use<> {
        let run = self.clone();
        let task = tokio::spawn(async move {
            let mut known = run.baseline.lock().await;
            let baseline = match (&*known, run.tracker.as_deref()) {
                (Some(baseline), _) => baseline.clone(),
                (None, Some(tracker)) if run.engine.config.verify.baseline => run.take_baseline(tracker).await?.into(),
                (None, _) => Arc::default(),
            };
            Ok(known.insert(baseline).clone())
        });
        async { task.await.unwrap_or(Err(Halt::Stopped)) }
    }

    /// The agent's clock stands meanwhile.
    pub(crate) async fn wait_for_baseline(self: &Arc<Self>) -> Result<Arc<Baseline>, Halt> {
        if let Some(baseline) = self.baseline.try_lock().ok().and_then(|known| known.clone()) {
            return Ok(baseline);
        }
        let mut baseline = std::pin::pin!(self.budget.untimed(self.baseline()));
        let done = match tokio::time::timeout(QUIET_WAIT, &mut baseline).await {
            Ok(done) => done,
            Err(_) => {
                self.emit(Event::notice("waiting for the checks to show what fails already (`verify.baseline`)"));
                baseline.await
            }
        };
        done.ok_or(Halt::Stopped)?
    }

    /// A limit that was reached with the agent's last answer has stopped the baseline, but does not stop the checks.
    pub(crate) async fn wait_for_baseline_to_judge(self: &Arc<Self>) -> Result<Arc<Baseline>, Halt> {
        match self.baseline().await {
            Err(Halt::Stopped) if !self.budget.cancel().is_cancelled() => Ok(Arc::default()),
            other => other,
        }
    }

    async fn take_baseline(&self, tracker: &Tracker) -> Result<Baseline, Halt> {
        let (journal, commands) = (&self.reporter.journal, self.checks.commands());
        if commands.is_empty() {
            return Ok(Baseline::default());
        }
        tracker.catch_up_after_a_pause().await?;
        let (marks, Baseline(mut known)) = (tracker.marks().await?, journal.note()?.unwrap_or_default());
        let (tree, mut due) = (&marks.base.checkpoint.work, Vec::new());
        for command in commands
            .into_iter()
            .filter(|command| !known.iter().any(|checked| checked.report.command == *command))
            .collect::<Vec<_>>()
        {
            match journal.check_result::<Checked>(tree, &command) {
                Some(cached) => known.push(self.announce(cached, true)),
                None => due.extend((!marks.has_work()).then_some(command)),
            }
        }
        if !due.is_empty() {
            let running = async {
                let mut round = Vec::new();
                for command in &due {
                    round.push(self.announce(
                        self.check(command, &command.as_str().into(), None, &self.budget.stop()).await?,
                        false,
                    ));
                }
                Ok::<_, Halt>(round)
            };
            let round = tracker.checking(Checking::Baseline, running).await?.0?;
            if self.task.charter.is_some() {
                // A campaign's commit is made on the files as they were, so a script's same edit must count as one.
                tracker.take_back_to(tree).await?;
            }
            // What was saved meanwhile is the user's, and no edit may pass over it unseen.
            self.tools.memory.forget_commands();
            round.iter().for_each(|checked| self.keep_for_later_runs(tree, checked));
            self.remember(tracker, &round).await?;
            lock(&self.recent).unseen = true;
            known.extend(round);
        }
        journal.keep(&Baseline(
            known.iter().filter(|checked| !self.holds_a_secret(&checked.report.command)).cloned().collect(),
        ));
        Ok(Baseline(known))
    }

    fn announce(&self, checked: Checked, cached: bool) -> Checked {
        let (command, outcome) = (checked.report.command.clone(), checked.report.outcome);
        self.emit(Event::Baseline { command, outcome, failing: checked.failed_names(), cached });
        checked
    }
}
