//! A run from start to result: one task, or the messages of a chat.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::json;
use shiftboss_config::{Choice, ConfigError, RouteRequest};
use shiftboss_core::text::count;
use shiftboss_core::{Address, CancellationToken, Event, Hinted, Prompt, RunResult, Status, ToolCall, TurnKind, Usage};
use shiftboss_store::{Checkpoint, StoreError, Tree};

use crate::courier::Errands;
use crate::opening::Opened;
use crate::run::{Progress, Request, Run};
use crate::scrutiny::Scrutiny;
use crate::tracking::Anchor;
use crate::turns::{Step, Turn};
use crate::verdict::Verdict;
use crate::{Audience, Engine, EngineError, Task, blocking, prompts, records};

const MOST_MENTIONS: usize = 20;

pub struct Conversation {
    pub(crate) run: Arc<Run>,
    obstacle: Option<Verdict>,
    upkeep: CancellationToken,
    choice: Choice,
    model: Option<String>,
    pub(crate) progress: Progress,
    /// The API's turn that is being served.
    pub(crate) turn: Option<String>,
    /// How the last message ended.
    last: Option<Verdict>,
    /// The workspace before and after each message that changed it.
    steps: Vec<(Anchor, Checkpoint)>,
    /// What was found of each state that a message left.
    verdicts: HashMap<Tree, Verdict>,
}

impl Engine {
    /// Runs a task to its end. An error means that no run was started; otherwise the last event is the result.
    pub async fn run(
        self: &Arc<Self>,
        task: Task,
        audience: Audience,
        cancel: &CancellationToken,
    ) -> Result<Status, EngineError> {
        let mut conversation = self.open(&task, audience, cancel).await?;
        conversation.run.budget.begin(cancel);
        let step = if task.script().is_some() { Step::Script } else { conversation.first_step(task.plan) };
        let verdict = conversation.serve(task.text.into(), step, false).await;
        Ok(conversation.end(verdict).await)
    }

    /// Starts a run that is named after `task` and routed by it, and sends nothing yet.
    pub async fn open(
        self: &Arc<Self>,
        task: &Task,
        audience: Audience,
        cancel: &CancellationToken,
    ) -> Result<Conversation, EngineError> {
        self.learn_secrets();
        let task = Task { text: self.scrubber.scrub(&task.text).into_owned(), ..task.clone() };
        let choice = self.choose(&task)?;
        Ok(Conversation::new(self.start_run(task, audience, cancel).await?, choice))
    }

    pub fn choose(&self, task: &Task) -> Result<Choice, ConfigError> {
        self.config.choose(&RouteRequest {
            providers: &task.providers,
            labels: &task.labels,
            workspace: &self.origin,
            task: &task.text,
            language: &|| shiftboss_index::languages(&self.workspace).first().copied(),
        })
    }
}

impl Conversation {
    pub(crate) fn new(Opened { run, obstacle, upkeep }: Opened, choice: Choice) -> Self {
        let (progress, last, steps, verdicts) = Default::default();
        Self {
            model: run.task.model.clone(),
            run,
            obstacle,
            upkeep,
            choice,
            progress,
            turn: None,
            last,
            steps,
            verdicts,
        }
    }

    /// Goes on from an earlier `ending`, whose verdict stands for as long as the files stay as they were.
    pub(crate) async fn take_up(&mut self, ending: RunResult) {
        let RunResult { status, reason, hint, checks, doubts, tests_changed, tree, .. } = ending;
        let verdict = Verdict { status, reason, hint, checks, scrutiny: Scrutiny { doubts, tests_changed } };
        self.verdicts.extend(tree.map(|tree| (Tree(tree), verdict.clone())));
        self.last = Some(verdict);
        if let Some(tracker) = &self.run.tracker {
            // A failure shows at the first write.
            let _ = tracker.marks().await;
        }
    }

    /// Serves one message of a chat. It ends with an `Answered` event.
    pub async fn send(&mut self, text: &str, plan: bool, cancel: &CancellationToken) {
        let verdict = self
            .try_to_send(text, plan, cancel)
            .await
            .unwrap_or_else(|error| Verdict::from_error(Status::Interrupted, &error));
        if self.progress.agent.as_ref().is_some_and(|agent| !agent.has_listened) {
            self.progress.dismiss_agent().await;
        }
        self.progress.news += if cancel.is_cancelled() { prompts::STOPPED } else { "" };
        let Verdict { status, reason, hint, .. } = self.last.insert(verdict).clone();
        self.run.emit(Event::Answered { status, reason, hint, answer: self.progress.answer.clone() });
    }

