//! One turn on the server: hand it over or find it again, follow it, and bring its work back.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use shiftboss_api::{
    Answer, BUNDLE_PREFIX, Choice, Client, ClientError, Followed, NewRun, NewTurn, SubmitError, Submitted,
};
use shiftboss_core::{
    Address, CancellationToken, CheckOutcome, Decision, Event, Host, Past, Prompt, ProviderError, ProviderSettings,
    Relayed, RunResult, Session, SessionSpec, Status, TurnEnd,
};
use tokio::time::{sleep, timeout};

use crate::errand::{Errand, Pending};

/// After so long without an event, the connection may be dead, or the turn called off before it began.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);
/// For a turn that is stopped to end, and for its work to come back.
const STOP_PATIENCE: Duration = Duration::from_secs(10);
const FIRST_PATIENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(100);
const LONGEST_HISTORY: usize = 200_000;

pub struct Job {
    pub client: Client,
    pub settings: ProviderSettings,
    /// That of the token.
    pub variable: String,
    pub spec: SessionSpec,
    pub host: Arc<dyn Host>,
}

enum Ending {
    With(Box<RunResult>),
    /// On a question that has been put in the inbox here.
    Parked,
}

#[async_trait]
impl Session for Job {
    async fn turn(&mut self, prompt: &Prompt, cancel: &CancellationToken) -> Result<TurnEnd, ProviderError> {
        let Some(errand) = cancel.run_until_cancelled(self.prepare(prompt)).await else {
            return Ok(TurnEnd::Cancelled);
        };
        let mut errand = errand?;
        // Parking cancels too, and must be told apart.
        let ending = tokio::select! {
            biased;
            ending = self.see_through(&mut errand) => ending?,
            () = cancel.cancelled() => return Ok(self.stop(errand).await),
        };
        self.fetch(&mut errand, matches!(ending, Ending::With(_))).await?;
        let Ending::With(result) = ending else { return Ok(TurnEnd::Cancelled) };
        let untaken =
            (!result.too_large.is_empty()).then(|| format!("too large to bring back: {}", result.too_large.join(", ")));
        untaken
            .iter()
            .chain(&result.doubts)
            .for_each(|news| self.host.emit(Event::notice(format!("on the server: {news}"))));
        let cause = format!(
            "on {}: {}{}",
            errand.server,
            result.reason,
            String::from_iter(result.hint.iter().map(|hint| format!("; there, {hint}")))
        );
        match result.status {
            Status::Unavailable => Err(ProviderError::Transient(cause)),
            Status::Limit | Status::Interrupted => Err(ProviderError::Protocol(cause)),
            Status::Failed if result.checks.iter().all(|check| check.outcome == CheckOutcome::Passed) => {
                Err(ProviderError::Protocol(cause))
            }
            _ => Ok(TurnEnd::Done { answer: result.answer }),
        }
    }

    async fn close(self: Box<Self>) {}
}

impl Job {
    /// The errand with a turn that has not come back: the one that is out already, or else a new one.
    async fn prepare(&self, prompt: &Prompt) -> Result<Errand, ProviderError> {
        let kept = self.host.courier().memo().and_then(|memo| {
            let errand: Errand = serde_json::from_value(memo.value).ok()?;
            (errand.server == self.client.server()).then_some((errand, memo.is_current))
        });
        let earlier = match kept {
            Some((errand, true)) if errand.turn.is_some() => return Ok(errand),
            Some((mut errand, _)) => {
                self.call_off(&mut errand).await?;
                Some(errand)
            }
            None => None,
        };
        let (parcel, SessionSpec { instructions, history, model, read_only, .. }) =
            (self.host.courier().pack().await?, &self.spec);
        let terms = |repo| NewRun {
            repo,
            provider: self.settings.provider.clone(),
            model: model.clone(),
            read_only: *read_only,
            ..NewRun::default()
        };
        let task = &prompt.text;
        let errand = match earlier.filter(|earlier| {
            earlier.run.is_some() && earlier.tree == parcel.tree && earlier.terms == terms(earlier.terms.repo.clone())
        }) {
            Some(earlier) => Errand { turn: Some(Pending::new(task.clone())), ..earlier },
            None => {
                // Until there is work to lose, a server that is away should soon give way to the next provider.
                let client = self.client.with_patience(FIRST_PATIENCE);
                let bundle = client.upload(&parcel.bundle).await.map_err(|error| self.failure(None, error))?;
                let history = Past::as_text(history, LONGEST_HISTORY);
                Errand {
                    server: self.client.server(),
                    terms: terms(format!("{BUNDLE_PREFIX}{bundle}")),
                    run: None,
                    tree: parcel.tree,
                    cursor: 0,
                    turn: Some(Pending::new(format!("{task}\n\n{history}{instructions}"))),
                }
            }
        };
        self.keep(&errand).await?;
        Ok(errand)
    }

