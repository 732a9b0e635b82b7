//! Takes the tasks that are due, as many at once as it may, until none is left that it can do anything for.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use shiftboss_core::{CancellationToken, Event, Hinted, RunResult, Status};
use shiftboss_engine::{EngineError, Task};
use shiftboss_store::StoreError;
use shiftboss_tools::lock;
use tokio::task::{self, JoinSet};
use tokio::time::{MissedTickBehavior, interval};

use crate::books::Books;
use crate::brakes::{Score, Signal};
use crate::job::{Base, Job};
use crate::perform::{Assignment, Crew, is_unfinished};
use crate::sources::Sources;
use crate::{Brakes, Fleet, FleetError, News, Place, Roster, Row, Standing};

/// How soon it notices an answer, or the end of a task that another copy has.
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub struct Orders {
    pub at_once: usize,
    pub brakes: Brakes,
    /// Only what `fleet retry` has named.
    pub retries_only: bool,
    pub crew: Arc<dyn Crew>,
}

pub struct Ending {
    /// Why it ended before its work was done.
    pub halted: Option<String>,
}

/// What the tasks share.
struct Shift {
    fleet: Arc<Fleet>,
    books: Books,
    sources: Sources,
    orders: Orders,
    campaign: i64,
    /// Stops those that are under way.
    stop: CancellationToken,
    halted: OnceLock<String>,
    /// The end of a cool-down, as it was last announced.
    waits_for: Mutex<Option<Timestamp>>,
}

struct Foreman {
    shift: Arc<Shift>,
    entries: Vec<Entry>,
    score: Score,
    /// A task gets here only once the one that it needs has ended well.
    due: VecDeque<usize>,
    /// Parked, taken by another copy, or waiting for quota.
    put_off: Vec<usize>,
    /// It has not been begun, and the brakes hold it.
    held: VecDeque<usize>,
}

struct Entry {
    number: i64,
    row: Row,
    need: Option<usize>,
    dependants: Vec<usize>,
    /// For its dependants, once it has ended well.
    outcome: Option<Base>,
    /// In a retry, the brakes go by the tasks that it has named.
    counts: bool,
    is_tried: bool,
    /// It is not to be tried again before this.
    resting_until: Option<Timestamp>,
}

pub async fn run(
    fleet: Arc<Fleet>,
    roster: Roster,
    orders: Orders,
    cancel: &CancellationToken,
) -> Result<Ending, FleetError> {
    let (books, sources, place) =
        (Books::open(fleet.dirs())?, Sources::new(fleet.dirs()), roster.campaign.settings.place);
    let (campaign, stop) = (roster.campaign.number, cancel.child_token());
    let shift = Arc::new(Shift {
        fleet,
        books,
        sources,
        orders,
        campaign,
        stop,
        halted: OnceLock::new(),
        waits_for: Mutex::default(),
    });
    let (mut foreman, mut ticks) = (Foreman::new(shift.clone(), roster), interval(LOOK_EVERY));
    let (mut tasks, mut places) = (JoinSet::new(), HashMap::<task::Id, usize>::new());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    shift.spend(0.0);
    let mut has_looked_again = false;
    loop {
        while tasks.len() < shift.orders.at_once && !shift.stop.is_cancelled() {
            let Some((at, job)) = foreman.take_next().await? else { break };
            let base = foreman.entries[at].need.and_then(|need| foreman.entries[need].outcome.clone());
            places.insert(tasks.spawn(shift.clone().work(at, job, base)).id(), at);
            has_looked_again = false;
        }
        if let Signal::Halt(reason) = shift.orders.brakes.signal(&foreman.score) {
            // On Temporal most of those under way are only queued.
            if place == Place::Temporal && !tasks.is_empty() {
                shift.halt(reason);
            }
        }
        if tasks.is_empty() && (shift.stop.is_cancelled() || !foreman.expects_more()) {
            if shift.stop.is_cancelled() || std::mem::replace(&mut has_looked_again, true) {
                return Ok(Ending { halted: shift.halted.get().cloned().or_else(|| foreman.why_held()) });
            }
            foreman.look_again();
            continue;
        }
        tokio::select! {
            _ = ticks.tick() => {
                shift.spend(0.0);
                foreman.look_again();
            }
            Some(ended) = tasks.join_next_with_id() => {
                let (id, outcome) = ended.unwrap_or_else(|panic| (panic.id(), Err(panic.to_string().into())));
                foreman.conclude(places.remove(&id).unwrap_or_default(), outcome).await?;
            }
        }
    }
}

impl Entry {
    fn score(&self) -> Score {
        if self.counts { Score::of(&self.row, self.is_tried) } else { Score::default() }
    }
}