    /// The next message goes to a new agent, which is told what was said and done so far.
    pub async fn switch_to(&mut self, task: &Task) -> Result<(), ConfigError> {
        (self.choice, self.model, self.progress.level) = (self.run.engine.choose(task)?, task.model.clone(), None);
        self.progress.dismiss_agent().await;
        Ok(())
    }

    /// The provider that is serving.
    pub fn provider(&self) -> Option<&str> {
        self.progress.provider.as_deref().filter(|_| self.progress.level.is_some())
    }

    pub fn spent(&self) -> (Usage, Option<f64>) {
        self.run.budget.totals()
    }

    /// All that the agent has changed, and the changed files that were too large to show.
    pub async fn patch(&self) -> Result<(Vec<u8>, Vec<PathBuf>), StoreError> {
        let Some(tracker) = &self.run.tracker else { return Ok(Default::default()) };
        tracker
            .with_ledger(|ledger| {
                ledger.checkpointer.checkpoints().patch(&ledger.marks.base.checkpoint.work, &ledger.marks.last.work)
            })
            .await
    }

    /// Takes back what the last message that changed anything did, and says whether there was one.
    pub async fn undo(&mut self) -> Result<bool, StoreError> {
        let Some((tracker, step)) = self.run.tracker.as_ref().zip(self.steps.last()) else { return Ok(false) };
        let files: Vec<String> =
            tracker.revert(step.clone()).await?.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        self.steps.pop();
        self.progress.news += &prompts::undone(&files);
        self.run.emit(Event::notice(format!("undid the last changes to {}", files.join(", "))));
        self.run.list_files(tracker, &mut self.progress).await?;
        Ok(true)
    }

    /// Ends a chat, with the verdict on the files as it leaves them.
    pub async fn finish(mut self) -> Status {
        let unserved = self.last.take().filter(|last| {
            matches!(last.status, Status::Failed | Status::Unavailable | Status::Limit | Status::Waiting)
        });
        let verdict = match self.progress.tree.as_ref().and_then(|tree| self.verdicts.remove(tree)) {
            _ if self.progress.files.is_empty() => unserved
                .filter(|last| last.checks.is_empty())
                .unwrap_or_else(|| Verdict::new(Status::Unchanged, "nothing changed")),
            Some(known) => known,
            None => Verdict::new(Status::NeedsReview, "the checks have not run on the files as they are now"),
        };
        self.end(verdict).await
    }

    async fn try_to_send(&mut self, text: &str, plan: bool, cancel: &CancellationToken) -> Result<Verdict, StoreError> {
        let run = self.run.clone();
        run.budget.begin(cancel);
        run.tools.begin(shiftboss_tools::Turn { cancel: cancel.clone(), planning: None });
        (self.progress.answer, self.progress.tries) = Default::default();
        if self.last.is_some() {
            run.emit(Event::UserMessage { text: text.to_owned() });
            if let Some(tracker) = run.tracker.as_ref().filter(|tracker| tracker.has_base()) {
                tracker.mark_start().await?;
                run.list_files(tracker, &mut self.progress).await?;
            }
        }
        let prompt = Prompt {
            excerpts: self.mentioned_files(text).await,
            text: text.to_owned(),
            is_wish: true,
            is_for_show: false,
        };
        let step = self.first_step(plan);
        let verdict = self.serve(prompt, step, true).await;
        if let Some(tracker) = run.tracker.as_ref().filter(|tracker| tracker.has_base()) {
            let marks = tracker.marks().await?;
            if marks.start.checkpoint != marks.last {
                self.verdicts.insert(marks.last.work.clone(), verdict.clone());
                self.steps.push((marks.start, marks.last));
            }
        }
        Ok(verdict)
    }

    fn first_step(&mut self, plan: bool) -> Step {
        let (kind, text) = if plan { (TurnKind::Plan, prompts::PLAN_FIRST) } else { (TurnKind::Task, "") };
        Step::Turn(Turn { kind, with_wish: true, text: std::mem::take(&mut self.progress.news) + text })
    }

    pub(crate) async fn serve(&mut self, prompt: Prompt, step: Step, is_chat: bool) -> Verdict {
        if let Some(obstacle) = &self.obstacle {
            return obstacle.clone();
        }
        let writes_before = self.run.writes.load(Ordering::Relaxed);
        let request = Request { prompt, choice: &self.choice, model: self.model.as_deref(), is_chat, writes_before };
        self.run.serve(&request, step, &mut self.progress).await
    }

