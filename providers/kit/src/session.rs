//! A conversation with a vendor's program: what is the same whichever protocol it speaks.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use shiftboss_core::{
    CancellationToken, Event, Host, Launch, Past, Prompt, ProviderError, Session, SessionSpec, ToolCall, ToolOutput,
    TurnEnd,
};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use crate::{Framing, Incoming, Peer, mcp};

/// A program's first start may unpack hundreds of megabytes.
pub const START_PATIENCE: Duration = Duration::from_secs(60);
/// A model may think this long without a word.
const TURN_PATIENCE: Duration = Duration::from_secs(15 * 60);
const INTERRUPT_PATIENCE: Duration = Duration::from_secs(1);

/// One protocol.
#[async_trait]
pub trait Dialect: Send + 'static {
    async fn greet(&mut self, link: &mut Link, spec: &SessionSpec) -> Result<(), ProviderError>;

    async fn begin(&mut self, link: &mut Link, prompt: String) -> Result<(), ProviderError>;

    async fn react(&mut self, link: &mut Link, incoming: Incoming) -> Result<Flow, ProviderError>;

    fn interrupt(&mut self, link: &mut Link);

    /// The turn is over, in whatever way.
    fn conclude(&mut self, _link: &mut Link) {}
}

pub enum Flow {
    Going,
    Ended,
}

pub struct Link {
    pub peer: Peer,
    pub host: Arc<dyn Host>,
    /// What starts the MCP server with our tools, if the launch asked for a callback.
    pub tool_server: Vec<String>,
    /// What to name as its working directory.
    pub folder: PathBuf,
    calls: mpsc::Receiver<mcp::Call>,
    _listening: JoinSet<()>,
    streamed: String,
    answer: String,
    /// Calls that we have made and the program has not yet reported as done.
    unreported: usize,
    /// Unless the model has answered by then, the turn fails so.
    pub(crate) doubt: Option<(Instant, ProviderError)>,
}

struct Conversation<D> {
    link: Link,
    dialect: D,
    /// It goes before the first prompt.
    history: String,
}

/// What to add to the system prompt of a program whose own tools are gone.
pub fn instructions(spec: &SessionSpec) -> String {
    let tools = "Your built-in tools are switched off, and what you were told of the folder is wrong: see and change the project \
                 only with the tools that you are offered, whatever their names start with.";
    format!("{}\n{tools}", spec.instructions)
}