impl Foreman {
    fn new(shift: Arc<Shift>, roster: Roster) -> Self {
        let (mut entries, mut score) = (Vec::<Entry>::new(), Score::default());
        for (at, ((job, row), need)) in
            roster.jobs.iter().zip(roster.rows()).zip(roster.needs.iter().copied()).enumerate()
        {
            need.inspect(|need| entries[*need].dependants.push(at));
            let counts = !shift.orders.retries_only || job.progress.retry.is_some() && row.status == Standing::Pending;
            let (dependants, outcome, is_tried, resting_until) = Default::default();
            entries.push(Entry { number: job.number, row, need, dependants, outcome, counts, is_tried, resting_until });
            score.change(&Score::default(), &entries[at].score());
        }
        let due = (0..entries.len()).filter(|at| entries[*at].need.is_none()).collect();
        Self { shift, entries, score, due, put_off: Vec::new(), held: VecDeque::new() }
    }

    async fn take_next(&mut self) -> Result<Option<(usize, Job)>, StoreError> {
        loop {
            let may_begin = matches!(self.shift.orders.brakes.signal(&self.score), Signal::Go);
            let Some(at) = self.due.pop_front().or_else(|| self.held.pop_front_if(|_| may_begin)) else {
                return Ok(None);
            };
            let (entry, retries_only) = (&self.entries[at], self.shift.orders.retries_only);
            if entry.resting_until.is_some_and(|until| until > Timestamp::now()) {
                self.put_off.push(at);
                continue;
            }
            let is_ours = move |job: &Job| job.is_listed && (!retries_only || job.progress.retry.is_some());
            let take = move |job: &mut Job| {
                let is_open = job.result.as_ref().is_none_or(|result| is_unfinished(result.status))
                    || job.progress.abroad.out.is_some();
                let is_free = !job.is_taken && !job.is_parked && (may_begin || job.run.is_some());
                (is_open && is_free && is_ours(job)).then(|| job.run.get_or_insert_with(Task::new_id)).map(|_| true)
            };
            let (job, is_taken) = self.shift.books.amend(entry.number, take).await?;
            self.record(at, &job);
            match self.entries[at].row.status {
                _ if is_taken => return Ok(Some((at, job))),
                _ if !is_ours(&job) => {}
                Standing::Pending => self.held.push_back(at),
                _ if job.is_taken || job.is_parked => self.put_off.push(at),
                _ => {}
            }
        }
    }

    async fn conclude(&mut self, at: usize, outcome: Result<Option<Timestamp>, FleetError>) -> Result<(), StoreError> {
        let is_busy = matches!(
            &outcome,
            Err(FleetError::Engine(EngineError::Store(StoreError::StillRunning(_) | StoreError::WorkspaceBusy(_))))
        );
        let (scrubber, is_stopping) = (&self.shift.fleet.engine.scrubber, self.shift.stop.is_cancelled());
        let failure = outcome.as_ref().err().filter(|_| !is_busy).map(|error| RunResult {
            status: if is_stopping || matches!(error, FleetError::Cancelled | FleetError::Away(_)) {
                Status::Interrupted
            } else {
                Status::Failed
            },
            reason: scrubber.scrub(&error.to_string()).into_owned(),
            hint: error.hint(),
            ..RunResult::default()
        });
        let (books, number) = (self.shift.books.clone(), self.entries[at].number);
        let known = books.with(move |store| {
            store.job::<_, _>(number).and_then(|job: Job| job.run.map(|id| store.get(&id)).transpose())
        });
        let has_run = failure.is_none() && !matches!(outcome, Ok(Some(_))) || known.await?.flatten().is_some();
        let release = move |job: &mut Job| {
            job.run.take_if(|_| !has_run && job.progress.abroad.out.is_none());
            let is_news = |failure: &RunResult| job.run.is_some() || failure.status == Status::Failed;
            job.result = failure.filter(is_news).or(job.result.take());
            Some(false)
        };
        let (job, _) = books.amend(number, release).await?;
        if let Some(error) = outcome.as_ref().err().filter(|_| job.progress.abroad.out.is_some()) {
            self.shift.fleet.notice(&format!("{} stays on Temporal: {error}", job.spec.repo));
        }
        let resting_until = outcome.ok().flatten().or(is_busy.then(|| Timestamp::now() + LOOK_EVERY));
        let before = self.entries[at].score();
        (self.entries[at].resting_until, self.entries[at].is_tried) = (resting_until, resting_until.is_none());
        self.score.change(&before, &self.entries[at].score());
        self.record(at, &job);
        if resting_until.is_some() || self.entries[at].row.status == Standing::Ended(Status::Waiting) {
            self.put_off.push(at);
        }
        Ok(())
    }

    /// Takes note of how the job stands, and lets its dependants go once it has ended well.
    fn record(&mut self, at: usize, job: &Job) {
        let row = Row::of(job, self.entries[at].need.map(|need| &self.entries[need].row));
        if row.is_good() && self.entries[at].outcome.is_none() {
            self.entries[at].outcome =
                job.progress.base.clone().map(|base| match row.commit.clone().zip(row.branch.clone()) {
                    Some((commit, branch)) => Base { commit, branch, ..base },
                    None => base,
                });
            self.entries[at].dependants.iter().rev().for_each(|dependant| self.due.push_front(*dependant));
        }
        self.show(at, row);
    }

