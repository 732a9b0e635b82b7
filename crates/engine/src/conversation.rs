//! A run from start to result: one task, or the messages of a chat.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use serde_json::json;
use shiftboss_config::{Choice, ConfigError, RouteRequest};
use shiftboss_core::text::count;
use shiftboss_core::{CancellationToken, CheckReport, Event, Prompt, RunResult, Status, ToolCall, Usage};
use shiftboss_store::{Checkpoint, StoreError, Tree};

use crate::run::{Progress, Request, Run};
use crate::tracker::names;
use crate::verdict::Verdict;
use crate::{Audience, Engine, EngineError, Task, blocking, prompts};

const MOST_MENTIONS: usize = 20;

pub struct Conversation {
    run: Arc<Run>,
    choice: Choice,
    model: Option<String>,
    progress: Progress,
    /// The workspace before and after each message that changed it.
    steps: Vec<(Checkpoint, Checkpoint)>,
    /// What was found of each state that a message left.
    verdicts: HashMap<Tree, (Verdict, Vec<CheckReport>)>,
    /// For the agent, with the next message.
    news: String,
    upkeep: CancellationToken,
    started: Instant,
}

impl Engine {
    /// Runs a task to its end. An error means that no run was started; otherwise the last event is the result.
    pub async fn run(
        self: &Arc<Self>,
        task: Task,
        audience: Audience,
        cancel: &CancellationToken,
    ) -> Result<Status, EngineError> {
        let mut conversation = self.open(&task, audience).await?;
        let verdict = conversation.serve(task.text.into(), task.plan, false, cancel).await;
        Ok(conversation.end(verdict).await)
    }

    /// Starts a run that is named after `task` and routed by it, and sends nothing yet.
    pub async fn open(self: &Arc<Self>, task: &Task, audience: Audience) -> Result<Conversation, EngineError> {
        let started = Instant::now();
        self.learn_secrets();
        let task = Task { text: self.scrubber.scrub(&task.text).into_owned(), ..task.clone() };
        let choice = self.choose(&task)?;
        let run = Arc::new(Run::prepare(self.clone(), &task, audience).await?);
        let (upkeep, emit) = (CancellationToken::new(), run.tools.emit.clone());
        run.tools.finder.keep_up(&upkeep, move |problem| emit(Event::notice(problem)));
        let (progress, steps, verdicts, news) = Default::default();
        Ok(Conversation { run, choice, model: task.model, progress, steps, verdicts, news, upkeep, started })
    }

    pub fn choose(&self, task: &Task) -> Result<Choice, ConfigError> {
        self.config.choose(&RouteRequest {
            providers: &task.providers,
            labels: &task.labels,
            workspace: &self.workspace,
            task: &task.text,
            language: &|| shiftboss_index::languages(&self.workspace).first().copied(),
        })
    }
}

impl Conversation {
    /// Serves one message of a chat. It ends with an `Answered` event.
    pub async fn send(&mut self, text: &str, plan: bool, cancel: &CancellationToken) {
        if !self.progress.exchanges.is_empty() {
            self.run.emit(Event::UserMessage { text: text.to_owned() });
        }
        self.run.budget.begin(cancel);
        self.run.tools.begin(shiftboss_tools::Turn { cancel: cancel.clone(), planning: None });
        let prompt = Prompt {
            excerpts: self.mentioned_files(text).await,
            text: std::mem::take(&mut self.news) + text,
            is_wish: true,
            is_for_show: false,
        };
        let Verdict { status, reason, hint } = self.serve(prompt, plan, true, cancel).await;
        self.progress.exchanges.push((text.to_owned(), self.progress.answer.clone()));
        if self.progress.agent.as_ref().is_some_and(|agent| !agent.has_listened) {
            self.progress.dismiss_agent().await;
        }
        self.run.emit(Event::Answered { status, reason, hint, answer: self.progress.answer.clone() });
    }

    /// The next message goes to a new agent, which is told what was said and changed so far.
    pub async fn switch_to(&mut self, task: &Task) -> Result<(), ConfigError> {
        (self.choice, self.model, self.progress.level) = (self.run.engine.choose(task)?, task.model.clone(), None);
        self.progress.dismiss_agent().await;
        Ok(())
    }

    /// The provider that is serving.
    pub fn provider(&self) -> Option<&str> {
        self.progress.agent.as_ref().map(|agent| agent.name.as_str())
    }

    pub fn spent(&self) -> (Usage, Option<f64>) {
        self.run.budget.totals()
    }

    /// All that the agent has changed, and the changed files that were too large to show.
    pub async fn patch(&self) -> Result<(Vec<u8>, Vec<PathBuf>), StoreError> {
        match &self.run.tracker {
            Some(tracker) => tracker.patch().await,
            None => Ok(Default::default()),
        }
    }

