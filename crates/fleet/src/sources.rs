//! The repository that a task works in: the user's own, or a shallow clone that all campaigns share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use shiftboss_config::JobSpec;
use shiftboss_core::Dirs;
use shiftboss_store::Lock;
use shiftboss_tools::{blocking, lock};
use tokio::sync::{OnceCell, Semaphore};

use crate::FleetError;
use crate::git::{git, remote_branch};
use crate::job::Base;

const CLONES_AT_ONCE: usize = 8;

/// Each is looked at, or fetched, once.
pub struct Sources {
    dirs: Dirs,
    known: Mutex<HashMap<RepoAndBranch, Arc<OnceCell<Found>>>>,
    cloning: Semaphore,
}

type RepoAndBranch = (String, Option<String>);
type Found = Result<Arc<Source>, String>;

pub struct Source {
    pub base: Base,
    /// With their commits.
    branches: Vec<(String, String)>,
}

pub fn clones(dirs: &Dirs) -> PathBuf {
    dirs.state.join("fleet/clones")
}

/// A bare repository has no files to route by or to copy from, so it is cloned too.
pub fn is_local(repo: &str) -> bool {
    !shiftboss_config::is_url(repo) && Path::new(repo).join(".git").exists()
}

pub fn checkout_of(dirs: &Dirs, spec: &JobSpec) -> PathBuf {
    if is_local(&spec.repo) {
        return spec.repo.clone().into();
    }
    let name = shiftboss_config::repository_name(&spec.repo);
    clones(dirs).join(Dirs::key_for(spec.repo.as_ref())).join(if name.trim_matches('.').is_empty() {
        "repo"
    } else {
        name
    })
}

pub fn no_branch(branch: Option<&str>) -> String {
    branch.map_or("it has no commit".into(), |branch| format!("it has no branch `{branch}`"))
}

impl Source {
    /// It is better known before a model has been paid.
    pub fn require_free(&self, branch: &str, own_commits: &[String]) -> Result<(), FleetError> {
        let is_above = |folder: &str, name: &str| name.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'));
        let is_in_the_way = |(name, commit): &&(String, String)| {
            name == branch && !own_commits.contains(commit) || is_above(name, branch) || is_above(branch, name)
        };
        match self.branches.iter().find(is_in_the_way) {
            _ if self.base.branch == branch => {
                Err(FleetError::refused(format!("it has {branch} checked out"), "switch back, or name a `base`"))
            }
            Some((name, _)) => Err(FleetError::refused(
                format!("its branch {name} is in the way, and has commits that are not this campaign's"),
                "delete or rename that branch, or give the campaign another `branch`",
            )),
            None => Ok(()),
        }
    }
}

impl Sources {
    pub fn new(dirs: &Dirs) -> Self {
        Self { dirs: dirs.clone(), known: Mutex::default(), cloning: Semaphore::new(CLONES_AT_ONCE) }
    }

    pub async fn of(&self, spec: &JobSpec) -> Found {
        let cell = lock(&self.known).entry((spec.repo.clone(), spec.work.base.clone())).or_default().clone();
        cell.get_or_init(|| self.find(spec)).await.clone()
    }

    async fn find(&self, spec: &JobSpec) -> Found {
        let (checkout, wanted) = (checkout_of(&self.dirs, spec), spec.work.base.as_deref());
        let fetched = match is_local(&spec.repo) {
            true => None,
            false => Some(self.fetch(&spec.repo, wanted, &checkout).await?),
        };
        let checkout = checkout.canonicalize().map_err(|error| error.to_string())?;
        let folder = checkout.clone();
        let mut branches =
            blocking(move || shiftboss_store::branches(&folder)).await.map_err(|error| error.to_string())?;
        let head = Some(branches.remove(0)).filter(|(_, commit)| !commit.is_empty());
        let named = |wanted| branches.iter().find(|(name, _)| name == wanted).cloned();
        let (branch, commit) = fetched.or_else(|| wanted.map_or(head, named)).ok_or_else(|| no_branch(wanted))?;
        Ok(Source { base: Base { checkout, commit, branch }, branches }.into())
    }

    /// Each step can be taken again, so a kill leaves nothing to mend.
    async fn fetch(&self, url: &str, wanted: Option<&str>, checkout: &Path) -> Result<(String, String), String> {
        let (_place, folder) = (self.cloning.acquire().await, checkout.to_owned());
        let taking = move || Dirs::create_private(&folder).and_then(|()| Lock::take(&folder.with_file_name(".lock")));
        let _alone = blocking(taking).await.map_err(|error| error.to_string())?;
        for stale in ["index", "shallow", "config", "HEAD"] {
            let _ = std::fs::remove_file(checkout.join(format!(".git/{stale}.lock")));
        }
        git(checkout, &["init", "--quiet"]).await?;
        git(checkout, &["config", "--", "remote.origin.url", url]).await?;
        let (branch, _) = remote_branch(checkout, "origin", wanted).await?.ok_or_else(|| no_branch(wanted))?;
        let tracking = format!("refs/remotes/origin/{branch}");
        git(
            checkout,
            &["fetch", "--quiet", "--no-tags", "--depth=1", "origin", &format!("+refs/heads/{branch}:{tracking}")],
        )
        .await?;
        git(checkout, &["checkout", "--quiet", "--force", "--detach", &tracking]).await?;
        if checkout.join(".gitmodules").exists() {
            git(checkout, &["submodule", "update", "--quiet", "--init", "--recursive", "--force"]).await?;
        }
        Ok((branch, git(checkout, &["rev-parse", "HEAD"]).await?))
    }
}
