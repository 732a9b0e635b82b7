//! Ctrl-C and its kin.

use std::io::{self, IsTerminal};

use shiftboss_core::{CancellationToken, Status};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

pub const INTERRUPT: SignalKind = SignalKind::interrupt();

/// Those that ask the whole program to end. `nohup` asks for it to go on.
pub fn endings() -> Vec<SignalKind> {
    [SignalKind::terminate()].into_iter().chain(io::stderr().is_terminal().then(SignalKind::hangup)).collect()
}

pub fn cancel_on_any(cancel: &CancellationToken) -> io::Result<JoinSet<()>> {
    cancel_on(&[&endings()[..], &[INTERRUPT]].concat(), cancel)
}

/// Until the result is dropped, the first of these signals cancels in order. The second exits at once, which kills
/// what is in the sandboxes too.
pub fn cancel_on(kinds: &[SignalKind], cancel: &CancellationToken) -> io::Result<JoinSet<()>> {
    let mut listeners = JoinSet::new();
    for kind in kinds {
        let (mut signals, cancel) = (signal(*kind)?, cancel.clone());
        listeners.spawn(async move {
            while signals.recv().await.is_some() {
                if cancel.is_cancelled() {
                    std::process::exit(Status::Interrupted.exit_code().into());
                }
                cancel.cancel();
            }
        });
    }
    Ok(listeners)
}