    /// Each file that `text` names as `@path` or `@"a path"`, read as the agent would read it.
    async fn mentioned_files(&mut self, text: &str) -> String {
        let starts = text.match_indices('@').filter(|(at, _)| !text[..*at].ends_with(char::is_alphanumeric));
        let mut paths: Vec<&str> = Vec::new();
        for rest in starts.map(|(at, _)| &text[at + 1..]) {
            let quoted = rest.strip_prefix('"').and_then(|rest| rest.split('"').next());
            let word = quoted.or(rest.split(char::is_whitespace).next()).unwrap_or_default();
            let spellings = [word, word.trim_end_matches(['.', ',', ':', ';', '?', '!', ')'])];
            let path = spellings.into_iter().find(|path| self.run.engine.workspace.join(path).is_file());
            paths.extend(path.filter(|path| !paths.contains(path) && paths.len() < MOST_MENTIONS));
        }
        let mut excerpts = String::new();
        for path in paths {
            let read = self
                .run
                .tools
                .call(&ToolCall { id: String::new(), name: "read_file".into(), arguments: json!({"path": path}) })
                .await;
            let _ = writeln!(excerpts, "<file path={path:?}>\n{}\n</file>\n", read.text.trim_end());
        }
        excerpts
    }

    pub(crate) async fn end(mut self, verdict: Verdict) -> Status {
        self.upkeep.cancel();
        let run = self.run;
        tokio::join!(self.progress.dismiss_agent(), run.tools.stop());
        let Verdict { status, mut reason, hint, checks, scrutiny } = run.mind_the_repository(verdict).await;

        let Progress { provider, level, answer, files, too_large, tree, terminated, ignored_edits, commit, .. } =
            self.progress;
        if !terminated.is_empty() {
            let _ = write!(reason, "; {} had to be terminated", count(terminated.len(), "background process"));
        }
        for (what, files) in [
            ("were edited too, but are ignored", &Vec::from_iter(ignored_edits)),
            ("were too large to checkpoint", &too_large),
        ] {
            reason.extend((!files.is_empty()).then(|| format!("; these {what}: {}", files.join(", "))));
        }
        let spending = run.budget.spending();
        let mut result = RunResult {
            run: run.id().to_owned(),
            address: provider.as_ref().and_then(|name| {
                Errands::of(&run.reporter.journal).address(name).or_else(|| Address::new(name, None, run.id()).ok())
            }),
            turn: self.turn,
            status,
            reason,
            hint,
            provider,
            level,
            answer,
            files,
            too_large,
            tree: tree.map(|tree| tree.0),
            doubts: scrutiny.doubts,
            tests_changed: scrutiny.tests_changed,
            accepted: false,
            applied: false,
            worktree: run.task.worktree.then(|| run.engine.workspace.to_string_lossy().into_owned()),
            branch: run.branch.clone(),
            commit,
            checks,
            terminated,
            usage: spending.usage,
            cost_usd: spending.cost(),
            duration_ms: spending.elapsed.as_millis() as u64,
        };
        if let Some(tracker) =
            run.tracker.as_ref().filter(|_| run.task.commit && matches!(status, Status::Verified | Status::Unverified))
        {
            let (journal, message) = (
                run.reporter.journal.clone(),
                run.engine.scrubber.scrub(&records::commit_message(&run.task.text, &result)).into_owned(),
            );
            match tracker
                .with_ledger(move |ledger| records::commit(&journal, &mut ledger.marks, &ledger.checkpointer, &message))
                .await
            {
                Ok(commit) => {
                    result.commit = Some(commit);
                    result.branch = run.task.charter.as_ref().map(|charter| charter.branch.clone()).or(result.branch);
                }
                Err(error) => {
                    (result.status, result.reason, result.hint) =
                        (Status::NeedsReview, format!("{}, but {error}", result.reason), error.hint())
                }
            }
        }
        result.worktree.take_if(|_| run.task.charter.is_some() && result.status.exit_code() == 0);
        run.keep_spending();
        if !matches!(status, Status::Waiting | Status::Interrupted | Status::Limit | Status::Unavailable) {
            let journal = &run.reporter.journal;
            // If the store cannot be written, the run ends by saying so.
            let _ = journal.with_store(|store| store.expire_approvals(&journal.run));
        }
        blocking(move || {
            // Whoever acts on the result finds the workspace free.
            run.tracker.as_ref().inspect(|tracker| tracker.release());
            run.reporter.finish(result)
        })
        .await
    }
}
