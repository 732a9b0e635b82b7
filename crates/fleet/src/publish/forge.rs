//! Pull requests, through `gh` or a command of the user's.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use shiftboss_config::PublishSettings;
use tokio::process::Command;
use url::Url;

use crate::git::{as_user, output};

pub enum Forge {
    Gh,
    /// It runs in the campaign's folder, so that it never starts a file of the repository's.
    Command {
        line: String,
        folder: PathBuf,
    },
}

#[derive(Debug, Deserialize)]
pub struct PullRequest {
    pub url: String,
    pub state: State,
    /// Someone's fork can have a branch of the same name.
    #[serde(default, rename = "isCrossRepository")]
    is_from_a_fork: bool,
}

/// The first is the one that counts, if a branch has had several.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum State {
    Open,
    Merged,
    Closed,
}

pub struct Proposal<'a> {
    pub checkout: &'a Path,
    /// The remote's.
    pub address: &'a str,
    pub branch: &'a str,
    pub target: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub draft: bool,
}

impl Forge {
    pub fn new(PublishSettings { command, folder, .. }: &PublishSettings) -> Self {
        command.clone().map_or(Self::Gh, |line| Self::Command { line, folder: folder.clone() })
    }

    /// A command cannot be asked, so one that it has `known` of is taken to be open.
    pub async fn find(
        &self,
        checkout: &Path,
        address: &str,
        branch: &str,
        known: Option<&str>,
    ) -> Result<Option<PullRequest>, String> {
        if let Self::Command { .. } = self {
            return Ok(known.map(|url| PullRequest { url: url.into(), state: State::Open, is_from_a_fork: false }));
        }
        let mut listing = gh(checkout, address, "list");
        listing.args(["--head", branch, "--state", "all", "--json", "url,state,isCrossRepository"]);
        let listed: Vec<PullRequest> = serde_json::from_str(&output(&mut listing, "gh pr list", "").await?)
            .map_err(|error| format!("the answer of gh pr list cannot be read: {error}"))?;
        Ok(listed.into_iter().filter(|request| !request.is_from_a_fork).min_by_key(|request| request.state))
    }

    /// Returns its address.
    pub async fn propose(&self, proposal: &Proposal<'_>, open: Option<&PullRequest>) -> Result<String, String> {
        let Proposal { checkout, address, branch, target, title, body, draft } = *proposal;
        let said = match (self, open) {
            (Self::Gh, None) => {
                let mut creating = gh(checkout, address, "create");
                creating
                    .args(["--head", branch, "--base", target, "--title", title, "--body-file", "-"])
                    .args(draft.then_some("--draft"));
                output(&mut creating, "gh pr create", body).await?
            }
            // Not `gh pr edit`, which in older versions asks GitHub for classic projects, and fails now that they are gone.
            (Self::Gh, Some(PullRequest { url, .. })) => {
                let page = Url::parse(url).map_err(|error| format!("{url} is no pull request: {error}"))?;
                let (mut editing, path) =
                    (as_user("gh", checkout), page.path().rsplit_once("/pull/").unwrap_or_default());
                editing.args(["api", "--hostname", page.host_str().unwrap_or_default(), "--method", "PATCH"]);
                editing.args(["--raw-field", &format!("title={title}"), "--raw-field", &format!("body={body}")]);
                editing.arg(format!("repos{}/pulls/{}", path.0, path.1));
                output(&mut editing, "gh api", "").await?;
                url.clone()
            }
            (Self::Command { line, folder }, _) => {
                let mut command = as_user("sh", folder);
                command.args(["-c", line]).env("SHIFTBOSS_CHECKOUT", checkout).envs([
                    ("SHIFTBOSS_REMOTE", address),
                    ("SHIFTBOSS_BRANCH", branch),
                    ("SHIFTBOSS_BASE", target),
                    ("SHIFTBOSS_TITLE", title),
                    ("SHIFTBOSS_DRAFT", if draft { "1" } else { "" }),
                    ("SHIFTBOSS_PULL_REQUEST", open.map_or("", |request| &request.url)),
                ]);
                output(&mut command, "`publish.command`", body).await?
            }
        };
        Ok(said.lines().last().map(str::trim).or(open.map(|request| request.url.as_str())).unwrap_or(branch).to_owned())
    }
}

/// Left to itself, gh would pick an `upstream` remote before the one that was pushed to.
fn gh(checkout: &Path, address: &str, verb: &str) -> Command {
    let mut command = as_user("gh", checkout);
    command.args(["pr", verb]);
    let has_host = shiftboss_config::is_url(address) && !address.starts_with("file:");
    command.args(has_host.then(|| format!("--repo={}", repository(address))));
    command
}

/// `HOST/OWNER/NAME`, without a user's name or token.
fn repository(address: &str) -> String {
    let url =
        if address.contains("://") { address.to_owned() } else { format!("ssh://{}", address.replacen(':', "/", 1)) };
    let named = |url: Url| {
        format!("{}{}", url.host_str().unwrap_or_default(), url.path().trim_end_matches('/').trim_end_matches(".git"))
    };
    Url::parse(&url).map(named).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_of_an_address_names_the_same_repository() {
        for address in [
            "git@example.com:acme/web.git",
            "ssh://git@example.com:22/acme/web",
            "https://x:made-up@example.com/acme/web.git/",
        ] {
            assert_eq!(super::repository(address), "example.com/acme/web");
        }
    }
}
