//! Programs that reach a forge. They get the user's own environment, which has the credentials, and can ask nothing.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use shiftboss_core::text::clip_middle;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

const PATIENCE: Duration = Duration::from_secs(30 * 60);
const LONGEST_COMPLAINT: usize = 1000;

pub fn as_user(program: impl AsRef<std::ffi::OsStr>, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).kill_on_drop(true).process_group(0);
    command.envs([("GIT_TERMINAL_PROMPT", "0"), ("SSH_ASKPASS_REQUIRE", "force"), ("SSH_ASKPASS", "false")]);
    command.envs([
        ("GH_PROMPT_DISABLED", "1"),
        ("GH_NO_UPDATE_NOTIFIER", "1"),
        ("NO_COLOR", "1"),
        ("GIT_LFS_SKIP_SMUDGE", "1"),
    ]);
    // A git hook that starts shiftboss sets these for its own repository.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "CLICOLOR_FORCE", "GH_FORCE_TTY"] {
        command.env_remove(name);
    }
    command
}

pub async fn git(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut command = as_user(shiftboss_store::git_program(folder), folder);
    command
        .args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "maintenance.auto=false"])
        .args(arguments);
    output(&mut command, &format!("git {}", arguments[0]), "").await
}

/// What it prints, or else its complaint.
pub async fn output(command: &mut Command, name: &str, input: &str) -> Result<String, String> {
    let running = async {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let stdin = child.stdin.take();
        let writing = async move { stdin?.write_all(input.as_bytes()).await.ok() };
        tokio::join!(child.wait_with_output(), writing).0
    };
    match tokio::time::timeout(PATIENCE, running).await {
        Err(_) => Err(format!("{name} did not end within 30 minutes")),
        Ok(Err(error)) => Err(format!("{name} cannot be started: {error}")),
        Ok(Ok(output)) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        Ok(Ok(output)) => {
            let complaint = String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
            Err(format!("{name} failed: {}", clip_middle(&complaint, LONGEST_COMPLAINT)))
        }
    }
}

/// A branch's name and commit. Without a name, the default one's. `None` if there is no such branch.
pub async fn remote_branch(
    folder: &Path,
    remote: &str,
    branch: Option<&str>,
) -> Result<Option<(String, String)>, String> {
    let wanted = branch.map_or("HEAD".into(), |branch| format!("refs/heads/{branch}"));
    let listed = git(folder, &["ls-remote", "--symref", "--", remote, &wanted]).await?;
    let mut found = listed
        .lines()
        .filter_map(|line| line.split_once('\t'))
        .filter(|(_, name)| *name == wanted)
        .map(|(value, _)| value);
    let name = branch.or_else(|| found.next()?.strip_prefix("ref: refs/heads/"));
    Ok(name.zip(found.next_back()).map(|(name, commit)| (name.to_owned(), commit.to_owned())))
}
