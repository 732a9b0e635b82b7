//! The `serve` section.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use url::Url;

use crate::ConfigError;
use crate::file::ServeEntry;
use crate::source::Source;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ServeSettings {
    pub roots: Vec<PathBuf>,
    /// In lower case.
    pub hosts: Vec<String>,
    pub workers: Option<NonZeroU32>,
    /// The certificate chain, and its key.
    pub tls: Option<[PathBuf; 2]>,
    pub allow_http: bool,
    pub webhook: Option<Url>,
    pub webhook_key_env: Option<String>,
}

pub fn apply(serve: &mut ServeSettings, entry: &ServeEntry, (base, home): (&Path, &Path)) -> Result<(), ConfigError> {
    let path = |text: String| Source::path(&text, base, home);
    serve.roots.extend(entry.roots.get()?.into_iter().filter(|text| !text.is_empty()).map(path));
    for value in &entry.hosts.0 {
        let text = value.get()?;
        let url = Url::parse(&format!("http://{}", text.rsplit("://").next().unwrap_or_default()));
        let host = url.ok().and_then(|url| url.host_str().map(str::to_owned)).filter(|host| !host.contains('*'));
        let expected = || format!("expected a host's name, such as agents.example.com, found `{text}`");
        serve.hosts.push(host.ok_or_else(|| ConfigError::at(value.line, expected()))?);
    }
    match (entry.tls_cert.value(), entry.tls_key.value()) {
        (Some(cert), Some(key)) => serve.tls = Some([path(cert.get()?), path(key.get()?)]),
        (Some(one), None) | (None, Some(one)) => {
            return Err(ConfigError::at(one.line, "HTTPS needs both `tls_cert` and `tls_key`"));
        }
        (None, None) => {}
    }
    serve.webhook_key_env = entry.webhook_key_env.get()?.map(|name| name.0).or(serve.webhook_key_env.take());
    entry.workers.assign(&mut serve.workers)?;
    entry.allow_http.assign(&mut serve.allow_http)?;
    entry.webhook.assign(&mut serve.webhook)
}
