//! One configuration file on disk.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_saphyr::Error as YamlError;
use shiftboss_core::is_secret_name;

use crate::ConfigError;
use crate::error::unknown;

const LARGEST_FILE: u64 = 1024 * 1024;

pub struct Source {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

impl Source {
    /// `None` when there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>, ConfigError> {
        let mut bytes = Vec::new();
        let error = match fs::File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)) {
            Ok(size) if size as u64 <= LARGEST_FILE => return Ok(Some(Self { path: path.to_owned(), bytes })),
            Ok(_) => "it is over 1 MB, which is the limit".to_owned(),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            Err(error) => format!("cannot read it: {error}"),
        };
        Err(ConfigError::new(error).in_file(path))
    }

    pub fn parse<File: DeserializeOwned + Default>(&self) -> Result<File, ConfigError> {
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        let file = serde_saphyr::from_slice_with_options::<Option<File>>(&self.bytes, options);
        file.map(Option::unwrap_or_default).map_err(|error| explain(&error))
    }

    /// Expands `~`, and takes a relative path from `base`.
    pub fn path(text: &str, base: &Path, home: &Path) -> PathBuf {
        match Path::new(text).strip_prefix("~").or_else(|_| Path::new(text).strip_prefix("$HOME")) {
            Ok(rest) => home.join(rest),
            Err(_) => base.join(text),
        }
    }

    /// The same for a pattern. What matches comes in the order of its names, and a `*` passes over hidden ones.
    pub fn glob(text: &str, base: &Path, home: &Path) -> Result<impl Iterator<Item = PathBuf> + use<>, String> {
        let [base, home] = [base, home].map(|path| PathBuf::from(glob::Pattern::escape(&path.to_string_lossy())));
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let found = glob::glob_with(&Self::path(text, &base, &home).to_string_lossy(), options);
        Ok(found.map_err(|error| format!("bad glob: {}", error.msg))?.flatten())
    }
}

fn explain(error: &YamlError) -> ConfigError {
    let explained = match error.original_error() {
        YamlError::SerdeUnknownField { field, expected, .. }
            if is_secret_name(field) && expected.contains(&"api_key_env") =>
        {
            ConfigError::new(format!("unknown key `{field}`; did you mean `api_key_env`?"))
                .with_hint("the configuration never holds a key: export it, and give the variable's name")
        }
        YamlError::SerdeUnknownField { field, expected, .. } => ConfigError::new(unknown("key", field, expected)),
        YamlError::Unexpected { expected, .. } => ConfigError::new(match *expected {
            shape if shape.contains("mapping") => "expected `key: value` entries here",
            shape if shape.contains("sequence") => "expected a list here, each item starting with `- `",
            _ => "expected one value here; put quotes around text that has a colon or starts with [ or {",
        }),
        YamlError::DuplicateMappingKey { key, .. } => {
            ConfigError::new(format!("`{}` is given twice; keep one", key.as_deref().unwrap_or("a key")))
        }
        YamlError::MultipleDocuments { .. } => {
            ConfigError::new("it holds several YAML documents; remove the `---` between them")
        }
        YamlError::InvalidUtf8Input => ConfigError::new("it is not UTF-8 text").with_hint("save it as UTF-8"),
        YamlError::UnknownAnchor { .. } => {
            ConfigError::new("no anchor has this name").with_hint("put quotes around text that starts with `*`")
        }
        other => {
            let text = other.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            ConfigError::new(text.split(" at line ").next().unwrap_or_default())
        }
    };
    ConfigError { line: error.location().map(|at| at.line()).filter(|&line| line > 0), ..explained }
}
