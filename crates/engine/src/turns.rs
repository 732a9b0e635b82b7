//! Serves one message: turns, the checks, and repairs until they pass or run out. The provider may change on the way.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use shiftboss_config::Provider as Configured;
use shiftboss_core::text::count;
use shiftboss_core::{Event, Level, Prompt, ProviderError, Status, TurnEnd, TurnKind};
use shiftboss_store::{Change, ChangeKind, StoreError};
use shiftboss_tools::{MOST_REPEATS, fingerprint};

use crate::run::{Next, Progress, Request, Run};
use crate::scrutiny::is_built;
use crate::tracking::{Tracker, names};
use crate::verdict::{Remedy, Verdict};
use crate::{EngineError, brief, prompts};

const MOST_DIFFS_SHOWN: usize = 20;

/// Why the work ended without a verdict from the checks.
pub enum Halt {
    /// A limit, or the user.
    Stopped,
    Provider(ProviderError),
    Engine(EngineError),
    With(Box<Verdict>),
}

#[derive(Debug, Clone)]
pub enum Step {
    Turn(Turn),
    /// A plan is the last answer.
    Approve,
    Judge,
    /// A campaign's, before any model.
    Script,
}

#[derive(Debug, Clone)]
pub struct Turn {
    pub kind: TurnKind,
    /// The user's message has not been sent yet. A new agent gets it in any case.
    pub with_wish: bool,
    pub text: String,
}

/// The turns that one message has had besides its own.
#[derive(Debug, Clone, Default)]
pub struct Tries {
    pub repairs: u32,
    pub told_of_earlier_failures: bool,
    pub reviewed: bool,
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

impl Step {
    pub fn turn(kind: TurnKind, text: String) -> Self {
        Self::Turn(Turn { kind, with_wish: false, text })
    }
}

impl Tries {
    pub fn count(&mut self, kind: TurnKind, prompt: &str) {
        self.repairs += u32::from(kind == TurnKind::Repair);
        self.told_of_earlier_failures |= kind == TurnKind::Repair && prompt.contains(prompts::FAILED_BEFORE);
        self.reviewed |= kind == TurnKind::Review;
    }
}

impl Run {
    pub(crate) async fn serve(
        self: &Arc<Self>,
        request: &Request<'_>,
        first: Step,
        progress: &mut Progress,
    ) -> Verdict {
        let served = self.take_steps(request, first, progress).await;
        let halted = served.is_err().then(|| self.budget.stopped());
        // The baseline may still be running.
        self.budget.stop().cancel();
        drop(self.baseline.lock().await);
        let recorded = match self.tracker.as_deref().filter(|tracker| tracker.has_base()) {
            Some(tracker) => self.checkpoint(tracker, progress).await,
            None => Ok(()),
        };
        let mut verdict = match served.and_then(|verdict| Ok(recorded.map(|()| verdict)?)) {
            Ok(verdict) => return verdict,
            Err(Halt::Stopped) => halted.unwrap_or_else(|| self.budget.stopped()),
            Err(Halt::With(verdict)) => *verdict,
            Err(Halt::Provider(error)) => Verdict::from_error(Status::Failed, &error),
            Err(Halt::Engine(error @ EngineError::Store(_))) => Verdict::from_error(Status::Interrupted, &error),
            Err(Halt::Engine(error)) => Verdict::from_error(Status::Failed, &error),
        };
        // A turn that was only a courtesy, and could not be taken, leaves the verdict as it was.
        if let Some((known, _)) = self.known(progress) {
            if known.status == Status::NeedsReview && verdict.status != Status::Interrupted {
                return known.clone();
            }
            verdict.checks.clone_from(&known.checks);
        }
        verdict
    }

