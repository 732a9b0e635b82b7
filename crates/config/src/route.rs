//! Which providers get a task.

use std::cell::LazyCell;
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use regex::Regex;
use shiftboss_core::Level;

use crate::error::unknown;
use crate::file::{RouteEntry, WhenEntry};
use crate::source::Source;
use crate::values::{List, Value};
use crate::{Config, ConfigError, Loader, Provider};

/// An empty list is no condition; otherwise one of its items must match.
#[derive(Debug, Clone)]
pub(crate) struct Route {
    labels: Vec<String>,
    repos: Vec<GlobMatcher>,
    tasks: Vec<Regex>,
    languages: Vec<&'static str>,
    providers: Vec<String>,
    level: Option<Level>,
    line: u64,
}

pub struct RouteRequest<'a> {
    /// From `--provider`, which wins over the routes.
    pub providers: &'a [String],
    pub labels: &'a [String],
    pub workspace: &'a Path,
    pub task: &'a str,
    /// Finds the workspace's main language. Called only if a route asks.
    pub language: &'a dyn Fn() -> Option<&'static str>,
}

#[derive(Debug, Clone)]
pub struct Choice {
    /// In order of preference, and never empty.
    pub providers: Vec<Provider>,
    pub reason: String,
    /// Nobody named these, so one that is not set up is no news.
    pub automatic: bool,
    /// The user put them in this order, so one may take over what another did not manage.
    pub is_ranked: bool,
    /// The least that a provider must offer.
    pub level: Option<Level>,
}

impl Choice {
    /// A model that the user asks for is meant for the first provider, and for those that reach the same server alike.
    pub fn model_for<'a>(&self, provider: &Provider, asked: Option<&'a str>) -> Option<&'a str> {
        let [first, this] = [&self.providers[0], provider]
            .map(|Provider { settings, .. }| (settings.kind, settings.api, &settings.base_url));
        asked.filter(|_| !self.is_ranked || first == this)
    }
}

impl Config {
    pub fn choose(&self, request: &RouteRequest<'_>) -> Result<Choice, ConfigError> {
        let language = LazyCell::new(request.language);
        let matches = |route: &&Route| {
            holds(&route.labels, |label| request.labels.iter().any(|given| given.eq_ignore_ascii_case(label)))
                && holds(&route.repos, |repo| repo.is_match(request.workspace))
                && holds(&route.tasks, |task| task.is_match(request.task))
                && holds(&route.languages, |wanted| *language == Some(wanted))
        };
        let (names, reason, level) = if !request.providers.is_empty() {
            (request.providers, "named with --provider".to_owned(), None)
        } else if let Some(route) = self.routes.iter().find(matches) {
            (&route.providers[..], format!("the route on line {}", route.line), route.level)
        } else if !self.default_providers.is_empty() {
            (&self.default_providers[..], "the configured provider".to_owned(), None)
        } else {
            // Someone who set up only a local model does not expect the code to go elsewhere when it is down.
            let any_configured = self.providers.iter().any(|provider| provider.configured);
            let providers = self.providers.iter().filter(|provider| provider.configured == any_configured);
            return Ok(Choice {
                providers: providers.cloned().collect(),
                reason: "the first usable one".into(),
                automatic: !any_configured,
                is_ranked: false,
                level: None,
            });
        };
        let providers = names.iter().map(|name| self.provider(name).cloned()).collect::<Result<_, _>>()?;
        Ok(Choice { providers, reason, automatic: false, is_ranked: true, level })
    }

    pub fn provider(&self, name: &str) -> Result<&Provider, ConfigError> {
        let found = self.providers.iter().find(|provider| provider.settings.name.eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| {
            let names: Vec<&str> = self.providers.iter().map(|provider| provider.settings.name.as_str()).collect();
            ConfigError::new(unknown("provider", name, &names))
        })
    }

    /// Checks a file's list of providers. An item may be `a,b`, as on the command line.
    pub(crate) fn provider_names(&self, list: &List<String>) -> Result<Vec<String>, ConfigError> {
        let mut names = Vec::new();
        for item in &list.0 {
            for name in item.get()?.split(',') {
                let provider = self.provider(name).map_err(|error| ConfigError::at(item.line, error.message))?;
                names.push(provider.settings.name.clone());
            }
        }
        Ok(names)
    }
}

fn holds<T>(conditions: &[T], matches: impl Fn(&T) -> bool) -> bool {
    conditions.is_empty() || conditions.iter().any(matches)
}

impl Route {
    pub(crate) fn read(
        entry: &RouteEntry,
        line: u64,
        config: &Config,
        loader: &Loader<'_>,
    ) -> Result<Self, ConfigError> {
        let providers = config.provider_names(&entry.r#use)?;
        if providers.is_empty() {
            return Err(ConfigError::at(line, "this route names no provider").with_hint("add `use: [NAME]`"));
        }
        let none = WhenEntry::default();
        let when = entry.when.as_ref().unwrap_or(&none);
        let language = |value: &Value<String>| {
            let typed = value.get()?;
            (loader.language_named)(&typed)
                .ok_or_else(|| ConfigError::at(value.line, unknown("language", &typed, loader.languages)))
        };
        Ok(Self {
            labels: when.label.get()?,
            repos: when.repo.0.iter().map(|value| repo_glob(value, &loader.dirs.home)).collect::<Result<_, _>>()?,
            tasks: when.task.get()?,
            languages: when.language.0.iter().map(language).collect::<Result<_, _>>()?,
            providers,
            level: entry.level.get()?,
            line,
        })
    }
}

fn repo_glob(value: &Value<String>, home: &Path) -> Result<GlobMatcher, ConfigError> {
    let home = home.canonicalize().unwrap_or_else(|_| home.to_owned());
    let escaped_home = globset::escape(&home.to_string_lossy());
    let pattern = Source::path(value.get()?.trim_end_matches('/'), Path::new("**"), Path::new(&escaped_home));
    let glob = GlobBuilder::new(&pattern.to_string_lossy()).build();
    glob.map(|glob| glob.compile_matcher())
        .map_err(|error| ConfigError::at(value.line, format!("bad glob: {}", error.kind())))
}
