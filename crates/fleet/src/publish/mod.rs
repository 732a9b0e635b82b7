//! The only step that pushes. It asks the remote and the forge how things are before each move, so a rerun finishes
//! whatever was cut short.

mod body;
mod forge;

use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;
use serde::Serialize;
use shiftboss_core::{CancellationToken, Dirs, Status};
use shiftboss_store::Lock;

use self::forge::{Forge, Proposal, PullRequest, State};
use crate::books::Books;
use crate::git::{git, remote_branch};
use crate::job::{Base, Job, Publication};
use crate::roster::has_moved_on;
use crate::sources::is_local;
use crate::{Fleet, FleetError, Roster, Row, Standing};

const LOOKS_AT_ONCE: usize = 8;

pub struct Publishing {
    pub draft: bool,
    pub most_open: Option<usize>,
    pub dry_run: bool,
}

#[derive(Debug, Serialize)]
pub struct Published {
    pub repo: String,
    pub task: String,
    pub branch: String,
    pub outcome: Outcome,
    pub url: Option<String>,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Opened,
    Updated,
    Unchanged,
    Merged,
    Closed,
    /// By `--max-open`, or for the task that it needs.
    Held,
    Failed,
}

struct Publisher<'a> {
    name: &'a str,
    books: Books,
    forge: Forge,
    remote: &'a str,
    how: &'a Publishing,
    /// The pull requests of the campaign that are open.
    open: usize,
    /// For each of its branches that has been looked at, where what builds on it is to be merged. `None` if nowhere yet.
    targets: HashMap<(String, String), Option<String>>,
}

struct Candidate<'a> {
    job: &'a Job,
    base: &'a Base,
    branch: String,
    commit: String,
    is_outdated: bool,
}

/// `tell` gets each task that has something to publish.
pub async fn publish(
    fleet: &Arc<Fleet>,
    roster: &Roster,
    how: &Publishing,
    cancel: &CancellationToken,
    mut tell: impl FnMut(Published),
) -> Result<(), FleetError> {
    let (name, settings) = (&roster.campaign.name, &roster.campaign.settings.publish);
    let lock = fleet.dirs().state.join("fleet/publishing").join(Dirs::key_for(name.as_ref()));
    let _alone = Lock::try_take(&lock)?
        .ok_or_else(|| FleetError::refused("it is being published already", "wait for that to end"))?;
    let candidates: Vec<Candidate<'_>> = roster
        .jobs
        .iter()
        .zip(roster.rows())
        .zip(&roster.needs)
        .filter_map(|((job, row), need)| Candidate::of(job, row, need.map(|at| &roster.jobs[at])))
        .collect();
    let (books, remote) = (Books::open(fleet.dirs())?, settings.remote.as_deref().unwrap_or("origin"));
    let mut publisher =
        Publisher { name, books, forge: Forge::new(settings), remote, how, open: 0, targets: HashMap::new() };

    let looks = futures::stream::iter(&candidates).map(|candidate| publisher.look(candidate)).buffered(LOOKS_AT_ONCE);
    let Some(found) = cancel.run_until_cancelled(looks.collect::<Vec<_>>()).await else { return Ok(()) };
    // One that cannot be asked about may be open.
    let is_open = |(candidate, found): &(&Candidate<'_>, &Result<Option<PullRequest>, _>)| match found {
        Ok(found) => found.as_ref().is_some_and(|request| request.state == State::Open),
        Err(_) => candidate.job.progress.publication.url.is_some(),
    };
    publisher.open = candidates.iter().zip(&found).filter(is_open).count();
    // One at a time, as forges ask of those who create much.
    for (candidate, found) in candidates.iter().zip(found) {
        let (spec, mut url) = (&candidate.job.spec, candidate.job.progress.publication.url.clone());
        let Some(done) =
            cancel.run_until_cancelled(async { publisher.publish(candidate, found?, &mut url).await }).await
        else {
            break;
        };
        let (outcome, reason) = done
            .unwrap_or_else(|error| (Outcome::Failed, fleet.engine.scrubber.scrub(&error.to_string()).into_owned()));
        tell(Published {
            repo: spec.repo.clone(),
            task: spec.task.clone(),
            branch: candidate.branch.clone(),
            outcome,
            url,
            reason,
        });
    }
    Ok(())
}

