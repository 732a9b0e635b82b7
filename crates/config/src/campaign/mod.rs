//! A campaign file: which tasks are to be done in which repositories.

mod attachments;
mod file;
mod list;
mod order;
mod repos;
mod template;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub use attachments::{Attachments, FILES_VARIABLE};
pub use repos::{is_url, repository_name};
use serde::{Deserialize, Serialize};

use self::file::{CampaignFile, TaskEntry};
use self::order::in_order;
use self::repos::Repo;
use self::template::{Template, Variables};
use crate::source::Source;
use crate::values::{List, Shape};
use crate::{Config, ConfigError};

const MOST_JOBS: usize = 100_000;
const MOST_TASKS: usize = 1000;
const MOST_BYTES: usize = 200 << 20;
const LONGEST_NAME: usize = 100;

pub struct Campaign {
    pub name: String,
    /// A real path.
    pub file: PathBuf,
    /// By repository, and each after the one that it needs.
    pub jobs: Vec<JobSpec>,
    /// By their hashes.
    pub attachments: BTreeMap<String, Attachments>,
    pub publish: PublishSettings,
    pub warnings: Vec<String>,
}

/// One task in one repository. It is stored, so a field may only be added, with a default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobSpec {
    /// A real path, or an address to clone.
    pub repo: String,
    pub task: String,
    pub work: Work,
    pub providers: Vec<String>,
    pub model: Option<String>,
    pub labels: Vec<String>,
    /// The pull request's.
    pub title: Option<String>,
    /// Why it cannot be done in this repository.
    pub problem: Option<String>,
}

/// All that the result depends on. If any of it changes, the task has to be done again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub text: Option<String>,
    pub script: Option<String>,
    pub conditions: Vec<String>,
    pub verify: Vec<String>,
    pub tests_may_change: bool,
    pub variables: Variables,
    /// The hash of its attachments.
    pub files: Option<String>,
    pub needs: Option<String>,
    /// The branch to start from, if not the current one.
    pub base: Option<String>,
    pub branch: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PublishSettings {
    pub remote: Option<String>,
    /// Instead of `gh`.
    pub command: Option<String>,
    /// The campaign file's.
    pub folder: PathBuf,
}

/// A task before its variables are filled in.
struct Draft {
    spec: JobSpec,
    line: u64,
    needs: Vec<(String, u64)>,
}

impl Campaign {
    /// `config` knows the providers.
    pub fn load(path: &Path, home: &Path, config: &Config) -> Result<Self, ConfigError> {
        let source = Source::read(path)?.ok_or_else(|| ConfigError::new("there is no such file").in_file(path))?;
        let folder = path.canonicalize().unwrap_or_default().with_file_name("");
        let loaded = source.parse().and_then(|file| Self::of(file, path, (&folder, home), config));
        loaded.map_err(|error| if error.file.is_none() { error.in_file(path) } else { error })
    }

    fn of(file: CampaignFile, path: &Path, places: (&Path, &Path), config: &Config) -> Result<Self, ConfigError> {
        let name = file.name.get()?.unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into());
        check_name(&name, file.name.value().map_or(1, |value| value.line))?;
        let mut attachments = BTreeMap::new();
        let drafts = in_order(drafts(&file, &name, places, config, &mut attachments)?)?;
        let mut warnings = Vec::new();
        let repos = repos::read(&file.repos, places, &mut warnings)?;
        if repos.len().saturating_mul(drafts.len()) > MOST_JOBS {
            return Err(
                ConfigError::new(format!("it has over {MOST_JOBS} tasks in all")).with_hint("split the campaign")
            );
        }
        let shared = template::variables(&file.vars)?;
        let mut template = Template::new(repos.iter().map(|repo| &repo.variables).chain([&shared]), MOST_BYTES);
        let mut jobs = Vec::new();
        for repo in &repos {
            for draft in &drafts {
                jobs.push(job(draft, repo, &shared, &mut template)?);
            }
        }
        warnings.extend(template.warnings());
        let publish = file.publish.unwrap_or_default();
        let publish =
            PublishSettings { remote: publish.remote.get()?, command: publish.command.get()?, folder: places.0.into() };
        Ok(Self { name, file: path.canonicalize().unwrap_or_default(), jobs, attachments, publish, warnings })
    }
}

/// The JSON Schema of a campaign file, for editors.
pub fn campaign_schema() -> serde_json::Value {
    schemars::schema_for!(CampaignFile).to_value()
}

