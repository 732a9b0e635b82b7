//! Who is answered at all: the token, and the `Host` and `Origin` that keep other sites' pages out.

use std::io::Write;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use shiftboss_config::ServeSettings;
use shiftboss_core::{Dirs, Secret};

use super::ServeError;
use super::problem::{Refusal, Reply};

const VARIABLE: &str = "SHIFTBOSS_TOKEN";
const SHORTEST_PUBLIC_TOKEN: usize = 16;
const PAGE_POLICY: &str = "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'; \
                           require-trusted-types-for 'script'";

pub struct Guard {
    pub token: Secret,
    pub token_file: Option<PathBuf>,
    hosts: Vec<String>,
    is_public: bool,
}

impl Guard {
    pub fn new(address: SocketAddr, settings: &ServeSettings, dirs: &Dirs) -> Result<Self, ServeError> {
        let (token, token_file) = match std::env::var(VARIABLE).ok().filter(|token| !token.trim().is_empty()) {
            Some(token) => (token, None),
            None => (kept_token(&dirs.state.join("token"))?, Some(dirs.state.join("token"))),
        };
        let (token, is_public) = (token.trim(), !address.ip().is_loopback());
        let source = token_file.as_ref().map_or(VARIABLE.into(), |file| file.display().to_string());
        let fix = "use a long random word, or remove it to have one generated";
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(ServeError::refused(format!("the token in {source} is not one word of ASCII"), fix));
        } else if is_public && token.len() < SHORTEST_PUBLIC_TOKEN {
            return Err(ServeError::refused(format!("the token in {source} is too short for a network"), fix));
        }
        Ok(Self { token: Secret::new(token), token_file, hosts: settings.hosts.clone(), is_public })
    }

    /// Another site can point a name of its own at this machine, but not an address.
    fn admit(&self, headers: &HeaderMap) -> Reply<()> {
        let authority =
            authority(headers).ok_or_else(|| Refusal::new(StatusCode::BAD_REQUEST, "it has no valid Host"))?;
        let host = authority.host().to_ascii_lowercase();
        let is_ours = match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => self.is_public || address.is_loopback(),
            Err(_) => host == "localhost",
        };
        if !is_ours && !self.hosts.contains(&host) {
            let refusal = Refusal::new(StatusCode::FORBIDDEN, "the server does not answer to that host name");
            return Err(refusal.with_hint("add it to `serve.hosts`"));
        }
        let is_same = |origin: &HeaderValue| {
            let named = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
            named.is_some_and(|(_, place)| authority == place)
        };
        match headers.get_all(header::ORIGIN).iter().all(is_same) {
            true => Ok(()),
            false => Err(Refusal::new(StatusCode::FORBIDDEN, "a page of another origin cannot use this server")),
        }
    }
}

pub fn authority(headers: &HeaderMap) -> Option<Authority> {
    Authority::try_from(headers.get(header::HOST)?.as_bytes())
        .ok()
        .filter(|authority| !authority.as_str().contains('@'))
}

pub async fn screen(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.admit(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, PAGE_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub async fn require_token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Reply<Response> {
    let given = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let is_right = given.is_some_and(|(scheme, token)| {
        scheme.eq_ignore_ascii_case("bearer")
            && verify_slices_are_equal(token.trim().as_bytes(), guard.token.expose().as_bytes()).is_ok()
    });
    if !is_right {
        let refusal = Refusal::new(StatusCode::UNAUTHORIZED, "the token is missing or wrong");
        return Err(refusal.with_hint("send the header `Authorization: Bearer TOKEN`"));
    }
    Ok(next.run(request).await)
}

/// It outlasts the server, so that a client can go on after a restart.
fn kept_token(file: &Path) -> std::io::Result<String> {
    if !file.exists() {
        let (folder, mut random) = (file.parent().unwrap_or(file), [0; 32]);
        aws_lc_rs::rand::fill(&mut random).map_err(|_| std::io::Error::other("the system has no random numbers"))?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(draft, "{}", BASE64_URL_SAFE_NO_PAD.encode(random))?;
        draft.as_file().sync_all()?;
        // Another server may have been quicker.
        let _ = draft.persist_noclobber(file);
    }
    std::fs::read_to_string(file)
}
