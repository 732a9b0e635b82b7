//! Which repositories the server may work on, and so which runs it shows.

use std::path::{Path, PathBuf};

use axum::http::StatusCode;
use shiftboss_core::Dirs;
use shiftboss_store::Run;

use super::ServeError;
use super::problem::{Refusal, Reply};

const SEARCH_DEPTH: usize = 3;
const MOST_FOLDERS_SEARCHED: usize = 5000;

pub struct Roots {
    start: PathBuf,
    /// Real paths. The last two hold campaigns' clones and the trees that came as bundles, which no request can name by path.
    all: Vec<PathBuf>,
    home: PathBuf,
}

impl Roots {
    pub fn new(start: &Path, configured: &[PathBuf], dirs: &Dirs) -> Result<Self, ServeError> {
        // A service manager starts programs in `/`, and nobody means by that to offer the whole machine.
        let mut all = Vec::from_iter((start != "/").then(|| start.to_owned()));
        for root in configured {
            all.push(root.canonicalize().map_err(|error| {
                ServeError::refused(
                    format!("the root {} cannot be used: {error}", root.display()),
                    "correct `serve.roots`",
                )
            })?);
        }
        for own in [shiftboss_fleet::clones(dirs), dirs.guests()] {
            Dirs::create_private(&own)?;
            all.push(own.canonicalize()?);
        }
        Ok(Self { start: start.to_owned(), all, home: dirs.home.canonicalize().unwrap_or_else(|_| dirs.home.clone()) })
    }

    /// Those in which a request may name a repository.
    pub fn open(&self) -> &[PathBuf] {
        &self.all[..self.all.len() - 2]
    }

    pub fn all(&self) -> &[PathBuf] {
        &self.all
    }

    pub fn shows(&self, run: &Run) -> bool {
        self.holds(&run.origin)
    }

    pub fn holds(&self, checkout: &Path) -> bool {
        self.all.iter().any(|root| checkout.starts_with(root))
    }

    pub fn is_guest(&self, run: &Run) -> bool {
        self.all.last().is_some_and(|guests| run.origin.starts_with(guests))
    }

    /// The real path of a folder in a repository. Whether something exists outside the roots is not given away.
    pub fn admit(&self, typed: &str) -> Reply<PathBuf> {
        let path =
            Path::new(typed).strip_prefix("~").map_or_else(|_| self.start.join(typed), |rest| self.home.join(rest));
        let is_inside = |path: &Path| self.open().iter().any(|root| path.starts_with(root));
        let (known, real) = path.ancestors().find_map(|part| Some((part, part.canonicalize().ok()?))).unzip();
        let real = real.filter(|real| is_inside(real)).ok_or_else(|| {
            Refusal::new(StatusCode::FORBIDDEN, "that repository is outside the server's roots")
                .with_hint("start the server above it, or add a folder to `serve.roots`")
        })?;
        let top = shiftboss_engine::workspace_of(&real, &self.home).ok();
        let top = top.filter(|top| is_inside(top) && top.join(".git").exists() && !self.home.starts_with(top));
        match top.filter(|_| known == Some(&path)) {
            Some(_) => Ok(real),
            None => Err(Refusal::missing("git repository under the server's roots", "GET /v1/repos")),
        }
    }

    /// Those near the top of the roots.
    pub fn repositories(&self) -> Vec<PathBuf> {
        let (mut found, mut level) = (Vec::new(), self.open().to_vec());
        for _ in 0..=SEARCH_DEPTH {
            found.extend(level.extract_if(.., |folder| folder.join(".git").exists() && *folder != self.home));
            let entries = level.iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
            let folders = entries.filter(|entry| {
                entry.file_type().is_ok_and(|kind| kind.is_dir())
                    && !entry.file_name().as_encoded_bytes().starts_with(b".")
            });
            level = folders.map(|entry| entry.path()).take(MOST_FOLDERS_SEARCHED).collect();
        }
        found.sort();
        found.dedup();
        found
    }
}
