use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// The user's home and shiftboss's own folders, by the XDG base directory rules.
#[derive(Debug, Clone)]
pub struct Dirs {
    pub home: PathBuf,
    pub config: PathBuf,
    /// What cannot be rebuilt: journals, checkpoints and trust.
    pub state: PathBuf,
    pub cache: PathBuf,
}

impl Dirs {
    pub fn from_env() -> io::Result<Self> {
        let home = std::env::home_dir()
            .filter(|home| home.is_absolute())
            .ok_or_else(|| io::Error::other("there is no home directory: set HOME to an absolute path"))?;
        let base = |variable: &str, default: &str| {
            // The XDG specification says to ignore a relative value.
            let given = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
            given.unwrap_or_else(|| home.join(default)).join("shiftboss")
        };
        Ok(Self {
            config: base("XDG_CONFIG_HOME", ".config"),
            state: base("XDG_STATE_HOME", ".local/state"),
            cache: base("XDG_CACHE_HOME", ".cache"),
            home,
        })
    }

    /// Holds a folder for each tree that another machine has sent.
    pub fn guests(&self) -> PathBuf {
        self.state.join("guests")
    }

    /// That of the blob with this hash.
    pub fn guest(&self, hash: &str) -> PathBuf {
        self.guests().join(hash.get(..32).unwrap_or(hash))
    }

    /// Creates `path` and its missing parents, for this user's eyes only.
    pub fn create_private(path: &Path) -> io::Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path)
            .map_err(|error| io::Error::new(error.kind(), format!("cannot create {}: {error}", path.display())))
    }

    /// A folder name that stands for `path`: readable, and different for different paths.
    pub fn key_for(path: &Path) -> String {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let readable: String = name.chars().filter(char::is_ascii_alphanumeric).take(24).collect();
        format!("{readable}-{}", &blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex()[..16])
    }
}
