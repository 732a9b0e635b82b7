//! A vendor's hosts, played by an HTTPS proxy on loopback with a certificate of its own.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use super::Rig;

#[derive(Clone)]
pub struct Proxy {
    tokens: Arc<Mutex<Vec<String>>>,
    reply: fn(&str, Option<&str>) -> Reply,
}

pub enum Reply {
    Json(u16, Value),
    /// The request goes on to the scripted model.
    Model,
}

impl Proxy {
    /// Becomes the rig's upstream proxy. `reply` gets each request's path and token.
    pub fn serve(rig: &mut Rig, hosts: &[&str], reply: fn(&str, Option<&str>) -> Reply) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let names = Vec::from_iter(hosts.iter().map(ToString::to_string));
        let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &authority).unwrap();
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let tls = Arc::new(
            ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_no_client_auth()
                .with_single_cert(vec![certificate.into()], key)
                .unwrap(),
        );

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let authority_file = rig.root.join("authority.pem");
        rig.write(&authority_file, &authority.pem());
        rig.export("NODE_EXTRA_CA_CERTS", &authority_file);
        rig.export("SSL_CERT_FILE", &authority_file);
        rig.export("HTTPS_PROXY", format!("http://{}", listener.local_addr().unwrap()));

        let (proxy, model) = (Self { tokens: Arc::default(), reply }, rig.model.address());
        let shared = proxy.clone();
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let (proxy, tls) = (shared.clone(), tls.clone());
                std::thread::spawn(move || proxy.answer(connection, tls, model));
            }
        });
        proxy
    }

    /// Each different token that reached it.
    pub fn tokens(&self) -> Vec<String> {
        let mut tokens = self.tokens.lock().unwrap().clone();
        tokens.sort();
        tokens.dedup();
        tokens
    }

    fn answer(&self, mut connection: TcpStream, tls: Arc<ServerConfig>, model: SocketAddr) -> io::Result<()> {
        read_head(&mut BufReader::new(&connection))?;
        connection.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls).unwrap(), connection));
        let head = read_head(&mut stream)?;
        let header =
            |name: &str| head.iter().find(|line| line.to_lowercase().starts_with(name))?.split(' ').next_back();
        let mut body = vec![0; header("content-length:").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body)?;
        let token = header("authorization:").or(header("x-api-key:"));
        self.tokens.lock().unwrap().extend(token.map(str::to_owned));

        let path = head.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or_default();
        let Reply::Json(status, reply) = (self.reply)(path, token) else {
            let mut upstream = TcpStream::connect(model)?;
            let passed = head[1..].iter().filter(|line| !line.to_lowercase().starts_with("connection:"));
            let headers: String = passed.map(|line| format!("{line}\r\n")).collect();
            write!(upstream, "POST {path} HTTP/1.1\r\n{headers}Connection: close\r\n\r\n")?;
            upstream.write_all(&body)?;
            return io::copy(&mut upstream, stream.get_mut()).map(drop);
        };
        let reply = reply.to_string();
        let headers = format!("Content-Type: application/json\r\nConnection: close\r\nContent-Length: {}", reply.len());
        write!(stream.get_mut(), "HTTP/1.1 {status} X\r\n{headers}\r\n\r\n{reply}")
    }
}

fn read_head(stream: &mut impl BufRead) -> io::Result<Vec<String>> {
    stream.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty)).collect()
}
