//! Gives a turn to one provider: in the session that it has, or in a new one that is told what has happened.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use shiftboss_config::Provider as Configured;
use shiftboss_core::{Event, Level, Probe, Prompt, Provider, ProviderError, ProviderType, SessionSpec, TurnKind};

use crate::host::ProviderHost;
use crate::price::Prices;
use crate::prompts;
use crate::replay::Replay;
use crate::run::{Agent, Progress, Request, Run};
use crate::turns::{Halt, Tries, Turn};

/// A provider that is installed and signed in.
pub struct Candidate<'a> {
    configured: &'a Configured,
    provider: Box<dyn Provider>,
    pub probe: Probe,
}

impl Run {
    pub(crate) async fn candidate<'a>(
        &self,
        configured: &'a Configured,
        request: &Request<'_>,
    ) -> Result<Candidate<'a>, Halt> {
        let provider = (self.engine.registry)(&configured.settings)?;
        if let Some(wanted) = request.choice.level.filter(|wanted| provider.level() > *wanted) {
            let cause = format!("its level is {}, and the route requires {wanted}", provider.level());
            return Err(ProviderError::NotInstalled {
                cause,
                fix: "lower the route's `level`, or name another provider".into(),
            }
            .into());
        }
        if self.task.is_guest && configured.settings.kind == ProviderType::Remote {
            let cause = "a task from another machine is not passed on again, as it could go round for ever".into();
            return Err(
                ProviderError::NotInstalled { cause, fix: "give the server a provider of its own".into() }.into()
            );
        }
        let probe = self
            .budget
            .unless_stopped(provider.probe(&self.engine.workspace, &self.credentials))
            .await
            .ok_or(Halt::Stopped)??;
        tracing::debug!(provider = provider.name(), ?probe);
        Ok(Candidate { configured, provider, probe })
    }

    pub(crate) async fn go_on(
        self: &Arc<Self>,
        configured: &Configured,
        request: &Request<'_>,
        turn: &Turn,
        progress: &mut Progress,
    ) -> Result<(), Halt> {
        let _slot = self.take_slot(configured, request.model_for(configured)).await?;
        let prompt = if turn.with_wish { request.prompt.clone() } else { Prompt::default() };
        self.take_turn(configured, turn, prompts::with_turn(prompt, turn), request.is_chat, progress).await
    }

    pub(crate) async fn hand_over(
        self: &Arc<Self>,
        candidate: Candidate<'_>,
        request: &Request<'_>,
        turn: &Turn,
        progress: &mut Progress,
    ) -> Result<(), Halt> {
        let Candidate { configured, provider, probe } = &candidate;
        progress.dismiss_agent().await;
        progress.billing = Some(probe.billing);
        probe.obstacle.clone().map_or(Ok(()), Err)?;
        let _slot = self.take_slot(configured, request.model_for(configured)).await?;
        if !self.budget.may_go_on() {
            return Err(Halt::Stopped);
        }
        let (name, level) = (provider.name().to_owned(), provider.level());
        let model = request.model_for(configured).or(provider.default_model()).map(str::to_owned);
        let is_another = progress.provider.replace(name.clone()).as_ref() != Some(&name);
        if is_another {
            progress.tries = Tries::default();
        }
        if progress.level.replace(level) != Some(Level::SandboxOnly) || is_another {
            let reason = format!("{}; credential: {}", request.choice.reason, probe.credential);
            self.emit(Event::ProviderSelected { provider: name, model: model.clone(), level, reason });
        }
        let prompt = self
            .engage(&candidate, model, request, turn, progress)
            .await
            .inspect_err(|_| *crate::lock(&self.agent_sandbox) = None)?;
        self.take_turn(configured, turn, prompts::with_turn(prompt, turn), request.is_chat, progress).await
    }

    /// Opens a session, and returns its first prompt.
    async fn engage(
        self: &Arc<Self>,
        Candidate { configured, provider, probe }: &Candidate<'_>,
        model: Option<String>,
        request: &Request<'_>,
        turn: &Turn,
        progress: &mut Progress,
    ) -> Result<Prompt, Halt> {
        let (task, (prices, window)) =
            (&request.prompt.text, Prices::open(&self.engine.dirs, configured, model.clone()));
        // While the baseline runs, nothing has been written.
        if let Some(tracker) = self.tracker.as_ref().filter(|_| progress.turns > 0 && self.baseline.try_lock().is_ok())
        {
            self.checkpoint(tracker, progress).await?;
        }
        let replay = Replay::of(self.reporter.journal.events()?.into_iter().map(|(_, event)| event));
        let brief = if progress.turns > 0 { self.brief(&replay, turn, window).await? } else { String::new() };
        let (messages, history) = (replay.messages, replay.history_before_this_turn());
        let read_only = self.task.read_only || turn.kind == TurnKind::Plan;
        let host = Arc::new(ProviderHost {
            run: self.clone(),
            name: provider.name().to_owned(),
            messages,
            kind: configured.settings.kind,
            billing: probe.billing,
            prices,
            read_only,
        });
        // It may write from the moment that it starts.
        if provider.level() == Level::SandboxOnly && !read_only {
            self.tools.begin(shiftboss_tools::Turn { cancel: self.budget.stop(), planning: None });
            host.make_ready(true, true).await?;
            self.writes.fetch_add(1, Ordering::Relaxed);
        }
        // Another machine's shiftboss has its own instructions, and gathers its own context.
        let is_far = configured.settings.kind == ProviderType::Remote;
        let instructions = match is_far {
            true => {
                self.engine.scrubber.scrub(&prompts::job(&self.engine, &self.checks, self.task.read_only)).into_owned()
            }
            false => prompts::instructions(&self.engine, &self.checks, self.task.read_only, provider.level()),
        };
        let spec = SessionSpec {
            workspace: self.engine.workspace.clone(),
            model,
            read_only,
            instructions,
            task_bytes: task.len(),
            window,
            history,
        };
        // A vendor's CLI takes a second to start, which is time enough to search.
        let opening = self.budget.timed(self.budget.unless_stopped(provider.open(spec, host)));
        let (session, mut prompt) = tokio::join!(opening, async {
            if is_far { task.clone().into() } else { self.first_prompt(task, window).await }
        });
        progress.agent = Some(Agent {
            name: provider.name().to_owned(),
            session: session.ok_or(Halt::Stopped)??,
            has_listened: false,
        });
        prompt.excerpts += &request.prompt.excerpts;
        prompt.text += &brief;
        Ok(prompt)
    }
}