    async fn take_steps(
        self: &Arc<Self>,
        request: &Request<'_>,
        mut step: Step,
        progress: &mut Progress,
    ) -> Result<Verdict, Halt> {
        let (mut failures, mut given_up) = (Vec::new(), None::<Verdict>);
        loop {
            step = match step {
                Step::Turn(turn) => {
                    match (self.route(request, &turn, progress).await, given_up.take()) {
                        (Err(Halt::With(next)), Some(verdict))
                            if next.status == Status::Unavailable && self.is_as_judged(progress).await? =>
                        {
                            progress.next = Next::Same;
                            return Ok(Verdict { reason: format!("{}; {}", verdict.reason, next.reason), ..verdict });
                        }
                        (routed, _) => routed?,
                    }
                    progress.tries.count(turn.kind, &turn.text);
                    if turn.kind == TurnKind::Plan { Step::Approve } else { Step::Judge }
                }
                Step::Script => self.try_script(request, progress).await?,
                Step::Approve => self.seek_approval(progress).await?,
                Step::Judge => {
                    let (mut verdict, remedy) = self.judge(request, progress).await?;
                    let (tries, most) = (&progress.tries, self.engine.config.verify.repairs);
                    let repair = prompts::repair(&verdict.checks, remedy);
                    failures.push(fingerprint(&repair));
                    let is_stuck =
                        failures.iter().rev().take_while(|failure| Some(*failure) == failures.last()).count()
                            > MOST_REPEATS as usize;
                    match remedy {
                        Remedy::Repair if tries.repairs < most && !is_stuck => Step::turn(TurnKind::Repair, repair),
                        Remedy::RepairIfWanted if tries.repairs < most && !tries.told_of_earlier_failures => {
                            Step::turn(TurnKind::Repair, repair)
                        }
                        Remedy::Review if most > 0 && !tries.reviewed => {
                            Step::turn(TurnKind::Review, prompts::review(&verdict.scrutiny.doubts))
                        }
                        Remedy::Repair | Remedy::AnotherAgent => {
                            if tries.repairs > 0 {
                                verdict.reason += &format!(" after {}", count(tries.repairs as usize, "repair"));
                                verdict.reason += if is_stuck { ", each time with the same error" } else { "" };
                            }
                            if !self.escalate(request, &verdict, progress) {
                                return Ok(verdict);
                            }
                            (failures, given_up) = (Vec::new(), Some(verdict));
                            Step::turn(TurnKind::Task, repair)
                        }
                        _ => return Ok(verdict),
                    }
                }
            };
        }
    }

    /// The last verdict, if nothing has been written since.
    fn known<'a>(&self, progress: &'a Progress) -> Option<(&'a Verdict, Remedy)> {
        let (state, verdict, remedy) = progress.judged.as_ref()?;
        (Some(state) == self.state(progress).as_ref()).then_some((verdict, *remedy))
    }

    async fn is_as_judged(&self, progress: &mut Progress) -> Result<bool, StoreError> {
        if let Some(tracker) = &self.tracker {
            self.checkpoint(tracker, progress).await?;
        }
        Ok(progress.judged.as_ref().is_some_and(|((_, tree), ..)| Some(tree) == progress.tree.as_ref()))
    }

    pub(crate) async fn judge(
        self: &Arc<Self>,
        request: &Request<'_>,
        progress: &mut Progress,
    ) -> Result<(Verdict, Remedy), Halt> {
        if self.budget.cancel().is_cancelled() {
            return Err(Halt::Stopped);
        }
        let has_written = self.tracker.as_ref().is_some_and(|tracker| tracker.is_behind())
            || self.writes.load(Ordering::Relaxed) > request.writes_before;
        let Some(tracker) = self.tracker.as_deref().filter(|_| has_written || !request.is_chat) else {
            let is_empty = progress.answer.trim().is_empty();
            let (status, reason) = if is_empty {
                (Status::Failed, "the agent gave no answer")
            } else {
                (Status::Unchanged, "the question was answered")
            };
            return Ok((Verdict::new(status, reason), Remedy::None));
        };
        drop(self.baseline.lock().await);
        self.checkpoint(tracker, progress).await?;
        let marks = tracker.marks().await?;
        if request.is_chat && marks.start.checkpoint == marks.last {
            return Ok((Verdict::new(Status::Unchanged, "nothing changed"), Remedy::None));
        }
        if let Some((verdict, remedy)) = self.known(progress) {
            return Ok((verdict.clone(), remedy));
        }
        let (verdict, remedy) = self.assess(tracker).await?;
        self.list_files(tracker, progress).await?;
        progress.judged = self.state(progress).map(|state| (state, verdict.clone(), remedy));
        Ok((verdict, remedy))
    }

