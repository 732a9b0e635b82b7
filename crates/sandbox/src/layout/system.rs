//! The part of the machine that every sandbox gets.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::Layout;

/// Not `/run` or `/var` as a whole: that is where services keep their sockets and data.
const FOLDERS: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
    "/nix/store",
    "/gnu/store",
    "/run/current-system/sw",
    "/snap",
    "/var/lib/dpkg",
    "/var/lib/ca-certificates",
    "/var/cache/fontconfig",
    "/home/linuxbrew/.linuxbrew",
];

const VARIABLES: &[&str] = &["LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES", "TZ", "USER", "LOGNAME"];

/// They name certificate authorities that a company's proxy or registry may need.
const CERTIFICATE_VARIABLES: &[&str] = &[
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
];

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub fn grant(layout: &mut Layout) {
    for folder in FOLDERS {
        layout.reveal(Path::new(folder));
    }
    layout.pass_env(VARIABLES.iter().chain(CERTIFICATE_VARIABLES).copied());
    for path in CERTIFICATE_VARIABLES.iter().filter_map(std::env::var_os).map(PathBuf::from) {
        if path.is_absolute() && !layout.home.starts_with(&path) {
            layout.reveal(&path);
        }
    }
    layout.set_env("PATH", DEFAULT_PATH);
    // Root reads what it owns even without capabilities, and it owns the machine's passwords and keys.
    if nix::unistd::geteuid().is_root() {
        hide_private_entries(layout, Path::new("/etc"));
    }
}

/// The named unix sockets that programs on this machine have open. A relative name is looked for in `folder`.
pub fn open_sockets(folder: &Path) -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    // The name follows seven columns, and may hold spaces.
    let name = |line| (0..7).try_fold(line, |rest: &str, _| rest.trim_start().split_once(' ').map(|(_, rest)| rest));
    let mut paths: Vec<PathBuf> = table
        .lines()
        .skip(1)
        .filter_map(name)
        .filter(|name| !name.starts_with('@'))
        .map(|name| folder.join(name))
        .collect();
    paths.sort();
    paths.dedup();
    // The name is whatever it was given, and another file may have it by now.
    paths.retain(|path| path.metadata().is_ok_and(|found| found.file_type().is_socket()));
    paths
}

fn hide_private_entries(layout: &mut Layout, folder: &Path) {
    const READABLE_BY_OTHERS: u32 = 0o004;
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            continue;
        }
        match entry.metadata() {
            Ok(found) if found.mode() & READABLE_BY_OTHERS == 0 => layout.hide(&entry.path()),
            Ok(found) if found.is_dir() => hide_private_entries(layout, &entry.path()),
            _ => {}
        }
    }
}
