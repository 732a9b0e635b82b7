//! Any program as a provider: it reads the prompt on stdin, works on the workspace, and prints its answer.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use shiftboss_core::text::clip_middle;
use shiftboss_core::{
    AgentExit, AgentProcess, CancellationToken, Event, Host, Launch, Level, Past, Probe, Prompt, Provider,
    ProviderError, ProviderSettings, Session, SessionSpec, TurnEnd, Usage, Vault,
};
use shiftboss_kit::stranger;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};

/// More is read, but neither shown nor kept.
const MOST_OUTPUT: u64 = 8 << 20;
const LONGEST_ANSWER: usize = 100_000;
/// From sysexits.h.
const UNAVAILABLE: i32 = 69;
const TEMPORARY_FAILURE: i32 = 75;
const NO_PERMISSION: i32 = 77;

pub struct Command(pub ProviderSettings);

struct Job {
    launch: Launch,
    spec: SessionSpec,
    host: Arc<dyn Host>,
}

#[async_trait]
impl Provider for Command {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn default_model(&self) -> Option<&str> {
        self.0.model.as_deref()
    }

    fn level(&self) -> Level {
        Level::SandboxOnly
    }

    fn program(&self, workspace: &Path) -> Result<Option<Launch>, ProviderError> {
        stranger::program(&self.0, workspace).map(Some)
    }

    async fn probe(&self, workspace: &Path, vault: &dyn Vault) -> Result<Probe, ProviderError> {
        stranger::probe(&self.0, workspace, vault).await
    }

    async fn open(&self, spec: SessionSpec, host: Arc<dyn Host>) -> Result<Box<dyn Session>, ProviderError> {
        Ok(Box::new(Job { launch: stranger::launch(&self.0, &spec, &*host).await?, spec, host }))
    }
}

#[async_trait]
impl Session for Job {
    async fn turn(&mut self, prompt: &Prompt, cancel: &CancellationToken) -> Result<TurnEnd, ProviderError> {
        let input =
            format!("{}\n\n{}{prompt}\n", self.spec.instructions, Past::as_text(&self.spec.history, self.spec.window));
        let AgentProcess { mut stdin, stdout, handle, .. } = self.host.spawn(self.launch.clone()).await?;
        let (mut output, writing) =
            (String::new(), tokio::spawn(async move { stdin.write_all(input.as_bytes()).await }));
        let exited = async {
            handle.exited().await;
            // What it left running may hold its output open.
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        };
        let working = async {
            let reading = async {
                self.stream(stdout, &mut output).await;
                handle.exited().await;
            };
            tokio::select! { () = reading => {}, () = exited => {} }
        };
        let has_ended = cancel.run_until_cancelled(working).await.is_some();
        writing.abort();
        let (exit, answer) = (handle.finish().await, clip_middle(output.trim(), LONGEST_ANSWER).into_owned());
        self.host.emit(Event::Message { text: answer.clone() });
        // Nothing is known of it but that it ran.
        self.host.emit(Event::Usage { model: None, usage: Usage { requests: 1, ..Usage::default() }, cost_usd: None });
        match exit.code {
            _ if !has_ended => Ok(TurnEnd::Cancelled),
            Some(0) => Ok(TurnEnd::Done { answer }),
            _ => Err(self.failure(exit)),
        }
    }

    async fn close(self: Box<Self>) {}
}

impl Job {
    async fn stream(&self, stdout: impl AsyncRead + Unpin, output: &mut String) {
        let (mut stdout, mut line) = (BufReader::new(stdout).take(MOST_OUTPUT), Vec::new());
        while let Ok(1..) = stdout.read_until(b'\n', &mut line).await {
            let text = String::from_utf8_lossy(&std::mem::take(&mut line)).into_owned();
            *output += &text;
            self.host.emit(Event::TextDelta { text });
        }
        let _ = tokio::io::copy(&mut stdout.into_inner(), &mut tokio::io::sink()).await;
    }

    fn failure(&self, AgentExit { code, stderr }: AgentExit) -> ProviderError {
        let cause = format!("{} exited with {}: {stderr}", self.launch.program.display(), code.unwrap_or_default());
        match code {
            Some(UNAVAILABLE) => ProviderError::Transient(cause),
            Some(TEMPORARY_FAILURE) => ProviderError::Quota { cause, resets_at: None },
            Some(NO_PERMISSION) => {
                ProviderError::Auth { cause, fix: "check the provider's `api_key_env`, `env` and `read`".into() }
            }
            _ => ProviderError::Protocol(cause),
        }
    }
}