    async fn submit(&self, errand: &mut Errand) -> Result<(String, String), ProviderError> {
        if let Some(Pending { key, prompt, id: None, was_sent }) = errand.turn.clone() {
            let turn = NewTurn { prompt: prompt.clone() };
            let submitted = match errand.run.clone() {
                Some(run) => self.client.follow_up(run, &turn, &key).await,
                None => self.client.submit(&errand.terms, &turn, &key).await,
            };
            match submitted {
                Ok(Submitted { run, turn }) => {
                    self.host.emit(Event::notice(format!("the work is done as run {} on {}", run.id, errand.server)));
                    (errand.run, errand.turn) = (Some(run), Some(Pending { key, prompt, id: Some(turn), was_sent }));
                }
                Err(SubmitError::Unconfirmed { run, source }) => {
                    errand.run = Some(run);
                    self.keep(errand).await?;
                    let cause = format!("whether the turn was accepted is not known: {source}");
                    return Err(self.failure(Some(errand), ClientError::Unreachable(cause)));
                }
                // Nothing is at work there, so another provider may have the task.
                Err(SubmitError::NotAccepted(error)) if !was_sent => {
                    (errand.run, errand.turn) = (None, None);
                    return self.keep(errand).await.and(Err(self.failure(None, error)));
                }
                Err(SubmitError::NotAccepted(error)) => return Err(self.give_up_if_gone(errand, error, false).await),
            }
            self.keep(errand).await?;
        }
        errand.ids().ok_or_else(|| ProviderError::Protocol("the server gave the turn no id".into()))
    }

    async fn see_through(&self, errand: &mut Errand) -> Result<Ending, ProviderError> {
        let (run, turn) = self.submit(errand).await?;
        loop {
            match self.follow(errand, (&run, &turn), true).await {
                Ok(Some(ending)) => return Ok(ending),
                Ok(None) => sleep(PAUSE).await,
                Err(error) => return Err(self.give_up_if_gone(errand, error, true).await),
            }
        }
    }

    /// `None` when it is time to look again.
    async fn follow(
        &self,
        errand: &mut Errand,
        (run, turn): (&str, &str),
        relays: bool,
    ) -> Result<Option<Ending>, ClientError> {
        let ended = self.client.turn(run, turn).await?.result;
        let mut events = self.client.events(run, errand.cursor, relays && ended.is_none()).await?;
        if relays && errand.cursor > 0 && ended.is_none() && !self.answer_questions(run).await? {
            return Ok(Some(Ending::Parked));
        }
        loop {
            let Followed { number, event } = match timeout(LONGEST_SILENCE, events.next()).await {
                Ok(Some(Ok(followed))) => followed,
                Ok(None) => return Ok(ended.map(|result| Ending::With(result.into()))),
                Ok(Some(Err(_))) | Err(_) => return Ok(None),
            };
            let result = match event {
                Some(Event::Result(result)) => Some(result).filter(|result| result.turn.as_deref() == Some(turn)),
                other => {
                    other.and_then(for_our_audience).into_iter().for_each(|event| self.host.emit(event));
                    None
                }
            };
            if let Some(number) = number {
                errand.cursor = number;
                // If the journal cannot be written, the run ends by saying so.
                let _ = self.keep(errand).await;
            }
            match result {
                Some(result) if result.status != Status::Waiting => return Ok(Some(Ending::With(result))),
                Some(_) if relays && !self.answer_questions(run).await? => return Ok(Some(Ending::Parked)),
                _ => {}
            }
        }
    }

    /// Says whether all have been answered.
    async fn answer_questions(&self, run: &str) -> Result<bool, ClientError> {
        for asked in self.client.approvals(run).await? {
            let answer = match self.host.courier().relay(asked.action, &asked.reason, asked.diff.as_deref()).await {
                Relayed::Approved => Answer { decision: Choice::Approve, message: String::new(), campaign: false },
                Relayed::Denied(message) => Answer { decision: Choice::Deny, message, campaign: false },
                Relayed::Waiting => return Ok(false),
            };
            match self.client.decide(&asked.id, &answer).await {
                // Someone at the server was quicker.
                Err(error) if matches!(error.status(), Some(404 | 409)) => {}
                decided => drop(decided?),
            }
        }
        Ok(true)
    }

    /// What the server has done so far is made in the workspace.
    async fn fetch(&self, errand: &mut Errand, is_over: bool) -> Result<(), ProviderError> {
        let courier = self.host.courier();
        if let Some(run) = errand.run.as_ref().filter(|_| !errand.terms.read_only) {
            let downloaded = self.client.download(&run.id, &courier.inbox()).await;
            downloaded.map_err(|error| self.failure(Some(errand), error))?;
            match courier.unpack(&errand.tree, &courier.inbox()).await {
                Ok(tree) => errand.tree = tree,
                Err(refusal) if is_over => {
                    return Err(ProviderError::Protocol(format!(
                        "{refusal}. The work is in the server's run {}; `shiftboss continue` tries to take it again, and with a message does without",
                        run.id
                    )));
                }
                Err(refusal) => self.host.emit(Event::notice(refusal.to_string())),
            }
        }
        errand.turn.take_if(|_| is_over);
        self.keep(errand).await
    }

