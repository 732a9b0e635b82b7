use std::io;
use std::path::PathBuf;

use shiftboss_core::Hinted;

/// Why the index could not answer.
#[derive(Debug, thiserror::Error)]
pub enum IndexError {
    /// The model's own words, which name the fix.
    #[error("cannot embed: {0}")]
    Embedding(String),
    #[error("cannot read the workspace {}: {cause}", root.display())]
    Workspace { root: PathBuf, cause: io::Error },
    #[error("cannot keep an index in {}: {cause}", folder.display())]
    Cache { folder: PathBuf, cause: String },
    #[error("the pattern is not a valid regular expression: {cause}")]
    Pattern { cause: String },
    #[error("the glob is not valid: {cause}")]
    Glob { cause: String },
    #[error("cannot search {}: {cause}", path.display())]
    Path { path: PathBuf, cause: &'static str },
}

impl Hinted for IndexError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Embedding(_) => return None,
            Self::Workspace { .. } => "check that it is a folder that you may read",
            Self::Cache { .. } => "check that folder's permissions and free space, or set XDG_CACHE_HOME to another",
            Self::Pattern { .. } => r"a pattern matches within one line; put \ before any of ()[]{}.*+?|^$ meant as is",
            Self::Glob { .. } => "write it as in .gitignore, such as `*.py` or `src/**/*.{ts,tsx}`",
            Self::Path { .. } => "give a file or folder relative to the workspace, or no path to search all of it",
        };
        Some(hint.into())
    }
}
