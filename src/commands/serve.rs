//! `serve`.

use std::io::{self, IsTerminal};
use std::net::{SocketAddr, ToSocketAddrs};

use serde_json::json;
use shiftboss_core::CancellationToken;
use shiftboss_server::http::{Server, Setup};

use super::Outcome;
use crate::cli::ServeArgs;
use crate::render::style;
use crate::signals;
use crate::surroundings::Surroundings;

pub async fn serve(here: &Surroundings, ServeArgs { listen, root, jobs, openapi }: ServeArgs) -> Outcome {
    if openapi {
        style::print_document(&json!(shiftboss_server::http::openapi()), here.json);
        return Ok(0);
    }
    let (mut engine, stop) = (here.engine()?, CancellationToken::new());
    let (_listening, settings) = (signals::cancel_on_any(&stop)?, &mut engine.config.serve);
    settings.roots.extend(root.iter().map(|root| here.directory.join(root)));
    settings.workers = jobs.or(settings.workers);
    let setup = Setup { engine, engines: here.engines(), address: listen, config_file: here.config_name() };
    let server = Server::bind(setup).await?;
    announce(&server, here.json);
    stop.run_until_cancelled(server.run()).await.transpose()?;
    Ok(0)
}

/// `HOST:PORT`, or a port on loopback.
pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let port = text.trim_start_matches(':');
    let whole = if port.parse::<u16>().is_ok() { format!("127.0.0.1:{port}") } else { text.to_owned() };
    let found = whole.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "expected HOST:PORT or a port, such as 127.0.0.1:7878".into())
}

/// The token is shown only to a person, since a service's output goes to a log.
fn announce(server: &Server, json: bool) {
    let (url, (token, file)) = (server.url(), server.token());
    if json {
        let roots: Vec<_> = server.roots().iter().map(|root| root.to_string_lossy()).collect();
        let file = file.map(|file| file.to_string_lossy());
        return style::print_json(&json!({"type": "listening", "url": url, "token_file": file, "roots": roots}));
    }
    let roots: Vec<String> = server.roots().iter().map(|root| root.display().to_string()).collect();
    let offered =
        if roots.is_empty() { "bundles only".into() } else { format!("repositories under {}", roots.join(", ")) };
    style::say(format!("Listening on {url}, for {}\n", style::plain(&offered)));
    style::say(match file {
        Some(file) => format!("The token is in {}\n", file.display()),
        None => "The token is $SHIFTBOSS_TOKEN\n".into(),
    });
    if io::stderr().is_terminal() {
        let encoded: String = url::form_urlencoded::byte_serialize(token.expose().as_bytes()).collect();
        style::say(format!("Dashboard: {url}/#token={encoded}\n"));
    }
}
