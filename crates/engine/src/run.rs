//! A run from start to result.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use shiftboss_config::{RouteRequest, Unattended};
use shiftboss_core::text::count;
use shiftboss_core::{CancellationToken, CheckReport, Event, Level, RunResult, Status};
use shiftboss_store::{Checkpointer, Store, StoreError, Tree};
use shiftboss_tools::{Emit, Gate, Jobs, Toolbox, Unanswered};

use crate::asking::Asking;
use crate::budget::Budget;
use crate::checks::Checks;
use crate::context::LastFailures;
use crate::reporter::Reporter;
use crate::tracker::Tracker;
use crate::vault::Credentials;
use crate::{Audience, Engine, EngineError, Task, blocking};

/// What a run's parts share.
pub struct Run {
    pub engine: Arc<Engine>,
    pub task: Task,
    pub checks: Checks,
    pub tools: Toolbox,
    /// `None` in a read-only run.
    pub tracker: Option<Arc<Tracker>>,
    pub reporter: Arc<Reporter>,
    pub budget: Arc<Budget>,
    pub credentials: Credentials,
    /// The user's. The budget's `stop` also fires at a limit, which must not cut a check short.
    pub cancel: CancellationToken,
    pub last_failures: Option<LastFailures>,
}

/// What has happened so far, whichever way the run ends.
#[derive(Default)]
pub struct Progress {
    pub provider: Option<String>,
    pub level: Option<Level>,
    pub turns: u32,
    pub tree: Option<Tree>,
    pub answer: String,
    pub files: Vec<String>,
    /// Ignored files that the file tools changed.
    pub ignored_edits: BTreeSet<String>,
    pub checks: Vec<CheckReport>,
    pub terminated: Vec<String>,
}

impl Engine {
    /// Runs a task to its end. An error means that no run was started; otherwise the last event is the result.
    pub async fn run(self: &Arc<Self>, mut task: Task, audience: Audience) -> Result<Status, EngineError> {
        let started = Instant::now();
        self.learn_secrets();
        task.text = self.scrubber.scrub(&task.text).into_owned();
        let choice = self.config.choose(&RouteRequest {
            providers: &task.providers,
            labels: &task.labels,
            workspace: &self.workspace,
            task: &task.text,
            language: &|| shiftboss_index::languages(&self.workspace).first().copied(),
        })?;
        let run = Arc::new(Run::prepare(self.clone(), task, audience).await?);
        run.announce();
        let (upkeep, emit) = (run.budget.stop.child_token(), run.tools.emit.clone());
        run.tools.finder.keep_up(&upkeep, move |problem| emit(Event::notice(problem)));

        let mut progress = Progress::default();
        let verdict = run.route(&choice, &mut progress).await;
        upkeep.cancel();
        run.tools.sandbox.stop().await;
        let verdict = run.mind_the_repository(verdict).await;

        let Progress { provider, level, answer, files, checks, terminated, ignored_edits, .. } = progress;
        let (usage, cost_usd) = run.budget.totals();
        let mut ended = match terminated.len() {
            0 => String::new(),
            number => format!("; {} had to be terminated", count(number, "background process")),
        };
        if !ignored_edits.is_empty() {
            ended += &format!("; these were edited too, but are ignored: {}", Vec::from_iter(ignored_edits).join(", "));
        }
        let result = RunResult {
            run: run.reporter.journal.run().to_owned(),
            status: verdict.status,
            reason: verdict.reason + &ended,
            hint: verdict.hint,
            provider,
            level,
            answer,
            files,
            checks,
            terminated,
            usage,
            cost_usd,
            duration_ms: started.elapsed().as_millis() as u64,
        };
        blocking(move || run.reporter.finish(Event::Result(result))).await;
        Ok(verdict.status)
    }
}

impl Run {
    async fn prepare(engine: Arc<Engine>, task: Task, audience: Audience) -> Result<Self, EngineError> {
        let (dirs, workspace, read_only) = (engine.dirs.clone(), engine.workspace.clone(), task.read_only);
        let opening = blocking(move || {
            let checkpointer = (!read_only).then(|| Checkpointer::claim(&dirs, &workspace)).transpose()?;
            let store = Store::open(&dirs)?;
            // An earlier run that cannot be read must not stop this one.
            let last_failures = LastFailures::of(&store, &workspace).ok().flatten();
            Ok::<_, StoreError>((store, checkpointer, last_failures))
        });
        let (opened, sandbox) = tokio::join!(opening, engine.command_sandbox(read_only));
        let (sandbox, (store, checkpointer, last_failures)) = (sandbox?, opened?);
        let files = engine.files()?;
        let finder = engine.finder()?;
        let checks = Checks::of(&engine, &files);

        let (workspace, text) = (engine.workspace.clone(), task.text.clone());
        let journal = blocking(move || store.start(&workspace, &text)).await?;
        let reporter = Arc::new(Reporter::new(journal, engine.scrubber.clone(), audience.observer));
        let budget = Arc::new(Budget::new(engine.config.limits, &audience.cancel));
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
            specs: shiftboss_tools::specs(read_only),
            files,
            gate: Gate::new(engine.policy(checks.commands(), read_only), questions, emit.clone()),
            sandbox,
            finder,
            tests: (checks.tests.clone(), engine.config.verify.timeout),
            jobs: Jobs::default(),
            scrubber: engine.scrubber.clone(),
            emit,
            cancel: budget.stop.clone(),
        };
        Ok(Self {
            tracker: checkpointer
                .map(|checkpointer| Tracker::start(checkpointer, engine.workspace.clone(), reporter.clone())),
            credentials: Credentials(engine.scrubber.clone()),
            cancel: audience.cancel,
            last_failures,
            engine,
            task,
            checks,
            tools,
            reporter,
            budget,
        })
    }

    pub(crate) fn emit(&self, event: Event) {
        self.reporter.emit(event);
    }

    fn announce(&self) {
        self.emit(Event::RunStarted {
            run: self.reporter.journal.run().to_owned(),
            workspace: self.engine.workspace.to_string_lossy().into_owned().into(),
            task: self.task.text.clone(),
            sandbox: self.tools.sandbox.backend().to_string(),
        });
        if let Some(notice) = self.engine.config.untrusted_notice() {
            self.emit(Event::notice(notice));
        }
    }
}
