//! What the endpoint and the model download share.

use std::error::Error;
use std::time::Duration;
use std::{iter, panic, thread};

use reqwest::blocking::Client;
use reqwest::redirect::Policy;
use url::{Host, Url};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

pub enum Redirects {
    Follow,
    Refuse,
}

/// `patience` bounds each wait, for a reply or for more of its body, so a slow download may take longer in all.
pub fn client(url: &Url, redirects: Redirects, patience: Duration) -> Result<Client, String> {
    let mut builder = Client::builder()
        .user_agent(concat!("shiftboss/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_PATIENCE)
        .timeout(patience);
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    if let Redirects::Refuse = redirects {
        builder = builder.redirect(Policy::none());
        if is_loopback(url) && url.scheme() == "http" {
            // Loading the system's certificates would be most of the time that a query takes.
            builder = builder.tls_certs_only([]);
        }
    }
    builder.build().map_err(|error| format!("cannot set up HTTP: {}; check the system's certificates", causes(&error)))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// Runs `work` on a thread of its own, because the blocking client panics on one that drives a tokio runtime.
pub fn outside_runtime<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// `base` with `path` added, whether or not it ends in a slash.
pub fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

/// `url` without the parts that can hold a credential.
pub fn shown(url: &Url) -> String {
    let host = &url[url::Position::BeforeHost..url::Position::AfterPath];
    format!("{}://{host}", url.scheme())
}

/// The whole chain, since the outermost error says no more than that a request failed.
pub fn causes(error: &dyn Error) -> String {
    iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
