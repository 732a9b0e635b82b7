//! From checkpoints and checks to a status.

use std::sync::Arc;

use shiftboss_core::text::{count, listed};
use shiftboss_core::{CheckOutcome, CheckReport, Event, Hinted, Status};
use shiftboss_store::Change;

use crate::checks::{Checked, MANIFESTS, Obstacle};
use crate::run::Run;
use crate::scrutiny::{MOST_NAMED, Scrutiny};
use crate::tracking::{Tracker, names};
use crate::turns::Halt;
use crate::{blocking, worktree};

const MOST_FILES_SEARCHED: usize = 50;

#[derive(Clone)]
pub struct Verdict {
    pub status: Status,
    pub reason: String,
    pub hint: Option<String>,
    pub checks: Vec<CheckReport>,
    pub scrutiny: Scrutiny,
}

/// What another turn could do about a verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    None,
    Repair,
    /// This one has changed nothing.
    AnotherAgent,
    /// All that fails did so before.
    RepairIfWanted,
    /// Take back what weakens the checks.
    Review,
}

impl Verdict {
    pub fn new(status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), hint: None, checks: Vec::new(), scrutiny: Scrutiny::default() }
    }

    pub fn from_error(status: Status, error: &dyn Hinted) -> Self {
        Self { hint: error.hint(), ..Self::new(status, error.to_string()) }
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl Run {
    /// Judges the workspace as the latest checkpoint has it.
    pub(crate) async fn assess(self: &Arc<Self>, tracker: &Tracker) -> Result<(Verdict, Remedy), Halt> {
        let (baseline, changed) = (self.wait_for_baseline_to_judge().await?, tracker.marks().await?.has_work());
        let baseline = &baseline.0[..];
        let (mut round, mut rewritten) = self.check_all(tracker, baseline).await?;
        // A check that rewrites files, such as a formatter or a lock file's update, must also pass on what it wrote.
        if changed && !rewritten.is_empty() && round.iter().all(Checked::passed) {
            self.emit(Event::notice(format!(
                "changed while the checks ran, and so part of the run: {}",
                listed(&names(&rewritten), MOST_NAMED)
            )));
            (round, rewritten) = self.check_all(tracker, baseline).await?;
        } else {
            rewritten.clear();
        }
        if changed && !round.iter().all(Checked::passed) {
            rewritten = self.rerun_all_failures(tracker, &mut round, baseline).await?;
        }

        let work = tracker.work().await?;
        let (mut verdict, remedy) = match self.failure(tracker, &work, &round, baseline, changed).await? {
            Some(failure) => failure,
            None => {
                let is_green = round.iter().all(Checked::passed);
                let mut scrutiny =
                    self.scrutinise(tracker, if changed { &round } else { &[] }, baseline, is_green).await?;
                let remedy = if !is_green {
                    Remedy::RepairIfWanted
                } else if scrutiny.doubts.is_empty() {
                    Remedy::None
                } else {
                    Remedy::Review
                };
                scrutiny.doubts.extend(
                    names(&rewritten)
                        .iter()
                        .take(MOST_NAMED)
                        .map(|path| format!("{path} changes each time the checks run")),
                );
                (Verdict { scrutiny: scrutiny.clone(), ..passing(changed, work.len(), &round, &scrutiny) }, remedy)
            }
        };
        verdict.checks = round.into_iter().map(|checked| checked.report).collect();
        Ok((verdict, remedy))
    }

    /// `None` if nothing fails that did not fail before.
    async fn failure(
        &self,
        tracker: &Tracker,
        work: &[Change],
        round: &[Checked],
        baseline: &[Checked],
        changed: bool,
    ) -> Result<Option<(Verdict, Remedy)>, Halt> {
        for (command, obstacle) in
            round.iter().filter_map(|checked| Some((&checked.report.command, checked.obstacle.as_ref()?)))
        {
            let started_before =
                baseline.iter().any(|before| before.report.command == *command && before.obstacle.is_none());
            if !changed || !is_the_agent_s_doing(tracker, work, command, obstacle, started_before).await? {
                let install = worktree::setup_line(&self.engine, &self.tools.files).filter(|_| obstacle.is_package);
                let what = install.map_or_else(
                    || format!("install {}", obstacle.missing.as_deref().unwrap_or("what it needs")),
                    |line| format!("run `{line}`"),
                );
                let hint =
                    format!("{what}, then `shiftboss continue {}`; or name another check with --verify", self.id());
                return Ok(Some((
                    Verdict::new(Status::Failed, format!("`{command}` cannot start: {}", obstacle.cause))
                        .with_hint(hint),
                    Remedy::None,
                )));
            }
        }
        let Some(Checked { report, .. }) =
            round.iter().find(|checked| !(checked.passed() || changed && checked.fails_as_before()))
        else {
            return Ok(None);
        };
        let how = if report.outcome == CheckOutcome::TimedOut { "ran out of time (`verify.timeout`)" } else { "fails" };
        let unchanged = if changed { "" } else { ", and the agent changed nothing" };
        Ok(Some((
            Verdict::new(Status::Failed, format!("`{}` {how}{unchanged}", report.command)),
            if changed { Remedy::Repair } else { Remedy::AnotherAgent },
        )))
    }

    /// Adds what the run did to the repository, however it ended. Every such doubt is journalled, hashes included.
    pub(crate) async fn mind_the_repository(&self, mut verdict: Verdict) -> Verdict {
        let Some(tracker) = self.tracker.as_ref().filter(|tracker| tracker.has_base()) else { return verdict };
        let (Ok(history), was_written, journal) =
            (tracker.history().await, self.tools.gate.let_git_write(), self.reporter.journal.clone())
        else {
            return verdict;
        };
        let doubts = blocking(move || history.close(&journal, was_written)).await;
        doubts.iter().for_each(|doubt| self.emit(Event::notice(doubt)));
        if let Some(first) = doubts.first().filter(|_| verdict.status.exit_code() == 0) {
            (verdict.status, verdict.reason) = (Status::NeedsReview, format!("no check fails, but {first}"));
        }
        verdict.scrutiny.doubts.extend(doubts);
        verdict
    }
}

/// Whether the agent has broken what started before, or written the name that is missing. A new dependency is for
/// the user to install.
async fn is_the_agent_s_doing(
    tracker: &Tracker,
    work: &[Change],
    command: &str,
    obstacle: &Obstacle,
    started_before: bool,
) -> Result<bool, Halt> {
    if obstacle.is_package && work.iter().any(|change| MANIFESTS.iter().any(|name| change.path.ends_with(name))) {
        return Ok(false);
    }
    let Some(missing) = obstacle.missing.as_deref().filter(|missing| !started_before && !command.contains(missing))
    else {
        return Ok(started_before);
    };
    for change in work.iter().take(MOST_FILES_SEARCHED) {
        if tracker.versions(change).await?.map(|text| text.is_some_and(|text| text.contains(missing))) == [false, true]
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn passing(changed: bool, files: usize, round: &[Checked], Scrutiny { doubts, tests_changed }: &Scrutiny) -> Verdict {
    let all = |pick: fn(&Checked) -> &Vec<String>| round.iter().flat_map(pick).cloned().collect::<Vec<_>>();
    let (number, earlier, flaky) = (
        count(files, "file"),
        all(|checked| &checked.report.tests.still_failing),
        all(|checked| &checked.report.tests.flaky),
    );
    let mut verdict = match (changed, round) {
        _ if !round.iter().all(Checked::passed) => {
            let doubts: String = doubts.iter().map(|doubt| format!("; {doubt}")).collect();
            Verdict::new(
                Status::NeedsReview,
                format!("{number} changed, and only earlier failures remain: {}{doubts}", listed(&earlier, MOST_NAMED)),
            )
        }
        _ if !doubts.is_empty() => {
            let verdict = Verdict::new(Status::NeedsReview, format!("no check fails, but {}", doubts.join("; ")));
            Verdict {
                hint: (!tests_changed.is_empty())
                    .then(|| "for a task that is meant to change existing tests, pass --tests-may-change".into()),
                ..verdict
            }
        }
        (false, []) => Verdict::new(Status::Unchanged, "nothing changed"),
        (false, _) if files == 0 => Verdict::new(Status::Unchanged, "nothing changed, and the checks pass"),
        (false, _) => {
            Verdict::new(Status::Unchanged, format!("the agent changed nothing; the checks pass, and rewrote {number}"))
        }
        (true, []) => Verdict::new(Status::Unverified, format!("{number} changed, and the project has no check"))
            .with_hint("name one with --verify or `verify.run`"),
        (true, _) => Verdict::new(Status::Verified, format!("{number} changed, and the checks pass")),
    };
    if !flaky.is_empty() {
        verdict.reason += &format!("; flaky: {}", listed(&flaky, MOST_NAMED));
    }
    verdict
}
