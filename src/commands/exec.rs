//! `exec`.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;

use shiftboss_sandbox::Invocation;
use tokio::signal::unix::{SignalKind, signal};

use super::Outcome;
use crate::render::style::{self, paint};
use crate::surroundings::Surroundings;

pub async fn exec(here: &Surroundings, argv: Vec<OsString>) -> Outcome {
    let engine = here.engine()?;
    if let Some(notice) = engine.config.untrusted_notice() {
        style::say(format!("{} {notice}\n", paint(style::NOTE, "note:")));
    }
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let sandbox = engine.command_sandbox(false).await?;
    let mut invocation = Invocation { directory: Some(here.directory.clone()), ..Invocation::new(argv) };
    invocation.env.extend(std::env::var_os("TERM").map(|terminal| ("TERM".into(), terminal)));
    let process = sandbox.spawn(invocation, [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()]).await?;

    // It has no controlling terminal, so Ctrl-C reaches only us.
    let code = loop {
        tokio::select! {
            code = process.exited() => break code,
            _ = interrupt.recv() => process.signal(SignalKind::interrupt().as_raw_value()).await,
            _ = terminate.recv() => process.terminate(engine.config.background.kill_after).await,
        }
    };
    sandbox.stop().await;
    for host in process.refused_hosts() {
        style::say(format!(
            "{} the sandbox refused {host}; `sandbox.network` can allow it\n",
            paint(style::NOTE, "note:")
        ));
    }
    Ok(code as u8)
}
