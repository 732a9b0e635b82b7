//! Opens the far side of a proxied connection, directly or through the user's own proxy.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use url::{Host, Position};

use super::hosts::{Reach, is_public};
use super::{Request, read_head};

const CONNECT_PATIENCE: Duration = Duration::from_secs(30);

/// Returns a stream that is ready for the rest of what the client sends.
pub async fn dial(request: &Request, reach: Reach) -> io::Result<BufReader<TcpStream>> {
    let authority = format!("{}:{}", request.host, request.port);
    let scheme = if request.plain.is_some() { "http" } else { "https" };
    let uri: http::Uri = format!("{scheme}://{authority}").parse().map_err(io::Error::other)?;
    // The user's proxy resolves names itself, so an address that must be public is checked here only when it is given.
    let named = matches!(&request.host, Host::Domain(name) if name != "localhost");
    let upstream = Matcher::from_env().intercept(&uri).filter(|_| named || reach == Reach::Anywhere);
    let connecting = async {
        match upstream {
            Some(proxy) => through(&proxy, request, &authority).await,
            None => directly(request, &authority, reach).await,
        }
    };
    timeout(CONNECT_PATIENCE, connecting).await?
}

async fn directly(request: &Request, authority: &str, reach: Reach) -> io::Result<BufReader<TcpStream>> {
    // Resolved once, so the address that was checked is the one dialled.
    let resolved = lookup_host(authority).await?;
    let addresses: Vec<SocketAddr> =
        resolved.filter(|found| reach == Reach::Anywhere || is_public(found.ip())).collect();
    if addresses.is_empty() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "its address is local or private"));
    }
    let mut server = TcpStream::connect(addresses.as_slice()).await?;
    server.set_nodelay(true)?;
    if let Some(plain) = &request.plain {
        let line = format!("{} {} HTTP/1.1\r\n", plain.method, &plain.url[Position::BeforePath..Position::AfterQuery]);
        server.write_all(&[line.as_bytes(), &plain.headers, b"\r\n"].concat()).await?;
    }
    Ok(BufReader::new(server))
}

async fn through(proxy: &Intercept, request: &Request, authority: &str) -> io::Result<BufReader<TcpStream>> {
    let address = proxy.uri();
    let (Some("http"), Some(host)) = (address.scheme_str(), address.host()) else {
        return Err(io::Error::other("only an http:// proxy can be used in HTTPS_PROXY and HTTP_PROXY"));
    };
    let server = TcpStream::connect(format!("{host}:{}", address.port_u16().unwrap_or(80))).await?;
    server.set_nodelay(true)?;
    let mut server = BufReader::new(server);
    let mut head = match &request.plain {
        Some(plain) => [format!("{} {} HTTP/1.1\r\n", plain.method, plain.url).as_bytes(), &plain.headers].concat(),
        None => format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n").into_bytes(),
    };
    if let Some(credentials) = proxy.basic_auth() {
        head.extend([b"Proxy-Authorization: ", credentials.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"\r\n");
    server.write_all(&head).await?;
    if request.plain.is_none() {
        let reply = read_head(&mut server).await?;
        let reply = String::from_utf8_lossy(&reply);
        if !reply.split(' ').nth(1).is_some_and(|status| status.starts_with('2')) {
            return Err(io::Error::other(format!("your proxy said {}", reply.lines().next().unwrap_or_default())));
        }
    }
    Ok(server)
}
