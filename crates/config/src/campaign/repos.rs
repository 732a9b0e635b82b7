//! From the entries of `repos` to repositories. One that is missing is that repository's problem, not the file's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use url::Url;

use super::file::{Items, RepoEntry};
use super::template::{self, Variables};
use super::{MOST_JOBS, list};
use crate::ConfigError;
use crate::source::Source;
use crate::values::Shape;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Repo {
    pub place: String,
    pub variables: Variables,
    pub labels: Vec<String>,
    pub base: Option<String>,
    pub problem: Option<String>,
}

struct Gathered<'a> {
    repos: Vec<Repo>,
    /// Where each is in `repos`, by what stays the same however it is written.
    seen: HashMap<String, usize>,
    home: &'a Path,
    warnings: &'a mut Vec<String>,
}

pub fn repository_name(place: &str) -> &str {
    let place = place.trim_end_matches('/');
    place.rsplit(['/', ':']).next().unwrap_or(place).trim_end_matches(".git")
}

/// As git tells them apart: a colon before the first slash.
pub fn is_url(place: &str) -> bool {
    place.split('/').next().is_some_and(|first| first.contains(':'))
}

pub fn read(
    items: &Items<RepoEntry>,
    (folder, home): (&Path, &Path),
    warnings: &mut Vec<String>,
) -> Result<Vec<Repo>, ConfigError> {
    let mut all = Gathered { repos: Vec::new(), seen: HashMap::new(), home, warnings };
    for item in &items.0 {
        let line = item.defined.line();
        let repo = match &item.value {
            Shape::Nothing => continue,
            Shape::Scalar(place) => Repo { place: place.trim().to_owned(), ..Repo::default() },
            Shape::Items(_) => {
                return Err(ConfigError::at(line, "expected a repository here, and not a list in a list"));
            }
            Shape::Map(entry) => Repo {
                place: entry.repo.get()?.ok_or_else(|| ConfigError::at(line, "this entry has no `repo:`"))?,
                variables: template::variables(&entry.vars)?,
                labels: entry.labels.get()?,
                base: entry.base.get()?,
                problem: None,
            },
        };
        let path = Source::path(&repo.place, folder, home);
        if !is_url(&repo.place) && path.is_file() {
            for (line, row) in list::read(&path)? {
                let listed = Repo {
                    variables: repo.variables.clone().into_iter().chain(row.variables).collect(),
                    labels: [&repo.labels[..], &row.labels].concat(),
                    base: row.base.or(repo.base.clone()),
                    ..row
                };
                all.add(listed, &path.with_file_name(""))
                    .map_err(|cause| ConfigError::at(line, cause).in_file(&path))?;
            }
        } else {
            all.add(repo, folder).map_err(|cause| ConfigError::at(line, cause))?;
        }
    }
    match all.repos.is_empty() {
        true => {
            Err(ConfigError::new("it names no repository").with_hint("list paths, globs or git URLs under `repos:`"))
        }
        false => Ok(all.repos),
    }
}

impl Gathered<'_> {
    fn add(&mut self, repo: Repo, folder: &Path) -> Result<(), String> {
        if is_url(&repo.place) {
            let has_credential =
                |url: Url| url.password().is_some() || url.scheme().starts_with("http") && url.username().len() > 30;
            if Url::parse(&repo.place).is_ok_and(has_credential) {
                return Err("the address holds a credential; leave that to git's credential helper".into());
            }
            return self.keep(repo);
        }
        let path = Source::path(&repo.place, folder, self.home);
        if path.exists() || !repo.place.contains(['*', '?', '[']) {
            return self.keep(at(&path, repo));
        }
        let matches: Vec<PathBuf> = Source::glob(&repo.place, folder, self.home)?
            .filter(|path| is_repository(path))
            .take(MOST_JOBS + 1)
            .collect();
        if matches.is_empty() {
            return Err(format!("no git repository matches `{}`", repo.place));
        }
        matches.iter().try_for_each(|path| self.keep(at(path, repo.clone())))
    }

    /// An entry that says more of a repository wins over one that only names it, as a glob does.
    fn keep(&mut self, repo: Repo) -> Result<(), String> {
        let is_bare =
            |repo: &Repo| *repo == Repo { place: repo.place.clone(), problem: repo.problem.clone(), ..Repo::default() };
        let key = identity(&repo.place);
        let Some(earlier) = self.seen.get(&key).map(|at| &mut self.repos[*at]) else {
            self.seen.insert(key, self.repos.len());
            self.repos.push(repo);
            return if self.repos.len() > MOST_JOBS {
                Err(format!("there are over {MOST_JOBS} repositories"))
            } else {
                Ok(())
            };
        };
        let repo = Repo { place: earlier.place.clone(), ..repo };
        match (is_bare(earlier), is_bare(&repo)) {
            _ if *earlier == repo => self.warnings.push(format!("{} is listed again, and counts once", repo.place)),
            (true, _) => *earlier = repo,
            (_, true) => {}
            _ => return Err(format!("{} is listed twice with different settings; keep one", repo.place)),
        }
        Ok(())
    }
}

/// One that has no checkout is cloned.
fn at(path: &Path, repo: Repo) -> Repo {
    let real = path.canonicalize().unwrap_or_else(|_| path.components().collect());
    let problem = match real.to_str() {
        None => Some("its path is not UTF-8".into()),
        Some(_) if !real.exists() => Some("there is no such folder; a remote repository needs its whole URL".into()),
        Some(_) if !is_repository(&real) => Some("it is not the top folder of a git repository".into()),
        Some(_) => None,
    };
    Repo { place: real.to_string_lossy().into_owned(), problem, ..repo }
}

fn is_repository(path: &Path) -> bool {
    path.join(".git").exists() || path.join("HEAD").is_file() && path.join("objects").is_dir()
}

/// `git@host:a/b.git` and `https://host/a/b` are one repository, and would get two pull requests.
fn identity(place: &str) -> String {
    if !is_url(place) {
        return place.to_owned();
    }
    let rest = place.split_once("://").map_or_else(|| place.replacen(':', "/", 1), |(_, rest)| rest.to_owned());
    let (host, path) = rest.split_once('/').unwrap_or((&rest, ""));
    let host = host.rsplit('@').next().unwrap_or(host).to_lowercase();
    format!("{host}/{}", if host.is_empty() { path } else { path.trim_end_matches('/').trim_end_matches(".git") })
}
