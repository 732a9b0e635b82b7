//! `exec`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::thread::JoinHandle;
use std::time::Duration;

use nix::sys::stat::fstat;
use shiftboss_core::Backend;
use shiftboss_sandbox::{Captured, Invocation};
use tokio::signal::unix::{SignalKind, signal};

use super::Outcome;
use crate::render::style;
use crate::surroundings::Surroundings;

const KEPT_FOR_HINTS: usize = 16 * 1024;

pub async fn exec(here: &Surroundings, argv: Vec<OsString>, limit: Option<Duration>) -> Outcome {
    let engine = here.engine()?;
    engine.config.untrusted_notice().inspect(|notice| style::note(notice));
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let sandbox = engine.command_sandbox(false).await?;
    let mut invocation = Invocation::new(argv);
    (invocation.directory, invocation.writes_git) = (Some(here.directory.clone()), true);
    invocation.env.extend(std::env::var_os("TERM").map(|terminal| ("TERM".into(), terminal)));

    // A terminal is handed over as it is. Otherwise errors pass through us, to be explained.
    let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
    let (reader, writer) = io::pipe()?;
    let errors = if stderr.is_terminal() { stderr.as_fd() } else { writer.as_fd() };
    let identity = |stream| fstat(stream).ok().map(|found| (found.st_dev, found.st_ino));
    let output = if identity(stdout.as_fd()) == identity(stderr.as_fd()) { errors } else { stdout.as_fd() };
    let process = sandbox.spawn(invocation, [stdin.as_fd(), output, errors]).await?;
    drop(writer);
    let relay = relay(reader);

    let kill_after = engine.config.background.kill_after;
    let running = async {
        loop {
            // It has no controlling terminal, so Ctrl-C reaches only us.
            tokio::select! {
                code = process.exited() => break code,
                _ = interrupt.recv() => process.signal(SignalKind::interrupt().as_raw_value()).await,
                _ = terminate.recv() => process.terminate(kill_after).await,
            }
        }
    };
    let code = tokio::time::timeout(limit.unwrap_or(Duration::MAX), running).await.unwrap_or(Captured::TIMED_OUT);
    process.terminate(kill_after).await;
    sandbox.stop().await;

    let said = relay.join().unwrap_or_default();
    let unseen = code != 0 && stderr.is_terminal() && sandbox.backend() != Backend::None;
    let general =
        || "if the sandbox was in the way: `sandbox.read`, `write`, `network` and `env` open it further".into();
    let hint = sandbox.hint(code, &String::from_utf8_lossy(&said), &process.refused_hosts());
    hint.or_else(|| unseen.then(general)).inspect(|hint| style::note(hint));
    Ok(code as u8)
}

/// Copies a pipe to stderr, and returns its last part.
fn relay(mut pipe: PipeReader) -> JoinHandle<Vec<u8>> {
    std::thread::spawn(move || {
        let (mut buffer, mut last) = (vec![0; 64 * 1024], Vec::new());
        while let Ok(length @ 1..) = pipe.read(&mut buffer)
            && io::stderr().write_all(&buffer[..length]).is_ok()
        {
            last.extend(&buffer[length.saturating_sub(KEPT_FOR_HINTS)..length]);
            last.drain(..last.len().saturating_sub(KEPT_FOR_HINTS));
        }
        last
    })
}
