//! The files and folders that the default policy treats specially.

use std::path::Path;

use crate::wildcard::listed;

/// Folders and files, at any depth, whose contents later run outside the sandbox.
const GUARDED_NAMES: &str = ".husky .githooks .circleci .buildkite .woodpecker .teamcity .gitlab .devcontainer \
    .vscode .idea .zed .claude .codex .gemini .cursor .copilot .opencode .windsurf .continue .shiftboss .direnv \
    .envrc .gitlab-ci.yml .travis.yml .drone.yml .cirrus.yml .woodpecker.yml appveyor.yml .appveyor.yml \
    azure-pipelines*.yml bitbucket-pipelines.yml jenkinsfile .pre-commit-config.yaml lefthook*.yml .lefthook*.yml \
    .huskyrc* .gitmodules .gitconfig .mcp.json .claude.json opencode.json opencode.jsonc .aider.conf.yml \
    .cursorrules .devcontainer.json *.code-workspace .exrc .nvim.lua .dir-locals.el mise.toml .mise.toml \
    .bashrc .bash_profile .zshrc .zshenv .zprofile .profile";
const FORGES: &str = ".github .gitea .forgejo";
const GUARDED_IN_FORGES: &str = "workflows actions hooks copilot";

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /nix /snap /sys /var/lib/dpkg /home/linuxbrew \
    /System /Library/Developer /proc/cpuinfo /proc/meminfo /proc/version /proc/loadavg /proc/uptime";
const SYSTEM_SECRETS: &str = "/etc/shadow* /etc/gshadow* /etc/sudoers* /etc/ssh/* /etc/ssl/private* \
    /etc/security/* /etc/krb5.keytab /etc/kubernetes* /etc/wireguard* /etc/environment";
/// Under the home directory. The folders that hold these tools' tokens are left out.
const TOOLCHAINS: &str = ".cargo/bin .cargo/registry .cargo/git .rustup .pyenv .nvm .volta .bun/bin .bun/install \
    .deno/bin .rbenv .rvm .asdf .sdkman go .m2/repository .gradle/caches .nuget/packages .local/bin .local/lib \
    .local/share/uv/python .local/share/mise .local/share/pnpm .cache/uv .cache/pip .cache/go-build .virtualenvs \
    miniconda3 anaconda3 miniforge3 .conda/envs .ghcup .opam .pub-cache/hosted";
const HOME_SECRETS: &str = ".docker/config.json .config/gh/* .config/gcloud/* .config/github-copilot/* \
    .codex/auth.json .cargo/credentials* .gem/credentials .m2/settings.xml .vault-token";
const STREAMS: &str = "/dev/null /dev/zero /dev/stdin /dev/stdout /dev/stderr /dev/random /dev/urandom";

/// Whether a file of the workspace later runs outside the sandbox: CI workflows, hooks, editor and agent settings.
pub fn is_guarded(relative_path: &Path) -> bool {
    let lower = relative_path.to_string_lossy().to_ascii_lowercase();
    let parts: Vec<_> = lower.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    parts.iter().enumerate().any(|(index, part)| {
        let runs_on_forge = || parts.get(index + 1).is_none_or(|next| listed(GUARDED_IN_FORGES, next));
        listed(GUARDED_NAMES, part) || (listed(FORGES, part) && runs_on_forge())
    })
}

fn is_under(folders: &str, path: &Path) -> bool {
    folders.split_ascii_whitespace().any(|folder| path.starts_with(folder))
}

pub(crate) fn is_system(path: &Path) -> bool {
    is_under(SYSTEM, path)
}

pub(crate) fn is_toolchain(relative_to_home: &Path) -> bool {
    is_under(TOOLCHAINS, relative_to_home)
}

pub(crate) fn is_temporary(path: &Path) -> bool {
    is_under("/tmp /private/tmp", path)
}

/// Credentials that are known by their place, not their name.
pub(crate) fn is_secret_place(path: &Path, home: &Path) -> bool {
    listed(SYSTEM_SECRETS, &path.to_string_lossy())
        || path.strip_prefix(home).is_ok_and(|rest| listed(HOME_SECRETS, &rest.to_string_lossy()))
}

/// Devices that hold nothing and that any command may use.
pub(crate) fn is_stream(path: &str) -> bool {
    listed(STREAMS, path) || path.strip_prefix("/dev/fd/").is_some_and(|number| number.parse::<u8>().is_ok())
}
