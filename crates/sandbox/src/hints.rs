//! Tells from a failed command's words whether the sandbox stopped it, and which setting would allow it.

use shiftboss_core::Backend;

use crate::Sandbox;

const NO_NETWORK: &[&str] = &[
    "could not resolve host",
    "couldn't resolve host",
    "temporary failure in name resolution",
    "network is unreachable",
    "eai_again",
    "enetunreach",
    "dial tcp: lookup",
    "bad address '",
];
const NOBODY_LISTENS: &[&str] =
    &["connection refused", "econnrefused", "failed to connect to localhost", "failed to connect to 127."];
const READ_ONLY: &[&str] = &["read-only file system", "device or resource busy"];
const DENIED: &[&str] = &["permission denied", "eacces"];
const ABSENT: &[&str] = &["no such file or directory", "directory nonexistent", "enoent"];

const NETWORK_HINT: &str = "the sandbox has no network. An approved install, such as `cargo fetch`, gets its registries; \
                            `sandbox.network` opens hosts to every command";
const LOOPBACK_HINT: &str =
    "the sandbox reaches only its own servers; `sandbox.network: [localhost:PORT]` opens one of the machine's";
const GIT_HINT: &str = "the sandbox lets git stage, commit, branch and merge, in a command line without unknown programs. \
                        No setting lets it change hooks or configuration, rebase, or write in a submodule";
const TEMPORARY_HINT: &str =
    "the sandbox has no /tmp: use $TMPDIR. `sandbox.read` and `sandbox.write` open other paths";
const PATH_HINT: &str = "the sandbox shows only the workspace, the system and toolchains; `sandbox.read` and \
                         `sandbox.write` open other paths";

impl Sandbox {
    pub fn hint(&self, code: i32, output: &str, refused_hosts: &[String]) -> Option<String> {
        if !refused_hosts.is_empty() {
            return Some(format!(
                "the sandbox refused a connection; `sandbox.network: [{}]` would allow it",
                refused_hosts.join(", ")
            ));
        }
        if code == 0 || self.backend() == Backend::None {
            return None;
        }
        let mut last_lines = output.lines().rev().take(200).filter(|line| line.len() < 2000);
        last_lines.find_map(|line| self.explain(line)).map(str::to_owned)
    }

    fn explain(&self, line: &str) -> Option<&'static str> {
        let lower = line.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
        let landlock = self.backend() == Backend::Landlock;
        let blocked = says(READ_ONLY) || landlock && says(DENIED);
        let mut paths =
            line.split([' ', '\'', '"', ':', '`']).filter(|word| word.starts_with('/')).map(std::path::Path::new);
        let names_unseen_path = paths.any(|path| !self.layout.grants.is_visible(path) && !path.starts_with("/proc"));
        let explanations = [
            (says(NO_NETWORK), NETWORK_HINT),
            (says(NOBODY_LISTENS), LOOPBACK_HINT),
            ((blocked || says(&["could not lock config file"])) && line.contains(".git"), GIT_HINT),
            (blocked && landlock && line.contains("/tmp/"), TEMPORARY_HINT),
            (blocked || says(ABSENT) && names_unseen_path, PATH_HINT),
        ];
        explanations.into_iter().find_map(|(applies, hint)| applies.then_some(hint))
    }
}
