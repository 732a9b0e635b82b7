//! Finds programs, also under a service manager, whose PATH has only the system's folders.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

pub struct Finder {
    folders: Vec<PathBuf>,
    workspace: PathBuf,
}

impl Finder {
    pub fn new(workspace: &Path) -> Self {
        Self::with(workspace, &env::home_dir().unwrap_or_default(), |name| env::var_os(name))
    }

    fn with(workspace: &Path, home: &Path, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let mut folders: Vec<PathBuf> = env::split_paths(&variable("PATH").unwrap_or_default()).collect();
        folders.extend([home.join(".local/bin"), "/usr/local/bin".into()]);
        let from_variables =
            ["NPM_CONFIG_PREFIX", "npm_config_prefix"].into_iter().filter_map(&variable).map(PathBuf::from);
        let prefixes = from_variables.chain(npmrc_prefix(home)).chain([home.join(".npm-global")]);
        folders.extend(prefixes.map(|prefix| prefix.join("bin")));
        folders.extend(["/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin", "/usr/bin"].map(PathBuf::from));
        folders.extend(nvm_folders(home));
        folders.retain(|folder| folder.is_absolute());
        Self { folders, workspace: workspace.to_owned() }
    }

    /// A path is taken as it is. A bare name is never found in the workspace, where an agent could have put it.
    pub fn find(&self, program: &Path) -> Option<PathBuf> {
        if program.components().count() > 1 {
            return which::which(program).ok();
        }
        let mut found = self.folders.iter().filter_map(|folder| which::which(folder.join(program)).ok());
        found.find(|path| {
            !path.starts_with(&self.workspace)
                && path.canonicalize().is_ok_and(|real| !real.starts_with(&self.workspace))
        })
    }
}

/// Where `npm config set prefix` sends global packages.
fn npmrc_prefix(home: &Path) -> Option<PathBuf> {
    let npmrc = fs::read_to_string(home.join(".npmrc")).ok()?;
    let mut settings = npmrc.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split_once('='));
    let prefix = settings.rfind(|(key, _)| key.trim() == "prefix")?.1.trim().trim_matches(['"', '\'']);
    let in_home = ["~/", "${HOME}/"].into_iter().find_map(|start| prefix.strip_prefix(start));
    Some(in_home.map_or_else(|| prefix.into(), |rest| home.join(rest)))
}

/// Newest first.
fn nvm_folders(home: &Path) -> Vec<PathBuf> {
    let mut versions: Vec<_> = fs::read_dir(home.join(".nvm/versions/node")).into_iter().flatten().flatten().collect();
    versions.sort_by_cached_key(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        std::cmp::Reverse(name.split(['v', '.']).filter_map(|part| part.parse().ok()).collect::<Vec<u32>>())
    });
    versions.into_iter().map(|entry| entry.path().join("bin")).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn places_are_tried_in_order_and_the_workspace_never() {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap();
        fs::write(home.join(".npmrc"), "fund=false\r\nprefix = \"~/my npm\"\r\n").unwrap();
        let path = env::join_paths([home.join("project/bin"), home.join("on-path")]).unwrap();
        let find = || {
            Finder::with(&home.join("project"), &home, |name| (name == "PATH").then(|| path.clone()))
                .find(Path::new("an-agent"))
        };
        let install = |folder: &str| {
            let program = home.join(folder).join("an-agent");
            fs::create_dir_all(home.join(folder)).unwrap();
            fs::write(&program, "").unwrap();
            fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
            program
        };
        install("project/bin");
        assert_eq!(find(), None);
        for folder in
            [".nvm/versions/node/v9.0.0/bin", ".nvm/versions/node/v22.1.0/bin", "my npm/bin", ".local/bin", "on-path"]
        {
            let program = install(folder);
            assert_eq!(find(), Some(program));
        }
    }
}
