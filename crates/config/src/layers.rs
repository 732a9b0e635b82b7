//! Lays the user's file over the defaults, and a project's file over that.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use shiftboss_core::Dirs;

use crate::file::{File, IndexEntry, LimitsEntry, PolicyEntry, ProviderEntry, SandboxEntry, VerifyEntry};
use crate::route::Route;
use crate::source::Source;
use crate::values::{List, ListOr, Optional, Variable};
use crate::{Config, ConfigError, mcp, providers, saved_rules, serve};

const PROJECT_FILE: &str = ".shiftboss/config.yaml";

pub struct Loader<'a> {
    pub dirs: &'a Dirs,
    /// From `--config` or `$SHIFTBOSS_CONFIG`. Unlike the default file, it must exist.
    pub file: Option<&'a Path>,
    pub workspace: &'a Path,
    /// The policy's and the index's vocabularies, so that mistakes in them are reported with a line too.
    pub check_rule: fn(&str) -> Result<(), String>,
    pub language_named: fn(&str) -> Option<&'static str>,
    pub languages: &'static [&'static str],
}

impl Loader<'_> {
    pub fn load(&self) -> Result<Config, ConfigError> {
        let mut config = self.user_config()?;
        if let Some(saved) = Source::read(&saved_rules::file(self.dirs, self.workspace))? {
            self.lay(&mut config, &saved, self.workspace, true)?;
        }
        if let Some(project) = self.project_source()?.filter(|project| !self.is_user_file(project)) {
            let trusted = fs::read_to_string(self.trust_record()).is_ok_and(|record| record == fingerprint(&project));
            self.lay(&mut config, &project, self.workspace, trusted)?;
        }
        Ok(config)
    }

    /// Trusts the project's file as it is now, and returns its path. Any change to it withdraws the trust.
    pub fn trust(&self) -> Result<PathBuf, ConfigError> {
        let project = self.project_source()?.ok_or_else(|| {
            ConfigError::new(format!("there is no {PROJECT_FILE} in {} to trust", self.workspace.display()))
        })?;
        self.lay(&mut self.user_config()?, &project, self.workspace, true)?;
        let record = self.trust_record();
        let written = Dirs::create_private(record.parent().unwrap_or(&record))
            .and_then(|()| fs::write(&record, fingerprint(&project)));
        written.map_err(|error| ConfigError::new(format!("cannot write it: {error}")).in_file(record))?;
        Ok(project.path)
    }

    fn user_config(&self) -> Result<Config, ConfigError> {
        let mut config = Config { providers: providers::built_in(), ..Config::default() };
        let path = self.file.map_or_else(|| self.dirs.config.join("config.yaml"), Path::to_owned);
        match Source::read(&path)? {
            Some(source) => self.lay(&mut config, &source, path.parent().unwrap_or(&path), true)?,
            None if self.file.is_some() => {
                let missing = ConfigError::new("there is no such file").in_file(path);
                return Err(missing.with_hint("check --config and SHIFTBOSS_CONFIG"));
            }
            None => {}
        }
        Ok(config)
    }

    fn project_source(&self) -> Result<Option<Source>, ConfigError> {
        let path = self.workspace.join(PROJECT_FILE);
        // A repository could make it a link to a secret, whose words an error would then show, or to a device.
        if path.canonicalize().is_ok_and(|real| !real.starts_with(self.workspace) || !real.is_file()) {
            return Err(ConfigError::new("it must be an ordinary file inside the project").in_file(path));
        }
        Source::read(&path)
    }

    fn is_user_file(&self, project: &Source) -> bool {
        self.file.and_then(|file| file.canonicalize().ok()).is_some_and(|file| file == project.path)
    }

    fn trust_record(&self) -> PathBuf {
        self.dirs.state.join("trusted").join(Dirs::key_for(self.workspace))
    }

    fn lay(&self, config: &mut Config, source: &Source, base: &Path, trusted: bool) -> Result<(), ConfigError> {
        let laid = source.parse::<File>().and_then(|file| {
            let before = config.clone();
            self.apply(config, &file, base)?;
            if !trusted {
                undo_loosening(config, before, &file);
            }
            Ok(())
        });
        config.files.push(source.path.clone());
        laid.map_err(|error| error.in_file(&source.path))
    }

    fn apply(&self, config: &mut Config, file: &File, base: &Path) -> Result<(), ConfigError> {
        for (name, entry) in file.providers.iter().flat_map(|entries| &entries.0) {
            let blank = ProviderEntry::default();
            providers::apply(&mut config.providers, name, entry.as_ref().unwrap_or(&blank), (base, &self.dirs.home))?;
        }
        for (name, entry) in file.mcp_servers.iter().flat_map(|entries| &entries.0) {
            let server = mcp::read(name, entry.as_ref().unwrap_or(&Default::default()), (base, &self.dirs.home))?;
            config.mcp_servers.retain(|known| known.name != server.name);
            config.mcp_servers.push(server);
        }
        let default_providers = config.provider_names(&file.provider)?;
        replace(&mut config.default_providers, default_providers);
        let routes =
            file.routes.iter().flatten().map(|route| Route::read(&route.value, route.defined.line(), config, self));
        let routes = routes.collect::<Result<Vec<_>, _>>()?;
        config.routes.splice(..0, routes);
        file.on_quota.assign(&mut config.on_quota)?;

        if let Some(policy) = &file.policy {
            self.apply_policy(config, policy)?;
        }
        if let Some(sandbox) = &file.sandbox {
            self.apply_sandbox(config, sandbox, base)?;
        }
        match &file.verify {
            ListOr::List(run) => replace(&mut config.verify.run, run.get()?),
            ListOr::Map(verify) => apply_verify(config, verify)?,
        }
        if let Some(background) = &file.background {
            config.background = providers::background_changes(background)?.over(config.background);
        }
        if let Some(limits) = &file.limits {
            apply_limits(config, limits)?;
        }
        if let Some(index) = &file.index {
            self.apply_index(config, index, base)?;
        }
        if let Some(entry) = &file.serve {
            serve::apply(&mut config.serve, entry, (base, &self.dirs.home))?;
        }
        if let Some(workspace) = &file.workspace {
            config.workspace.include.extend(workspace.include.get()?);
            workspace.setup.assign(&mut config.workspace.setup)?;
        }
        Ok(())
    }

    fn apply_policy(&self, config: &mut Config, entry: &PolicyEntry) -> Result<(), ConfigError> {
        let policy = &mut config.policy;
        for (rules, given) in
            [(&mut policy.allow, &entry.allow), (&mut policy.ask, &entry.ask), (&mut policy.deny, &entry.deny)]
        {
            for value in &given.0 {
                let rule = value.get()?;
                (self.check_rule)(&rule).map_err(|message| ConfigError::at(value.line, message))?;
                rules.push(rule);
            }
        }
        entry.unattended.assign(&mut policy.unattended)
    }

    fn apply_index(&self, config: &mut Config, entry: &IndexEntry, base: &Path) -> Result<(), ConfigError> {
        let index = &mut config.index;
        entry.model.assign(&mut index.model)?;
        entry.base_url.assign(&mut index.base_url)?;
        if let Some(name) = entry.api_key_env.value() {
            index.api_key_env = Some(name.get()?.0);
        }
        match (&mut index.model, entry.base_url.value()) {
            (None, Some(url)) => return Err(ConfigError::at(url.line, "`index.base_url` needs `index.model` too")),
            (Some(model), _) if index.base_url.is_none() && model.starts_with(['.', '~', '$']) => {
                *model = Source::path(model, base, &self.dirs.home).to_string_lossy().into_owned();
            }
            _ => {}
        }
        Ok(())
    }

    fn apply_sandbox(&self, config: &mut Config, entry: &SandboxEntry, base: &Path) -> Result<(), ConfigError> {
        let paths = |list: &List<String>| -> Result<Vec<PathBuf>, ConfigError> {
            let given = list.get()?.into_iter().filter(|text| !text.is_empty());
            Ok(given.map(|text| Source::path(&text, base, &self.dirs.home)).collect())
        };
        let sandbox = &mut config.sandbox;
        sandbox.network.extend(entry.network.get()?);
        sandbox.read.extend(paths(&entry.read)?);
        sandbox.write.extend(paths(&entry.write)?);
        sandbox.env.extend(entry.env.get()?.into_iter().map(|Variable(name)| name));
        sandbox.engine_args.extend(entry.engine_args.get()?);
        entry.image.assign(&mut sandbox.image)?;
        entry.engine.assign(&mut sandbox.engine)?;
        entry.backend.assign(&mut sandbox.backend)
    }
}

