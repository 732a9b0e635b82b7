//! The keys of a campaign file. The comments here become the schema's descriptions.

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use crate::values::{Entries, List, Optional, Shape};

/// Tasks to do in many repositories.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "shiftboss campaign")]
pub struct CampaignFile {
    /// What `fleet status` and the branches call it. Default: the file's name.
    pub name: Optional<String>,
    /// Paths, globs, git URLs, and files that list them.
    #[schemars(with = "Option<OneOrMany<RepoEntry>>")]
    pub repos: Items<RepoEntry>,
    /// What the agent is to do.
    pub task: Optional<String>,
    /// Instead of `task`: several, each with its own branch.
    #[schemars(with = "Option<OneOrMany<TaskEntry>>")]
    pub tasks: Items<TaskEntry>,
    /// A command. Repositories in which it fails are skipped.
    pub r#if: Optional<String>,
    /// A command that is tried first. No model is called if it is enough.
    pub script: Optional<String>,
    /// The checks that decide. Default: each project's own.
    pub verify: List<String>,
    /// The tasks are meant to change existing tests. Default: false.
    pub tests_may_change: Optional<bool>,
    /// For the routes to match.
    pub labels: List<String>,
    /// Providers in order of preference, instead of the routes.
    pub provider: List<String>,
    /// The model to ask for.
    pub model: Optional<String>,
    /// Values for `{{name}}` in the texts, which commands also get as variables.
    pub vars: Option<Entries<Optional<String>>>,
    /// Files beside this one, which commands find in `$SHIFTBOSS_FILES`.
    pub files: List<String>,
    /// The branch to start from. Default: the current one, or a URL's default.
    pub base: Optional<String>,
    /// The branch for the result. Default: shiftboss/NAME.
    pub branch: Optional<String>,
    /// The pull request's. Default: the commit's subject.
    pub title: Optional<String>,
    /// How `fleet publish` opens pull requests.
    pub publish: Option<PublishEntry>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TaskEntry {
    /// For `needs`, and the end of its branch's name. Default: its number in the list.
    pub id: Optional<String>,
    /// What the agent is to do.
    #[serde(alias = "prompt")]
    pub task: Optional<String>,
    /// The task whose result it starts from.
    pub needs: List<String>,
    /// A command. Where it fails, this task and those that need it are skipped.
    pub r#if: Optional<String>,
    /// A command that is tried first.
    pub script: Optional<String>,
    /// Instead of the campaign's.
    pub verify: List<String>,
    /// Instead of the campaign's.
    pub tests_may_change: Optional<bool>,
    /// Besides the campaign's.
    #[serde(alias = "label")]
    pub labels: List<String>,
    /// Instead of the campaign's.
    pub provider: List<String>,
    /// Instead of the campaign's.
    pub model: Optional<String>,
    /// Besides the campaign's.
    pub files: List<String>,
    /// Instead of the campaign's.
    pub title: Optional<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RepoEntry {
    /// A path, a glob, a git URL or a list file.
    #[serde(alias = "path", alias = "url")]
    pub repo: Optional<String>,
    /// Laid over the campaign's.
    pub vars: Option<Entries<Optional<String>>>,
    /// Besides the tasks'.
    pub labels: List<String>,
    /// Instead of the campaign's.
    pub base: Optional<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PublishEntry {
    /// The remote of a local repository to push to. Default: origin.
    pub remote: Optional<String>,
    /// Opens or updates one pull request, for a forge other than GitHub.
    pub command: Optional<String>,
}

/// Text or a mapping.
pub type Item<Map> = Spanned<Shape<IgnoredAny, Map>>;

/// A list of items, or a single one.
pub struct Items<Map>(pub Vec<Item<Map>>);

#[derive(JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
#[expect(dead_code, reason = "it only describes the file")]
enum OneOrMany<Map> {
    Text(String),
    Map(Map),
    List(Vec<OneOrManyItem<Map>>),
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
#[expect(dead_code, reason = "it only describes the file")]
enum OneOrManyItem<Map> {
    Text(String),
    Map(Map),
}

impl<'de, Map: Deserialize<'de>> Deserialize<'de> for Items<Map> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, defined, referenced, .. } = Spanned::<Shape<Item<Map>, Map>>::deserialize(deserializer)?;
        Ok(Self(match value {
            Shape::Nothing => Vec::new(),
            Shape::Items(items) => items,
            Shape::Scalar(text) => vec![Spanned::new(Shape::Scalar(text), referenced, defined)],
            Shape::Map(map) => vec![Spanned::new(Shape::Map(map), referenced, defined)],
        }))
    }
}

impl<Map> Default for Items<Map> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl TaskEntry {
    pub fn saying(text: &str, line: u64) -> Self {
        Self { task: Optional::given(text, line), ..Self::default() }
    }
}

impl CampaignFile {
    /// The keys that a task has too.
    pub fn task_entry(&self) -> TaskEntry {
        TaskEntry {
            task: self.task.clone(),
            r#if: self.r#if.clone(),
            script: self.script.clone(),
            verify: self.verify.clone(),
            tests_may_change: self.tests_may_change.clone(),
            labels: self.labels.clone(),
            provider: self.provider.clone(),
            model: self.model.clone(),
            files: self.files.clone(),
            title: self.title.clone(),
            ..TaskEntry::default()
        }
    }
}
