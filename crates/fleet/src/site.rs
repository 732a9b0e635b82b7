//! What a command gives the fleet to work with.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use shiftboss_config::{Attachments, JobSpec};
use shiftboss_core::{Dirs, Event};
use shiftboss_engine::{Charter, Engine, Engines, Task};

use crate::{FleetError, Row};

pub struct Fleet {
    /// That of the folder in which the command is run.
    pub engine: Engine,
    pub engines: Engines,
    pub config_file: Option<String>,
    pub observer: Box<dyn Fn(News<'_>) + Send + Sync>,
}

pub enum News<'a> {
    /// The row with this number is now so.
    Row(usize, &'a Row),
    Event(usize, &'a Event),
    /// The campaign's known dollars.
    Spent(f64),
    Notice(&'a str),
}

impl Fleet {
    pub(crate) fn dirs(&self) -> &Dirs {
        &self.engine.dirs
    }

    pub(crate) fn notice(&self, text: &str) {
        (self.observer)(News::Notice(&self.engine.scrubber.scrub(text)));
    }

    pub(crate) async fn engine_in(self: &Arc<Self>, checkout: &Path) -> Result<Engine, FleetError> {
        let (fleet, checkout) = (self.clone(), checkout.to_owned());
        Ok(shiftboss_tools::blocking(move || (fleet.engines)(&checkout)).await?)
    }

    /// With neither an id nor a commit to start from.
    pub(crate) fn task_for(&self, spec: &JobSpec) -> Task {
        let work = spec.work.clone();
        let script_itself = || {
            format!(
                "Run {}",
                work.script.as_deref().unwrap_or_default().replace("\"$SHIFTBOSS_FILES\"/", "").replace('\'', "")
            )
        };
        Task {
            text: work.text.clone().or(spec.title.clone()).unwrap_or_else(script_itself),
            providers: spec.providers.clone(),
            model: spec.model.clone(),
            labels: spec.labels.clone(),
            verify: work.verify,
            tests_may_change: work.tests_may_change,
            worktree: true,
            commit: true,
            config_file: self.config_file.clone(),
            charter: Some(Charter {
                branch: work.branch,
                conditions: work.conditions,
                script: work.script,
                is_script_only: work.text.is_none(),
                variables: work.variables,
                files: work.files.map(|hash| self.attachments_folder(&hash)),
                ..Charter::default()
            }),
            ..Task::default()
        }
    }

    pub(crate) fn attachments_folder(&self, hash: &str) -> PathBuf {
        self.dirs().state.join("fleet/files").join(hash)
    }

    /// The folder appears whole or not at all.
    pub(crate) fn keep_attachments(&self, attachments: &Attachments) -> std::io::Result<()> {
        let Some(folder) =
            attachments.hash().map(|hash| self.attachments_folder(&hash)).filter(|folder| !folder.exists())
        else {
            return Ok(());
        };
        Dirs::create_private(&folder.with_file_name(""))?;
        let draft = tempfile::tempdir_in(folder.with_file_name(""))?;
        for (name, content) in &attachments.0 {
            let file = draft.path().join(Path::new(name).file_name().unwrap_or_default());
            std::fs::write(&file, content)
                .and_then(|()| std::fs::set_permissions(file, PermissionsExt::from_mode(0o700)))?;
        }
        std::fs::rename(draft.path(), &folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })
    }
}