    /// Takes back what the last message that changed anything did, and says whether there was one.
    pub async fn undo(&mut self) -> Result<bool, StoreError> {
        let Some((tracker, step)) = self.run.tracker.as_ref().zip(self.steps.last()) else { return Ok(false) };
        let files: Vec<String> =
            tracker.revert(step.clone()).await?.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        self.steps.pop();
        self.news += &prompts::undone(&files);
        self.run.emit(Event::notice(format!("undid the last changes to {}", files.join(", "))));
        self.list_files().await?;
        Ok(true)
    }

    /// Ends a chat, with the verdict on the files as it leaves them.
    pub async fn finish(mut self) -> Status {
        let known = self.run.tracker.as_ref().and_then(|tracker| self.verdicts.remove(&tracker.latest()?.work));
        let (verdict, checks) = match known {
            _ if self.progress.files.is_empty() => (Verdict::new(Status::Unchanged, "nothing changed"), Vec::new()),
            Some(known) => known,
            None => {
                (Verdict::new(Status::NeedsReview, "the checks have not run on the files as they are now"), Vec::new())
            }
        };
        self.progress.checks = checks;
        self.end(verdict).await
    }

    async fn serve(&mut self, prompt: Prompt, plan: bool, is_chat: bool, cancel: &CancellationToken) -> Verdict {
        let served = self.try_to_serve(prompt, plan, is_chat, cancel).await;
        served.unwrap_or_else(|error| Verdict::from_error(Status::Failed, &error))
    }

    async fn try_to_serve(
        &mut self,
        prompt: Prompt,
        plan: bool,
        is_chat: bool,
        cancel: &CancellationToken,
    ) -> Result<Verdict, StoreError> {
        let run = self.run.clone();
        run.budget.begin(cancel);
        run.may_have_written.store(false, Ordering::Relaxed);
        (self.progress.answer, self.progress.plan_approved) = Default::default();
        let mut found = None;
        if let Some(tracker) =
            run.tracker.as_ref().filter(|tracker| tracker.has_base() && !self.progress.exchanges.is_empty())
        {
            found = Some(tracker.catch_up().await?);
            self.list_files().await?;
        }
        let request = Request { prompt, choice: &self.choice, model: self.model.as_deref(), plan, is_chat, found };
        let verdict = run.route(&request, &mut self.progress).await;
        if let Some(tracker) = run.tracker.as_ref().filter(|_| is_chat && run.may_have_written.load(Ordering::Relaxed))
        {
            let before = request.start(tracker).await?;
            if let Some(after) = tracker.latest().filter(|after| *after != before) {
                self.verdicts.insert(after.work.clone(), (verdict.clone(), self.progress.checks.clone()));
                self.steps.push((before, after));
            }
        }
        Ok(verdict)
    }

    async fn list_files(&mut self) -> Result<(), StoreError> {
        if let Some((tracker, now)) = self.run.tracker.as_ref().and_then(|tracker| Some((tracker, tracker.latest()?))) {
            self.progress.files = names(&tracker.changes(&tracker.base().await?.work, &now.work).await?);
            self.progress.tree = Some(now.work);
        }
        Ok(())
    }

    /// Each file that `text` names as `@path` or `@"a path"`, read as the agent would read it.
    async fn mentioned_files(&self, text: &str) -> String {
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

    async fn end(mut self, verdict: Verdict) -> Status {
        self.upkeep.cancel();
        let run = self.run;
        tokio::join!(self.progress.dismiss_agent(), run.tools.stop());
        let verdict = run.mind_the_repository(verdict).await;

        let Progress { provider, level, answer, files, checks, terminated, ignored_edits, .. } = self.progress;
        let (usage, cost_usd) = run.budget.totals();
        let mut reason = verdict.reason;
        if !terminated.is_empty() {
            let _ = write!(reason, "; {} had to be terminated", count(terminated.len(), "background process"));
        }
        if !ignored_edits.is_empty() {
            let _ = write!(
                reason,
                "; these were edited too, but are ignored: {}",
                Vec::from_iter(ignored_edits).join(", ")
            );
        }
        let result = RunResult {
            run: run.reporter.journal.run().to_owned(),
            status: verdict.status,
            reason,
            hint: verdict.hint,
            provider,
            level,
            answer,
            files,
            checks,
            terminated,
            usage,
            cost_usd,
            duration_ms: self.started.elapsed().as_millis() as u64,
        };
        blocking(move || run.reporter.finish(Event::Result(result))).await;
        verdict.status
    }
}