    /// One turn of the agent that is engaged, and the wait for what it left running.
    pub(crate) async fn take_turn(
        self: &Arc<Self>,
        configured: &Configured,
        turn: &Turn,
        prompt: Prompt,
        is_chat: bool,
        progress: &mut Progress,
    ) -> Result<(), Halt> {
        let Some(agent) = progress.agent.as_mut().filter(|_| self.budget.may_go_on()) else {
            return Err(Halt::Stopped);
        };
        let planning = match turn.kind {
            TurnKind::Plan => Some(Arc::new(self.engine.command_sandbox(true).await?)),
            _ => None,
        };
        progress.turns += 1;
        self.emit(Event::TurnStarted { turn: progress.turns, kind: turn.kind, prompt: turn.text.trim().to_owned() });
        let (stop, scrub) = (self.budget.stop(), |text| self.engine.scrubber.scrub(text).into_owned());
        self.tools.begin(shiftboss_tools::Turn { cancel: stop.clone(), planning: planning.clone() });
        // A chat's message may be a mere question, so its baseline waits for a first write.
        if planning.is_none() && !is_chat {
            drop(self.baseline());
        }
        let prompt = Prompt {
            excerpts: scrub(&prompt.excerpts),
            text: scrub(&prompt.text),
            is_for_show: planning.is_some(),
            ..prompt
        };
        let end = self.budget.timed(agent.session.turn(&prompt, &stop)).await;
        agent.has_listened = true;

        // After a failure it may still be retrying, and one with tools of its own could go on writing.
        if progress.level == Some(Level::SandboxOnly) || matches!(end, Err(_) | Ok(TurnEnd::Abandoned)) {
            progress.dismiss_agent().await;
        }
        let (own, background) =
            (crate::lock(&self.agent_sandbox).take(), self.engine.config.background_for(configured));
        for sandbox in own.iter().chain([planning.as_ref().unwrap_or(&self.tools.sandbox)]) {
            let report = |state, processes| self.emit(Event::Background { state, processes });
            progress.terminated.extend(sandbox.settle(background, &stop, report).await);
        }
        if let Some(sandbox) = own {
            sandbox.stop().await;
        }
        self.rest();
        let TurnEnd::Done { answer } = end? else { return Err(Halt::Stopped) };
        self.emit(Event::TurnEnded { answer: answer.clone() });
        progress.answer = answer;
        Ok(())
    }

    /// Takes a checkpoint if one is due, and shows the changes that commands made, which no tool has reported.
    pub(crate) async fn checkpoint(&self, tracker: &Tracker, progress: &mut Progress) -> Result<(), StoreError> {
        if tracker.is_behind() {
            tracker.take().await?;
        } else {
            tracker.catch_up_after_a_pause().await?;
        }
        let (previous, shown) = (progress.tree.clone(), self.reporter.take_shown_diffs());
        let (work, marks) = (self.list_files(tracker, progress).await?, tracker.marks().await?);
        let fresh = match previous {
            Some(previous) => tracker.changes(&previous, &marks.last.work).await?,
            None => work.clone(),
        };
        let unreported = |change: &&Change| !shown.contains(&change.name()) && change.among(&work).is_some();
        for change in fresh.iter().filter(unreported).take(MOST_DIFFS_SHOWN) {
            if let Some(patch) = brief::patch(tracker, change).await? {
                self.emit(Event::Diff { path: change.name(), patch });
            }
        }
        self.reporter.take_shown_diffs();
        self.reporter.take_edited();
        if shown.iter().any(|path| !progress.files.contains(path)) {
            let ignored = names(&tracker.changes(&marks.base.checkpoint.ignored, &marks.last.ignored).await?);
            progress.ignored_edits.extend(shown.into_iter().filter(|path| ignored.contains(path)));
        }
        Ok(())
    }

    pub(crate) async fn list_files(
        &self,
        tracker: &Tracker,
        progress: &mut Progress,
    ) -> Result<Vec<Change>, StoreError> {
        let work = tracker.work().await?;
        progress.files = names(&work);
        let marks = tracker.marks().await?;
        let mut ignored = tracker.changes(&marks.base.checkpoint.ignored, &marks.last.ignored).await?;
        ignored.retain(|change| change.kind != ChangeKind::Added && !is_built(change));
        progress.too_large = work.iter().chain(&ignored).filter(|change| !change.stored).map(Change::name).collect();
        progress.tree = Some(marks.last.work);
        Ok(work)
    }
}
