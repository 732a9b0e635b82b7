//! Where installs put what they download.
//!
//! The user's own package caches are read-only, since their next build would run whatever a command put there. Once a
//! registry has been opened to a sandbox, its tool gets a cache of ours instead.

use std::ffi::OsString;
use std::path::Path;

use url::Host;

use crate::Hosts;

/// A registry, the variable that moves its tool's cache, what comes before the folder there, and the folder.
const CACHES: &[(&str, &str, &str, &str)] = &[
    ("index.crates.io", "CARGO_HOME", "", "cargo"),
    ("proxy.golang.org", "GOMODCACHE", "", "go-modules"),
    ("repo.maven.apache.org", "MAVEN_OPTS", "-Dmaven.repo.local=", "maven"),
    ("plugins.gradle.org", "GRADLE_USER_HOME", "", "gradle"),
    ("registry.npmjs.org", "npm_config_cache", "", "npm"),
];

pub fn private_caches(hosts: &Hosts, cache: &Path) -> Vec<(OsString, OsString)> {
    let opened = CACHES.iter().filter(|(registry, ..)| hosts.reach(&Host::Domain((*registry).into()), 443).is_some());
    let variable = |(_, name, prefix, folder): &(_, &str, &str, &str)| {
        (OsString::from(name), OsString::from_iter([prefix.as_ref(), cache.join(folder).as_os_str()]))
    };
    let mut variables: Vec<_> = opened.map(variable).collect();
    if variables.iter().any(|(name, _)| name == "GOMODCACHE") {
        // Go would otherwise make the cache impossible to delete, and keep its checksums in the user's folder.
        variables.extend([("GOFLAGS".into(), "-modcacherw".into()), ("GOPATH".into(), cache.join("go").into())]);
    }
    variables
}
