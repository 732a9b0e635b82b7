//! One provider's go at the task: a turn, the checks, and repairs until they pass or run out.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use shiftboss_config::Provider as Configured;
use shiftboss_core::text::count;
use shiftboss_core::{Event, Prompt, Provider, ProviderError, SessionSpec, Status, TurnEnd, TurnKind, is_secret_file};
use shiftboss_sandbox::Sandbox;
use shiftboss_store::{Change, Checkpoint};
use shiftboss_tools::{MOST_REPEATS, Turn, fingerprint, unified_diff};

use crate::host::ProviderHost;
use crate::price::Prices;
use crate::run::{Agent, Progress, Request, Run};
use crate::tracker::{Tracker, names};
use crate::verdict::Verdict;
use crate::{EngineError, prompts};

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
    /// Opens a session, and returns its first prompt.
    pub(crate) async fn engage(
        self: &Arc<Self>,
        configured: &Configured,
        provider: &dyn Provider,
        model: Option<String>,
        request: &Request<'_>,
        progress: &mut Progress,
    ) -> Result<Prompt, Halt> {
        let (billing, task) = (provider.capabilities().billing, &request.prompt.text);
        let (prices, window) = Prices::open(&self.engine.dirs, configured, model.clone());
        let host = Arc::new(ProviderHost { run: self.clone(), kind: configured.settings.kind, billing, prices });
        let instructions = prompts::instructions(&self.engine, &self.checks, self.read_only);
        let spec = SessionSpec {
            workspace: self.engine.workspace.clone(),
            model,
            instructions,
            task_bytes: task.len(),
            window,
        };
        // A vendor's CLI takes a second to start, which is time enough to search.
        let opening = self.budget.timed(self.budget.unless_stopped(provider.open(spec, host)));
        let (session, mut prompt) = tokio::join!(opening, self.first_prompt(task, window));
        progress.agent = Some(Agent {
            name: provider.name().to_owned(),
            session: session.ok_or(Halt::Stopped)??,
            has_listened: false,
        });
        prompt.excerpts += &request.prompt.excerpts;
        prompt.text += &prompts::taking_over(&progress.exchanges, &progress.files);
        Ok(prompt)
    }

    pub(crate) async fn work_with(
        &self,
        configured: &Configured,
        mut prompt: Prompt,
        request: &Request<'_>,
        progress: &mut Progress,
    ) -> Result<Verdict, Halt> {
        if request.plan && !progress.plan_approved {
            if let Some(verdict) = self.agree_on_plan(configured, prompt, progress).await? {
                return Ok(verdict);
            }
            (prompt, progress.plan_approved) = (prompts::PLAN_APPROVED.to_owned().into(), true);
        }
        let (mut repairs, mut failures) = (0, Vec::new());
        loop {
            let kind = if repairs == 0 { TurnKind::Task } else { TurnKind::Repair };
            let end = self.take_turn(configured, kind, &prompt, None, progress).await;
            // Writes wait for the first checkpoint, so a turn without any has changed nothing.
            let may_have_changed = self.may_have_written.load(Ordering::Relaxed) || end.is_ok() && !request.is_chat;
            let left = match self.tracker.as_deref().filter(|_| may_have_changed) {
                Some(tracker) => Some((tracker, self.checkpoint(tracker, progress).await?)),
                None => None,
            };
            end?;
            if self.budget.cancel().is_cancelled() {
                return Err(Halt::Stopped);
            }
            let Some((tracker, left)) = left else {
                return Ok(match progress.answer.trim() {
                    "" => Verdict::new(Status::Failed, "the agent gave no answer"),
                    _ => Verdict::new(Status::Unchanged, "the question was answered"),
                });
            };
            if request.is_chat && left == request.start(tracker).await? {
                return Ok(Verdict::new(Status::Unchanged, "nothing changed"));
            }

            let mut assessment = self.assess(tracker, left).await?.ok_or(Halt::Stopped)?;
            (progress.files, progress.checks) = (assessment.files, assessment.reports);
            prompt = prompts::repair(&progress.checks).into();
            failures.push(fingerprint(&prompt.text));
            let is_stuck = failures.iter().rev().take_while(|failure| Some(*failure) == failures.last()).count()
                > MOST_REPEATS as usize;
            if !assessment.repairable || is_stuck || repairs == self.engine.config.verify.repairs {
                if assessment.repairable && repairs > 0 {
                    assessment.verdict.reason += &format!(" after {}", count(repairs as usize, "repair"));
                    assessment.verdict.reason += if is_stuck { ", each time with the same error" } else { "" };
                }
                return Ok(assessment.verdict);
            }
            repairs += 1;
        }
    }

    /// One turn, and the wait for what it left running. A turn for `planning` runs its commands in that sandbox.
    pub(crate) async fn take_turn(
        &self,
        configured: &Configured,
        kind: TurnKind,
        prompt: &Prompt,
        planning: Option<&Arc<Sandbox>>,
        progress: &mut Progress,
    ) -> Result<(), Halt> {
        let Some(agent) = progress.agent.as_mut().filter(|_| self.budget.may_go_on()) else {
            return Err(Halt::Stopped);
        };
        progress.turns += 1;
        progress.checks.clear();
        self.emit(Event::TurnStarted { turn: progress.turns, kind });
        let (stop, scrub) = (self.budget.stop(), |text| self.engine.scrubber.scrub(text).into_owned());
        self.tools.begin(Turn { cancel: stop.clone(), planning: planning.cloned() });
        let prompt = Prompt {
            excerpts: scrub(&prompt.excerpts),
            text: scrub(&prompt.text),
            is_for_show: planning.is_some(),
            ..*prompt
        };
        let end = self.budget.timed(agent.session.turn(&prompt, &stop)).await;
        agent.has_listened = true;

        let report = |state, processes| self.emit(Event::Background { state, processes });
        let (sandbox, background) =
            (planning.unwrap_or(&self.tools.sandbox), self.engine.config.background_for(configured));
        progress.terminated.extend(sandbox.settle(background, &stop, report).await);
        // After an outage or a quota the same session can go on. After anything else it may be broken.
        if matches!(&end, Err(error) if !matches!(error, ProviderError::Quota { .. } | ProviderError::Transient(_))) {
            progress.dismiss_agent().await;
        }
        let TurnEnd::Done { answer } = end? else { return Err(Halt::Stopped) };
        progress.answer = answer;
        Ok(())
    }

    /// Takes a checkpoint, and shows the changes that commands made, which no tool has reported.
    async fn checkpoint(&self, tracker: &Tracker, progress: &mut Progress) -> Result<Checkpoint, EngineError> {
        let (base, now) = (tracker.base().await?, tracker.take().await?);
        let previous = progress.tree.replace(now.work.clone()).unwrap_or_else(|| base.work.clone());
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

        progress.files =
            names(&if previous == base.work { fresh } else { tracker.changes(&base.work, &now.work).await? });
        if shown.iter().any(|path| !progress.files.contains(path)) {
            let ignored = names(&tracker.changes(&base.ignored, &now.ignored).await?);
            progress.ignored_edits.extend(shown.into_iter().filter(|path| ignored.contains(path)));
        }
        Ok(now)
    }
}
