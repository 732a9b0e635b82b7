//! Finds the user's compilers, interpreters and downloaded packages, which commands may read.
//!
//! Folders are named one by one, because credentials live right beside them: `~/.cargo/credentials.toml`,
//! `~/.m2/settings.xml`, `~/.gradle/gradle.properties`.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use super::Layout;

/// A variable that can move a folder, the folder's usual place in the home, and the parts that are safe to read.
/// No parts means all of it.
const HOMES: &[(&str, &str, &[&str])] = &[
    ("RUSTUP_HOME", ".rustup", &[]),
    ("CARGO_HOME", ".cargo", &["bin", "registry", "git"]),
    ("PYENV_ROOT", ".pyenv", &[]),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", &[]),
    ("UV_TOOL_DIR", ".local/share/uv/tools", &[]),
    ("PIPX_HOME", ".local/share/pipx", &["venvs", "shared"]),
    ("WORKON_HOME", ".virtualenvs", &[]),
    ("MAMBA_ROOT_PREFIX", "micromamba", &["envs"]),
    ("NVM_DIR", ".nvm", &["versions", "alias", "nvm.sh"]),
    ("FNM_DIR", ".local/share/fnm", &[]),
    ("VOLTA_HOME", ".volta", &[]),
    ("PNPM_HOME", ".local/share/pnpm", &[]),
    ("BUN_INSTALL", ".bun", &["bin", "install"]),
    ("GOPATH", "go", &["bin", "pkg"]),
    ("ASDF_DATA_DIR", ".asdf", &[]),
    ("MISE_DATA_DIR", ".local/share/mise", &[]),
    ("RBENV_ROOT", ".rbenv", &[]),
    ("SDKMAN_DIR", ".sdkman", &["candidates"]),
    ("GRADLE_USER_HOME", ".gradle", &["wrapper", "jdks"]),
    ("NUGET_PACKAGES", ".nuget/packages", &[]),
];

/// In the home, with no variable to move them.
const FIXED: &[&str] = &[
    ".local/bin",
    ".local/lib",
    ".local/pipx/venvs",
    ".local/share/virtualenvs",
    ".local/share/gem/ruby",
    ".cache/pypoetry/virtualenvs",
    ".conda/envs",
    ".gem/ruby",
    ".m2/repository",
    ".m2/wrapper",
    ".tool-versions",
    "sdk",
];

/// Each names one installation.
const PREFIX_VARIABLES: &[&str] =
    &["VIRTUAL_ENV", "CONDA_PREFIX", "GOROOT", "GOMODCACHE", "JAVA_HOME", "DOTNET_ROOT", "GEM_HOME", "ANDROID_HOME"];

/// They choose a version or tune a build, and hold no secret.
const VARIABLES: &[&str] = &[
    "PATH",
    "RUSTUP_TOOLCHAIN",
    "RUSTFLAGS",
    "RUST_BACKTRACE",
    "PYENV_VERSION",
    "PYTHONPATH",
    "PYTHONUNBUFFERED",
    "CONDA_DEFAULT_ENV",
    "NODE_ENV",
    "NODE_PATH",
    "GOFLAGS",
    "GOTOOLCHAIN",
    "CGO_ENABLED",
    "RBENV_VERSION",
    "GEM_PATH",
    "CC",
    "CXX",
    "CFLAGS",
    "CXXFLAGS",
    "LDFLAGS",
    "PKG_CONFIG_PATH",
    "LD_LIBRARY_PATH",
];

pub fn grant(layout: &mut Layout) {
    let home = layout.home.clone();
    let mut found: Vec<PathBuf> = FIXED.iter().map(|path| home.join(path)).collect();
    for (variable, usual, parts) in HOMES {
        let folder = env::var_os(variable).map_or_else(|| home.join(usual), PathBuf::from);
        if *variable == "CARGO_HOME" {
            // It names mirrors and linkers, but old versions also kept the registry's token there.
            let config = folder.join("config.toml");
            found.extend(fs::read_to_string(&config).is_ok_and(|text| !text.contains("token")).then_some(config));
        }
        match parts {
            [] => found.push(folder),
            _ => found.extend(parts.iter().map(|part| folder.join(part))),
        }
    }
    found.extend(PREFIX_VARIABLES.iter().filter_map(env::var_os).map(PathBuf::from));
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        found.extend(installation_around(&folder, &home));
        found.push(folder);
    }

    let environments = [".venv", "venv"].map(|name| layout.directory.join(name));
    let pythons: Vec<PathBuf> = found.iter().chain(&environments).filter_map(|folder| base_python(folder)).collect();
    for path in found.into_iter().chain(pythons).filter(|path| path.is_absolute()) {
        // `/tmp` and the home itself are sometimes on PATH, and are no toolchains.
        if path.canonicalize().is_ok_and(|real| !home.starts_with(&real) && real != Path::new("/tmp")) {
            layout.reveal(&path);
        }
    }
    layout.pass_env(HOMES.iter().map(|home| home.0).chain(PREFIX_VARIABLES.iter().chain(VARIABLES).copied()));
}

/// Where the programs in a folder on PATH find their libraries. Its parent may be some tool's home, login included, so
/// that is granted whole only when it is known for an installation.
fn installation_around(folder: &Path, home: &Path) -> Vec<PathBuf> {
    const SIGNS: [&str; 4] = ["pyvenv.cfg", "conda-meta", "pkg/tool", "lib/modules"];
    let Some(prefix) = folder.parent().filter(|prefix| *prefix != home && *prefix != home.join(".local")) else {
        return Vec::new();
    };
    match folder.file_name().and_then(|name| name.to_str()) {
        Some(".bin") if prefix.ends_with("node_modules") => vec![prefix.to_owned()],
        Some("bin" | "condabin") if SIGNS.iter().any(|sign| prefix.join(sign).exists()) => vec![prefix.to_owned()],
        Some("bin") => ["lib", "lib64", "libexec", "include", "share", "boot"].map(|part| prefix.join(part)).into(),
        _ => Vec::new(),
    }
}

/// The Python installation behind a virtual environment. The link may come from a stranger's repository, so its
/// target counts only if it really is one.
fn base_python(environment: &Path) -> Option<PathBuf> {
    environment.join("pyvenv.cfg").exists().then_some(())?;
    let interpreter = environment.join("bin/python").canonicalize().ok()?;
    let prefix = interpreter.parent()?.parent()?;
    let has_library =
        fs::read_dir(prefix.join("lib")).ok()?.flatten().any(|entry| entry.path().join("os.py").is_file());
    (has_library && !prefix.ends_with(".local")).then(|| prefix.to_owned())
}