impl Link {
    /// `name` is what to call the program in errors.
    pub async fn open(
        (name, framing): (&'static str, Framing),
        launch: Launch,
        mut dialect: impl Dialect,
        spec: SessionSpec,
        host: Arc<dyn Host>,
    ) -> Result<Box<dyn Session>, ProviderError> {
        let mut process = host.spawn(launch).await?;
        let ((calling, calls), mut listening, mut tool_server) = (mpsc::channel(1), JoinSet::new(), Vec::new());
        if let Some(callback) = process.callback.take() {
            listening.spawn(mcp::listen(callback.listener, host.clone(), calling));
            tool_server = callback.command;
        }
        let folder = process.folder.clone();
        let (peer, (streamed, answer)) = (Peer::new(name, framing, process), Default::default());
        let mut link = Self {
            peer,
            host,
            tool_server,
            folder,
            calls,
            _listening: listening,
            streamed,
            answer,
            unreported: 0,
            doubt: None,
        };
        if let Err(error) = dialect.greet(&mut link, &spec).await {
            link.peer.close().await;
            return Err(error);
        }
        // A quarter of the window, at four bytes a token.
        Ok(Box::new(Conversation { link, dialect, history: Past::as_text(&spec.history, spec.window) }))
    }

    pub fn stream(&mut self, text: &str) {
        self.is_answered();
        self.streamed += text;
        self.host.emit(Event::TextDelta { text: text.to_owned() });
    }

    /// A whole message, which may have been streamed.
    pub fn say(&mut self, text: &str) {
        self.forget_text();
        text.clone_into(&mut self.answer);
        self.host.emit(Event::Message { text: text.to_owned() });
    }

    /// What was streamed is a whole message.
    pub fn end_message(&mut self) {
        if !self.streamed.is_empty() {
            self.say(&self.streamed.clone());
        }
    }

    pub fn forget_text(&mut self) {
        self.streamed.clear();
    }

    pub async fn call_tool(&mut self, call: ToolCall) -> ToolOutput {
        self.is_answered();
        self.unreported += 1;
        self.host.call_tool(call).await
    }

    /// The program reports a call as carried out. If that is one more than we have made, it made it itself.
    pub fn tool_was_used(&mut self, tool: &str) -> Result<(), ProviderError> {
        self.unreported = self.unreported.checked_sub(1).ok_or_else(|| self.bypassed(tool))?;
        Ok(())
    }

    pub fn bypassed(&self, tool: &str) -> ProviderError {
        ProviderError::Protocol(format!(
            "{} has a tool of its own, `{tool}`, that bypasses shiftboss, so it was stopped. Check the provider's `args`, \
             and this version with `shiftboss doctor --conformance`",
            self.peer.name
        ))
    }

    /// A message, or a call over MCP. What the program said before that call comes first.
    async fn next(&mut self, patience: Duration) -> Result<Result<Incoming, mcp::Call>, ProviderError> {
        tokio::select! {
            biased;
            incoming = self.peer.next(patience) => incoming.map(Ok),
            Some(call) = self.calls.recv() => Ok(Err(call)),
        }
    }
}

impl<D: Dialect> Conversation<D> {
    /// Says whether the turn has ended, and not `cancel` fired. A call to a tool is never dropped halfway.
    async fn follow(&mut self, cancel: &CancellationToken) -> Result<bool, ProviderError> {
        let mut flow = Flow::Going;
        while let Flow::Going = flow {
            let (doubt, next) = (self.link.doubt.clone(), cancel.run_until_cancelled(self.link.next(TURN_PATIENCE)));
            let next = match doubt {
                Some((deadline, error)) => timeout_at(deadline, next).await.map_err(|_| error)?,
                None => next.await,
            };
            flow = match next.transpose()? {
                None => return Ok(false),
                Some(Ok(incoming)) => self.dialect.react(&mut self.link, incoming).await?,
                Some(Err((request, answer))) => {
                    self.link.end_message();
                    let _ = answer.send(self.link.serve_mcp(&request).await);
                    Flow::Going
                }
            };
        }
        Ok(true)
    }

    async fn take_turn(&mut self, prompt: String, cancel: &CancellationToken) -> Result<TurnEnd, ProviderError> {
        self.dialect.begin(&mut self.link, prompt).await?;
        if self.follow(cancel).await? {
            self.link.end_message();
            return Ok(TurnEnd::Done { answer: std::mem::take(&mut self.link.answer) });
        }
        // Or the next turn would take this one's end for its own.
        self.dialect.interrupt(&mut self.link);
        let has_ended = timeout(INTERRUPT_PATIENCE, self.follow(&CancellationToken::new())).await;
        Ok(if matches!(has_ended, Ok(Ok(true))) { TurnEnd::Cancelled } else { TurnEnd::Abandoned })
    }
}

#[async_trait]
impl<D: Dialect> Session for Conversation<D> {
    async fn turn(&mut self, prompt: &Prompt, cancel: &CancellationToken) -> Result<TurnEnd, ProviderError> {
        let mut prompt = std::mem::take(&mut self.history) + &prompt.to_string();
        // The programs would take it for one of their own commands.
        if prompt.trim_start().starts_with(['/', '$', '!']) {
            prompt.insert_str(0, "Message: ");
        }
        (self.link.streamed, self.link.answer, self.link.doubt) = Default::default();
        let end = self.take_turn(prompt, cancel).await;
        self.dialect.conclude(&mut self.link);
        end
    }

    async fn close(self: Box<Self>) {
        self.link.peer.close().await;
    }
}