impl<'a> Candidate<'a> {
    fn of(job: &'a Job, row: Row, need: Option<&Job>) -> Option<Self> {
        let is_fit = row.status == Standing::Ended(Status::Verified) || row.accepted;
        Some(Self {
            job,
            base: job.progress.base.as_ref().filter(|_| is_fit)?,
            branch: row.branch?,
            commit: row.commit?,
            is_outdated: need.is_some_and(|need| has_moved_on(need, job)),
        })
    }
}

impl Publisher<'_> {
    fn remote_of(&self, candidate: &Candidate<'_>) -> &str {
        if is_local(&candidate.job.spec.repo) { self.remote } else { "origin" }
    }

    async fn address(&self, candidate: &Candidate<'_>) -> Result<String, FleetError> {
        let remote = self.remote_of(candidate);
        let asked = git(&candidate.base.checkout, &["config", "--get", &format!("remote.{remote}.url")]).await;
        Ok(asked.map_err(|_| format!("it has no remote `{remote}`; `publish.remote` names another"))?)
    }

    async fn look(&self, candidate: &Candidate<'_>) -> Result<Option<PullRequest>, FleetError> {
        let (address, known) = (self.address(candidate).await?, candidate.job.progress.publication.url.as_deref());
        Ok(self.forge.find(&candidate.base.checkout, &address, &candidate.branch, known).await?)
    }

    async fn publish(
        &mut self,
        candidate: &Candidate<'_>,
        found: Option<PullRequest>,
        url: &mut Option<String>,
    ) -> Result<(Outcome, String), FleetError> {
        let Candidate { job, base, branch, .. } = candidate;
        let key = |branch: &String| (job.spec.repo.clone(), branch.clone());
        let is_stacked = job.spec.work.needs.is_some() && self.targets.contains_key(&key(&base.branch));
        let target = if is_stacked { self.targets[&key(&base.branch)].clone() } else { Some(base.branch.clone()) };
        self.targets.insert(key(branch), None);
        *url = found.as_ref().map(|request| request.url.clone()).or(url.take());
        let held = |reason: &str| Ok((Outcome::Held, reason.to_owned()));
        let target = match (found.as_ref().map(|request| request.state), target) {
            (Some(State::Merged), target) => {
                self.targets.insert(key(branch), target);
                return self.remember(job, url, None).await.map(|()| (Outcome::Merged, String::new()));
            }
            (Some(State::Closed), _) => {
                return self
                    .remember(job, url, None)
                    .await
                    .map(|()| (Outcome::Closed, "it is not opened again".into()));
            }
            _ if candidate.is_outdated => {
                return held("the task that it needs has changed since; `fleet run --redo` does it again");
            }
            (_, None) => return held("the task that it needs is not published"),
            (None, _) if self.how.most_open.is_some_and(|most| self.open >= most) => {
                return held("--max-open is reached");
            }
            (_, Some(target)) => target,
        };
        if found.is_none() && !is_stacked {
            self.require_base_pushed(candidate).await?;
        }
        let (was_pushed, remark) = self.push(candidate).await?;
        let (title, body) =
            body::write(self.name, job, &git(&base.checkout, &["log", "-1", "--format=%s", &candidate.commit]).await?);
        let told = blake3::hash(format!("{title}\n{body}").as_bytes()).to_string();
        let outcome = match &found {
            None => Outcome::Opened,
            Some(_) if was_pushed || told != job.progress.publication.told => Outcome::Updated,
            Some(_) => Outcome::Unchanged,
        };
        if !self.how.dry_run && outcome != Outcome::Unchanged {
            let (address, draft) = (self.address(candidate).await?, self.how.draft);
            let proposal = Proposal {
                checkout: &base.checkout,
                address: &address,
                branch,
                target: &target,
                title: &title,
                body: &body,
                draft,
            };
            *url = Some(self.forge.propose(&proposal, found.as_ref()).await?);
            self.remember(job, url, Some(told)).await?;
        }
        self.open += usize::from(found.is_none());
        self.targets.insert(key(branch), Some(branch.clone()));
        Ok((outcome, remark.into()))
    }

    /// Otherwise the pull request would publish commits that the user has kept to themselves.
    async fn require_base_pushed(&self, candidate: &Candidate<'_>) -> Result<(), FleetError> {
        let (Base { checkout, commit, branch }, remote) = (candidate.base, self.remote_of(candidate));
        if branch.is_empty() {
            return Err("it was on no branch when the task began; name one with `base`".to_owned().into());
        }
        let unpushed = || format!("it builds on commits that {remote} does not have on `{branch}`; push those first");
        let (_, tip) = remote_branch(checkout, remote, Some(branch)).await?.ok_or_else(unpushed)?;
        if tip != *commit && is_local(&candidate.job.spec.repo) {
            git(
                checkout,
                &[
                    "fetch",
                    "--quiet",
                    "--no-tags",
                    "--no-write-fetch-head",
                    "--refmap=",
                    "--",
                    remote,
                    &format!("refs/heads/{branch}"),
                ],
            )
            .await?;
            git(checkout, &["merge-base", "--is-ancestor", commit, &tip]).await.map_err(|_| unpushed())?;
        }
        Ok(())
    }

    /// Replaces only a commit that it has pushed itself. Says whether it pushed, and what else there is to say.
    async fn push(&self, candidate: &Candidate<'_>) -> Result<(bool, &'static str), FleetError> {
        let (Candidate { job, base, branch, commit, .. }, remote) = (candidate, self.remote_of(candidate));
        let tip = remote_branch(&base.checkout, remote, Some(branch)).await?.map(|(_, tip)| tip).unwrap_or_default();
        let Publication { pushed, url, .. } = &job.progress.publication;
        let here = git(&base.checkout, &["rev-parse", "--verify", "--quiet", &format!("refs/heads/{branch}")]).await;
        if tip == *commit {
            return Ok((false, ""));
        } else if tip.is_empty() && url.is_some() && pushed.last() == Some(commit) {
            return Ok((false, "its branch has been deleted since, and is not pushed again"));
        } else if here.is_ok_and(|here| here != *commit && here != tip) {
            return Err(format!(
                "the local {branch} is no longer what was verified; push it yourself, or reset it to {commit:.12}"
            )
            .into());
        } else if !tip.is_empty() && !pushed.contains(&tip) {
            return match pushed.last() == Some(commit) {
                true => Ok((false, "someone has changed the branch since, so it is left as it is")),
                false => {
                    Err(format!("{remote} has commits on {branch} that are not this campaign's, so nothing was pushed")
                        .into())
                }
            };
        }
        if !self.how.dry_run {
            let noted = commit.clone();
            self.books
                .amend(job.number, |job| {
                    (!job.is_taken).then(|| job.progress.publication.pushed.push(noted)).map(|()| false)
                })
                .await?;
            let (lease, update) =
                (format!("--force-with-lease=refs/heads/{branch}:{tip}"), format!("{commit}:refs/heads/{branch}"));
            git(
                &base.checkout,
                &["push", "--quiet", "--no-follow-tags", "--no-recurse-submodules", &lease, "--", remote, &update],
            )
            .await?;
        }
        Ok((true, ""))
    }

    async fn remember(&self, job: &Job, url: &Option<String>, told: Option<String>) -> Result<(), FleetError> {
        let (url, is_dry) = (url.clone(), self.how.dry_run);
        let change = move |job: &mut Job| {
            let publication = &mut job.progress.publication;
            (publication.url, publication.told) = (url, told.unwrap_or(publication.told.clone()));
            (!job.is_taken && !is_dry).then_some(false)
        };
        Ok(self.books.amend(job.number, change).await.map(drop)?)
    }
}
