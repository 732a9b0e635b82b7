//! What a provider can take, as all of the user's processes see it: its `max_parallel`, and its quota.

use std::time::Duration;

use jiff::Timestamp;
use shiftboss_config::Provider as Configured;
use shiftboss_core::{Dirs, Event, ProviderError, ProviderSettings};
use shiftboss_store::{CoolDown, Lock, StoreError};
use tokio::time::sleep;

use crate::run::Run;
use crate::turns::Halt;

/// The provider has just used up its own quick retries.
const SHORTEST_COOL_DOWN: Duration = Duration::from_secs(60);
const LONGEST_COOL_DOWN: Duration = Duration::from_secs(35 * 24 * 3600);
const SLOT_POLL: Duration = Duration::from_millis(200);
const COOLING: &str = "it is cooling down: ";

/// Two entries that differ only in name share a quota, and a vendor may keep one for each model.
pub fn account(settings: &ProviderSettings, model: Option<&str>) -> String {
    let ProviderSettings { kind, base_url, api_key_env, binary, args, env, .. } = settings;
    let parts = (
        kind,
        base_url.as_ref().map(|url| url.as_str()),
        api_key_env,
        binary,
        args,
        env,
        model.or(settings.model.as_deref()),
    );
    Dirs::key_for(format!("{parts:?}/{kind}").as_ref())
}

pub fn cooling(CoolDown { until, cause }: CoolDown) -> ProviderError {
    ProviderError::Quota { cause: format!("{COOLING}{cause}"), resets_at: Some(until) }
}

impl Run {
    /// Waits for one of the provider's `max_parallel` places. Fails if it is out of quota, then or meanwhile.
    pub(crate) async fn take_slot(&self, configured: &Configured, model: Option<&str>) -> Result<Option<Lock>, Halt> {
        let (name, account, mut announced) = (&configured.settings.name, account(&configured.settings, model), false);
        let folder = self.engine.dirs.state.join("slots").join(Dirs::key_for(name.as_ref()));
        loop {
            if let Some(cool_down) = self.reporter.journal.with_store(|store| store.cool_down(&account))? {
                return Err(cooling(cool_down).into());
            }
            let Some(places) = configured.max_parallel else { return Ok(None) };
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

    /// Says whether `error` is about quota. If so, it gets a time, until which no run asks that provider.
    pub(crate) fn note_quota(&self, configured: &Configured, model: Option<&str>, error: &mut ProviderError) -> bool {
        let ProviderError::Quota { cause, resets_at } = error else { return false };
        if !cause.starts_with(COOLING) {
            let now = Timestamp::now();
            let until =
                *resets_at.insert(resets_at.unwrap_or(now).clamp(now + SHORTEST_COOL_DOWN, now + LONGEST_COOL_DOWN));
            let cool_down = CoolDown { until, cause: self.engine.scrubber.scrub(cause).into_owned() };
            // Without it, the next run only finds out for itself.
            let _ = self
                .reporter
                .journal
                .with_store(|store| store.start_cool_down(&account(&configured.settings, model), &cool_down));
        }
        true
    }

    pub(crate) async fn wait_for_quota(&self, error: &ProviderError) -> Result<(), Halt> {
        let ProviderError::Quota { resets_at: Some(time), .. } = error else { return Ok(()) };
        let left = || Duration::try_from(time.duration_since(Timestamp::now())).ok();
        let wait = Duration::from_secs(left().unwrap_or_default().as_secs() + 1);
        self.emit(Event::notice(format!("{error}; waiting {}", humantime::format_duration(wait))));
        // A sleep stands still while the machine is suspended.
        while let Some(left) = left() {
            self.budget.unless_stopped(sleep(left.min(SHORTEST_COOL_DOWN))).await.ok_or(Halt::Stopped)?;
        }
        Ok(())
    }
}