fn apply_verify(config: &mut Config, entry: &VerifyEntry) -> Result<(), ConfigError> {
    let verify = &mut config.verify;
    replace(&mut verify.run, entry.run.get()?);
    replace(&mut verify.lint, entry.lint.get()?);
    verify.protect.extend(entry.protect.get()?);
    entry.repairs.assign(&mut verify.repairs)?;
    entry.baseline.assign(&mut verify.baseline)?;
    assign_time_limit(&entry.timeout, &mut verify.timeout)
}

fn apply_limits(config: &mut Config, entry: &LimitsEntry) -> Result<(), ConfigError> {
    entry.turns.assign(&mut config.limits.turns)?;
    config.limits.tokens = entry.tokens.get()?.map_or(config.limits.tokens, |tokens| tokens.get().into());
    entry.usd.assign(&mut config.limits.usd)?;
    assign_time_limit(&entry.time, &mut config.limits.time)
}

/// Some tools read 0 as "no limit" and others as "at once", so it is refused.
fn assign_time_limit(given: &Optional<Duration>, place: &mut Duration) -> Result<(), ConfigError> {
    given.assign(place)?;
    match given.value() {
        Some(value) if place.is_zero() => Err(ConfigError::at(value.line, "expected a duration above 0, such as 30m")),
        _ => Ok(()),
    }
}

