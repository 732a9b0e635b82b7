//! One provider's go at the task: a turn, the checks, and repairs until they pass or run out.

use std::sync::Arc;

use shiftboss_config::Provider as Configured;
use shiftboss_core::text::count;
use shiftboss_core::{
    Billing, Event, Provider, ProviderError, Session, SessionSpec, Status, TurnEnd, TurnKind, is_secret_file,
};
use shiftboss_store::{Change, Checkpoint};
use shiftboss_tools::unified_diff;

use crate::host::ProviderHost;
use crate::run::{Progress, Run};
use crate::tracker::{Tracker, names};
use crate::verdict::Verdict;
use crate::{EngineError, budget, prompts};

const MOST_DIFFS_SHOWN: usize = 20;

/// Why a go ended without a verdict.
pub enum Halt {
    /// A limit, or the user.
    Stopped,
    Provider(ProviderError),
    Engine(EngineError),
}

impl From<ProviderError> for Halt {
    fn from(error: ProviderError) -> Self {
        Self::Provider(error)
    }
}

impl<E: Into<EngineError>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Engine(error.into())
    }
}

impl Run {
    pub(crate) async fn work_with(
        self: &Arc<Self>,
        configured: &Configured,
        provider: &dyn Provider,
        model: Option<String>,
        progress: &mut Progress,
    ) -> Result<Verdict, Halt> {
        let billing = provider.capabilities().billing;
        if billing == Billing::Metered {
            budget::load_prices_early();
        }
        let host = Arc::new(ProviderHost { run: self.clone(), kind: configured.settings.kind, billing });
        let instructions = prompts::instructions(&self.engine, &self.checks, self.task.read_only);
        let spec = SessionSpec {
            workspace: self.engine.workspace.clone(),
            model: model.clone(),
            instructions,
            task_bytes: self.task.text.len(),
        };
        // A vendor's CLI takes a second to start, which is time enough to search.
        let opening = self.budget.timed(self.budget.stop.run_until_cancelled(provider.open(spec, host)));
        let (session, prompt) = tokio::join!(opening, self.first_prompt(configured, model));
        let mut session = session.ok_or(Halt::Stopped)??;

        let prompt = prompt + &prompts::taking_over(&progress.files);
        let outcome = self.take_turns(&mut *session, configured, prompt, progress).await;
        session.close().await;
        outcome
    }

    async fn take_turns(
        &self,
        session: &mut dyn Session,
        configured: &Configured,
        mut prompt: String,
        progress: &mut Progress,
    ) -> Result<Verdict, Halt> {
        let mut repairs = 0;
        loop {
            if !self.budget.may_go_on() {
                return Err(Halt::Stopped);
            }
            progress.turns += 1;
            progress.checks.clear();
            self.emit(Event::TurnStarted {
                turn: progress.turns,
                kind: if repairs == 0 { TurnKind::Task } else { TurnKind::Repair },
            });
            let end = self.budget.timed(session.turn(&self.engine.scrubber.scrub(&prompt), &self.budget.stop)).await;

            let report = |state, processes| self.emit(Event::Background { state, processes });
            let background = self.engine.config.background_for(configured);
            progress.terminated.extend(self.tools.sandbox.settle(background, &self.budget.stop, report).await);
            // Writes wait for the first checkpoint, so a turn that ends without one has changed nothing.
            let tracker =
                self.tracker.as_deref().filter(|tracker| tracker.has_base() || matches!(end, Ok(TurnEnd::Done { .. })));
            let checkpoint = match tracker {
                Some(tracker) => Some(self.checkpoint(tracker, progress).await?),
                None => None,
            };
            let TurnEnd::Done { answer } = end? else { return Err(Halt::Stopped) };
            progress.answer = answer;
            if self.cancel.is_cancelled() {
                return Err(Halt::Stopped);
            }
            let Some((tracker, checkpoint)) = tracker.zip(checkpoint) else {
                return Ok(match progress.answer.trim() {
                    "" => Verdict::new(Status::Failed, "the agent gave no answer"),
                    _ => Verdict::new(Status::Unchanged, "the question was answered"),
                });
            };

            let mut assessment = self.assess(tracker, checkpoint).await?.ok_or(Halt::Stopped)?;
            progress.files = assessment.files;
            progress.checks = assessment.reports;
            if !assessment.repairable || repairs == self.engine.config.verify.repairs {
                if assessment.repairable && repairs > 0 {
                    assessment.verdict.reason += &format!(" after {}", count(repairs as usize, "repair"));
                }
                return Ok(assessment.verdict);
            }
            repairs += 1;
            prompt = prompts::repair(&progress.checks);
        }
    }

    /// Takes a checkpoint, and shows the changes that commands made, which no tool has reported.
    async fn checkpoint(&self, tracker: &Tracker, progress: &mut Progress) -> Result<Checkpoint, EngineError> {
        let (base, now) = (&tracker.base().await?.work, tracker.take().await?);
        let previous = progress.tree.replace(now.work.clone()).unwrap_or_else(|| base.clone());
        let shown = self.reporter.take_shown_diffs();
        let fresh = tracker.changes(&previous, &now.work).await?;
        let unreported = |change: &&Change| {
            change.stored && !is_secret_file(&change.path) && !shown.contains(&*change.path.to_string_lossy())
        };
        for change in fresh.iter().filter(unreported).take(MOST_DIFFS_SHOWN) {
            let [before, after] = tracker.versions(change).await?;
            let patch =
                unified_diff(&change.path, before.as_deref().map(str::as_bytes), after.as_deref().map(str::as_bytes));
            self.emit(Event::Diff { path: change.path.to_string_lossy().into_owned(), patch });
        }
        self.reporter.take_shown_diffs();

        progress.files = names(&if previous == *base { fresh } else { tracker.changes(base, &now.work).await? });
        if shown.iter().any(|path| !progress.files.contains(path)) {
            let ignored = names(&tracker.changes(&tracker.base().await?.ignored, &now.ignored).await?);
            progress.ignored_edits.extend(shown.into_iter().filter(|path| ignored.contains(path)));
        }
        Ok(now)
    }
}
