//! Goes down a route's providers until one can serve.

use std::collections::VecDeque;
use std::sync::Arc;

use shiftboss_config::{OnQuota, Provider as Configured};
use shiftboss_core::{Billing, Event, Hinted, ProviderError, ProviderType, Status};

use crate::courier::Errands;
use crate::engaging::Candidate;
use crate::run::{Next, Progress, Request, Run};
use crate::turns::{Halt, Turn};
use crate::verdict::Verdict;

impl Request<'_> {
    /// The work stays with the provider that has been serving it.
    fn position(&self, progress: &Progress) -> Option<usize> {
        let serving = progress.provider.as_ref().filter(|_| progress.level.is_some())?;
        self.choice.providers.iter().position(|configured| configured.settings.name == *serving)
    }
}

impl Run {
    /// Has one turn taken.
    pub(crate) async fn route(
        self: &Arc<Self>,
        request: &Request<'_>,
        turn: &Turn,
        progress: &mut Progress,
    ) -> Result<(), Halt> {
        let (choice, on_quota) = (request.choice, self.engine.config.on_quota);
        let start = match (std::mem::take(&mut progress.next), request.position(progress)) {
            (Next::Same, Some(position)) => position,
            (Next::Following, Some(position)) => position + 1,
            _ => 0,
        };
        let mut queue: VecDeque<(&Configured, bool)> =
            choice.providers[start..].iter().map(|configured| (configured, false)).collect();
        let mut failures: Vec<(&str, ProviderError)> = Vec::new();
        while let Some((configured, was_put_off)) = queue.pop_front() {
            let (name, mut is_set_up) = (&configured.settings.name, true);
            let tried = if progress.agent.as_ref().is_some_and(|agent| agent.name == *name) {
                self.go_on(configured, request, turn, progress).await
            } else {
                match self.candidate(configured, request).await {
                    // A vendor's program that has only a key comes after those that have a subscription.
                    Ok(Candidate { probe, .. })
                        if choice.automatic
                            && progress.level.is_none()
                            && !was_put_off
                            && probe.billing == Billing::Metered
                            && configured.settings.kind != ProviderType::Native =>
                    {
                        queue.push_back((configured, true));
                        continue;
                    }
                    Ok(candidate) => self.hand_over(candidate, request, turn, progress).await,
                    Err(halt) => {
                        is_set_up = false;
                        Err(halt)
                    }
                }
            };
            let mut error = match tried {
                Err(Halt::Provider(_)) if self.budget.stop().is_cancelled() => return Err(Halt::Stopped),
                Err(Halt::Provider(error))
                    if !matches!(error, ProviderError::Protocol(_)) && self.has_work_out(name) =>
                {
                    return Err(Halt::With(Verdict::from_error(Status::Unavailable, &error).into()));
                }
                Err(Halt::Provider(error)) if !matches!(error, ProviderError::Protocol(_)) => error,
                other => return other,
            };
            let is_out_of_quota = self.note_quota(configured, request.model_for(configured), &mut error);
            if is_out_of_quota && on_quota == OnQuota::Wait {
                self.wait_for_quota(&error).await?;
                queue.push_front((configured, true));
                continue;
            }
            // Nobody chose a second provider, so a subscription's trouble must not start spending an API key's money.
            let was_picked = choice.automatic || !choice.is_ranked && progress.billing == Some(Billing::Subscription);
            if was_picked && (is_set_up || progress.level.is_some()) || is_out_of_quota && on_quota == OnQuota::Fail {
                failures = vec![(name, error)];
                break;
            }
            if !queue.is_empty() && !choice.automatic {
                self.emit(Event::ProviderSkipped { provider: name.clone(), reason: error.to_string() });
            }
            failures.push((name, error));
        }
        if let [(name, _)] = &failures[..] {
            progress.provider.get_or_insert_with(|| name.to_string());
        }
        progress.next = Next::First;
        Err(Halt::With(unavailable(&failures, choice.automatic).into()))
    }

    fn has_work_out(&self, provider: &String) -> bool {
        Errands::of(&self.reporter.journal).out().any(|name| name == provider)
    }

    /// Gives up on the provider that is serving, if the user has named another after it.
    pub(crate) fn escalate(&self, request: &Request<'_>, verdict: &Verdict, progress: &mut Progress) -> bool {
        let escalates = request.choice.is_ranked
            && request.position(progress).is_some_and(|at| at + 1 < request.choice.providers.len());
        if escalates {
            progress.next = Next::Following;
            self.emit(Event::ProviderSkipped {
                provider: progress.provider.clone().unwrap_or_default(),
                reason: verdict.reason.clone(),
            });
        }
        escalates
    }
}

fn unavailable(failures: &[(&str, ProviderError)], is_automatic: bool) -> Verdict {
    if let [(_, only)] = failures {
        return Verdict::from_error(Status::Unavailable, only);
    }
    let reasons: String = failures.iter().map(|(name, error)| format!("\n  {name}: {error}")).collect();
    let hint = match failures.first().filter(|_| !is_automatic) {
        Some((name, error)) => format!("for {name}: {}", error.hint().unwrap_or_default()),
        None => "install and sign in to a vendor's CLI (`shiftboss doctor` says how), export ANTHROPIC_API_KEY or OPENAI_API_KEY, \
                 or start Ollama. `shiftboss demo` needs none of them".into(),
    };
    Verdict::new(Status::Unavailable, format!("no provider can serve:{reasons}")).with_hint(hint)
}
