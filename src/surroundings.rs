//! Where a command runs: its folder, its workspace and its configuration.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use shiftboss_config::Loader;
use shiftboss_core::text::tidied;
use shiftboss_core::{Dirs, Scrubber};
use shiftboss_engine::Engines;
use shiftboss_engine::{Engine, Record, workspace_of};

use crate::cli::Options;
use crate::failure::Failure;
use crate::registry;
use crate::render::style;

const LARGEST_INPUT: u64 = 8 * 1024 * 1024;

#[derive(Clone)]
pub struct Surroundings {
    pub dirs: Dirs,
    /// What `-C` names, or the current folder.
    pub directory: PathBuf,
    pub workspace: PathBuf,
    pub json: bool,
    pub config_file: Option<PathBuf>,
    scrubber: Scrubber,
}

impl Surroundings {
    pub fn find(options: &Options, scrubber: &Scrubber) -> Result<Self, Failure> {
        let dirs = Dirs::from_env()?;
        let directory = options.directory.as_deref().unwrap_or(Path::new("."));
        let workspace = workspace_of(directory, &dirs.home)?;
        let from_env = || std::env::var_os("SHIFTBOSS_CONFIG").filter(|path| !path.is_empty()).map(PathBuf::from);
        let config_file = options.config.clone().or_else(from_env).map(std::path::absolute).transpose()?;
        Ok(Self {
            dirs,
            directory: directory.canonicalize()?,
            workspace,
            json: options.json,
            config_file,
            scrubber: scrubber.clone(),
        })
    }

    pub fn record(&self, name: &str) -> Result<Record, Failure> {
        Ok(Record::open(&self.dirs, name, &self.workspace)?)
    }

    /// Where a run was started, with its configuration file unless another is named now.
    pub fn of_run(&self, record: &Record) -> Self {
        let (origin, named) = (&record.run.origin, record.task().config_file.as_ref().map(PathBuf::from));
        Self {
            directory: origin.clone(),
            workspace: origin.clone(),
            config_file: self.config_file.clone().or(named),
            ..self.clone()
        }
    }

    pub fn loader(&self) -> Loader<'_> {
        Loader {
            dirs: &self.dirs,
            file: self.config_file.as_deref(),
            workspace: &self.workspace,
            check_rule: shiftboss_policy::check_rule,
            language_named: shiftboss_index::language_named,
            languages: shiftboss_index::LANGUAGES,
        }
    }

    /// For a run to remember.
    pub fn config_name(&self) -> Option<String> {
        self.config_file.as_ref().map(|path| path.to_string_lossy().into_owned())
    }

    /// For any other folder, under the same configuration file.
    pub fn engines(&self) -> Engines {
        let here = self.clone();
        Box::new(move |folder| {
            let moved = || {
                let workspace = workspace_of(folder, &here.dirs.home)?;
                Self { directory: folder.canonicalize()?, workspace, scrubber: here.scrubber.child(), ..here.clone() }
                    .engine()
            };
            moved().map_err(|failure| here.scrubber.scrub(&failure.to_string()).into_owned())
        })
    }

    pub fn engine(&self) -> Result<Engine, Failure> {
        Ok(Engine {
            dirs: self.dirs.clone(),
            workspace: self.workspace.clone(),
            origin: self.workspace.clone(),
            directory: self.directory.clone(),
            config: self.loader().load()?,
            registry: registry::provider,
            git_controls: Default::default(),
            scrubber: self.scrubber.clone(),
        })
    }
}

/// A text argument, which comes from stdin when it is `-`.
pub fn text_argument(given: &str, what: &str) -> Result<String, Failure> {
    let mut bytes = given.as_bytes().to_vec();
    if given == "-" {
        if io::stdin().is_terminal() {
            style::say(format!("Type the {what}, then Ctrl-D on a line of its own:\n"));
        }
        bytes.clear();
        if io::stdin().take(LARGEST_INPUT + 1).read_to_end(&mut bytes)? as u64 > LARGEST_INPUT {
            return Err(Failure::new(
                format!("the {what} is over the limit of 8 MB"),
                "put the bulk in a file, and name it",
            ));
        }
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| Failure::new(format!("the {what} is not UTF-8 text"), "save it as UTF-8"))?;
    match tidied(&text).as_str() {
        "" => Err(Failure::new(format!("the {what} is empty"), "give it as an argument, or on stdin")),
        text => Ok(text.to_owned()),
    }
}