    fn show(&mut self, at: usize, row: Row) {
        let entry = &mut self.entries[at];
        let before = (entry.score(), std::mem::replace(&mut entry.row, row).status);
        self.score.change(&before.0, &entry.score());
        if before.1 == entry.row.status {
            return;
        }
        (self.shift.fleet.observer)(News::Row(at, &entry.row));
        for dependant in entry.dependants.clone() {
            let row = &self.entries[dependant].row;
            if row.run.is_none() && !matches!(row.status, Standing::Ended(_)) {
                let (status, reason) = self.entries[at].row.for_dependant();
                self.show(dependant, Row { status, reason, ..row.clone() });
            }
        }
    }

    fn look_again(&mut self) {
        self.put_off.drain(..).rev().for_each(|at| self.due.push_front(at));
    }

    /// A question may never be answered, but another copy ends its task, and quota comes back.
    fn expects_more(&self) -> bool {
        let will_move = |entry: &Entry| entry.resting_until.is_some() || entry.row.status == Standing::Running;
        self.put_off.iter().any(|at| will_move(&self.entries[*at]))
    }

    fn why_held(&self) -> Option<String> {
        match self.shift.orders.brakes.signal(&self.score) {
            _ if self.held.is_empty() => None,
            Signal::Halt(reason) => Some(reason),
            Signal::Wait | Signal::Go => Some("the first tasks have not ended (--canary)".into()),
        }
    }
}

impl Shift {
    /// Returns when to try again, if all of its providers are out of quota and one comes back in time.
    async fn work(
        self: Arc<Self>,
        at: usize,
        job: Job,
        inherited: Option<Base>,
    ) -> Result<Option<Timestamp>, FleetError> {
        job.spec.problem.clone().map_or(Ok(()), Err)?;
        let base = match job.progress.base.clone() {
            Some(base) => base,
            None => self.stop.run_until_cancelled(self.begin(&job, inherited)).await.ok_or(FleetError::Cancelled)??,
        };
        let (engine, mut task) = (self.fleet.engine_in(&base.checkout).await?, self.fleet.task_for(&job.spec));
        if let Some(providers) = job.progress.retry.clone().filter(|providers| !providers.is_empty()) {
            (task.providers, task.model) = (providers, None);
        }
        task.id.clone_from(&job.run);
        task.charter.iter_mut().for_each(|charter| {
            (charter.base, charter.replaces) = (base.commit.clone(), job.progress.replaces.clone())
        });
        let rest = || {
            let until = self.orders.brakes.until?;
            self.books.now(|store| engine.cooling_until(&task, store)).filter(|back| *back < until)
        };
        if let Some(back) = rest().filter(|_| job.spec.work.script.is_none()) {
            if lock(&self.waits_for).replace(back) != Some(back) {
                self.fleet.notice(&format!("the providers are out of quota; waiting until {back:.0}"));
            }
            return Ok(Some(back));
        }
        let shift = self.clone();
        let observer = Arc::new(move |event: &Event| {
            if let Event::Usage { cost_usd: Some(dollars), .. } = event {
                shift.spend(*dollars);
            }
            (shift.fleet.observer)(News::Event(at, event));
        });
        let (books, number, cancel) = (self.books.clone(), job.number, self.stop.clone());
        self.orders
            .crew
            .perform(Assignment { books, job, engine: engine.clone(), task: task.clone(), observer, cancel })
            .await?;
        let Some(back) = rest() else { return Ok(None) };
        let job: Job = self.books.with(move |store| store.job(number)).await?;
        Ok(job.result.filter(|result| result.status == Status::Unavailable).map(|_| back))
    }

    /// Settles what it starts from, for good.
    async fn begin(&self, job: &Job, inherited: Option<Base>) -> Result<Base, FleetError> {
        let source = self.sources.of(&job.spec).await?;
        source.require_free(&job.spec.work.branch, &job.progress.replaces)?;
        let base = inherited.unwrap_or_else(|| source.base.clone());
        let kept = (Some(base.clone()), Some(job.spec.work.clone()));
        self.books.note(job.number, |job| (job.progress.base, job.progress.work) = kept).await?;
        Ok(base)
    }

    /// Also learns what other copies have spent.
    fn spend(&self, dollars: f64) {
        // If the store cannot be written, the runs end by saying so.
        let spent = self.books.now(|store| store.spend(self.campaign, dollars)).unwrap_or_default();
        (self.fleet.observer)(News::Spent(spent));
        self.orders.brakes.stop(spent).into_iter().for_each(|reason| self.halt(reason));
    }

    fn halt(&self, reason: String) {
        let _ = self.halted.set(reason);
        self.stop.cancel();
    }
}
