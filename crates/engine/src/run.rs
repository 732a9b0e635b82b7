//! What the parts of a run share, and how that is set up.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use shiftboss_config::{Choice, Unattended};
use shiftboss_core::{CheckReport, Event, Level, Prompt, Session};
use shiftboss_store::{Checkpoint, Checkpointer, Store, StoreError, Tree};
use shiftboss_tools::{Emit, Gate, Memory, Server, Toolbox, Unanswered};

use crate::asking::Asking;
use crate::budget::Budget;
use crate::checks::Checks;
use crate::context::LastFailures;
use crate::reporter::Reporter;
use crate::tracker::Tracker;
use crate::vault::Credentials;
use crate::{Audience, Engine, EngineError, Task, blocking};

pub struct Run {
    pub engine: Arc<Engine>,
    pub read_only: bool,
    pub tests_may_change: bool,
    pub checks: Checks,
    pub tools: Toolbox,
    /// `None` in a read-only run.
    pub tracker: Option<Arc<Tracker>>,
    /// Since the user's last message.
    pub may_have_written: AtomicBool,
    pub reporter: Arc<Reporter>,
    pub budget: Arc<Budget>,
    pub credentials: Credentials,
    pub last_failures: Option<LastFailures>,
}

/// One message of the user's, and how to serve it.
pub struct Request<'a> {
    pub prompt: Prompt,
    pub choice: &'a Choice,
    pub model: Option<&'a str>,
    pub plan: bool,
    /// It may be a mere question, which needs no checks.
    pub is_chat: bool,
    /// The workspace when it was sent. `None` for the first, which found the run's base.
    pub found: Option<Checkpoint>,
}

impl Request<'_> {
    pub async fn start(&self, tracker: &Tracker) -> Result<Checkpoint, StoreError> {
        match &self.found {
            Some(found) => Ok(found.clone()),
            None => tracker.base().await,
        }
    }
}

/// What has happened so far, whichever way the run ends.
#[derive(Default)]
pub struct Progress {
    pub agent: Option<Agent>,
    pub provider: Option<String>,
    pub level: Option<Level>,
    pub turns: u32,
    pub plan_approved: bool,
    /// The user's earlier messages, each with its answer.
    pub exchanges: Vec<(String, String)>,
    /// The files as the last diffs showed them.
    pub tree: Option<Tree>,
    pub answer: String,
    pub files: Vec<String>,
    /// Ignored files that the file tools changed.
    pub ignored_edits: BTreeSet<String>,
    pub checks: Vec<CheckReport>,
    pub terminated: Vec<String>,
}

pub struct Agent {
    /// Its provider's.
    pub name: String,
    pub session: Box<dyn Session>,
    /// It has been given its first prompt.
    pub has_listened: bool,
}

impl Progress {
    pub async fn dismiss_agent(&mut self) {
        if let Some(agent) = self.agent.take() {
            agent.session.close().await;
        }
    }
}

impl Run {
    pub(crate) async fn prepare(engine: Arc<Engine>, task: &Task, audience: Audience) -> Result<Self, EngineError> {
        let (dirs, workspace, read_only) = (engine.dirs.clone(), engine.workspace.clone(), task.read_only);
        let opening = blocking(move || {
            let checkpointer = (!read_only).then(|| Checkpointer::claim(&dirs, &workspace)).transpose()?;
            let store = Store::open(&dirs)?;
            // An earlier run that cannot be read must not stop this one.
            let last_failures = LastFailures::of(&store, &workspace).ok().flatten();
            Ok::<_, StoreError>((store, checkpointer, last_failures))
        });
        let (opened, sandbox, (servers, problems)) =
            tokio::join!(opening, engine.command_sandbox(read_only), engine.start_servers(read_only));
        let (sandbox, (store, checkpointer, last_failures)) = (sandbox?, opened?);
        let files = engine.files()?;
        let finder = engine.finder()?;
        let checks = Checks::of(&engine, &files);

        let (workspace, text) = (engine.workspace.clone(), task.text.clone());
        let journal = blocking(move || store.start(&workspace, &text)).await?;
        let reporter = Arc::new(Reporter::new(journal, engine.scrubber.clone(), audience.observer));
        let budget = Arc::new(Budget::new(engine.config.limits));
        reporter.emit(Event::RunStarted {
            run: reporter.journal.run().to_owned(),
            workspace: engine.workspace.to_string_lossy().into_owned().into(),
            task: task.text.clone(),
            sandbox: sandbox.backend().to_string(),
        });
        engine
            .config
            .untrusted_notice()
            .into_iter()
            .chain(problems)
            .for_each(|notice| reporter.emit(Event::notice(notice)));
        let emit: Emit = {
            let reporter = reporter.clone();
            Arc::new(move |event| reporter.emit(event))
        };
        let questions = match (audience.approver, engine.config.policy.unattended) {
            (Some(approver), _) => Unanswered::Ask(Arc::new(Asking {
                approver,
                engine: engine.clone(),
                budget: budget.clone(),
                emit: emit.clone(),
            })),
            (None, Unattended::Confine) => Unanswered::Confine,
            (None, Unattended::Deny | Unattended::Park) => Unanswered::Deny,
        };
        let tools = Toolbox {
            specs: shiftboss_tools::specs(read_only)
                .into_iter()
                .chain(servers.iter().flat_map(Server::specs))
                .collect(),
            linters: if read_only { Vec::new() } else { checks.linters(&files) },
            files,
            gate: Gate::new(engine.policy(checks.commands(), read_only), questions, emit.clone()),
            sandbox: Arc::new(sandbox),
            finder,
            tests: (checks.tests.clone(), engine.config.verify.timeout),
            servers,
            scrubber: engine.scrubber.clone(),
            emit,
            memory: Memory::default(),
        };
        Ok(Self {
            tracker: checkpointer
                .map(|checkpointer| Tracker::start(checkpointer, engine.workspace.clone(), reporter.clone())),
            credentials: Credentials(engine.scrubber.clone()),
            may_have_written: AtomicBool::default(),
            last_failures,
            engine,
            read_only,
            tests_may_change: task.tests_may_change,
            checks,
            tools,
            reporter,
            budget,
        })
    }

    pub(crate) fn emit(&self, event: Event) {
        self.reporter.emit(event);
    }
}
