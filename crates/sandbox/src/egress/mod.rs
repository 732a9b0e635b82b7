//! The only way out of a sandbox: an HTTP proxy with a list of hosts. It never looks inside TLS.

mod dial;
mod hosts;

use std::collections::BTreeSet;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, PoisonError};

pub use hosts::Hosts;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::{Host, Position, Url};

const LARGEST_HEAD: u64 = 64 * 1024;
const MOST_REFUSALS_KEPT: usize = 16;

/// Serves one connection that a command made to its proxy, noting in `refused` a host that is not on the list.
pub async fn serve(connection: OwnedFd, hosts: Arc<Hosts>, refused: Arc<Mutex<BTreeSet<String>>>) {
    let relayed = async {
        let connection = std::net::TcpStream::from(connection);
        connection.set_nonblocking(true)?;
        connection.set_nodelay(true)?;
        let mut client = BufReader::new(TcpStream::from_std(connection)?);
        let request = Request::parse(&read_head(&mut client).await?).ok_or(io::ErrorKind::InvalidData)?;

        let dialled = match hosts.reach(&request.host, request.port) {
            Some(reach) => dial::dial(&request, reach).await,
            None => Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is not among the sandbox's hosts")),
        };
        let mut server = match dialled {
            Ok(server) => server,
            Err(error) => {
                let denied = error.kind() == io::ErrorKind::PermissionDenied;
                if denied {
                    let mut refused = refused.lock().unwrap_or_else(PoisonError::into_inner);
                    if refused.len() < MOST_REFUSALS_KEPT {
                        refused.insert(request.name());
                    }
                }
                let status = if denied { "403 Forbidden" } else { "502 Bad Gateway" };
                let body = format!("shiftboss cannot reach {}: {error}\n", request.name());
                let reply = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
                return client.write_all(reply.as_bytes()).await;
            }
        };
        if request.plain.is_none() {
            client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
        }
        copy_bidirectional(&mut client, &mut server).await.map(drop)
    };
    if let Err(error) = relayed.await {
        tracing::debug!(%error, "a proxied connection ended");
    }
}

/// Joins every connection to a listener inside a sandbox with one to `outside`.
pub async fn forward(listener: OwnedFd, outside: String) {
    let listener = std::net::TcpListener::from(listener);
    let Ok(listener) = listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener)) else { return };
    let mut connections = JoinSet::new();
    while let Ok((mut client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let outside = outside.clone();
        connections.spawn(async move {
            let mut server = TcpStream::connect(outside).await?;
            client.set_nodelay(true)?;
            server.set_nodelay(true)?;
            copy_bidirectional(&mut client, &mut server).await
        });
    }
}

async fn read_head(stream: &mut BufReader<TcpStream>) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    let mut limited = stream.take(LARGEST_HEAD);
    while !head.ends_with(b"\r\n\r\n") {
        if limited.read_until(b'\n', &mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

struct Request {
    host: Host,
    port: u16,
    /// `None` for CONNECT.
    plain: Option<PlainRequest>,
}

/// An `http://` request, which the proxy has to send on.
struct PlainRequest {
    method: String,
    url: Url,
    headers: Vec<u8>,
}

impl Request {
    fn parse(head: &[u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(head).ok()?;
        let (method, target) = (parsed.method?, parsed.path?);
        if method == "CONNECT" {
            let (host, port) = target.rsplit_once(':')?;
            return Some(Self { host: Host::parse(host).ok()?, port: port.parse().ok()?, plain: None });
        }
        let url = Url::parse(target).ok().filter(|url| url.scheme() == "http")?;
        // One request a connection, since the next could be meant for another host.
        let mut kept =
            format!("Host: {}\r\nConnection: close\r\n", &url[Position::BeforeHost..Position::AfterPort]).into_bytes();
        for header in parsed.headers.iter() {
            let name = header.name.to_ascii_lowercase();
            if !matches!(name.as_str(), "host" | "connection") && !name.starts_with("proxy-") {
                kept.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
        }
        let (host, port) = (url.host()?.to_owned(), url.port_or_known_default()?);
        Some(Self { host, port, plain: Some(PlainRequest { method: method.to_owned(), url, headers: kept }) })
    }

    /// As `sandbox.network` would name it.
    fn name(&self) -> String {
        if matches!(self.port, 80 | 443) { self.host.to_string() } else { format!("{}:{}", self.host, self.port) }
    }
}
