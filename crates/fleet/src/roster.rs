//! A campaign as the store has it, and how an edited file or a retry changes that.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use shiftboss_config::{Campaign, JobSpec, PublishSettings};
use shiftboss_core::text::{count, listed, nearest};
use shiftboss_core::{Dirs, Status};
use shiftboss_store::{Store, StoreError, StoredCampaign};

use crate::job::{Job, Progress};
use crate::{Fleet, FleetError, Row, Standing};

const MOST_NAMED: usize = 10;

pub struct Roster {
    pub campaign: StoredCampaign<Terms>,
    /// Those that the file has, in its order.
    pub(crate) jobs: Vec<Job>,
    /// For each, the place of the one that it needs.
    pub(crate) needs: Vec<Option<usize>>,
}

/// It is stored, so a field may only be added, with a default.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    pub file: PathBuf,
    pub publish: PublishSettings,
    pub config_file: Option<String>,
    pub place: Place,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Place {
    #[default]
    Local,
    Temporal,
}

/// What becomes of a task that was begun before the file was changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edits {
    Refuse,
    Redo,
    Keep,
}

impl Roster {
    pub fn open(dirs: &Dirs, name: &str) -> Result<Self, FleetError> {
        let store = Store::open(dirs)?;
        let Some(campaign) = store.campaign(name.trim())? else {
            let known = store.campaigns::<Terms>()?;
            let fix = match nearest(name, known.iter().map(|campaign| campaign.name.as_str())) {
                Some(other) => format!("did you mean `{other}`? `shiftboss fleet status` lists them"),
                None => "`shiftboss fleet run FILE` starts one".into(),
            };
            return Err(FleetError::refused(format!("no campaign named `{name}` has been run"), fix));
        };
        Ok(Self::of(&store, campaign)?)
    }

    /// Newest first.
    pub fn all(dirs: &Dirs) -> Result<impl Iterator<Item = Result<Self, StoreError>> + use<>, StoreError> {
        let store = Store::open(dirs)?;
        Ok(store.campaigns()?.into_iter().map(move |campaign| Self::of(&store, campaign)))
    }

    fn of(store: &Store, campaign: StoredCampaign<Terms>) -> Result<Self, StoreError> {
        let mut jobs: Vec<Job> = store.jobs(campaign.number)?;
        jobs.retain(|job| job.is_listed);
        Ok(Self { needs: needs(jobs.iter().map(|job| &job.spec)), campaign, jobs })
    }

    pub fn rows(&self) -> Vec<Row> {
        let mut rows: Vec<Row> = Vec::with_capacity(self.jobs.len());
        for (job, need) in self.jobs.iter().zip(&self.needs) {
            rows.push(Row::of(job, need.map(|at| &rows[at])));
        }
        rows
    }

    /// Brings the store up to the file.
    pub fn enlist(fleet: &Fleet, campaign: &Campaign, place: Place, edits: Edits) -> Result<Self, FleetError> {
        campaign.attachments.values().try_for_each(|attachments| fleet.keep_attachments(attachments))?;
        let store = Store::open(fleet.dirs())?;
        let terms = Terms {
            file: campaign.file.clone(),
            publish: campaign.publish.clone(),
            config_file: fleet.config_file.clone(),
            place,
        };
        let enlisting = || {
            let (earlier, stored) = (store.campaign::<Terms>(&campaign.name)?, stored_jobs(&store, campaign)?);
            let other = earlier.as_ref().map(|earlier| &earlier.settings.file);
            if let Some(other) = other.filter(|other| **other != campaign.file && other.exists()) {
                let cause = format!("the campaign `{}` was run from another file, {}", campaign.name, other.display());
                return Ok(Some(FleetError::refused(cause, "give this one another `name`, or remove that file")));
            }
            let changes = changes(campaign, &stored);
            let changed = || stored.iter().zip(&changes).filter_map(|(job, change)| job.as_ref().zip(change.as_ref()));
            let moves = earlier.map(|earlier| earlier.settings.place).filter(|earlier| *earlier != place);
            if let Some(refusal) = objection(changed().collect(), edits, moves, &stored) {
                return Ok(Some(refusal));
            }
            let number = store.keep_campaign(&campaign.name, &terms)?;
            for (position, spec) in campaign.jobs.iter().enumerate() {
                // A mended problem, such as a folder that is there now, is no reason to ask.
                let stale = stored[position].as_ref().filter(|job| {
                    changes[position].is_some() && edits == Edits::Redo
                        || job.spec.problem.is_some() && job.spec.problem != spec.problem
                });
                stale.map(|job| reset(&store, job.clone(), None)).transpose()?;
                store.list_job(number, [&spec.repo, &spec.task], position, spec)?;
            }
            Ok(None)
        };
        store.atomically(enlisting)?.map_or_else(|| Self::open(fleet.dirs(), &campaign.name), Err)
    }

    /// Has the tasks that `is_named` picks done anew, and so those that started from them. Returns how many it picked.
    pub fn retry(
        &mut self,
        dirs: &Dirs,
        providers: &[String],
        is_named: impl Fn(&Row) -> bool,
    ) -> Result<usize, FleetError> {
        let store = Store::open(dirs)?;
        let picked = store.atomically(|| {
            let now = Self::of(&store, self.campaign.clone())?;
            let (mut picked, mut is_reset) = (0, Vec::new());
            for ((job, row), need) in now.jobs.iter().zip(now.rows()).zip(&now.needs) {
                let is_own = is_named(&row) && row.status != Standing::Running;
                is_reset.push(is_own || need.is_some_and(|at| is_reset[at]) && row.status != Standing::Running);
                if is_reset[is_reset.len() - 1] {
                    reset(&store, job.clone(), Some(if is_own { providers.to_vec() } else { Vec::new() }))?;
                }
                picked += usize::from(is_own);
            }
            Ok(picked)
        })?;
        *self = Self::of(&store, self.campaign.clone())?;
        Ok(picked)
    }
}