fn replace(place: &mut Vec<String>, mut given: Vec<String>) {
    given.retain(|text| !text.is_empty());
    if !given.is_empty() {
        *place = given;
    }
}

/// Starts again from `before`, and takes from an untrusted file only what is known to tighten or to stay in the
/// sandbox. A key that is added later is therefore ignored until it is listed here.
fn undo_loosening(config: &mut Config, before: Config, file: &File) {
    let wanted = std::mem::replace(config, before);
    config.policy.untrusted_ask = wanted.policy.ask[config.policy.ask.len()..].to_vec();
    config.policy.deny = wanted.policy.deny;
    config.policy.unattended = config.policy.unattended.max(wanted.policy.unattended);
    config.limits.time = config.limits.time.min(wanted.limits.time);
    config.limits.turns = config.limits.turns.min(wanted.limits.turns);
    config.limits.tokens = config.limits.tokens.min(wanted.limits.tokens);
    config.limits.usd = config.limits.usd.min(wanted.limits.usd);
    config.verify = wanted.verify;
    config.background = wanted.background;
    config.workspace.setup = wanted.workspace.setup;

    let dropped = [
        ("provider", !file.provider.0.is_empty()),
        ("providers", file.providers.as_ref().is_some_and(|entries| !entries.0.is_empty())),
        ("mcp_servers", wanted.mcp_servers != config.mcp_servers),
        ("routes", wanted.routes.len() != config.routes.len()),
        ("on_quota", wanted.on_quota != config.on_quota),
        ("policy.allow", wanted.policy.allow != config.policy.allow),
        ("policy.unattended", wanted.policy.unattended != config.policy.unattended),
        ("sandbox", wanted.sandbox != config.sandbox),
        ("index", wanted.index != config.index),
        ("serve", wanted.serve != config.serve),
        ("limits", wanted.limits != config.limits),
        ("workspace.include", wanted.workspace.include != config.workspace.include),
    ];
    config.ignored = dropped.into_iter().filter_map(|(key, dropped)| dropped.then_some(key)).collect();
}

fn fingerprint(source: &Source) -> String {
    blake3::hash(&source.bytes).to_hex().to_string()
}
