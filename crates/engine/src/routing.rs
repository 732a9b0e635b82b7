//! Goes down a route's providers until one can serve.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use shiftboss_config::{OnQuota, Provider as Configured};
use shiftboss_core::{Dirs, Event, Hinted, Past, Prompt, Provider, ProviderError, SessionSpec, Status};
use shiftboss_store::{Lock, StoreError};
use tokio::time::sleep;

use crate::host::ProviderHost;
use crate::price::Prices;
use crate::prompts;
use crate::replay::Replay;
use crate::run::{Agent, Progress, Request, Run};
use crate::turns::{Halt, Turn};
use crate::verdict::Verdict;

/// The provider has just used up its own quick retries.
const SHORTEST_QUOTA_WAIT: Duration = Duration::from_secs(60);
const SLOT_POLL: Duration = Duration::from_millis(200);
/// For a vendor that does not say when its quota comes back.
const USUAL_QUOTA_WAIT: Duration = Duration::from_secs(300);

impl Run {
    /// Has one turn taken.
    pub(crate) async fn route(
        self: &Arc<Self>,
        request: &Request<'_>,
        turn: &Turn,
        progress: &mut Progress,
    ) -> Result<(), Halt> {
        let (choice, on_quota) = (request.choice, self.engine.config.on_quota);
        let end = |verdict| Err(Halt::With(Box::new(verdict)));
        let mut failures: Vec<(&str, ProviderError)> = Vec::new();
        // The work stays with the provider that has been serving it.
        let is_serving = |configured: &Configured| {
            progress.level.is_some() && progress.provider.as_ref() == Some(&configured.settings.name)
        };
        let mut position = choice.providers.iter().position(is_serving).unwrap_or_default();
        while let Some(configured) = choice.providers.get(position) {
            let (name, turns_before) = (&configured.settings.name, progress.turns);
            let error = match self.try_provider(configured, request, turn, progress).await {
                Err(Halt::Provider(_)) if self.budget.stop().is_cancelled() => return Err(Halt::Stopped),
                Err(Halt::Provider(error)) if !matches!(error, ProviderError::Protocol(_)) => error,
                other => return other,
            };
            if let (ProviderError::Quota { resets_at, .. }, OnQuota::Wait) = (&error, on_quota) {
                self.wait_for_quota(&error, *resets_at).await;
                continue;
            }
            // Nobody chose a second provider, so a subscription's trouble must not start spending an API key's money.
            let was_picked = choice.automatic && progress.level.is_some();
            if was_picked || matches!((&error, on_quota), (ProviderError::Quota { .. }, OnQuota::Fail)) {
                return end(Verdict::from_error(Status::Unavailable, &error));
            }
            position += 1;
            if position < choice.providers.len() && (!choice.automatic || progress.turns > turns_before) {
                self.emit(Event::ProviderSkipped { provider: name.clone(), reason: error.to_string() });
            }
            failures.push((name, error));
        }
        if let [(name, only)] = &failures[..] {
            progress.provider.get_or_insert_with(|| name.to_string());
            return end(Verdict::from_error(Status::Unavailable, only));
        }
        let reasons: String = failures.iter().map(|(name, error)| format!("\n  {name}: {error}")).collect();
        let hint = match failures.first().filter(|_| !choice.automatic) {
            Some((name, error)) => format!("for {name}: {}", error.hint().unwrap_or_default()),
            None => {
                "sign in to Copilot (`npm install -g @github/copilot`, `copilot login`), export ANTHROPIC_API_KEY or \
                     OPENAI_API_KEY, or start Ollama. `shiftboss demo` needs none of them"
                    .into()
            }
        };
        end(Verdict::new(Status::Unavailable, format!("no provider can serve:{reasons}")).with_hint(hint))
    }

    async fn try_provider(
        self: &Arc<Self>,
        configured: &Configured,
        request: &Request<'_>,
        turn: &Turn,
        progress: &mut Progress,
    ) -> Result<(), Halt> {
        if progress.agent.as_ref().is_some_and(|agent| agent.name == configured.settings.name) {
            let _slot = self.take_slot(configured).await?;
            let prompt = if turn.with_wish { request.prompt.clone() } else { Prompt::default() };
            return self.take_turn(configured, turn, prompts::with_turn(prompt, turn), request.is_chat, progress).await;
        }
        progress.dismiss_agent().await;
        let provider = (self.engine.registry)(&configured.settings)?;
        let probing = provider.probe(&self.engine.workspace, &self.credentials);
        let probe = self.budget.unless_stopped(probing).await.ok_or(Halt::Stopped)??;
        tracing::debug!(provider = provider.name(), ?probe);
        let _slot = self.take_slot(configured).await?;

        let model = request.model.or(provider.default_model()).map(str::to_owned);
        let level = provider.capabilities().level;
        (progress.provider, progress.level) = (Some(provider.name().to_owned()), Some(level));
        let reason = format!("{}; credential: {}", request.choice.reason, probe.credential);
        self.emit(Event::ProviderSelected {
            provider: provider.name().to_owned(),
            model: model.clone(),
            level,
            reason,
        });
        let prompt = self.engage(configured, &*provider, model, request, progress).await?;
        self.take_turn(configured, turn, prompts::with_turn(prompt, turn), request.is_chat, progress).await
    }

    /// Opens a session that knows what has happened so far, and returns its first prompt.
    async fn engage(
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
        let mut history = Vec::new();
        if progress.turns > 0 {
            history = Replay::of(self.reporter.journal.events()?.into_iter().map(|(_, event)| event)).history;
            // What no agent has acted on is about to be sent again.
            history
                .truncate(history.iter().rposition(|step| !matches!(step, Past::Told(_))).map_or(0, |last| last + 1));
            if let Some(tracker) = &self.tracker {
                self.checkpoint(tracker, progress).await?;
            }
        }
        let instructions = prompts::instructions(&self.engine, &self.checks, self.task.read_only);
        let spec = SessionSpec {
            workspace: self.engine.workspace.clone(),
            model,
            instructions,
            task_bytes: task.len(),
            window,
            history,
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
        prompt.text += &prompts::taking_over(&progress.files);
        Ok(prompt)
    }

    /// Waits for one of the provider's `max_parallel` places, which all of the user's processes share.
    async fn take_slot(&self, configured: &Configured) -> Result<Option<Lock>, Halt> {
        let Some(places) = configured.max_parallel else { return Ok(None) };
        let name = &configured.settings.name;
        let folder = self.engine.dirs.state.join("slots").join(Dirs::key_for(name.as_ref()));
        let mut announced = false;
        loop {
            for place in 0..places.get() {
                if let Some(lock) = Lock::try_take(&folder.join(place.to_string())).map_err(StoreError::from)? {
                    return Ok(Some(lock));
                }
            }
            if !std::mem::replace(&mut announced, true) {
                self.emit(Event::notice(format!("waiting for {name}, which is at its `max_parallel` of {places}")));
            }
            self.budget.unless_stopped(sleep(SLOT_POLL)).await.ok_or(Halt::Stopped)?;
        }
    }

    async fn wait_for_quota(&self, error: &ProviderError, resets_at: Option<Timestamp>) {
        let wait = resets_at
            .map_or(USUAL_QUOTA_WAIT, |time| time.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        let wait = Duration::from_secs(wait.as_secs() + 1).max(SHORTEST_QUOTA_WAIT);
        self.emit(Event::notice(format!("{error}; waiting {}", humantime::format_duration(wait))));
        self.budget.unless_stopped(sleep(wait)).await;
    }
}