/// For each of the file's tasks.
pub(crate) fn stored_jobs(store: &Store, campaign: &Campaign) -> Result<Vec<Option<Job>>, StoreError> {
    let known = store.campaign::<Terms>(&campaign.name)?.map(|known| store.jobs(known.number)).transpose()?;
    let key = |spec: &JobSpec| (spec.repo.clone(), spec.task.clone());
    let mut jobs: HashMap<_, Job> = known.into_iter().flatten().map(|job: Job| (key(&job.spec), job)).collect();
    Ok(campaign.jobs.iter().map(|spec| jobs.remove(&key(spec))).collect())
}

/// For each of the file's tasks that has been begun, what has changed since.
pub(crate) fn changes(campaign: &Campaign, stored: &[Option<Job>]) -> Vec<Option<String>> {
    let mut changes: Vec<Option<String>> = Vec::new();
    for ((spec, job), need) in campaign.jobs.iter().zip(stored).zip(needs(campaign.jobs.iter())) {
        let change = job.as_ref().filter(|job| job.run.is_some()).and_then(|job| {
            let (old, new) = (job.progress.work.as_ref().unwrap_or(&job.spec.work), &spec.work);
            let parts = [
                ("task", old.text != new.text),
                ("script", old.script != new.script),
                ("files", old.files != new.files),
                ("if", old.conditions != new.conditions),
                ("verify", old.verify != new.verify),
                ("tests_may_change", old.tests_may_change != new.tests_may_change),
                ("vars", old.variables != new.variables),
                ("needs", old.needs != new.needs),
                ("base", old.base != new.base),
                ("branch", old.branch != new.branch),
            ];
            let parts: Vec<&str> = parts.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect();
            let inherited = need
                .filter(|at| changes[*at].is_some() || stored[*at].as_ref().is_some_and(|need| has_moved_on(need, job)))
                .map(|_| "what it needs changed".to_owned());
            (!parts.is_empty()).then(|| format!("its {} changed", parts.join(", "))).or(inherited)
        });
        changes.push(change);
    }
    changes
}

/// Whether `need` has another commit now than the one that `job` started from, as after `continue`.
pub(crate) fn has_moved_on(need: &Job, job: &Job) -> bool {
    let commit = need.result.as_ref().and_then(|result| result.commit.as_ref());
    commit.zip(job.progress.base.as_ref()).is_some_and(|(commit, base)| *commit != base.commit)
}

pub(crate) fn needs<'a>(specs: impl Iterator<Item = &'a JobSpec>) -> Vec<Option<usize>> {
    let mut places = HashMap::new();
    let need = |(place, spec): (usize, &'a JobSpec)| {
        places.insert((&spec.repo, &spec.task), place);
        places.get(&(&spec.repo, spec.work.needs.as_ref()?)).copied()
    };
    specs.enumerate().map(need).collect()
}

fn objection(
    changed: Vec<(&Job, &String)>,
    edits: Edits,
    moves_from: Option<Place>,
    stored: &[Option<Job>],
) -> Option<FleetError> {
    let is_under_way = |job: &Job| {
        matches!(
            Row::of(job, None).status,
            Standing::Running | Standing::Ended(Status::Interrupted | Status::Waiting | Status::Unavailable)
        )
    };
    if let Some(earlier) = moves_from.filter(|_| stored.iter().flatten().any(is_under_way)) {
        let fix = format!("finish them with --engine {earlier}");
        return Some(FleetError::refused("some of its tasks are under way on another engine", fix));
    }
    if edits == Edits::Redo && changed.iter().any(|(job, _)| Row::of(job, None).status == Standing::Running) {
        return Some(FleetError::refused("a task that would be done again is running", "stop the campaign first"));
    }
    let (named, reasons): (Vec<String>, HashSet<&String>) =
        changed.iter().map(|(job, why)| (format!("{} ({})", job.spec.repo, job.spec.task), *why)).unzip();
    let mut reasons = Vec::from_iter(reasons.into_iter().map(String::as_str));
    reasons.sort_unstable();
    (edits == Edits::Refuse && !named.is_empty()).then(|| {
        FleetError::refused(
            format!(
                "the campaign was edited, and would redo {} ({}): {}",
                count(named.len(), "task"),
                reasons.join("; "),
                listed(&named, MOST_NAMED)
            ),
            "pass --redo to do them again, or --keep to leave them as they are; `shiftboss fleet retry` redoes only those that failed, and `shiftboss fleet plan` lists them",
        )
    })
}

/// Its last run stays as it is, and its pull request will get the new work.
fn reset(store: &Store, mut job: Job, retry: Option<Vec<String>>) -> Result<(), StoreError> {
    if let Some(run) = job.run.take().map(|id| store.get(&id)).transpose()?.flatten() {
        store.withdraw_approvals(&run)?;
    }
    let Progress { mut replaces, publication, .. } = job.progress;
    replaces.extend(job.result.take().and_then(|result| result.commit));
    job.progress = Progress { replaces, publication, retry, ..Progress::default() };
    store.update_job(&job, None)
}
