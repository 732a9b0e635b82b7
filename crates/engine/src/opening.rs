//! Gets a run ready for its first step, whether it is new or continued.

use std::sync::Arc;
use std::time::SystemTime;

use shiftboss_config::Unattended;
use shiftboss_core::{CancellationToken, Event};
use shiftboss_sandbox::{Hosts, Sandbox};
use shiftboss_store::{Checkpointer, Journal, Store, StoreError};
use shiftboss_tools::{Emit, Gate, Memory, Server, Toolbox, Unanswered};

use crate::asking::Asking;
use crate::assignment::Assignment;
use crate::budget::Budget;
use crate::checks::Checks;
use crate::context::LastFailures;
use crate::parking::Parking;
use crate::reporter::Reporter;
use crate::run::Run;
use crate::tracking::{HEARTBEAT, Tracker};
use crate::vault::Credentials;
use crate::verdict::Verdict;
use crate::worktree::Chore;
use crate::{Audience, Engine, EngineError, Record, Task, blocking, worktree};

/// So much of the agent's time can be lost to a kill.
const BEATS_BETWEEN_SAVES: usize = 20;

/// What may still fail without leaving a run behind.
pub struct Equipment {
    checkpointer: Option<Checkpointer>,
    sandbox: Sandbox,
    servers: (Vec<Server>, Vec<String>),
}

pub struct Opened {
    pub run: Arc<Run>,
    /// Why no step can be taken.
    pub obstacle: Option<Verdict>,
    /// Ends what goes on beside the run.
    pub upkeep: CancellationToken,
}

impl Engine {
    pub(crate) async fn start_run(
        self: &Arc<Self>,
        task: Task,
        audience: Audience,
        cancel: &CancellationToken,
    ) -> Result<Opened, EngineError> {
        if task.commit && !self.origin.join(".git").exists() {
            return Err(EngineError::refused(
                format!("{} is not a git repository", self.origin.display()),
                "run `git init`, or leave out --commit",
            ));
        }
        let directory = self.place_inside();
        let (mut assignment, engine) = (Assignment { task, directory, ..Assignment::default() }, self.clone());
        let in_place = !assignment.task.worktree && !assignment.task.read_only;
        let id = assignment.task.id.take().unwrap_or_else(Task::new_id);
        let storing = blocking(move || {
            let store = Store::open(&engine.dirs)?;
            // An earlier run that cannot be read must not stop this one.
            let last = store.last_in(&engine.origin).ok().flatten();
            if let Some(killed) = last.as_ref().filter(|run| in_place && run.result.is_none() && !run.running) {
                // After this run, its changes could no longer be told from that one's.
                let _ = Record::open(&engine.dirs, &killed.id, &engine.origin).and_then(Record::settled);
            }
            Ok::<_, StoreError>((store.hold(&id)?, store, last.as_ref().and_then(LastFailures::of)))
        });
        let (place, store, last_failures) = storing.await?;
        let mut engine = self.clone();
        let equipping = async {
            if assignment.task.worktree {
                let id = place.id.clone();
                let (copy, branch) = blocking({
                    let (engine, task) = (engine.clone(), assignment.task.clone());
                    move || engine.add_worktree(&id, &task)
                })
                .await?;
                (engine, assignment.branch) = (Arc::new(copy), branch);
            }
            engine.equip(assignment.task.read_only).await
        };
        let equipment = equipping.await.inspect_err(|_| drop(worktree::remove(&self.dirs, &place.id)))?;
        if !assignment.task.worktree {
            assignment.checks = Some(engine.checks_for(&assignment.task)?);
        }
        let (paths, kept) = ([engine.origin.clone(), engine.workspace.clone()], assignment.scrubbed(&self.scrubber));
        let journal =
            blocking(move || store.start(place, [&paths[0], &paths[1]], (&kept.task.text, None), &kept)).await?;
        engine.open_run((journal, None), assignment, equipment, last_failures, audience, cancel).await
    }

    /// Where in the workspace the user is.
    pub(crate) fn place_inside(&self) -> String {
        self.directory.strip_prefix(&self.workspace).map(|inside| inside.to_string_lossy().into()).unwrap_or_default()
    }

    pub(crate) async fn equip(&self, read_only: bool) -> Result<Equipment, EngineError> {
        let (dirs, origin, workspace) = (self.dirs.clone(), self.origin.clone(), self.workspace.clone());
        let claiming =
            blocking(move || (!read_only).then(|| Checkpointer::claim(&dirs, &origin, &workspace)).transpose());
        let (checkpointer, sandbox, servers) =
            tokio::join!(claiming, self.command_sandbox(read_only), self.start_servers(read_only));
        Ok(Equipment { sandbox: sandbox?, checkpointer: checkpointer?, servers })
    }

