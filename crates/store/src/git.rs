//! Runs the git program without anyone's hooks, filters or monitors.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::StoreError;

/// Git in `directory`, with none of our environment but what finds the user's global ignore file.
pub fn git(directory: &Path) -> Command {
    let mut command = Command::new(git_program(directory));
    let kept = ["HOME", "XDG_CONFIG_HOME"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    command.env_clear().envs(kept).env("LC_ALL", "C").env("GIT_NO_LAZY_FETCH", "1").current_dir(directory);
    command.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "-c", "core.quotePath=false"]);
    // Ctrl-C is ours to handle, and the last checkpoint is taken after it.
    command.process_group(0);
    command
}

/// Git in the user's repository, for a command that may look at files. Even writing the index can run a filter, and
/// filters can be turned off only by name.
pub fn without_filters(directory: &Path) -> Result<impl Fn() -> Command, StoreError> {
    let listed = run(git(directory), &["config", "-z", "--name-only", "--list"], &[])?;
    let mut settings = Vec::new();
    for filter in paths(&listed).filter_map(|name| name.as_os_str().as_bytes().strip_prefix(b"filter.")) {
        let name = &filter[..filter.iter().rposition(|&byte| byte == b'.').unwrap_or_default()];
        for (key, value) in [("clean", ""), ("smudge", ""), ("process", ""), ("required", "false")] {
            settings.push((OsStr::from_bytes(&[b"filter.", name, b".", key.as_bytes()].concat()).to_owned(), value));
        }
    }
    let directory = directory.to_owned();
    Ok(move || {
        let mut command = git(&directory);
        command.env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (number, (key, value)) in settings.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        command
    })
}

/// Found once, before any agent has run, and never in the workspace: a virtual environment there is often on PATH.
pub fn git_program(workspace: &Path) -> &'static OsStr {
    static PROGRAM: OnceLock<OsString> = OnceLock::new();
    PROGRAM.get_or_init(|| {
        let mut found = which::which_all_global("git").into_iter().flatten();
        let outside = |path: &PathBuf| path.is_absolute() && (workspace == "/" || !path.starts_with(workspace));
        found.find(outside).map_or_else(|| "/usr/bin/git".into(), PathBuf::into_os_string)
    })
}

/// Returns what it prints, or its complaint as the error.
pub fn run(mut command: Command, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, StoreError> {
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => StoreError::NoGit,
        _ => error.into(),
    })?;
    let stdin = child.stdin.take().filter(|_| !input.is_empty());
    let output = std::thread::scope(|scope| {
        if let Some(mut stdin) = stdin {
            scope.spawn(move || stdin.write_all(input));
        }
        child.wait_with_output()
    })?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let message = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    // Its settings come in pairs, before the command.
    let name = command.get_args().step_by(2).find(|word| *word != "-c").unwrap_or_default();
    Err(StoreError::Git { command: name.to_string_lossy().into_owned(), message })
}

/// A one-line answer, such as a hash.
pub fn line(command: Command, arguments: &[&str], input: &[u8]) -> Result<String, StoreError> {
    Ok(String::from_utf8_lossy(run(command, arguments, input)?.trim_ascii()).into_owned())
}

/// Splits the output of a `-z` option.
pub fn paths(output: &[u8]) -> impl Iterator<Item = &Path> {
    output.split(|&byte| byte == 0).filter(|path| !path.is_empty()).map(|path| Path::new(OsStr::from_bytes(path)))
}

/// The input for a `-z --stdin` option.
pub fn path_list<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect()
}