    async fn stop(&mut self, mut errand: Errand) -> TurnEnd {
        self.client = self.client.with_patience(STOP_PATIENCE / 4);
        let stopped = timeout(STOP_PATIENCE, self.call_off(&mut errand)).await;
        if !matches!(stopped, Ok(Ok(()))) {
            let news = format!("{} did not confirm the stop, and may be working still", errand.server);
            self.host.emit(Event::notice(news));
        }
        TurnEnd::Cancelled
    }

    /// Ends the turn that is out, if one is, and takes what it has done.
    async fn call_off(&self, errand: &mut Errand) -> Result<(), ProviderError> {
        if errand.turn.is_none() {
            return Ok(());
        }
        // A turn whose acceptance was never confirmed can be named only by sending it again.
        let (run, turn) = self.submit(errand).await?;
        let ending = async {
            self.client.abort(&run, &turn).await?;
            while self.follow(errand, (&run, &turn), false).await?.is_none() {
                sleep(PAUSE).await;
            }
            Ok(())
        };
        match ending.await {
            Ok(()) => match self.fetch(errand, true).await {
                Err(ProviderError::Protocol(_)) => {
                    self.host.emit(Event::notice(format!(
                        "the work of the server's run {run} does not fit here, and stays there"
                    )));
                    (errand.turn, errand.tree) = (None, String::new());
                    self.keep(errand).await
                }
                fetched => fetched,
            },
            Err(error) => Err(self.give_up_if_gone(errand, error, true).await),
        }
    }

    /// A run that the server no longer has is forgotten here too, so that the next try starts a new one.
    async fn give_up_if_gone(&self, errand: &mut Errand, error: ClientError, is_accepted: bool) -> ProviderError {
        let is_gone = matches!(error.status(), Some(404 | 409 | 413 | 422));
        let failure = self.failure(Some(&*errand).filter(|_| is_accepted && !is_gone), error);
        if is_gone {
            (errand.run, errand.turn) = (None, None);
            let _ = self.keep(errand).await;
        }
        failure
    }

    /// With an errand whose turn may be under way.
    fn failure(&self, errand: Option<&Errand>, error: ClientError) -> ProviderError {
        let (cause, run) =
            (error.to_string(), errand.and_then(|errand| Some((self.address(errand)?, errand.run.as_ref()?))));
        match (error.status(), run) {
            (Some(404), _) => ProviderError::Protocol(cause),
            (_, Some((address, run))) => ProviderError::Unconfirmed { cause, address, worktree: run.worktree.clone() },
            (Some(401), _) => {
                ProviderError::Auth { cause, fix: format!("set {} to that server's token", self.variable) }
            }
            (None | Some(429 | 500..), _) => ProviderError::Transient(cause),
            _ => ProviderError::Protocol(cause),
        }
    }

    fn address(&self, errand: &Errand) -> Option<Address> {
        Address::new(&self.settings.name, Some(&errand.server), &errand.run.as_ref()?.id).ok()
    }

    async fn keep(&self, errand: &Errand) -> Result<(), ProviderError> {
        self.host.courier().keep(self.address(errand).as_ref(), errand.turn.is_some(), serde_json::json!(errand)).await
    }
}

/// The server's turns, checks and permissions are its own, and must not pass for this run's.
fn for_our_audience(event: Event) -> Option<Event> {
    match event {
        // Without a cost, the tokens are a subscription's, and must not be priced by the model's name.
        Event::Usage { model, usage, cost_usd } => {
            Some(Event::Usage { model: model.filter(|_| cost_usd.is_some()), usage, cost_usd })
        }
        Event::ProviderSelected { provider, .. } => Some(Event::notice(format!("the server uses {provider}"))),
        Event::ProviderSkipped { provider, reason } => {
            Some(Event::notice(format!("the server passes over {provider}: {reason}")))
        }
        Event::Decision { action, decision: Decision::Allow, reason } if reason.ends_with("approved it") => {
            Some(Event::notice(format!("the server has an approval for `{action}`")))
        }
        Event::CheckStarted { command, .. } => Some(Event::notice(format!("the server runs `{command}`"))),
        Event::TextDelta { .. }
        | Event::Message { .. }
        | Event::EditDelta { .. }
        | Event::ToolCall { .. }
        | Event::ToolResult { .. }
        | Event::Decision { decision: Decision::Deny, .. }
        | Event::Diff { .. }
        | Event::Notice { .. } => Some(event),
        _ => None,
    }
}
