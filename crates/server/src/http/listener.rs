//! Accepts connections, with TLS if there is a certificate, and bounds how many there are and how long they may dawdle.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use shiftboss_config::ServeSettings;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::ServeError;

const MOST_CONNECTIONS: usize = 2000;
/// For a handshake, and for the head of each request.
const PATIENCE: Duration = Duration::from_secs(30);
/// Also bounds what is held for a client that does not read.
const LARGEST_BUFFER: usize = 64 << 10;

pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    pub address: SocketAddr,
}

/// What a `Host` without a port stands for.
#[derive(Clone, Copy)]
pub struct DefaultPort(pub u16);

impl Listener {
    pub async fn bind(address: SocketAddr, settings: &ServeSettings) -> Result<Self, ServeError> {
        let tls = settings.tls.as_ref().map(acceptor).transpose()?;
        if !address.ip().is_loopback() && tls.is_none() && !settings.allow_http {
            return Err(ServeError::refused(
                format!("{address} can be reached from other machines, and plain HTTP would show them the token"),
                "set `serve.tls_cert` and `serve.tls_key`, or `serve.allow_http: true` in a private network",
            ));
        }
        let socket = TcpListener::bind(address).await.map_err(|error| {
            ServeError::refused(format!("cannot listen on {address}: {error}"), "name another address with --listen")
        })?;
        Ok(Self { address: socket.local_addr()?, socket, tls })
    }

    pub fn url(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        match self.address.ip().is_unspecified() {
            true => format!("{scheme}://localhost:{}", self.address.port()),
            false => format!("{scheme}://{}", self.address),
        }
    }

    pub fn port(&self) -> DefaultPort {
        DefaultPort(if self.tls.is_some() { 443 } else { 80 })
    }

    pub async fn serve(&self, app: Router) {
        let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
        while let Ok(place) = places.clone().acquire_owned().await {
            let Ok((stream, _)) = self.socket.accept().await.inspect_err(|error| tracing::warn!(%error, "accept"))
            else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let (tls, app) = (self.tls.clone(), app.clone());
            tokio::spawn(async move {
                match tls {
                    None => converse(stream, app).await,
                    Some(tls) => {
                        if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
                            converse(stream, app).await;
                        }
                    }
                }
                drop(place);
            });
        }
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, app: Router) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(LARGEST_BUFFER);
    if let Err(error) = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(app)).await {
        tracing::debug!(%error, "a connection broke");
    }
}

fn acceptor([chain, key]: &[PathBuf; 2]) -> Result<TlsAcceptor, ServeError> {
    let unusable = |file: &PathBuf, error: &dyn std::error::Error| {
        let fix = "`serve.tls_cert` and `serve.tls_key` name PEM files of a certificate and its key";
        ServeError::refused(format!("{} cannot be used: {error}", file.display()), fix)
    };
    let certificates = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect);
    let certificates = certificates.map_err(|error| unusable(chain, &error))?;
    let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(key, &error))?;
    let config = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(certificates, key));
    Ok(Arc::new(config.map_err(|error| unusable(chain, &error))?).into())
}
