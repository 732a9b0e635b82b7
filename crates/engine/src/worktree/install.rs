//! A fresh copy has no installed packages. Its set-up runs in the sandbox, and reaches only their registries.

use shiftboss_core::{Action, CheckOutcome, Event, Status};
use shiftboss_policy::Policy;
use shiftboss_tools::Files;

use super::{Chore, venv};
use crate::checks::on_path;
use crate::verdict::Verdict;
use crate::{Engine, blocking};

const SET_UP: &str = "setup";
const PYTHON: &str = "python";

struct Installer {
    ecosystem: &'static str,
    file: &'static str,
    line: &'static str,
    /// Passes if the user's own cache has it all, so that nothing need be downloaded.
    probe: Option<&'static str>,
}

/// The first of each ecosystem that fits.
const INSTALLERS: [Installer; 13] = {
    const fn by(
        ecosystem: &'static str,
        file: &'static str,
        line: &'static str,
        probe: Option<&'static str>,
    ) -> Installer {
        Installer { ecosystem, file, line, probe }
    }
    [
        by("node", "pnpm-lock.yaml", "pnpm install --frozen-lockfile", None),
        by("node", "yarn.lock", "yarn install --frozen-lockfile", None),
        by("node", "bun.lock", "bun install --frozen-lockfile", None),
        by("node", "package-lock.json", "npm ci --no-audit --no-fund", None),
        by("node", "package.json", "npm install --no-package-lock --no-audit --no-fund", None),
        by(PYTHON, "uv.lock", "uv sync --frozen", None),
        by(PYTHON, "poetry.lock", "env POETRY_VIRTUALENVS_IN_PROJECT=true poetry install", None),
        by(
            PYTHON,
            "requirements.txt",
            "python3 -m venv --system-site-packages .venv && .venv/bin/pip install -q -r requirements.txt",
            Some("python3 -m pip install -q --dry-run --no-index -r requirements.txt"),
        ),
        by("rust", "Cargo.toml", "cargo fetch", Some("cargo fetch --offline")),
        by("go", "go.sum", "go mod download", Some("GOPROXY=off go list -deps -test ./...")),
        by(
            "ruby",
            "Gemfile.lock",
            "bundle config set --local path vendor/bundle && bundle install",
            Some("bundle check"),
        ),
        by("php", "composer.lock", "composer install", None),
        by("java", "pom.xml", "mvn -q dependency:go-offline", Some("mvn -o -q dependency:resolve")),
    ]
};

fn detect(files: &Files, skipped: Option<&str>) -> Vec<&'static Installer> {
    let mut found: Vec<&Installer> = Vec::new();
    for installer in INSTALLERS
        .iter()
        .filter(|installer| Some(installer.ecosystem) != skipped && files.root().join(installer.file).exists())
    {
        let program = installer.line.split(' ').find(|word| *word != "env" && !word.contains('='));
        let has_none = installer.file == "package.json"
            && !files.project_text(installer.file).is_some_and(|text| text.contains("ependencies\""));
        if !has_none
            && program.and_then(on_path).is_some()
            && !found.iter().any(|other| other.ecosystem == installer.ecosystem)
        {
            found.push(installer);
        }
    }
    found
}

/// What a person would type to install the project's packages.
pub fn setup_line(engine: &Engine, files: &Files) -> Option<String> {
    let detected = || Some(detect(files, None).iter().map(|installer| installer.line).collect::<Vec<_>>().join(" && "));
    engine.config.workspace.setup.clone().or_else(detected).filter(|line| !line.is_empty())
}

impl Engine {
    /// Returns the registries that were used. A detected step may fail, since the checks may not need it.
    pub(crate) async fn set_up(&self, chore: &Chore<'_>, files: &Files) -> Result<Vec<String>, Box<Verdict>> {
        let install = async |line: &str, registries: &[String]| {
            chore.shown(SET_UP, line, registries).await.map(|report| report.outcome == CheckOutcome::Passed)
        };
        if let Some(line) = &self.config.workspace.setup {
            let registries = self.registries_for(line, files);
            let failure = || {
                Verdict::new(Status::Failed, format!("the set-up `{line}` fails"))
                    .with_hint("correct `workspace.setup`; `sandbox.network` opens a private registry to it")
            };
            return if install(line, &registries).await? { Ok(registries) } else { Err(failure().into()) };
        }
        let (origin, worktree) = (self.origin.clone(), self.workspace.clone());
        let has_python = blocking(move || venv::borrow(&origin, &worktree))
            .await
            .map_err(|error| Verdict::from_error(Status::Failed, &error))?;
        let mut used = Vec::new();
        for Installer { line, probe, .. } in detect(files, has_python.then_some(PYTHON)) {
            if let Some(probe) = probe
                && chore.quiet(SET_UP, probe, &[]).await?.outcome == CheckOutcome::Passed
            {
                continue;
            }
            let registries = self.registries_named_in(line);
            if !install(line, &registries).await? {
                (chore.emit)(Event::notice(
                    "the set-up failed, so the checks may not start; `workspace.setup` names another",
                ));
            }
            used.extend(registries);
        }
        Ok(used)
    }

    /// A script does not say what it installs, but the lock files do.
    pub(crate) fn registries_for(&self, line: &str, files: &Files) -> Vec<String> {
        let detected =
            || detect(files, None).iter().flat_map(|installer| self.registries_named_in(installer.line)).collect();
        Some(self.registries_named_in(line)).filter(|named| !named.is_empty()).unwrap_or_else(detected)
    }

    fn registries_named_in(&self, line: &str) -> Vec<String> {
        Policy::new(self.policy(Vec::new(), false)).judge(&Action::Command { command: line.to_owned() }).registries
    }
}