    pub(crate) fn checks_for(&self, task: &Task) -> Result<Checks, EngineError> {
        let files = self.files()?;
        Ok(if task.verify.is_empty() {
            Checks::of(self, &files)
        } else {
            Checks::new(task.verify.clone(), self.config.verify.lint.clone(), &files)
        })
    }

    /// With the journal comes the last heartbeat of a run that was killed.
    pub(crate) async fn open_run(
        self: Arc<Self>,
        (journal, heartbeat): (Journal, Option<SystemTime>),
        mut assignment: Assignment,
        Equipment { checkpointer, sandbox, servers: (servers, problems) }: Equipment,
        last_failures: Option<LastFailures>,
        audience: Audience,
        cancel: &CancellationToken,
    ) -> Result<Opened, EngineError> {
        let (files, finder, read_only) = (self.files()?, self.finder()?, assignment.task.read_only);
        let reporter = Arc::new(Reporter::new(Arc::new(journal), self.scrubber.clone(), audience.observer));
        reporter.emit(Event::RunStarted {
            run: reporter.journal.run.id.clone(),
            workspace: self.workspace.to_string_lossy().into_owned().into(),
            task: assignment.task.text.clone(),
            sandbox: sandbox.backend().to_string(),
        });
        self.config
            .untrusted_notice()
            .into_iter()
            .chain(problems)
            .for_each(|notice| reporter.emit(Event::notice(notice)));
        let emit: Emit = {
            let reporter = reporter.clone();
            Arc::new(move |event| reporter.emit(event))
        };
        let mut obstacle = None;
        if assignment.checks.is_none() {
            let setting_up = async {
                self.try_conditions(&assignment.task, &emit, cancel).await?;
                self.set_up(&Chore { engine: &self, sandbox: &sandbox, emit: &emit, cancel }, &files).await
            };
            match setting_up.await {
                Ok(registries) => {
                    (assignment.registries, assignment.checks) = (registries, Some(self.checks_for(&assignment.task)?))
                }
                Err(verdict) => obstacle = Some(*verdict),
            }
            reporter.journal.keep(&assignment.scrubbed(&self.scrubber));
        }
        sandbox.use_caches_for(&Hosts::named(&assignment.registries, &[]));

        let (checks, budget) = (assignment.checks.unwrap_or_default(), Arc::new(Budget::new(self.config.limits)));
        let mildest = if assignment.task.parks { Unattended::Park } else { Unattended::Confine };
        let questions = match (audience.approver, self.config.policy.unattended.max(mildest)) {
            (Some(approver), _) => Unanswered::Ask(Arc::new(Asking {
                approver,
                engine: self.clone(),
                budget: budget.clone(),
                emit: emit.clone(),
            })),
            (None, Unattended::Confine) => Unanswered::Confine,
            (None, Unattended::Park) => Unanswered::Park(Box::new(Parking {
                reporter: reporter.clone(),
                budget: budget.clone(),
                scrubber: self.scrubber.clone(),
            })),
            (None, Unattended::Deny) => Unanswered::Deny,
        };
        let tools = Toolbox {
            specs: shiftboss_tools::specs(read_only)
                .into_iter()
                .chain(servers.iter().flat_map(Server::specs))
                .collect(),
            linters: if read_only { Vec::new() } else { checks.linters(&files) },
            files,
            gate: Gate::new(self.policy(checks.commands(), read_only), questions, emit.clone()),
            sandbox: Arc::new(sandbox),
            finder,
            servers,
            scrubber: self.scrubber.clone(),
            emit: emit.clone(),
            memory: Memory::default(),
        };
        let run = Arc::new(Run {
            tracker: checkpointer
                .filter(|_| obstacle.is_none())
                .map(|checkpointer| Tracker::start(checkpointer, reporter.journal.clone(), heartbeat)),
            credentials: Credentials(self.scrubber.clone()),
            writes: Default::default(),
            agent_sandbox: Default::default(),
            baseline: Default::default(),
            recent: Default::default(),
            last_failures,
            engine: self,
            task: assignment.task,
            branch: assignment.branch,
            checks,
            tools,
            reporter,
            budget,
        });
        let upkeep = CancellationToken::new();
        run.tools.finder.keep_up(&upkeep, move |problem| emit(Event::notice(problem)));
        tokio::spawn(upkeep.clone().run_until_cancelled_owned(show_alive(run.clone())));
        Ok(Opened { run, obstacle, upkeep })
    }
}

async fn show_alive(run: Arc<Run>) {
    for beat in 1.. {
        run.reporter.journal.show_alive();
        if beat % BEATS_BETWEEN_SAVES == 0 {
            run.keep_spending();
        }
        tokio::time::sleep(HEARTBEAT).await;
    }
}
