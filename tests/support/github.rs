//! GitHub's account and model hosts, played by an HTTPS proxy on loopback with a certificate of its own.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use super::Rig;

/// The models on offer. The CLI's own default is the first.
pub const MODELS: [&str; 3] = ["claude-sonnet-4.6", "gpt-5.5", "gpt-5-mini"];

#[derive(Clone, Default)]
pub struct GitHub {
    tokens: Arc<Mutex<Vec<String>>>,
}

impl GitHub {
    /// Becomes the rig's upstream proxy. It refuses tokens with `refused` in them, and passes model requests on.
    pub fn serve(rig: &mut Rig) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let names = ["api.github.com", "api.githubcopilot.com", "*.individual.githubcopilot.com"].map(String::from);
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

        let (github, model) = (Self::default(), rig.model.address());
        let shared = github.clone();
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let (github, tls) = (shared.clone(), tls.clone());
                std::thread::spawn(move || github.answer(connection, tls, model));
            }
        });
        github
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
        let token = header("authorization:");
        self.tokens.lock().unwrap().extend(token.map(str::to_owned));

        let describe = |id: &str| {
            let limits = json!({"max_prompt_tokens": 100_000, "max_context_window_tokens": 128_000});
            let capabilities = json!({"type": "chat", "family": id, "limits": limits, "supports": {"tool_calls": true, "streaming": true}});
            json!({"id": id, "name": id, "model_picker_enabled": true, "policy": {"state": "enabled"}, "capabilities": capabilities})
        };
        let (status, reply) = match head.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or_default() {
            _ if token.is_none_or(|token| token.contains("refused")) => (401, json!({"message": "Bad credentials"})),
            "/user" | "/copilot_internal/user" => {
                let endpoints = json!({"api": "https://api.individual.githubcopilot.com"});
                (
                    200,
                    json!({"login": "tester", "chat_enabled": true, "copilot_plan": "individual", "endpoints": endpoints}),
                )
            }
            "/models" => (200, json!({"data": MODELS.map(describe)})),
            "/chat/completions" => {
                let mut upstream = TcpStream::connect(model)?;
                write!(
                    upstream,
                    "POST /chat/completions HTTP/1.1\r\nHost: model\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                    body.len()
                )?;
                upstream.write_all(&body)?;
                return io::copy(&mut upstream, stream.get_mut()).map(drop);
            }
            _ => (404, json!({})),
        };
        let reply = reply.to_string();
        let headers = format!("Content-Type: application/json\r\nConnection: close\r\nContent-Length: {}", reply.len());
        write!(stream.get_mut(), "HTTP/1.1 {status} X\r\n{headers}\r\n\r\n{reply}")
    }
}

fn read_head(stream: &mut impl BufRead) -> io::Result<Vec<String>> {
    stream.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty)).collect()
}