fn drafts(
    file: &CampaignFile,
    name: &str,
    places: (&Path, &Path),
    config: &Config,
    all_attachments: &mut BTreeMap<String, Attachments>,
) -> Result<Vec<Draft>, ConfigError> {
    let (top, branch) = (file.task_entry(), file.branch.get()?.unwrap_or_else(|| format!("shiftboss/{}", slug(name))));
    if branch.split('/').any(|part| part.is_empty() || slug(part) != part) {
        let line = file.branch.value().map_or(1, |value| value.line);
        return Err(ConfigError::at(line, "a branch's name takes letters, digits, `-`, `_`, `.` and `/`"));
    }
    let listed = file.tasks();
    if let Some(value) = top.task.value().or(top.script.value()).filter(|_| !listed.is_empty()) {
        return Err(ConfigError::at(value.line, "with `tasks`, each `task` and `script` belongs in that list"));
    }
    let (blank, is_single) = (TaskEntry::default(), listed.is_empty());
    let entries: Vec<(&TaskEntry, u64)> =
        if is_single { vec![(&top, 1)] } else { listed.iter().map(|(entry, line)| (entry, *line)).collect() };
    let (shared, mut drafts) = (if is_single { &blank } else { &top }, Vec::<Draft>::new());
    if let Some((_, line)) = entries.get(MOST_TASKS) {
        return Err(
            ConfigError::at(*line, format!("`tasks` has over {MOST_TASKS} entries")).with_hint("split the campaign")
        );
    }
    let mut ids = BTreeSet::new();
    for (number, (entry, line)) in entries.into_iter().enumerate() {
        let id = entry.id.get()?.unwrap_or_else(|| (number + 1).to_string());
        check_name(&id, line)?;
        if !ids.insert(slug(&id).to_lowercase()) {
            return Err(ConfigError::at(line, format!("two tasks have the id `{id}`")));
        }
        let (text, needs) = (entry.task.get()?, entry.needs.0.iter().map(|need| Ok((need.get()?, need.line))));
        let needs = needs.collect::<Result<Vec<_>, ConfigError>>()?;
        if text.is_none() && entry.script.value().is_none() {
            return Err(ConfigError::at(line, "there is nothing to do here").with_hint("add `task:` or `script:`"));
        }
        let mut attachments = Attachments::named([&shared.files, &entry.files], places)?;
        // A later task's files are no longer those that the campaign's `if` asks about.
        let conditions = [needs.is_empty().then_some(&shared.r#if), Some(&entry.r#if)];
        let conditions = conditions.into_iter().flatten().filter_map(|given| given.value());
        let work = Work {
            conditions: conditions.map(|value| attachments.take_from(value, places)).collect::<Result<_, _>>()?,
            script: entry.script.value().map(|value| attachments.take_from(value, places)).transpose()?,
            verify: either(&entry.verify, &shared.verify).get()?,
            tests_may_change: entry.tests_may_change.get()?.or(shared.tests_may_change.get()?).unwrap_or_default(),
            files: attachments.hash().inspect(|hash| drop(all_attachments.insert(hash.clone(), attachments))),
            branch: if is_single { branch.clone() } else { format!("{branch}-{}", slug(&id)) },
            base: file.base.get()?,
            text,
            ..Work::default()
        };
        let spec = JobSpec {
            task: id,
            work,
            providers: config.provider_names(either(&entry.provider, &shared.provider))?,
            model: entry.model.get()?.or(shared.model.get()?),
            labels: [shared.labels.get()?, entry.labels.get()?].concat(),
            title: entry.title.get()?.or(shared.title.get()?),
            ..JobSpec::default()
        };
        drafts.push(Draft { spec, line, needs });
    }
    Ok(drafts)
}

fn job(draft: &Draft, repo: &Repo, shared: &Variables, template: &mut Template) -> Result<JobSpec, ConfigError> {
    let mut spec = JobSpec { repo: repo.place.clone(), ..draft.spec.clone() };
    let (work, own) = (&mut spec.work, [("repo".to_owned(), repository_name(&repo.place).to_owned())]);
    work.variables = own.into_iter().chain(shared.clone()).collect();
    for (name, value) in &repo.variables {
        // A table's column may be spelled otherwise than the campaign's variable.
        work.variables
            .iter_mut()
            .filter(|(known, _)| known.eq_ignore_ascii_case(name))
            .for_each(|(_, known)| known.clone_from(value));
        work.variables.insert(name.clone(), value.clone());
    }
    work.base = repo.base.clone().or(work.base.take());
    spec.labels.extend(repo.labels.iter().cloned());
    let commands = work.script.iter_mut().chain(&mut work.conditions).chain(&mut work.verify).map(|line| (line, true));
    let mut problem = None;
    for (text, is_command) in commands.chain(work.text.iter_mut().chain(&mut spec.title).map(|text| (text, false))) {
        problem = problem.or(template
            .fill(text, &work.variables, is_command)
            .map_err(|cause| ConfigError::at(draft.line, cause))?);
    }
    Ok(JobSpec { problem: repo.problem.clone().or(problem), ..spec })
}

fn either<'a>(own: &'a List<String>, shared: &'a List<String>) -> &'a List<String> {
    if own.0.is_empty() { shared } else { own }
}

fn check_name(name: &str, line: u64) -> Result<(), ConfigError> {
    match name.len() <= LONGEST_NAME && !slug(name).is_empty() && !name.contains(char::is_control) {
        true => Ok(()),
        false => Err(ConfigError::at(
            line,
            format!("a name is one line of up to {LONGEST_NAME} bytes, with a letter or digit"),
        )),
    }
}

/// What git takes as part of a branch's name.
fn slug(name: &str) -> String {
    let is_accent = |letter| ('\u{300}'..='\u{36f}').contains(&letter);
    let words = name.split(|letter: char| !letter.is_alphanumeric() && !is_accent(letter) && !"._".contains(letter));
    let words = words.map(|word| word.trim_matches('.').trim_end_matches(".lock").replace("..", "_"));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

impl CampaignFile {
    /// Each with its line. Plain text stands for `task`.
    fn tasks(&self) -> Vec<(TaskEntry, u64)> {
        let entry = |item: &file::Item<TaskEntry>| match &item.value {
            Shape::Map(entry) => Some((entry.clone(), item.defined.line())),
            Shape::Scalar(text) => Some((TaskEntry::saying(text, item.defined.line()), item.defined.line())),
            Shape::Nothing => None,
            Shape::Items(_) => Some((TaskEntry::default(), item.defined.line())),
        };
        self.tasks.0.iter().filter_map(entry).collect()
    }
}
